"""Put a forecast's answer together from its best pass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import groupby

from fleetplan.operations.cost.money import money
from fleetplan.operations.forecast.accounts import Accounts
from fleetplan.operations.forecast.billing import HourlyBill, repriced
from fleetplan.operations.forecast.options import Options, Purchases, RangedCommitment
from fleetplan.operations.forecast.outlook import Outlook
from fleetplan.operations.forecast.periods import Period
from fleetplan.operations.forecast.sensitivity import sensitivities
from fleetplan.operations.forecast.sizing import PROVED_GAP, Sized
from fleetplan.solve.commitments.data import Start
from fleetplan_models.base import plain_number
from fleetplan_models.commitments import Reservation
from fleetplan_models.forecast import Commit, Forecast, FutureResult, Month, Order, PeriodResult, Shortfall
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.plan import Plan, Status

# From the best to the worst. A proof that there is no plan says more than time running out.
_STATUSES: tuple[Status, ...] = ("optimal", "feasible", "unknown", "blocked", "infeasible")
_NO_PLAN = ("blocked", "infeasible")
_GAP_PLACES = 6


def _worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_STATUSES.index)


def _money(amount: Fraction | None) -> Decimal | None:
    return None if amount is None else money(amount)


def _commit(ranged: RangedCommitment, month: int, added: Decimal) -> Commit:
    deal = ranged.deal
    hours = deal.term_months * HOURS_PER_MONTH
    if isinstance(deal, Reservation):
        total, upfront = Fraction(added) * deal.rate * hours, Fraction(added * deal.upfront)
    else:
        total = Fraction(added) * hours
        upfront = total * Fraction(deal.upfront_share)
    least = ranged.least(month) if month == 1 and deal.ends_after_month is None else 0
    return Commit(
        commitment=ranged.position,
        name=deal.title,
        month=month,
        amount=plain_number(added + least),
        added=plain_number(added),
        term_months=deal.term_months,
        total=money(total),
        upfront=money(upfront),
    )


def _commits(options: Options, purchases: Purchases, future: int) -> tuple[Commit, ...]:
    first = {Start(option, None, 1): Decimal(0) for option in range(len(options.ranged))}
    own = {start: added for start, added in (first | dict(purchases)).items() if start.future in (None, future)}
    commits = [_commit(options.ranged[start.option], start.month, added) for start, added in own.items()]
    return tuple(sorted((each for each in commits if each.amount), key=lambda each: (each.month, each.commitment)))


def _shared(by_future: Sequence[Sequence[Order]]) -> tuple[Order, ...]:
    return tuple(order for order in by_future[0] if all(order in orders for orders in by_future[1:]))


def _uncommitted_totals(outlook: Outlook, sized: Sized) -> list[Fraction | None]:
    """By future. A later pass had more time, and what its better packing saves is not the commitments' doing."""
    futures = range(len(outlook.timelines))
    totals: list[list[Fraction]] = [[] for _ in futures]
    for trajectory in sized.passes:
        accounts = Accounts(outlook, trajectory)
        bills = accounts.bills({})
        for future in futures:
            if (total := accounts.total(bills, future)) is not None:
                totals[future].append(total)
    return [min(found, default=None) for found in totals]


