"""Commitments that plans have made. No edit of the fleet takes one back."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from fleetplan_models.commitments import Commitment, Reservation, SpendRange
from fleetplan_models.plan import Plan
from fleetplan_models.state import Made, State
from fleetplan_models.workload import Range

Amount = int | Decimal


class Standing(NamedTuple):
    """A fleet's commitments with those that were made.

    Attributes:
        declared: Those of the files, each range raised to what was chosen in it.
        undeclared: What was made and is in the files neither as a range nor as a fixed amount.
    """

    declared: tuple[Commitment, ...]
    undeclared: tuple[Made, ...]

    @property
    def all(self) -> tuple[Commitment, ...]:
        """Everything that is paid for."""
        return (*self.declared, *(made.commitment for made in self.undeclared))


def _is_range(deal: Commitment) -> bool:
    return isinstance(deal.count if isinstance(deal, Reservation) else deal.spend, Range | SpendRange)


def _fixed_at(deal: Commitment, amount: Amount) -> Commitment:
    return deal.replace(count=int(amount)) if isinstance(deal, Reservation) else deal.replace(spend=amount)


def _raised_to(deal: Commitment, amount: Amount) -> Commitment:
    least, most = (max(end, amount) for end in deal.span)
    if isinstance(deal, Reservation):
        return deal.model_copy(update={"count": Range(min=int(least), max=int(most))})
    return deal.model_copy(update={"spend": SpendRange(min=Decimal(least), max=Decimal(most))})


def _cover(deal: Commitment) -> Hashable:
    """Return what a commitment covers and for how long, which a corrected price leaves alone."""
    what = (deal.instance_type, deal.zone) if isinstance(deal, Reservation) else (deal.provider, deal.types)
    return what, deal.region, deal.term_months


def _cover_and_price(deal: Commitment) -> Hashable:
    return _cover(deal), deal.price if isinstance(deal, Reservation) else deal.discount


def _name(deal: Commitment) -> Hashable:
    return deal.name and (type(deal), deal.name)


# The ways to tell that a range is the one in which a commitment was made, the surest first.
_IDENTITIES: tuple[Callable[[Commitment], Hashable], ...] = (_name, _cover_and_price, _cover)


def _fixed_like(deals: Sequence[Commitment], deal: Commitment) -> Decimal:
    alike = (other for other in deals if not _is_range(other) and _cover(other) == _cover(deal))
    return Decimal(sum(other.span[0] for other in alike))


def _made_in(state: State) -> Iterator[Made]:
    yield from state.commitments
    for key, counts in state.commit.items():
        kind, zone, price = key.rsplit("/", 2)
        for count in counts:
            yield Made(commitment=Reservation(instance_type=kind, zone=zone or None, price=Decimal(price), count=count))


def _pair(deals: Sequence[Commitment], made: list[Made]) -> dict[int, Made]:
    """Return what was made in each range, by position, and take it out of `made`."""
    paired: dict[int, Made] = {}
    for identity in _IDENTITIES:
        for position, deal in enumerate(deals):
            if position in paired or not _is_range(deal) or not identity(deal):
                continue
            if found := next((each for each in made if identity(each.commitment) == identity(deal)), None):
                paired[position] = found
                made.remove(found)
    return paired


def _undeclared(deals: Sequence[Commitment], made: Sequence[Made]) -> Iterator[Made]:
    """Yield what was made, less the fixed amounts that the files have gained since."""
    accounted: dict[Hashable, Decimal] = {}
    for each in made:
        deal, fixed = each.commitment, _fixed_like(deals, each.commitment)
        known = accounted.get(_cover(deal), each.beside)
        declared = min(Decimal(deal.span[0]), max(Decimal(0), fixed - known))
        accounted[_cover(deal)] = known + declared
        if deal.span[0] > declared:
            yield Made(commitment=_fixed_at(deal, deal.span[0] - declared), beside=fixed)


def commitments_with(deals: Sequence[Commitment], state: State) -> Standing:
    """Return the commitments of a fleet's files together with those that its state has recorded."""
    made = list(_made_in(state))
    paired = _pair(deals, made)
    declared = tuple(
        _raised_to(deal, paired[position].commitment.span[0]) if position in paired else deal
        for position, deal in enumerate(deals)
    )
    return Standing(declared, tuple(_undeclared(deals, made)))


def made_by(plan: Plan | None, standing: Standing) -> tuple[Made, ...]:
    """Return all that is made once a plan has begun. Where it names no amount, or there is no plan, that is the least.

    Args:
        plan: The plan, which was made for a fleet with `standing.all`.
        standing: The commitments before it.
    """
    counts = iter((plan and plan.commit) or ())
    spends = (Decimal(str(spend)) for spend in (plan and plan.commit_spend) or ())
    chosen = []
    for deal in standing.declared:
        amounts: Iterator[Amount] = counts if isinstance(deal, Reservation) else spends
        least: Amount = deal.span[0]
        amount = next(amounts, least)
        if _is_range(deal):
            chosen.append(Made(commitment=_fixed_at(deal, amount), beside=_fixed_like(standing.declared, deal)))
    return (*chosen, *standing.undeclared)
