"""Choose commitments and plans together, by column generation over whole passes.

A pass with no new commitment gives each period a first fleet. The master problem chooses commitments for the known
fleets. A pass that rents commitments at its dual prices proves a bound and finds new fleets, and a pass at the chosen
commitments makes the most of them. The two repeat until neither the total nor the bound moves.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from fleetplan.operations.forecast.billing import pricing_of
from fleetplan.operations.forecast.chain import Chain, Terms, Trajectory
from fleetplan.operations.forecast.options import Options, Purchases
from fleetplan.operations.forecast.outlook import Outlook
from fleetplan.operations.forecast.periods import Period
from fleetplan.operations.forecast.solver import PeriodSolver
from fleetplan.problem.tariffs import Tariff
from fleetplan.solve.commitments.data import Horizon, Load
from fleetplan.solve.commitments.lagrangian import hourly_rents, most_profit
from fleetplan.solve.commitments.master import Choice, Master
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import HOURS_PER_MONTH

_log = logging.getLogger(__package__)

# The time is shared among this many passes. More are made only in what these leave.
_PASSES = 3
_MOST_CYCLES = 8
_MASTER_SECONDS = 5.0
# Totals that differ by less than this share are equal.
_TOLERANCE = 1e-7
# Rents are rounded, so a bound this near counts as a proof.
PROVED_GAP = 1e-5


class Sized(NamedTuple):
    """The outcome of the passes.

    Attributes:
        trajectory: The best plans.
        purchases: The commitments to make for them.
        uncommitted: The plans with no new commitment.
        bound: A lower bound on the total, if one is proved.
    """

    trajectory: Trajectory
    purchases: Purchases
    uncommitted: Trajectory
    bound: float | None


class Sizing:
    """The passes of one forecast.

    Args:
        outlook: What it is asked.
        solver: Where its periods are planned.
        seconds: The time for all the passes.
        repeatable: Whether work is counted instead of time.
    """

    def __init__(self, outlook: Outlook, solver: PeriodSolver, seconds: float, *, repeatable: bool) -> None:
        self._outlook, self._solver, self._repeatable = outlook, solver, repeatable
        self._options = Options(outlook.fleet)
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._passes_left = _PASSES if self._options.ranged else 1
        self._last_pass_seconds = 0.0
        self._first = self._pass("with no new commitment", partial(self._holding, {}))
        self._horizon = self._horizon_of(self._first)
        last_months = self._horizon.last_months
        self._periods = [period for period in self._first.periods if period.month <= last_months[period.future]]
        self._known: dict[Period, list[Counter[Tariff]]] = {period: [] for period in self._periods}
        self._tried: list[Purchases] = [{}]
        self._best = Sized(self._first, {}, self._first, None)
        # The best choice's total, with the months past the horizon and without them.
        self._judged = self._within_horizon = math.inf

    def run(self) -> Sized:
        """Return the best commitments and plans that are found in time."""
        if not (self._options.ranged and self._periods):
            return self._best._replace(bound=self._sum_of_bounds(self._first))
        self._offer(self._first)
        for _ in range(_MOST_CYCLES):
            before = self._judged, self._best.bound
            for step in (self._rent, self._commit):
                if self._has_time() and not self._is_proved():
                    step()
            if before == (self._judged, self._best.bound):
                break
        return self._best

    def _horizon_of(self, first: Trajectory) -> Horizon:
        """Nothing is committed for the months from a future's first shortfall on."""
        last_months = [self._outlook.spec.months] * len(self._outlook.timelines)
        for period, planned in first.periods.items():
            if not planned.plan.succeeded:
                last_months[period.future] = min(last_months[period.future], period.month - 1)
        month_hours = [float(timeline.weight * HOURS_PER_MONTH) for timeline in self._outlook.timelines]
        return Horizon(self._options.for_model(), last_months, month_hours)

    def _has_time(self) -> bool:
        left = self._deadline - time.monotonic()
        return self._repeatable or left > (0 if self._passes_left > 0 else self._last_pass_seconds)

    def _is_proved(self) -> bool:
        return self._best.bound is not None and self._within_horizon * (1 - PROVED_GAP) <= self._best.bound

    def _pass(self, title: str, terms: Terms) -> Trajectory:
        began = time.monotonic()
        seconds = self._seconds / _PASSES if self._repeatable else (self._deadline - began) / max(self._passes_left, 1)
        trajectory = Chain(self._outlook, self._solver, terms).run(seconds, repeatable=self._repeatable)
        self._passes_left -= 1
        self._last_pass_seconds = time.monotonic() - began
        _log.info("planned every month %s, in %.1f s", title, self._last_pass_seconds)
        return trajectory

    def _holding(self, purchases: Purchases, period: Period, fleet: Fleet) -> Fleet:
        held = self._options.held(purchases, period.future, period.month)
        return fleet.replace(commitments=(*held, *fleet.commitments))

    def _renting(self, rents: Mapping[Period, Sequence[float]], period: Period, fleet: Fleet) -> Fleet:
        if period not in rents:
            return self._holding({}, period, fleet)
        rented = self._options.rented(rents[period], period.month)
        # A budget binds the real bill, and rents are not that.
        return fleet.replace(commitments=(*rented, *fleet.commitments)).with_policy(budget=None)

    def _hours(self, period: Period) -> float:
        return float(period.hours * self._outlook.timelines[period.future].weight)

    def _sum_of_bounds(self, trajectory: Trajectory) -> float | None:
        total = 0.0
        for period in self._periods:
            if (bound := trajectory.periods[period].plan.bounds.get("cost")) is None:
                return None
            total += self._hours(period) * bound
        return total

    def _load(self, period: Period, month: int, hours: float, usages: Sequence[Counter[Tariff]]) -> Load:
        planned = self._first.periods[period]
        fixed = [deal for deal in planned.fleet.commitments if month <= (deal.ends_after_month or month)]
        tariffs = {tariff: number for number, tariff in enumerate({each: None for usage in usages for each in usage})}
        pricing = pricing_of(planned, [*self._options.open_ended(month), *fixed], tariffs)
        counts = [{tariffs[tariff]: count for tariff, count in usage.items()} for usage in usages]
        budget = planned.fleet.policy.budget if month == period.month else None
        return Load(period.future, month, hours, pricing, counts, None if budget is None else Fraction(budget))

    def _loads(self, usages: Mapping[Period, Sequence[Counter[Tariff]]]) -> list[Load]:
        return [self._load(period, period.month, self._hours(period), usages[period]) for period in self._periods]

    def _loads_beyond(self, usages: Mapping[Period, Sequence[Counter[Tariff]]]) -> Iterator[Load]:
        """Yield the last ordinary month again, for as long as a term could outlast the horizon."""
        longest = max(option.term for option in self._horizon.options)
        for period in self._periods:
            if period.share_of_day and period.month == self._horizon.last_months[period.future]:
                hours = float(period.share_of_day) * self._horizon.month_hours[period.future]
                for month in range(period.month + 1, period.month + longest):
                    yield self._load(period, month, hours, usages[period])

    def _choose(self, usages: Mapping[Period, Sequence[Counter[Tariff]]]) -> Choice | None:
        loads = [*self._loads(usages), *self._loads_beyond(usages)]
        return Master(self._horizon, loads, relaxed=False).choose(_MASTER_SECONDS)

    def _offer(self, trajectory: Trajectory) -> None:
        """Learn a pass's fleets, and keep it if its best commitments give the least total so far."""
        planned_before = (period for period, planned in self._first.periods.items() if planned.plan.succeeded)
        if not all(trajectory.periods[period].plan.succeeded for period in planned_before):
            return
        usages = {period: [trajectory.periods[period].usage()] for period in self._periods}
        for period, (usage,) in usages.items():
            if usage not in self._known[period]:
                self._known[period].append(usage)
        choice = self._choose(usages)
        if choice is not None and choice.judged < self._judged * (1 - _TOLERANCE):
            self._judged, self._within_horizon = choice.judged, choice.within_horizon
            self._best = self._best._replace(trajectory=trajectory, purchases=self._options.purchases(choice.amounts))
            _log.info("the best total is %.2f", choice.within_horizon)

    def _rent(self) -> None:
        loads = self._loads(self._known)
        rents = hourly_rents(self._horizon, loads, _MASTER_SECONDS)
        trajectory = self._pass("at rents", partial(self._renting, dict(zip(self._periods, rents, strict=True))))
        if (bounds := self._sum_of_bounds(trajectory)) is not None:
            bound = bounds - most_profit(self._horizon, loads, rents)
            if bound > (self._best.bound or 0) * (1 + _TOLERANCE):
                self._best = self._best._replace(bound=bound)
                _log.info("the bound is %.2f", bound)
        self._offer(trajectory)

    def _commit(self) -> None:
        choice = self._choose(self._known)
        purchases = self._options.purchases(choice.amounts) if choice else {}
        if purchases not in self._tried:
            self._tried.append(purchases)
            self._offer(self._pass("at the chosen commitments", partial(self._holding, purchases)))
