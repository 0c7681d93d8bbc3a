"""Lower an objective that depends on where each replica is, on the machines that the earlier ranks leave."""

from collections.abc import Generator
from fractions import Fraction
from itertools import count

import numpy as np

from fleetplan.problem.staying import anchors
from fleetplan.solve.bounds.evictions import crowded
from fleetplan.solve.incumbent import Solution
from fleetplan.solve.level import Engine, Level, PatternSolution
from fleetplan.solve.local_search.assignment import Assignment
from fleetplan.solve.local_search.cooling import Cooling, Round
from fleetplan.solve.local_search.ejection import with_ejections
from fleetplan.solve.local_search.machine_counts import attachment, score_counts
from fleetplan.solve.local_search.model import terms_of
from fleetplan.solve.local_search.pattern_restart import pattern_counts, pattern_restart
from fleetplan.solve.local_search.repair import Attempt, Repair
from fleetplan.solve.local_search.scalarisation import capped_cost, scalarise
from fleetplan.solve.local_search.widening import LpMachines, on_more_machines, widest


class Annealing:
    """Simulated annealing with restarts, in rounds that grow longer until one takes all the time left.

    A maximum over machines gives moves no slope to follow. It is lowered by capping their room and repairing.

    Args:
        level: What to work on. It must have an incumbent.
    """

    def __init__(self, level: Level) -> None:
        self._level = level
        self._params = params = level.params.local_search.annealing
        self._random = level.random()
        self._terms = terms_of(level.problem, level.objective)
        self._cooling = Cooling(level, self._random)
        self._lp_machines = LpMachines(level, self._random)
        replicas = len(self._incumbent.layout.machine)
        self._seconds = params.first_seconds + params.first_seconds_per_replica * replicas
        self._patience = 1.0
        self._reach = params.first_reach

    @property
    def _incumbent(self) -> Solution:
        found = self._level.incumbent.solution
        assert found is not None
        return found

    @property
    def _value(self) -> Fraction:
        return self._incumbent.objectives[self._level.rank]

    def run(self) -> Engine:
        """Search until the level ends."""
        level = self._level
        for turn in count():
            if solution := level.take_pattern_solution():
                yield from self._restart_from_patterns(solution)
            elif self._terms.prices_replicas or not self._terms.room_cap:
                yield from self._anneal(turn)
            if self._terms.room_cap:
                yield from self._cap_room(turn)
            yield

    def _start(self, turn: int) -> Assignment:
        """Return the incumbent and, every other turn, open more machines for it."""
        start = widest(self._level, self._incumbent.layout)
        return on_more_machines(self._level, start, self._random) if turn % 2 else start

    def _next_seconds(self) -> float:
        """One long round gains more than two of half its length."""
        params, left = self._params, self._level.clock.left
        seconds, self._seconds = self._seconds, self._seconds * params.growth
        if left < params.last_round_stretch * seconds:
            seconds = params.most_share * left
        return max(params.least_seconds, seconds)

    def _anneal(self, turn: int) -> Engine:
        level, params, seconds = self._level, self._params, self._next_seconds()
        is_last = seconds > params.trial_share * level.clock.left
        start, heat = self._start(turn), 0.0
        if self._is_lp_turn(start, turn, is_last=is_last) and (yield from self._anneal_on_lp_machines(seconds)):
            return
        if self._is_better_from_home(start, turn, is_last=is_last):
            start = with_ejections(level, start, self._random)
        elif turn >= params.cold_rounds:
            heat = min(1.0, self._random.uniform(*params.heat))
        yield from self._cool(Round(start, seconds, heat))

    def _has_needless_moves(self, start: Assignment) -> bool:
        problem = self._level.problem
        if not self._level.objective.counts_displaced:
            return False
        could_stay = start.among(anchors(problem).viable & start.open[problem.running_machine])
        away = np.count_nonzero(could_stay & ~start.at_home)
        return bool(away > self._params.needless_share * np.count_nonzero(could_stay))

    def _is_lp_turn(self, start: Assignment, turn: int, *, is_last: bool) -> bool:
        """The last long round risks untried machines only once little is left to gain on the incumbent's."""
        if is_last:
            return self._lp_machines.apply and not self._has_needless_moves(start)
        return self._lp_machines.apply and turn % 2 == 1

    def _is_better_from_home(self, start: Assignment, turn: int, *, is_last: bool) -> bool:
        """In a full fleet it is far easier to keep replicas at home than to bring them back."""
        level, params = self._level, self._params
        if not all(goal.counts_displaced or goal.follows_machines for goal in level.objective.goals):
            return False
        if self._has_needless_moves(start) and (is_last or turn % 2 == 0):
            return True
        return turn % params.ejection_period == 1 and bool(crowded(level.problem))

    def _anneal_on_lp_machines(self, seconds: float) -> Generator[None, None, bool]:
        """Return whether the covering relaxation had machines to try."""
        level = self._level
        start = self._lp_machines.propose(widest(level, self._incumbent.layout))
        if start is None:
            return False
        if level.objective.counts_displaced:
            start = with_ejections(level, start, self._random)
        feasible = yield from self._cool(Round(start, seconds))
        self._lp_machines.learn(feasible=feasible)
        return True

    def _cool(self, planned: Round) -> Generator[None, None, bool]:
        """Return whether the round met a feasible state."""
        best = yield from self._cooling.run(planned)
        if best:
            self._level.incumbent.offer(best.to_layout())
        return best is not None

    def _restart_from_patterns(self, solution: PatternSolution) -> Engine:
        """Fill in a pattern solution, without its last machines if rounding has taken it past a ceiling."""
        level = self._level
        while solution.columns and score_counts(level, pattern_counts(level.residual, solution)).excess:
            solution = PatternSolution(solution.classes[:-1], solution.columns[:-1])
        if solution.columns:
            start = widest(level, self._incumbent.layout)
            start, slots = pattern_restart(level.residual, start, solution, attachment(start, self._random))
            seconds = min(self._params.pattern_seconds, self._params.most_share * level.clock.left)
            yield from self._cool(Round(start, max(self._params.least_seconds, seconds), slots=slots))

    def _cap_room(self, turn: int) -> Engine:
        """Ask for a value some of the way to the lower bound, and for less next time if that fails."""
        level, params, before = self._level, self._params, self._value
        assert self._terms.room_cap is not None
        cost = capped_cost(level, level.objective)
        gap = min(cost, before - (level.incumbent.lower_bound(level.rank) or 0))
        caps = self._terms.room_cap.room(cost - gap * self._reach, strictly=True)
        repair = Repair(level, scalarise(level).with_room_caps(level.problem, caps.items()), self._random)
        if repaired := (yield from repair.run(Attempt(self._start(turn), self._patience))):
            level.incumbent.offer(repaired.to_layout())
        if self._value < before:
            return
        if self._reach > params.least_reach:
            self._reach *= params.reach_shrinkage
        else:
            self._reach, self._patience = params.later_reach, 2 * self._patience
