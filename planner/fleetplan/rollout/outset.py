"""What a rollout finds besides replicas. One that follows another inherits it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Transient
from fleetplan.problem.problem import Problem
from fleetplan.rollout.health import Seat, unready_replicas


def transient_columns(problem: Problem) -> list[int]:
    """Return the columns of the resources that a stop does not free."""
    names = {rule.resource for rule in problem.all(Transient)}
    return [column for column, resource in enumerate(problem.resources) if resource.name in names]


class Outset(NamedTuple):
    """The fleet before a rollout's first wave.

    Attributes:
        on: For each machine of the end state, whether it is on.
        unready: The replicas that are unready.
        left_behind: By machine and resource, what stopped replicas still hold.
    """

    on: Bools
    unready: Counter[Seat]
    left_behind: Mapping[int, Sequence[int]]

    @classmethod
    def of(cls, problem: Problem, target: Layout) -> "Outset":
        """Return the fleet as it is declared."""
        return cls(np.arange(len(target.candidates)) < problem.declared, unready_replicas(problem), {})

    def to_buy(self, target: Layout) -> list[int]:
        """Return the machines that an end state needs bought."""
        return list(np.flatnonzero(target.on & ~self.on).tolist())
