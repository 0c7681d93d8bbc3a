"""The best valid layout so far, and what is proved about it. Every engine reports here, from any thread."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from threading import RLock

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.goals.objective import ObjectiveVector, objectives_of
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.leaders import Leaders, Solution
from fleetplan_models.goals import Goal as GoalName
from fleetplan_models.plan import Progress

__all__ = ["Incumbent", "Solution"]

logger = logging.getLogger(__name__)

_LONGEST_HISTORY = 24
# Prices with more digits than the solvers carry leave a gap of less than this share, which no search can close.
_RESOLUTION = Fraction(1, 10**13)
# The counted work of an audit.
_AUDIT_SECONDS, _AUDIT_SECONDS_PER_REPLICA = 1e-3, 6e-7


def _fingerprint(layout: Layout) -> bytes:
    order = np.lexsort((layout.devices, layout.machine, layout.workload))
    columns = (layout.candidates, layout.workload[order], layout.machine[order], layout.devices[order])
    return b"".join(column.tobytes() for column in columns)


def _within(objectives: ObjectiveVector, held: ObjectiveVector) -> bool:
    """Return whether each of the first objectives is known, and is at most what it was held at."""
    return len(held) <= len(objectives) and all(value <= most for value, most in zip(objectives, held, strict=False))


class Incumbent:
    """The incumbent of a lexicographic minimisation, with a lower bound on each rank.

    Attributes:
        objectives: The objective of each rank.
        history: Earlier bests, oldest first, thinned out evenly.
        infeasible: Whether it is proved that no layout is valid.
        progress: Each change in the value or the bound of the first open rank.
        proofs: For each rank: its lower bounds, by the values at which the earlier ranks were held.
        observers: Each is given every new best solution, in the thread that offered it. No lock is held meanwhile,
            so calls from two threads may overlap or come out of order.
    """

    def __init__(self, problem: Problem, clock: Clock, excluded: Sequence[Layout] = ()) -> None:
        """Begin with no solution and no proof.

        Args:
            problem: The problem to solve.
            clock: Dates the progress, and is charged for audits.
            excluded: Layouts that count as invalid.
        """
        self.problem, self.clock, self.excluded = problem, clock, excluded
        self.objectives = objectives_of(problem)
        self._leaders: Leaders | None = None
        self._lowered_rank = len(self.objectives)
        self.history: list[Solution] = []
        self.infeasible = False
        self.progress: list[Progress] = []
        self.proofs: list[dict[ObjectiveVector, Fraction]] = [{} for _ in self.objectives]
        self.observers: list[Callable[[Solution], None]] = []
        self._barred = {_fingerprint(layout) for layout in excluded}
        self._shown_rank: int | None = None
        self._first_alike = list(map(self.objectives.index, self.objectives))
        self._closed = False
        # Log handlers are callbacks too, so nothing is logged while this is held.
        self._lock = RLock()

    @property
    def solution(self) -> Solution | None:
        """The best so far. While a rank is being lowered, its tolerance and those of later ranks are not yet spent."""
        return self._leader(self._lowered_rank)

    def _leader(self, rank: int) -> Solution | None:
        leaders = self._leaders
        return leaders.by_rank[rank] if leaders else None

    def held(self, rank: int) -> ObjectiveVector:
        """Return the most that each rank before this one may be, or () if there is no solution."""
        leader = self._leader(rank)
        return leader.objectives[:rank] if leader else ()

    @contextmanager
    def lowering(self, rank: int) -> Iterator[None]:
        """Have `solution` be the best for one rank, as the engines that work on it need."""
        before, self._lowered_rank = self._lowered_rank, rank
        try:
            yield
        finally:
            self._lowered_rank = before

    def close(self) -> None:
        """Take no more reports, so that the result cannot change."""
        with self._lock:
            self._closed = True

    def judge(self, layout: Layout) -> Solution | None:
        """Return a layout with its goals, or None if it breaks a rule other than `survive`."""
        self.clock.charge(_AUDIT_SECONDS + _AUDIT_SECONDS_PER_REPLICA * len(layout.workload))
        broken, values = audit(self.problem, layout)
        if broken or (self._barred and _fingerprint(layout) in self._barred):
            return None
        found = Solution(layout, values, tuple(objective.value(values) for objective in self.objectives))
        return self._leaders.seen_from(self._lowered_rank, found) if self._leaders else found

    def offer(self, layout: Layout) -> Solution | None:
        """Keep a layout if it is valid and the best yet.

        Args:
            layout: Any layout.

        Returns:
            The layout with its goals if it is valid, whether or not it was kept.
        """
        found = self.judge(layout)
        if found is None or (self.problem.survival and layout.fallbacks is None):
            return None
        if self._keep(found):
            values = ", ".join(f"{name} {float(value):.10g}" for name, value in found.goals.items())
            logger.debug("new incumbent: %s", values or "a valid layout")
            for observer in tuple(self.observers):
                observer(found)
        return found

    def _keep(self, found: Solution) -> bool:
        with self._lock:
            leading = self._leaders.by_rank if self._leaders else []
            # A tolerance that tightens may put the best out of it, and bring back an earlier solution.
            known = {id(each.layout): each for each in (*reversed(leading), *self.history)}
            if self._closed or id(found.layout) in known:
                return False
            leaders = Leaders(self.problem, [*known.values(), found])
            if all(leader.layout is not found.layout for leader in leaders.by_rank):
                return False
            if self.solution:
                self.history.append(self.solution)
            if len(self.history) > _LONGEST_HISTORY:
                del self.history[1::2]
            self._leaders, self.infeasible = leaders, False
            self._note_progress()
            return True

    def prove(self, rank: int, bound: Fraction, held: ObjectiveVector) -> None:
        """Record a lower bound on a rank's objective.

        Args:
            rank: The rank's position.
            bound: No valid layout within `held` has a lower objective.
            held: The most that the first ranks may be for the bound to hold. Entries from `rank` on are ignored.
        """
        held = held[:rank]
        with self._lock:
            bounds = self.proofs[rank]
            if self._closed or (held in bounds and bound <= bounds[held]):
                return
            before = self.lower_bound(rank)
            bounds[held] = bound
            self._note_progress()
            raised = self.lower_bound(rank) != before
        if raised:
            logger.debug("proved %s", self._describe_bound(rank, bound))

    def _describe_bound(self, rank: int, bound: Fraction) -> str:
        objective = self.objectives[rank]
        if objective.only and objective.only.goal.sign < 0:
            return f"{objective} <= {float(-bound):.10g}"
        return f"{objective} >= {float(bound):.10g}"

    def prove_infeasible(self) -> None:
        """Record that no layout is valid. A layout in hand outweighs any solver's word."""
        with self._lock:
            if self._closed or self.solution or self.infeasible:
                return
            self.infeasible = True
        logger.debug("proved that no layout is valid")

    def adopt_proofs(self, relaxed: "Incumbent") -> None:
        """Take over what is proved of the same problem with fewer rules."""
        if relaxed.infeasible:
            self.prove_infeasible()
        for rank, bounds in enumerate(relaxed.proofs):
            for held, bound in bounds.items():
                self.prove(rank, bound, held)

    def lower_bound(self, rank: int, objectives: ObjectiveVector | None = None) -> Fraction | None:
        """Return the best proved bound on a rank, or None.

        Args:
            rank: The rank's position.
            objectives: Those of the layout that the bound is to speak of. The default is its leader.
        """
        with self._lock:
            if objectives is None:
                objectives = leader.objectives if (leader := self._leader(rank)) else ()
            # A rank with a tolerance comes twice, and what is proved of the first holds of the second.
            proofs = (self.proofs[each] for each in {rank, self._first_alike[rank]})
            bounds = [bound for proved in proofs for held, bound in proved.items() if _within(objectives, held)]
        if rank < len(objectives):
            # A bound above a value in hand is a solver's error, and is dropped.
            bounds = [bound for bound in bounds if bound <= objectives[rank]]
        return max(bounds, default=None)

    def proved(self, rank: int) -> bool:
        """Return whether a rank's leader meets its lower bound, or is nearer to it than any engine could tell."""
        found = self._leader(rank)
        if found is None or (bound := self.lower_bound(rank, found.objectives)) is None:
            return False
        return found.objectives[rank] - bound <= _RESOLUTION * abs(bound)

    @property
    def open_rank(self) -> int | None:
        """The first rank that is not proved."""
        return next((rank for rank in range(len(self.objectives)) if not self.proved(rank)), None)

    @property
    def finished(self) -> bool:
        return self.infeasible or (self.solution is not None and self.open_rank is None)

    def bounds(self, objectives: ObjectiveVector | None = None) -> dict[GoalName, Fraction]:
        """Return a bound on the value of each goal that has a rank to itself. See `lower_bound` for the argument."""
        found = {}
        for rank, objective in enumerate(self.objectives[: len(self.problem.ranks)]):
            bound = self._goal_bound(rank, objectives)
            if bound is not None:
                found[objective.goals[0].name] = bound
        return found

    def _goal_bound(self, rank: int, objectives: ObjectiveVector | None = None) -> Fraction | None:
        """Return a rank's bound as a value of its goal. A bound on a sum of several says nothing of any one."""
        only, bound = self.objectives[rank].only, self.lower_bound(rank, objectives)
        if only is None or bound is None:
            return None
        return only.goal.sign * bound / only.weight

    @cached_property
    def _varying_ranks(self) -> list[int]:
        ranks = enumerate(self.objectives[: len(self.problem.ranks)])
        return [rank for rank, objective in ranks if objective.can_vary(self.problem)]

    def _note_progress(self) -> None:
        if not self.objectives:
            return
        open_rank = next((rank for rank in self._varying_ranks if not self.proved(rank)), None)
        if self._shown_rank is None:
            self._shown_rank = next(iter(self._varying_ranks), 0) if open_rank is None else open_rank
        # The rank that was being shown is shown once more, to close its gap.
        self._show(self._shown_rank)
        if open_rank is not None and open_rank != self._shown_rank:
            self._shown_rank = open_rank
            self._show(open_rank)

    def _show(self, rank: int) -> None:
        goal = self.objectives[rank].goals[0].name
        value = float(self.solution.goals[goal]) if self.solution else None
        exact_bound = self._goal_bound(rank)
        bound = None if exact_bound is None else float(exact_bound)
        last = self.progress[-1] if self.progress else None
        if last is None or (goal, value, bound) != (last.goal, last.value, last.bound):
            self.progress.append(Progress(seconds=round(self.clock.now, 3), goal=goal, value=value, bound=bound))
