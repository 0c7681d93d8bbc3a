"""What the engines share while they work on one goal."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Ints
from fleetplan.solve.bounds.cuts import Cuts, volume_cuts
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Best
from fleetplan.solve.presolve.residual import Residual, residual
from fleetplan_models.policy import Goal

# An engine does a short piece of work at each step, and ends when it has no more to offer.
Engine = Iterator[None]
# The goals that follow from which machines are in use, and not from where each replica is.
SET_GOALS = ("cost", "machines")


class Sketch(NamedTuple):
    """Machines by class, and for each the shapes of its replicas."""

    kinds: Ints
    loads: list[Ints]


class Stage:
    """With no valid layout in hand yet, the stage is to find one, and it lasts only until then."""

    def __init__(self, best: Best, rank: int, clock: Clock, seed: int) -> None:
        self.best, self.problem, self.rank, self.clock = best, best.problem, rank, clock
        self.seeking = best.found is None
        self.premise = best.found.losses[:rank] if best.found else ()
        self.goal: Goal = self._seeking_goal() if self.seeking else self.problem.goals[rank]
        # Left by the patterns for the local search to fill in.
        self.sketches: deque[Sketch] = deque()
        self.sketched = 0
        self._seeds = np.random.SeedSequence([seed % 2**63, rank])

    def _seeking_goal(self) -> Goal:
        problem = self.problem
        return "machines" if problem.goals[:1] == ("machines",) and "cost" not in problem.ceilings else "cost"

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self._seeds.spawn(1)[0])

    def take_sketch(self) -> Sketch | None:
        """Several threads look for one, so looking and taking must be a single step."""
        try:
            return self.sketches.pop()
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
        best = self.best
        if self.seeking or best.found is None:
            return best.found is not None or best.infeasible
        return best.proved(self.rank) or best.found.losses[: self.rank] != self.premise
