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
_Bools: TypeAlias = NDArray[np.bool_]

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

UNASSIGNED: int
"""The machine of a replica that must still be inserted."""
LEFT_OUT: int
"""The machine of an optional replica that does not run."""

class RuleSet:
    """Scopes, tallies and the rules that read them. Each `add` method returns the number of what it added.

    A *scope* divides machines into buckets. A *tally* counts some workloads' replicas in each bucket of a scope. A soft
    rule may be broken, at the cost that an `Objective` gives it.
    """

    def __init__(self, workloads: int, candidates: int) -> None: ...
    def add_scope(self, bucket_of_candidate: _Ints, *, per_machine: bool) -> int:
        """Add a scope. Bucket -1 lies outside it. With `per_machine`, each machine inside is a bucket of its own."""
    def add_tally(self, scope: int, members: Sequence[int], weights: Sequence[int]) -> int:
        """Add a tally in which a replica of each member workload counts for its weight."""
    def add_limit(self, tally: int, ceiling: int, *, guard: int = -1, soft: bool = False) -> int:
        """Allow at most `ceiling` in a bucket. With a `guard`, only in buckets where that tally is not 0."""
    def add_affinity(self, tally: int, partners: int) -> int:
        """Require some of the tally `partners` in each bucket that has some of `tally`."""
    def add_crowding(self, tally: int, others: int, ceiling: int) -> int:
        """Add a soft rule whose excess is all of `tally` in each bucket with more than `ceiling` of `others`."""
    def add_share_limit(self, tally: int, share: float) -> int:
        """Allow at most this share of one workload's placed replicas, rounded down, in the scope's only bucket."""
    def add_spread(
        self, tally: int, *, max_skew: int = ..., max_per_domain: int = ..., min_domains: int = 0, soft: bool = False
    ) -> int:
        """Spread a tally over its scope, every bucket of which is a domain."""
    def add_gang(self, tally: int) -> int:
        """Require all of a tally in one bucket, whichever."""
    def counts(self, workload: int) -> bool:
        """Tell whether any tally counts a workload."""

class Objective:
    """A sum of costs, none negative. `fleetplan.problem.goals.search_terms` says what each kind means."""

    def __init__(self) -> None: ...
    def set_away(self, costs: _Floats) -> None:
        """Charge, by workload, for a replica that has a home and is not there."""
    def set_left_out(self, costs: _Floats) -> None:
        """Charge, by workload, for a replica that is left out."""
    def set_machine(self, costs: _Floats) -> None:
        """Charge, by candidate, for a machine that hosts anything but daemons."""
    def set_assignment(self, row: _Ints, cost: _Floats) -> None:
        """Charge `cost[row[workload], candidate]` for each placed replica. Row -1 is free."""
    def set_arrival(self, row: _Ints, cost: _Floats) -> None:
        """Charge as `set_assignment` does, except for a replica at home."""
    def add_excess(self, rule: int, cost: float) -> None:
        """Charge for each unit of a soft rule's excess."""
    def add_overuse(self, demand: _Ints, threshold: _Floats, cost: float) -> None:
        """Charge for each unit of a machine's summed `demand` (by workload) above its `threshold` (by candidate)."""
    def add_locality(self, first_tally: int, second_tally: int, cost: float) -> None:
        """Charge `cost` times (1 - the local share) of two workloads, each given by a tally of it alone."""

class Model:
    """What no choice of machines changes. Searches on any threads may share one.

    Args:
        typical_demand: By resource: the overload that costs as much as one broken rule.
        transient: By resource: whether a replica holds it at home even after leaving. Room is then net of that.
        demand: By workload and resource.
        profile: By workload: its row of `access`.
        minimum: By workload: how many replicas may not be left out.
        gpu_need: By workload, in thousandths of a device.
        daemon: By workload: whether its replicas leave a machine idle.
        gpus: By candidate: its devices.
        gpu_held: By candidate: the thousandths that are taken beforehand, from the last device down.
        access: By profile and candidate: 0 if barred, 1 if a replica may only stay, and 2 if open.
        rules: The rules that count replicas.
        objectives: What the search prices, and keeps under ceilings.
    """

    def __init__(
        self,
        *,
        typical_demand: _Floats,
        transient: _Bools,
        demand: _Ints,
        profile: _Ints,
        minimum: _Ints,
        gpu_need: _Ints,
        daemon: _Bools,
        gpus: _Ints,
        gpu_held: _Ints,
        access: NDArray[np.uint8],
        rules: RuleSet,
        objectives: Sequence[Objective],
    ) -> None: ...

