"""The hourly cost of an end state."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction

from fleetplan.verifier.end_state import EndState
from fleetplan_models.resolved import ResolvedMachine


def hourly_cost(end: EndState) -> Fraction:
    """Return what is paid an hour: the commitments, and each machine that is on and that they do not cover."""
    fleet = end.index.fleet
    priced = [machine.resolved for machine in end.on if machine.resolved.price]
    total = sum((machine.price or 0 for machine in priced if machine.market == "spot"), Fraction(0))
    for reservation, count in zip(fleet.reservations, end.commit, strict=True):
        total += count * Fraction(reservation.price)
    owed: dict[str | None, Fraction] = defaultdict(Fraction)
    for machine in _unreserved(end, [machine for machine in priced if machine.market != "spot"]):
        owed[machine.provider] += machine.price or 0
    for deal in fleet.spend_commitments:
        total += Fraction(deal.spend)
        owed[deal.provider] -= Fraction(deal.spend) / (1 - Fraction(deal.discount))
    return Fraction(total + sum(amount for amount in owed.values() if amount > 0))


def _unreserved(end: EndState, machines: list[ResolvedMachine]) -> Iterator[ResolvedMachine]:
    """Dearest first, each machine takes a reservation in its zone if one is left, and else one for any zone."""
    left: Counter[tuple[str | None, str | None]] = Counter()
    for reservation, count in zip(end.index.fleet.reservations, end.commit, strict=True):
        left[reservation.instance_type, reservation.zone] += count
    if left:
        machines = sorted(machines, key=lambda machine: machine.price or 0, reverse=True)
    for machine in machines:
        if left[machine.instance_type, machine.zone]:
            left[machine.instance_type, machine.zone] -= 1
        elif left[machine.instance_type, None]:
            left[machine.instance_type, None] -= 1
        else:
            yield machine
