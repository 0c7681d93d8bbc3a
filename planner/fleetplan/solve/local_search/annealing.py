"""Lower an objective that depends on where each replica is, on the machines that the earlier ranks leave."""

from collections.abc import Generator
from fractions import Fraction
from itertools import count
from typing import NamedTuple

import numpy as np

from fleetplan.solve.bounds.evictions import crowded
from fleetplan.solve.incumbent import Solution
from fleetplan.solve.level import Engine, Level, PatternSolution
from fleetplan.solve.local_search.assignment import Assignment
from fleetplan.solve.local_search.ejection import with_ejections
from fleetplan.solve.local_search.machine_counts import attachment, score_counts
from fleetplan.solve.local_search.model import terms_of
from fleetplan.solve.local_search.pattern_restart import pattern_counts, pattern_restart
from fleetplan.solve.local_search.repair import Attempt, Repair
from fleetplan.solve.local_search.scalarisation import level_prices, scalarise
from fleetplan.solve.local_search.search import LocalSearch, Slots
from fleetplan.solve.local_search.widening import on_other_machines, widest


class _Round(NamedTuple):
    """One cooling from a start.

    Attributes:
        seconds: How long it cools.
        price: What one misplaced replica costs.
        temperature: Its first temperature, as a share of that.
    """

    start: Assignment
    seconds: float
    price: float
    temperature: float = 0.0
    slots: Slots | None = None


class Annealing:
    """Simulated annealing with restarts from the incumbent, in rounds that grow longer.

    A maximum over machines gives moves no slope to follow. It is lowered by capping their room and repairing.

    Args:
        level: What to work on. It must have an incumbent.
    """

    def __init__(self, level: Level) -> None:
        self._level = level
        self._params = params = level.params.local_search.annealing
        self._random = level.random()
        self._terms = terms_of(level.problem, level.objective)
        replicas = len(self._incumbent.layout.machine)
        self._first_seconds = params.first_seconds + params.first_seconds_per_replica * replicas
        self._effort = 1.0
        self._price = params.first_price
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
        level, params = self._level, self._params
        for turn in count(1):
            start = widest(level, self._incumbent.layout)
            if turn % params.machine_period == 0:
                start = on_other_machines(level, start, self._random)
            longest = params.most_share * level.clock.left + params.least_seconds
            seconds = min(self._first_seconds * self._effort, longest)
            if solution := level.take_pattern_solution():
                yield from self._restart_from_patterns(solution, start, seconds)
            elif level.objective.counts_displaced and turn % params.ejection_period == 0 and crowded(level.problem):
                yield from self._cool(_Round(with_ejections(level, start, self._random), seconds / 2, self._price))
            elif self._terms.prices_replicas:
                yield from self._anneal(start, seconds, cold=turn <= params.cold_rounds)
            else:
                yield from self._cap_room(start)
            yield

    def _anneal(self, start: Assignment, seconds: float, *, cold: bool) -> Engine:
        """Try a price near the last good one."""
        params, before = self._params, self._value
        price = self._price * 2 ** self._random.normal(0, params.price_spread)
        temperature = 0.0 if cold else params.temperature * self._random.uniform(0, 2)
        mended = yield from self._cool(_Round(start, seconds, price, temperature))
        if self._value < before:
            self._price = price
        elif not mended:
            # On a large, full fleet a high price keeps some violation alive somewhere.
            self._price = min(self._price, price) * params.price_shrinkage
        self._effort *= params.growth

    def _cool(self, planned: _Round) -> Generator[None, None, bool]:
        """Cool to nothing, and then let the price fall until the last violations go. Return whether they did."""
        level, params, price = self._level, self._params, planned.price
        search = LocalSearch(planned.start, scalarise(level, price), level.clock, self._random)
        search.insert(level.params.local_search.repair.insertion_tries, planned.slots)
        tuning, step_seconds = search.core.tuning, planned.seconds / params.steps
        tuning.focus = params.cooling_focus
        for temperature in np.linspace(price * planned.temperature, 0, params.steps):
            tuning.temperature = temperature
            search.run(step_seconds)
            yield
        tuning.focus = params.mending_focus
        for _ in range(params.steps):
            if not search.core.violations:
                break
            price /= 2
            search.core.set_prices(level_prices(level, price))
            search.run(step_seconds / 2)
            yield
        if search.found:
            level.incumbent.offer(search.best().to_layout())
        return not search.core.violations

    def _restart_from_patterns(self, solution: PatternSolution, start: Assignment, seconds: float) -> Engine:
        """Fill in a pattern solution, without its last machines if rounding has taken it past a ceiling."""
        level, params = self._level, self._params
        while solution.columns and score_counts(level, pattern_counts(level.residual, solution)).excess:
            solution = PatternSolution(solution.classes[:-1], solution.columns[:-1])
        if solution.columns:
            start, slots = pattern_restart(level.residual, start, solution, attachment(start, self._random))
            seconds = max(seconds / params.pattern_length, self._first_seconds * params.pattern_length)
            yield from self._cool(_Round(start, seconds, params.pattern_price, slots=slots))

    def _cap_room(self, start: Assignment) -> Engine:
        """Ask for a value some of the way to the lower bound, and for less next time if that fails."""
        level, params, before = self._level, self._params, self._value
        assert self._terms.room_cap is not None
        wanted = before - (before - (level.incumbent.lower_bound(level.rank) or 0)) * self._reach
        caps = self._terms.room_cap.room(wanted, strictly=True)
        repair = Repair(level, scalarise(level).with_room_caps(level.problem, caps.items()), self._random)
        if repaired := (yield from repair.run(Attempt(start, self._effort))):
            level.incumbent.offer(repaired.to_layout())
        if self._value < before:
            return
        if self._reach > params.least_reach:
            self._reach *= params.reach_shrinkage
        else:
            self._reach, self._effort = params.later_reach, 2 * self._effort