class Tuning:
    """The tuning of one local search.

    Attributes:
        temperature: The mean rise in penalised cost that is accepted.
        focus: The share of steps that start from a violation, while there is one.
        penalty_growth: The share by which each such step makes its violation dearer.
        penalty_decay: The share of the way back to 1 that all penalties sink now and then.
    """

    temperature: float
    focus: float
    penalty_growth: float
    penalty_decay: float

class LocalSearch:
    """Simulated annealing with adaptive penalties over a fixed set of machines. One thread at a time may use it.

    Args:
        model: The rules and objectives.
        candidate: By machine: what it is drawn from.
        open: By machine: whether replicas may come there.
        stays_on: By machine: whether it is on, and so a domain of a spread over machines, even while it is idle.
        room: By machine and resource.
        workload: By replica.
        machine: By replica: where it starts, or UNASSIGNED or LEFT_OUT. One that may not be there starts unassigned.
        home: By replica: the machine where it runs now, or -1.
        fixed: By replica: whether it stays where it starts.
        home_devices: By replica: the devices that it keeps while at home, if that mask is above 0.
        seed: Fixes every random choice.
    """

    tuning: Tuning

    def __init__(
        self,
        model: Model,
        *,
        candidate: _Ints,
        open: _Bools,
        stays_on: _Bools,
        room: _Ints,
        workload: _Ints,
        machine: _Ints,
        home: _Ints,
        fixed: _Bools,
        home_devices: _Ints,
        seed: int,
    ) -> None: ...
    def set_prices(self, prices: _Floats) -> None:
        """Say what one unit of each objective costs, where a typical violation costs 1. All start at 0."""
    def set_weights(self, weights: _Floats) -> None:
        """Say what one unit of each objective weighs when two feasible states are compared. All start at 1."""
    def favour(self, stakes: _Floats) -> None:
        """Move more often the replicas of the workloads with a high stake."""
    def set_ceilings(self, ceilings: _Floats) -> None:
        """Say how high each objective may be. No move takes one above that, or further above it."""
    def set_slots(self, group_of_replica: _Ints, group: _Ints, machine: _Ints) -> None:
        """Set slots aside, each a `machine` for one replica of a `group`. Replicas of group -1 have none."""
    def insert_into_slots(self, replicas: _Ints, tries: int) -> None:
        """Give each of these replicas that is unassigned the best of about `tries` slots of its group, in order."""
    def insert(self, replicas: _Ints, tries: int) -> None:
        """Give each of these replicas that is unassigned the best of about `tries` open machines, in order."""
    def run(self, work: int, *, until_feasible: bool) -> None:
        """Search for this much work. With `until_feasible`, stop once any state has been feasible."""
    @property
    def work(self) -> int:
        """The work done so far."""
    @property
    def violations(self) -> int:
        """How many machines, and hard rules that span machines, are violated."""
    @property
    def unassigned(self) -> int:
        """How many replicas must still be inserted."""
    @property
    def feasible(self) -> bool:
        """Whether nothing is violated, unassigned or above its ceiling."""
    @property
    def can_move(self) -> bool:
        """Whether `run` has anything to do: some replica is not fixed, and none is unassigned."""
    @property
    def improvements(self) -> int:
        """How often a feasible state has been the best so far."""
    def machines(self) -> _Ints:
        """Return each replica's machine now."""
    def totals(self) -> _Floats:
        """Return each objective's value now."""
    def best_machines(self) -> _Ints:
        """Return each replica's machine in the best feasible state, if there has been one."""
    def best_totals(self) -> _Floats:
        """Return each objective's value in that state."""
    def infeasibility(self) -> float:
        """Return about how many replicas would have to move for the state to be feasible."""
    def missing_room(self) -> _Floats:
        """Return, by resource, about how much more room would make it so."""
    def conflicted_replicas(self, seed: int) -> _Ints:
        """Return the replicas that have a part in what is wrong. Of each violated rule, one member is drawn."""
