"""One pass over a forecast: plan every month of every future, each from the end of the last."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from fleetplan.operations.forecast.holdings import Holdings
from fleetplan.operations.forecast.month import MonthPlanner, Planned, slow_types
from fleetplan.operations.forecast.outlook import Outlook
from fleetplan.operations.forecast.periods import Period, periods_of
from fleetplan.operations.forecast.solver import PeriodSolver
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Purchase

# Time is kept for a period that overruns or is tried again, since a pass that lacks one plan is of no use.
_SPARE_TURNS = 1
# Gives a period's fleet the commitments that a pass assumes.
Terms = Callable[[Period, Fleet], Fleet]
# Equal for two passes that order the same machines for the same months.
Orders = frozenset[object]


class Trajectory(NamedTuple):
    """The result of a pass: each period, and by future and month the machines that join the fleet."""

    periods: dict[Period, Planned]
    arrivals: dict[tuple[int, int], list[Purchase]]

    def orders(self) -> Orders:
        """Return the arrivals that have a lead time, which later months are bound to pay for."""
        slow = {name for planned in self.periods.values() for name in slow_types(planned.fleet)}
        counts = Counter(
            (when, purchase.replace(name=""))
            for when, purchases in self.arrivals.items()
            for purchase in purchases
            if purchase.instance_type in slow
        )
        return frozenset(counts.items())


class Chain:
    """Plans every period under some terms. Futures, and the periods of one month, are planned side by side."""

    def __init__(self, outlook: Outlook, solver: PeriodSolver, terms: Terms) -> None:
        self._outlook, self._solver, self._terms = outlook, solver, terms

    def run(self, seconds: float, on_month: Callable[[int], None]) -> Trajectory:
        """Share the time among the months, each of which leaves what it does not use to the rest.

        Args:
            seconds: The time for the whole pass.
            on_month: Told each month as it is begun.
        """
        outlook, deadline = self._outlook, time.monotonic() + seconds
        futures, months = range(len(outlook.timelines)), range(1, outlook.spec.months + 1)
        periods = {month: [periods_of(outlook, future, month) for future in futures] for month in months}
        turns = {month: math.ceil(sum(map(len, periods[month])) / len(self._solver.lanes)) for month in months}
        holdings = [Holdings() for _ in futures]
        found = Trajectory({}, {})
        for month in months:
            on_month(month)
            turns_left = sum(turns[later] for later in months if later >= month) + _SPARE_TURNS
            share = (deadline - time.monotonic()) / turns_left
            solve = partial(self._solve, seconds / len(months) if self._solver.repeatable else share)
            planners = [MonthPlanner(outlook, solve, periods[month][future], holdings[future]) for future in futures]
            self._side_by_side(planners)
            for future, done in enumerate(planners):
                holdings[future] = done.holdings
                found.periods.update(done.planned)
                found.arrivals[future, month] = done.arrivals
        return found

    def _solve(self, seconds: float, fleets: Mapping[Period, Fleet]) -> dict[Period, Planned]:
        solved = {period: self._terms(period, fleet) for period, fleet in fleets.items()}
        waiting = {period: self._solver.submit(fleet, seconds) for period, fleet in solved.items()}
        return {each: Planned(fleets[each], solved[each], waiting[each].result()) for each in fleets}

    def _side_by_side(self, months: Sequence[MonthPlanner]) -> None:
        with ThreadPoolExecutor(len(months), thread_name_prefix="fleetplan-future") as threads:
            try:
                list(threads.map(MonthPlanner.run, months))
            except BaseException:
                # The other futures wait on their solves, and could not be joined otherwise.
                self._solver.close()
                raise
