"""The commitments whose amounts a forecast chooses, as the model sees them and as a fleet holds them."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, Decimal
from fractions import Fraction
from typing import NamedTuple

from fleetplan.solve.commitments.data import Option, Start
from fleetplan_models.commitments import Commitment, Reservation
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_MONTHS, MAX_NUMBER

_SPEND_PLACES = 6
# By start: machines, or spend an hour.
Purchases = Mapping[Start, Decimal]


def is_option(deal: Commitment) -> bool:
    """Whether a commitment's amount is still to be chosen."""
    return deal.span[0] < deal.span[1]


def _with_amount(deal: Commitment, amount: object, **changes: object) -> Commitment:
    return deal.replace(**{"count" if isinstance(deal, Reservation) else "spend": amount}, **changes)


class RangedCommitment(NamedTuple):
    """One of the fleet's commitments that gives a range. Its least is held until `ends_after_month`, or throughout."""

    position: int
    deal: Commitment

    @property
    def rate(self) -> Fraction:
        """What one of the model's units costs an hour."""
        return self.deal.rate if isinstance(self.deal, Reservation) else 1 - Fraction(self.deal.discount)

    def least(self, month: int) -> Decimal:
        """Return the amount that is held in a month, whatever is chosen."""
        ended = self.deal.ends_after_month is not None and month > self.deal.ends_after_month
        return Decimal(0 if ended else self.deal.span[0])

    def room(self, month: int) -> float:
        """Return how many of the model's units may be added to that."""
        amount = Fraction(self.deal.span[1] - self.least(month))
        return float(amount if isinstance(self.deal, Reservation) else amount / self.rate)

    def amount(self, units: float) -> Decimal:
        """Return the model's units as machines, or as spend an hour."""
        if isinstance(self.deal, Reservation):
            return Decimal(round(units))
        return round(Decimal(units * float(self.rate)), _SPEND_PLACES).normalize()

    def fixed(self, amount: Decimal) -> Commitment:
        """Return the commitment at one amount."""
        return _with_amount(self.deal, int(amount) if isinstance(self.deal, Reservation) else amount)

    def open_ended(self) -> Commitment:
        """Return the commitment as a range from nothing."""
        return _with_amount(self.deal, {"min": 0, "max": self.deal.span[1]}, name=None)

    def rented(self, rent: float, month: int) -> Iterator[Commitment]:
        """Yield the commitment as one that is paid only for this hour, at a rent for each unit, if that could pay."""
        price, room = Decimal(str(rent)), self.room(month)
        if isinstance(self.deal, Reservation):
            amounts = {"min": 0, "max": round(room)}
            yield _with_amount(self.deal, amounts, name=None, price=min(price, MAX_NUMBER), upfront=0)
        elif price < 1:
            # Rounded up, so that no cover is lost.
            most = Decimal(str(room)).quantize(Decimal(10) ** -_SPEND_PLACES, ROUND_CEILING) * price
            yield _with_amount(self.deal, {"min": 0, "max": min(most, MAX_NUMBER)}, name=None, discount=1 - price)


class Options:
    """The fleet's commitments that give a range."""

    def __init__(self, fleet: Fleet) -> None:
        self.ranged = [RangedCommitment(index, deal) for index, deal in enumerate(fleet.commitments) if is_option(deal)]

    def for_model(self) -> list[Option]:
        """Return the options, for periods whose commitments begin with `open_ended`."""
        options = []
        for number, each in enumerate(self.ranged):
            whole = isinstance(each.deal, Reservation)
            position = len([1 for other in self.ranged[:number] if isinstance(other.deal, Reservation) == whole])
            room = {month: each.room(month) for month in range(1, 2 * MAX_MONTHS + 1)}
            options.append(Option(whole, position, float(each.rate), each.deal.term_months, room))
        return options

    def purchases(self, units: Mapping[Start, float]) -> dict[Start, Decimal]:
        """Return the model's choice in the amounts that would be signed for."""
        amounts = {start: self.ranged[start.option].amount(amount) for start, amount in units.items()}
        return {start: amount for start, amount in amounts.items() if amount}

    def held(self, purchases: Purchases, future: int, month: int) -> list[Commitment]:
        """Return each commitment at the amount that is held in one month of one future."""
        amounts = [each.least(month) for each in self.ranged]
        for start, amount in purchases.items():
            term = self.ranged[start.option].deal.term_months
            if start.future in (None, future) and start.month <= month < start.month + term:
                amounts[start.option] += amount
        return [each.fixed(amount) for each, amount in zip(self.ranged, amounts, strict=True)]

    def open_ended(self, month: int) -> list[Commitment]:
        """Return each commitment as a range from nothing, and then each at its least."""
        return [*(each.open_ended() for each in self.ranged), *self.held({}, 0, month)]

    def rented(self, rents: Sequence[float], month: int) -> list[Commitment]:
        """Return each commitment at its least, and then for rent by the hour."""
        for_rent = (deal for each, rent in zip(self.ranged, rents, strict=True) for deal in each.rented(rent, month))
        return [*self.held({}, 0, month), *for_rent]
