"""The commitments that carrying a plan out makes."""

from collections.abc import Iterator
from decimal import Decimal

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan_models.base import plain_number
from fleetplan_models.commitments import Reservation, SpendCommitment
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.plan import NewCommitment, Plan
from fleetplan_models.text import amount_of_money, number, with_currency


def _reserve(deal: Reservation, count: Decimal, currency: str | None) -> str:
    total = amount_of_money(count * (deal.price * HOURS_PER_MONTH * deal.term_months + deal.upfront))
    place = deal.zone or deal.region
    what = f"reserve {count:,} {deal.instance_type}" + (f" in {place}" if place else "")
    upfront = f" and {amount_of_money(deal.upfront)} up front" if deal.upfront else ""
    each = f"at {number(deal.price)} an hour{upfront} each"
    return f"{what} for {deal.term_months} months, {each}: {with_currency(total, currency)} in all"


def _spend(deal: SpendCommitment, spend: Decimal, currency: str | None) -> str:
    total = with_currency(amount_of_money(spend * HOURS_PER_MONTH * deal.term_months), currency)
    return f"commit {number(spend)} an hour to {deal.title} for {deal.term_months} months: {total} in all"


def new_commitments(fleet: ResolvedFleet, plan: Plan) -> Iterator[NewCommitment]:
    """Yield what a plan chooses above the least of each range."""
    counts, spends, currency = iter(plan.commit or ()), iter(plan.commit_spend or ()), fleet.spec.currency
    for position, deal in enumerate(fleet.spec.commitments):
        least = deal.span[0]
        chosen = next(counts if isinstance(deal, Reservation) else spends, least)
        if float(chosen) > float(least):
            added = Decimal(str(chosen)) - least
            message = (
                _reserve(deal, added, currency) if isinstance(deal, Reservation) else _spend(deal, added, currency)
            )
            yield NewCommitment(commitment=position, amount=plain_number(added), message=message)
