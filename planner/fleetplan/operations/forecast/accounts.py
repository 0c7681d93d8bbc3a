"""The exact bills of a pass under some commitments, added up by month, by future and by commitment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.cost.money import money
from fleetplan.operations.forecast.billing import Cover, HourlyBill, hourly_bill
from fleetplan.operations.forecast.chain import Trajectory
from fleetplan.operations.forecast.options import Options, Purchases
from fleetplan.operations.forecast.outlook import Outlook
from fleetplan.operations.forecast.periods import Period
from fleetplan_models.commitments import Commitment, Reservation
from fleetplan_models.forecast import Outcome

_SHARE_PLACES = 6


def _share(part: Fraction, whole: Fraction) -> float:
    return round(float(part / whole), _SHARE_PLACES) if whole else 0.0


class Accounts:
    """Bills the periods of one pass that have a plan."""

    def __init__(self, outlook: Outlook, trajectory: Trajectory) -> None:
        self._outlook, self._planned = outlook, trajectory.periods
        self.options = Options(outlook.fleet)
        self.usages = {period: each.usage() for period, each in self._planned.items() if each.plan.succeeded}

    def bills(self, purchases: Purchases) -> dict[Period, HourlyBill]:
        """Return each period's bill under these purchases."""
        return {
            period: hourly_bill(self._planned[period], usage, self.options.held(purchases, period.future, period.month))
            for period, usage in self.usages.items()
        }

    def total(self, bills: dict[Period, HourlyBill], future: int) -> Fraction | None:
        """Return one future's total, or None if some period of it has no plan."""
        periods = [period for period in self._planned if period.future == future]
        if not all(period in bills for period in periods):
            return None
        return sum((period.hours * bills[period].total for period in periods), Fraction(0))

    def mean(self, by_future: Iterable[Fraction | None]) -> Fraction | None:
        """Return the weighted mean of a figure, or None if some future lacks it."""
        mean = Fraction(0)
        for timeline, figure in zip(self._outlook.timelines, by_future, strict=True):
            if figure is None:
                return None
            mean += timeline.weight * figure
        return mean

    def mean_total(self, bills: dict[Period, HourlyBill]) -> Fraction | None:
        """Return the weighted mean of the futures' totals."""
        return self.mean(self.total(bills, future) for future in range(len(self._outlook.timelines)))

    def _commitments(self, period: Period) -> list[tuple[int | None, Commitment]]:
        """Return the commitments of a period's bill, each with its index in the fleet unless an edit made it."""
        own = self._outlook.fleet.commitments
        indices = {id(deal): index for index, deal in enumerate(own)}
        fixed = ((indices.get(id(deal)), deal) for deal in self._planned[period].fleet.commitments)
        return [*self.options.ranged, *fixed]

    def _break_even(self, deal: Commitment, covers: Cover) -> float | None:
        if not isinstance(deal, Reservation):
            return float(1 - deal.discount)
        if covers.covered:
            return _share(covers.used, covers.covered)
        listed = resolve_fleet(self._outlook.fleet).type_price(deal.instance_type, deal.zone, deal.region)
        return _share(deal.rate, listed) if listed else None

    def outcomes(self, bills: dict[Period, HourlyBill]) -> Iterator[Outcome]:
        """Yield how each commitment does over the horizon."""
        on_demand = Fraction(0)
        deals: dict[tuple[int | None, str], Commitment] = {}
        sums: dict[tuple[int | None, str], Sequence[Fraction]] = defaultdict(lambda: [Fraction(0)] * len(Cover._fields))
        for period, bill in bills.items():
            hours = period.hours * self._outlook.timelines[period.future].weight
            on_demand += hours * bill.on_demand
            for (index, deal), cover in zip(self._commitments(period), bill.covers, strict=True):
                key = index, deal.title
                deals[key] = deal
                sums[key] = [so_far + hours * more for so_far, more in zip(sums[key], cover, strict=True)]
        for (index, name), deal in deals.items():
            whole = Cover(*sums[index, name])
            yield Outcome(
                commitment=index,
                name=name,
                paid=money(whole.paid),
                saved=money(whole.covered - whole.paid),
                coverage=_share(whole.covered, on_demand),
                use=_share(whole.used, whole.paid),
                break_even=self._break_even(deal, whole),
            )
