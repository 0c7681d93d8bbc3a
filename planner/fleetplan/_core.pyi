"""The compiled inner loops: GPU device packing, pricing, and local search. The sources are in planner/core.

Every array is copied on the way in, and an argument of the wrong size or out of range raises `ValueError`. Long calls
release the GIL. Effort is counted as *work* and not timed, so that a seed always gives the same result.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Ints: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

def pack_devices(loads: Sequence[int], needs: Sequence[int]) -> list[int] | None:
    """Return a mask of devices for each need, or None if best fit with bounded backtracking finds no way.

    Args:
        loads: What each device already carries, in thousandths.
        needs: A share of one device, or a multiple of a whole one, for each replica.
    """

class Knapsack:
    """The pricing problem: the most valuable replicas that one machine can hold.

    Args:
        value: What a replica of each shape is worth.
        cap: How many of each shape may be taken.
        demand: By shape and resource.
        gpu_need: By shape, in thousandths of a device.
        room: By resource.
        free_devices: The thousandths that are free on each device.
    """

    def __init__(
        self, *, value: _Floats, cap: _Ints, demand: _Ints, gpu_need: _Ints, room: _Ints, free_devices: _Ints
    ) -> None: ...

class PricingResult:
    """What a pricing algorithm found."""

    @property
    def column(self) -> _Ints:
        """The shape of each replica in the best column, which may be empty."""
    @property
    def work(self) -> int:
        """The work that was done."""
    @property
    def proved(self) -> bool:
        """Whether no better column exists."""

def ruin_and_recreate(knapsack: Knapsack, start: _Ints, tries: int, seed: int) -> PricingResult:
    """Look for a valuable column by dropping a few replicas and refilling greedily.

    Args:
        knapsack: The problem, which is left unchanged.
        start: The column to begin from. What does not fit is skipped.
        tries: How many times to refill.
        seed: Fixes every random choice.
    """

class BranchAndBound:
    """Exact pricing, GPU devices aside, by depth-first search under a Lagrangian bound.

    Args:
        knapsack: The problem.
        resource_prices: Any non-negative price for each resource. The relaxation's dual prices prune best.
        most: For each shape, a limit on its replicas in any column. Shapes with none are ignored.
    """

    def __init__(self, knapsack: Knapsack, resource_prices: _Floats, most: _Ints) -> None: ...
    @property
    def root_bound(self) -> float:
        """What no column is worth more than, before any search."""
    def solve(self, cutoff: float, most_work: int) -> PricingResult:
        """Look at every column worth more than `cutoff`, unless that takes more than `most_work`."""
