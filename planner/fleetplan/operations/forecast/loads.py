"""A forecast's periods, as the models that choose commitments take them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from fleetplan.operations.forecast.billing import pricing_of
from fleetplan.operations.forecast.chain import Trajectory
from fleetplan.operations.forecast.month import Planned
from fleetplan.operations.forecast.options import Options
from fleetplan.operations.forecast.outlook import Outlook
from fleetplan.operations.forecast.periods import Period
from fleetplan.problem.goals.objective import ObjectiveVector
from fleetplan.problem.naming import layout_of
from fleetplan.problem.pricing import Pricing
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.problem.tariffs import Tariff
from fleetplan.solve.clock import Clock
from fleetplan.solve.commitments.data import Horizon, Load
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.presolve.residual import Residual, residual
from fleetplan_models.machine import HOURS_PER_MONTH

# By period: the fleets that could serve it.
Usages = Mapping[Period, Sequence[Counter[Tariff]]]


def _held_above_cost(problem: Problem, planned: Planned) -> ObjectiveVector:
    """Return a plan's values in the ranks above cost, at which a bound on cost takes them to be held."""
    if problem.fleet.spec.policy.tolerance or "cost" not in planned.plan.bounds:
        return ()
    above = next(position for position, rank in enumerate(planned.plan.ranks) if "cost" in rank.weights)
    solution = Incumbent(problem, Clock(0)).judge(layout_of(problem, planned.plan))
    return solution.objectives[:above] if solution else ()


class Loads:
    """The periods for which commitments may be made: in each future, those before its first shortfall.

    Args:
        outlook: What the forecast is asked.
        first: Its pass with no new commitment.
    """

    def __init__(self, outlook: Outlook, first: Trajectory) -> None:
        self._outlook, self._planned = outlook, first.periods
        self._options = Options(outlook.fleet)
        last_months = [outlook.spec.months] * len(outlook.timelines)
        for period, planned in first.periods.items():
            if not planned.plan.succeeded:
                last_months[period.future] = min(last_months[period.future], period.month - 1)
        month_hours = [float(timeline.weight * HOURS_PER_MONTH) for timeline in outlook.timelines]
        self.horizon = Horizon(self._options.for_model(), last_months, month_hours)
        self.periods = [period for period in first.periods if period.month <= last_months[period.future]]

    def hours(self, period: Period) -> float:
        """Return a period's hours, times its future's weight."""
        return float(period.hours * self._outlook.timelines[period.future].weight)

    def _priced(self, period: Period, pricing: Pricing, usages: Sequence[Mapping[int, int]]) -> Load:
        budget = self._planned[period].fleet.policy.budget
        most = None if budget is None else Fraction(budget)
        return Load(period.future, period.month, self.hours(period), pricing, usages, most)

    def _load(self, period: Period, month: int, usages: Sequence[Counter[Tariff]]) -> Load:
        planned = self._planned[period]
        fixed = [deal for deal in planned.fleet.commitments if month <= (deal.ends_after_month or month)]
        tariffs = {tariff: number for number, tariff in enumerate({each: None for usage in usages for each in usage})}
        pricing = pricing_of(planned, [*self._options.open_ended(month), *fixed], tariffs)
        counts = [{tariffs[tariff]: count for tariff, count in usage.items()} for usage in usages]
        return self._priced(period, pricing, counts)

    def within(self, usages: Usages) -> list[Load]:
        """Return a load for each period."""
        return [self._load(period, period.month, usages[period]) for period in self.periods]

    def beyond(self, usages: Usages) -> Iterator[Load]:
        """Yield the last ordinary month again, for as long as a term could outlast the horizon."""
        longest = max(option.term for option in self.horizon.options)
        for period in self.periods:
            if period.share_of_day and period.month == self.horizon.last_months[period.future]:
                hours = float(period.share_of_day) * self.horizon.month_hours[period.future]
                for month in range(period.month + 1, period.month + longest):
                    yield self._load(period, month, usages[period])._replace(month=month, hours=hours, budget=None)

    def relaxed(self, period: Period, planned: Planned) -> tuple[Load, Residual]:
        """Return a period's load with no known fleet, and what its machines must hold in one pass."""
        commitments = (*self._options.open_ended(period.month), *planned.fleet.commitments)
        # The load has the budget, where it binds the real bill.
        problem = compile_fleet(planned.fleet.replace(commitments=commitments).with_policy(budget=None))
        return self._priced(period, problem.pricing, ()), residual(problem, _held_above_cost(problem, planned))