class _Answer:
    """The parts of one forecast's answer."""

    def __init__(self, outlook: Outlook, sized: Sized) -> None:
        self._outlook, self._sized = outlook, sized
        self.accounts = Accounts(outlook, sized.trajectory)
        self.bills = self.accounts.bills(sized.purchases)
        self.uncommitted_totals = _uncommitted_totals(outlook, sized)
        self.plans = {
            period: repriced(planned, self.accounts.options.held(sized.purchases, period.future, period.month))
            for period, planned in sized.trajectory.periods.items()
        }

    def _period(self, period: Period) -> PeriodResult:
        bill, usage = self.bills.get(period), self.accounts.usages.get(period)
        return PeriodResult(
            name=period.name,
            hours=float(period.hours),
            status=self.plans[period].status,
            hourly=_money(bill.total if bill else None),
            machines=None if usage is None else usage.total(),
        )

    def _replicas(self, period: Period) -> int:
        workloads = self._sized.trajectory.periods[period].fleet.workloads
        daemons = {each.name for each in workloads if each.declared_replicas == "every"}
        return sum(len(homes) for name, homes in self.plans[period].placement.items() if name not in daemons)

    def _month(self, periods: Sequence[Period]) -> Month:
        results = tuple(map(self._period, periods))
        month = Month(month=periods[0].month, status=_worst(each.status for each in results), periods=results)
        if not all(period in self.bills for period in periods):
            return month
        hours = [(period.hours, self.bills[period]) for period in periods]
        return month.replace(
            cost=money(sum((count * bill.total for count, bill in hours), Fraction(0))),
            on_demand=money(sum((count * bill.on_demand for count, bill in hours), Fraction(0))),
            covered=money(sum((count * _covered(bill) for count, bill in hours), Fraction(0))),
            machines=max(each.machines or 0 for each in results),
            replicas=max(map(self._replicas, periods)),
        )

    def _orders(self, periods: Sequence[Period]) -> Iterator[Order]:
        future, month = periods[0].future, periods[0].month
        types = self._sized.trajectory.periods[periods[0]].fleet.instance_types
        lead = {kind.name: kind.lead_time_months for kind in types}
        arrivals = Counter(purchase.replace(name="") for purchase in self._sized.trajectory.arrivals[future, month])
        for purchase, count in arrivals.items():
            order_by = month - lead.get(purchase.instance_type, 0)
            yield Order(month=month, order_by=order_by, count=count, **purchase.model_dump(exclude={"name"}))

    def future(self, future: int) -> FutureResult:
        own = (period for period in self.plans if period.future == future)
        by_month = [list(periods) for _, periods in groupby(own, key=lambda period: period.month)]
        months, timeline = tuple(map(self._month, by_month)), self._outlook.timelines[future]
        return FutureResult(
            name=timeline.name,
            weight=float(timeline.weight),
            total=_money(self.accounts.total(self.bills, future)),
            uncommitted_total=_money(self.uncommitted_totals[future]),
            first_shortfall=next((month.month for month in months if month.status in _NO_PLAN), None),
            months=months,
            commit=_commits(self.accounts.options, self._sized.purchases, future),
            orders=tuple(order for periods in by_month for order in self._orders(periods)),
        )

    def mean_month(self, by_future: Sequence[Month]) -> Month:
        month = Month(month=by_future[0].month, status=_worst(each.status for each in by_future))
        if any(each.cost is None for each in by_future):
            return month
        means = {
            figure: _money(self.accounts.mean(Fraction(getattr(each, figure)) for each in by_future))
            for figure in ("cost", "on_demand", "covered")
        }
        peaks = {figure: max(getattr(each, figure) for each in by_future) for figure in ("machines", "replicas")}
        return month.replace(**means, **peaks)


def _covered(bill: HourlyBill) -> Fraction:
    return sum((cover.covered for cover in bill.covers), Fraction(0))


def _shortfall(outlook: Outlook, plans: Mapping[Period, Plan]) -> Shortfall | None:
    for period, plan in plans.items():
        if plan.status in _NO_PLAN:
            return Shortfall(
                month=period.month,
                period=period.name,
                future=outlook.timelines[period.future].name,
                status=plan.status,
                conflict=plan.conflict,
                remedies=plan.remedies,
            )
    return None


def summarise(outlook: Outlook, sized: Sized) -> Forecast:
    """Return the answer, with every plan priced under the chosen commitments and verified."""
    answer = _Answer(outlook, sized)
    futures = tuple(map(answer.future, range(len(outlook.timelines))))
    months, commit = futures[0].months, futures[0].commit
    if len(futures) > 1:
        months = tuple(map(answer.mean_month, zip(*(future.months for future in futures), strict=True)))
        commit = tuple(each for each in commit if each.month == 1)
    total, shortfall = answer.accounts.mean_total(answer.bills), _shortfall(outlook, answer.plans)
    status = _worst(month.status for month in months)
    bound = gap = None
    if total is not None:
        if sized.bound is not None:
            bound = min(total, Fraction(round(Decimal(sized.bound), _GAP_PLACES)))
            gap = round(float((total - bound) / total), _GAP_PLACES) if total else 0.0
        status = "optimal" if gap is not None and gap <= PROVED_GAP else "feasible"
    found = Forecast(
        title=outlook.spec.title,
        currency=outlook.fleet.currency,
        status=status,
        total=_money(total),
        uncommitted_total=_money(answer.accounts.mean(answer.uncommitted_totals)),
        bound=_money(bound),
        gap=gap,
        first_shortfall=shortfall.month if shortfall else None,
        shortfall=shortfall,
        months=months,
        commit=commit,
        orders=_shared([future.orders for future in futures]),
        outcomes=tuple(answer.accounts.outcomes(answer.bills)),
        sensitivities=() if total is None else tuple(sensitivities(answer.accounts, sized.purchases, answer.bills)),
        futures=futures,
        warnings=tuple(outlook.warnings),
    )
    named = {(outlook.timelines[each.future].name, each.month, each.name): plan for each, plan in answer.plans.items()}
    return found.with_plans(named)
