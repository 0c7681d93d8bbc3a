"""Plan one month of one future, and order the machines that take months to arrive."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import takewhile
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.forecast.holdings import Holdings
from fleetplan.operations.forecast.outlook import Outlook
from fleetplan.operations.forecast.periods import Period, period_fleet
from fleetplan.problem.tariffs import Tariff
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan, Purchase


class Planned(NamedTuple):
    """One period of a pass.

    Attributes:
        fleet: The period's fleet, with only the commitments whose amounts are fixed.
        solved: The same under the pass's terms, as it was planned.
        plan: Its plan, of any status.
    """

    fleet: Fleet
    solved: Fleet
    plan: Plan

    def usage(self) -> Counter[Tariff]:
        """Return the machines that are on at the end, by tariff."""
        fleet, released = resolve_fleet(self.solved), set(self.plan.release)
        offers = {(one.instance_type, one.zone, one.market, one.pool): one for one in fleet.offers if self.plan.buy}
        bought = (offers[new.instance_type, new.zone, new.market, new.pool] for new in self.plan.buy)
        kept = (machine for machine in fleet.machines if machine.name not in released)
        return Counter(map(Tariff.of, (*kept, *bought)))


# Plans the fleets of some periods, side by side.
Solve = Callable[[Mapping[Period, Fleet]], dict[Period, Planned]]


def _demand(fleet: Fleet) -> tuple[int, int]:
    workloads = resolve_fleet(fleet).workloads
    return sum(each.low * each.requests.get("cpu", 0) for each in workloads), sum(each.low for each in workloads)


def slow_types(fleet: Fleet) -> set[str]:
    """Return the names of the types that have a lead time."""
    return {kind.name for kind in fleet.instance_types if kind.lead_time_months}


def _standing(planned: Mapping[Period, Planned]) -> tuple[int, list[float], Fraction]:
    """Return what a month is judged by: its periods with no plan, the ranks above cost, and then its cost."""
    plans = {period: each.plan for period, each in planned.items() if each.plan.succeeded}
    above = [takewhile(lambda rank: "cost" not in rank.weights, plan.ranks) for plan in plans.values()]
    totals = [sum(rank.value for rank in ranks) for ranks in zip(*above, strict=False)]
    cost = sum((period.hours * Fraction(plan.goals.get("cost", 0)) for period, plan in plans.items()), Fraction(0))
    return len(planned) - len(plans), totals, cost


class MonthPlanner:
    """Plans the periods of one month of one future.

    All start from the same holdings. The busiest profile is the one that the next month starts from, and the others buy
    and release machines for their own hours. A machine with a lead time cannot come and go like that: once any period
    asks for one, all are planned with it and without.
    """

    def __init__(self, outlook: Outlook, solve: Solve, periods: Sequence[Period], holdings: Holdings) -> None:
        self._outlook, self._solve_all, self._periods = outlook, solve, periods
        self.holdings = holdings
        self.arrivals: list[Purchase] = []
        self.planned: dict[Period, Planned] = {}

    def _fleets(self, ordering: Period | None) -> dict[Period, Fleet]:
        outlook = self._outlook
        return {each: period_fleet(outlook, each, self.holdings, ordering=each == ordering) for each in self._periods}

    def _solve(self, fleets: Mapping[Period, Fleet]) -> None:
        self.planned = self._solve_all(fleets)

    def _order(self, period: Period) -> None:
        """Let one period buy types with a lead time, and keep what it buys if the whole month is better for it."""
        self._solve(self._fleets(period))
        _, solved, plan = self.planned[period]
        slow = slow_types(solved)
        if not (ordered := [purchase for purchase in plan.buy if purchase.instance_type in slow]):
            return
        self._solve(self._fleets(None))
        without, holdings = self.planned, self.holdings
        self.holdings = holdings.with_orders(solved, ordered)
        self._solve(self._fleets(None))
        if _standing(self.planned) < _standing(without):
            self.arrivals += ordered
        else:
            self.planned, self.holdings = without, holdings

    def run(self) -> None:
        """Fill in `planned` and `arrivals`, and move `holdings` on to the month's end."""
        fleets = self._fleets(None)
        profiles = [period for period in self._periods if period.share_of_day]
        busiest = max(profiles, key=lambda period: _demand(fleets[period])) if profiles[1:] else profiles[0]
        if any(0 < kind.lead_time_months < busiest.month for kind in fleets[busiest].instance_types):
            self._order(busiest)
            for period in self._periods:
                if period != busiest and not self.planned[period].plan.succeeded:
                    self._order(period)
        else:
            self._solve(fleets)
        _, solved, plan = self.planned[busiest]
        if plan.succeeded:
            self.holdings = self.holdings.after(solved, plan)
            self.arrivals += plan.buy
