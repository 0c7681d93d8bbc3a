"""What the engines share while they work on one goal."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Ints
from fleetplan.solve.bounds.cuts import Cuts, volume_cuts
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.presolve.residual import Residual, residual
from fleetplan_models.policy import Goal

# An engine does a short piece of work at each step, and ends when it has no more to offer.
Engine = Iterator[None]
# The goals that follow from which machines are in use, and not from where each replica is.
SET_GOALS = ("cost", "machines")


class PatternSolution(NamedTuple):
    """Machines by class, and for each the shapes of its replicas."""

    kinds: Ints
    loads: list[Ints]


class Level:
    """With no valid layout in hand yet, the stage is to find one, and it lasts only until then."""

    def __init__(self, incumbent: Incumbent, rank: int, clock: Clock, seed: int) -> None:
        self.incumbent, self.problem, self.rank, self.clock = incumbent, incumbent.problem, rank, clock
        self.seeking = incumbent.solution is None
        self.premise = incumbent.solution.objectives[:rank] if incumbent.solution else ()
        self.goal: Goal = self._seeking_goal() if self.seeking else self.problem.goals[rank]
        # Left by the patterns for the local search to fill in.
        self.pattern_solutions: deque[PatternSolution] = deque()
        self.pattern_solutions_made = 0
        self._seeds = np.random.SeedSequence([seed % 2**63, rank])

    def _seeking_goal(self) -> Goal:
        problem = self.problem
        return "machines" if problem.goals[:1] == ("machines",) and "cost" not in problem.ceilings else "cost"

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self._seeds.spawn(1)[0])

    def take_pattern_solution(self) -> PatternSolution | None:
        """Several threads look for one, so looking and taking must be a single step."""
        try:
            return self.pattern_solutions.pop()
        except IndexError:
            return None

    @cached_property
    def residual(self) -> Residual:
        self.clock.charge(2e-3 + 5e-6 * len(self.problem.workloads))
        return residual(self.problem, self.premise)

    @cached_property
    def cuts(self) -> Cuts:
        return volume_cuts(self.residual)

    @property
    def over(self) -> bool:
        """Whether the goal is proved, or an earlier one has improved, so that the premise is out of date."""
        incumbent = self.incumbent
        if self.seeking or incumbent.solution is None:
            return incumbent.solution is not None or incumbent.infeasible
        return incumbent.proved(self.rank) or incumbent.solution.objectives[: self.rank] != self.premise
