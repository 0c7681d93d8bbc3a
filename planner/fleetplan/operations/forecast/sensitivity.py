"""The total against the size of each commitment in month 1, with the plans and all other commitments as chosen."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction

from fleetplan.operations.forecast.accounts import Accounts
from fleetplan.operations.forecast.billing import HourlyBill
from fleetplan.operations.forecast.options import Purchases
from fleetplan.operations.forecast.periods import Period
from fleetplan.solve.commitments.data import Start
from fleetplan_models.commitments import Reservation
from fleetplan_models.forecast import Sensitivity

_STEPS = 10
# Every period is billed at each step, so a larger forecast has no curves.
_MOST_BILLS = 5_000


def sensitivities(
    accounts: Accounts, purchases: Purchases, bills: Mapping[Period, HourlyBill]
) -> Iterator[Sensitivity]:
    """Yield a curve for each commitment with a range.

    Args:
        accounts: Bills the plans, of which every period must have one.
        purchases: The commitments that were chosen.
        bills: The bills under those.
    """
    options = accounts.options.ranged
    if len(options) * len(bills) * _STEPS > _MOST_BILLS:
        return
    peak = max((bill.on_demand for bill in bills.values()), default=Fraction(0))
    for number, ranged in enumerate(options):
        start = Start(number, None, 1)
        chosen = purchases.get(start, Decimal(0))
        # The curve ends where the commitment alone would cost as much as the dearest hour at list prices.
        units = min(ranged.room(1), float(peak / ranged.rate)) if ranged.rate else ranged.room(1)
        steps = (ranged.amount(units * step / _STEPS) for step in range(_STEPS + 1))
        amounts = sorted({chosen, *steps})
        totals = [accounts.mean_total(accounts.bills({**purchases, start: each})) for each in amounts]
        least = ranged.least(1)
        yield Sensitivity(
            commitment=ranged.position,
            name=ranged.deal.title,
            unit="machines" if isinstance(ranged.deal, Reservation) else "spend an hour",
            chosen=float(least + chosen),
            amounts=tuple(float(least + amount) for amount in amounts),
            totals=tuple(float(total or 0) for total in totals),
        )
