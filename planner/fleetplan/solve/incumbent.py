"""The best valid layout so far, and what is proved about it. Every engine reports here, from any thread."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from threading import RLock
from typing import NamedTuple

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.goals.values import Goals, direction
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan_models.plan import Progress
from fleetplan_models.policy import Goal

# Goal values in rank order, signed so that lower is better.
ObjectiveVector = tuple[Fraction, ...]
_MOST_KEPT = 24


class Solution(NamedTuple):
    layout: Layout
    goals: Goals
    objectives: ObjectiveVector


def _fingerprint(layout: Layout) -> bytes:
    order = np.lexsort((layout.devices, layout.machine, layout.workload))
    return b"".join(
        each.tobytes()
        for each in (layout.candidates, layout.workload[order], layout.machine[order], layout.devices[order])
    )


class Incumbent:
    def __init__(
        self,
        problem: Problem,
        clock: Clock,
        excluded: Sequence[Layout] = (),
        on_better: Callable[[Layout], None] = lambda _: None,
    ) -> None:
        self.problem, self.clock, self.excluded = problem, clock, excluded
        self.solution: Solution | None = None
        # Earlier bests, oldest first, thinned out evenly.
        self.history: list[Solution] = []
        self.infeasible = False
        self.progress: list[Progress] = []
        # For each rank: floors on its loss, each valid while no earlier loss is above its premise.
        self.proofs: list[dict[ObjectiveVector, Fraction]] = [{} for _ in problem.goals]
        self._barred = {_fingerprint(layout) for layout in excluded}
        self._on_better, self._closed, self._lock = on_better, False, RLock()

    def close(self) -> None:
        """Take no more reports, so that an engine that overran cannot change the result."""
        with self._lock:
            self._closed = True

    def judge(self, layout: Layout) -> Solution | None:
        """Return a layout with its goals, or None if it breaks a rule other than `survive`."""
        self.clock.charge(1e-3 + 6e-7 * len(layout.workload))
        broken, goals = audit(self.problem, layout)
        if broken or (self._barred and _fingerprint(layout) in self._barred):
            return None
        return Solution(layout, goals, tuple(direction(goal) * goals[goal] for goal in self.problem.goals))

    def offer(self, layout: Layout) -> Solution | None:
        """Keep a layout if it is valid and the best yet. Return it with its goals if it is valid."""
        found = self.judge(layout)
        if found is None or (self.problem.survival and layout.fallbacks is None):
            return None
        with self._lock:
            if not self._closed and (self.solution is None or found.objectives < self.solution.objectives):
                if self.solution:
                    self.history.append(self.solution)
                if len(self.history) > _MOST_KEPT:
                    del self.history[1::2]
                self.solution, self.infeasible = found, False
                self._on_better(layout)
                self._note()
        return found

    def prove(self, rank: int, floor: Fraction, premise: ObjectiveVector) -> None:
        """Record that no valid layout whose earlier losses are within `premise` has a loss below `floor` here."""
        with self._lock:
            floors, premise = self.proofs[rank], premise[:rank]
            if not self._closed and (premise not in floors or floor > floors[premise]):
                floors[premise] = floor
                self._note()

    def prove_infeasible(self) -> None:
        with self._lock:
            # A layout in hand outweighs any solver's word.
            self.infeasible |= self.solution is None and not self._closed

    def adopt_proofs(self, relaxed: "Incumbent") -> None:
        """Take over what is proved of the same problem with fewer rules."""
        if relaxed.infeasible:
            self.prove_infeasible()
        for rank, floors in enumerate(relaxed.proofs):
            for premise, floor in floors.items():
                self.prove(rank, floor, premise)

    def lower_bound(self, rank: int, losses: ObjectiveVector | None = None) -> Fraction | None:
        """Return the best proved floor at a rank, given these losses or else those of the best layout."""
        with self._lock:
            if losses is None:
                losses = self.solution.objectives if self.solution else ()
            valid = [
                floor
                for premise, floor in self.proofs[rank].items()
                if len(premise) <= len(losses)
                and all(loss <= most for loss, most in zip(losses, premise, strict=False))
            ]
        # A floor above a loss in hand is a solver's error, and is dropped.
        return max((floor for floor in valid if rank >= len(losses) or floor <= losses[rank]), default=None)

    def proved(self, rank: int) -> bool:
        found = self.solution
        return found is not None and self.lower_bound(rank, found.objectives) == found.objectives[rank]

    @property
    def open_rank(self) -> int | None:
        """The first goal that is not proved."""
        return next((rank for rank in range(len(self.problem.goals)) if not self.proved(rank)), None)

    @property
    def finished(self) -> bool:
        return self.infeasible or (self.solution is not None and self.open_rank is None)

    def bounds(self, losses: ObjectiveVector | None = None) -> dict[Goal, Fraction]:
        floors = {goal: self.lower_bound(rank, losses) for rank, goal in enumerate(self.problem.goals)}
        return {goal: direction(goal) * floor for goal, floor in floors.items() if floor is not None}

    def _note(self) -> None:
        if not self.problem.goals:
            return
        last, rank = self.progress[-1] if self.progress else None, self.open_rank
        # A goal that was being shown is shown once more, to close its gap.
        shown = [last.goal] if last else [self.problem.goals[0]] if rank is None else []
        for goal in dict.fromkeys([*shown, *([] if rank is None else [self.problem.goals[rank]])]):
            floor = self.lower_bound(self.problem.goals.index(goal))
            value = float(self.solution.goals[goal]) if self.solution else None
            bound = None if floor is None else float(direction(goal) * floor)
            if last is None or (goal, value, bound) != (last.goal, last.value, last.bound):
                self.progress.append(Progress(seconds=round(self.clock.now, 3), goal=goal, value=value, bound=bound))
