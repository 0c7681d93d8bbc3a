"""Plan one month of one future, and order the machines that take months to arrive."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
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


def _with_lead_time(planned: Planned) -> list[Purchase]:
    slow = {kind.name for kind in planned.fleet.instance_types if kind.lead_time_months}
    return [purchase for purchase in planned.plan.buy if purchase.instance_type in slow]


class MonthPlanner:
    """Plans the periods of one month of one future.

    All start from the same holdings. The busiest profile is the one that the next month starts from, and the others buy
    and release machines for their own hours. A machine with a lead time cannot come and go like that: once any period
    orders one, all are planned again with it.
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
        """Let one period buy types with a lead time, and keep what it buys for all."""
        self._solve(self._fleets(period))
        if ordered := _with_lead_time(self.planned[period]):
            self.holdings = self.holdings.with_orders(self.planned[period].solved, ordered)
            self.arrivals += ordered
            self._solve(self._fleets(None))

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
