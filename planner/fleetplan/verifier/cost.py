"""The hourly cost of an end state."""

from collections import Counter, defaultdict
from fractions import Fraction
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.verifier.end_state import EndState
from fleetplan_models.base import matches
from fleetplan_models.commitments import Reservation, SpendCommitment


class _Usage(NamedTuple):
    """One kind of machine on demand. Reservations that tie take them in this order."""

    region: str
    zone: str
    instance_type: str
    provider: str
    family: str
    price: Fraction


def hourly_cost(end: EndState) -> Fraction:
    """Return what is paid an hour: the commitments, and whatever is on that they do not cover."""
    fleet = end.index.fleet
    machines = [machine.resolved for machine in end.on if machine.resolved.price]
    total = sum((machine.price or 0 for machine in machines if machine.market == "spot"), Fraction(0))
    counts = Counter(
        (one.region, one.zone, one.instance_type, one.provider, one.family, one.price)
        for one in machines
        if one.market != "spot"
    )
    uncovered = {
        _Usage(region or "", zone or "", name or "", provider or "", family or "", price or Fraction(0)): Fraction(
            count
        )
        for (region, zone, name, provider, family, price), count in counts.items()
    }
    reserved = zip(fleet.reservations, end.commit, strict=True)
    for deal, count in sorted(reserved, key=lambda pair: _width(fleet, pair[0])):
        total += count * deal.rate
        _reserve(fleet, deal, Fraction(count), uncovered)
    owed = {usage: count * usage.price for usage, count in uncovered.items()}
    spends = list(zip(fleet.spend_commitments, end.spend, strict=True))
    return total + sum(end.spend) + sum(owed.values()) - _most_covered(spends, owed)


def _width(fleet: ResolvedFleet, deal: Reservation) -> tuple[bool, ...]:
    return deal.zone is None, fleet.flexible_over(deal) is not None, deal.region is None


def _size(fleet: ResolvedFleet, deal: Reservation, usage: _Usage) -> Fraction:
    """Return how many reserved machines one of these takes, or 0 if the reservation is not for it."""
    if (deal.zone or usage.zone, deal.region or usage.region) != (usage.zone, usage.region):
        return Fraction(0)
    if usage.instance_type == deal.instance_type:
        return Fraction(1)
    if fleet.flexible_over(deal) != (usage.provider or None, usage.family):
        return Fraction(0)
    reserved = fleet.type_price(deal.instance_type, usage.zone or None, usage.region)
    return (
        (fleet.type_price(usage.instance_type, usage.zone or None, usage.region) or 0) / reserved
        if reserved
        else Fraction(0)
    )


def _reserve(fleet: ResolvedFleet, deal: Reservation, count: Fraction, uncovered: dict[_Usage, Fraction]) -> None:
    sizes = {usage: size for usage in uncovered if (size := _size(fleet, deal, usage))}
    for usage in sorted(sizes, key=lambda one: (-one.price / sizes[one], sizes[one], one)):
        covered = min(uncovered[usage], count / sizes[usage])
        uncovered[usage] -= covered
        count -= covered * sizes[usage]


def _applies(deal: SpendCommitment, usage: _Usage) -> bool:
    of_type = matches(usage.instance_type, deal.types or ("*",))
    return of_type and usage.provider == deal.provider and (deal.region or usage.region) == usage.region


def _most_covered(spends: list[tuple[SpendCommitment, Fraction]], owed: dict[_Usage, Fraction]) -> Fraction:
    """Return the list prices that the spend commitments can pay for together: the maximum flow, by Ford-Fulkerson."""
    room: dict[object, dict[object, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
    for number, (deal, spend) in enumerate(spends):
        room["source"][number] = spend / (1 - Fraction(deal.discount))
        for usage, amount in owed.items():
            if _applies(deal, usage):
                room[number][usage] = room[usage]["sink"] = amount
    covered = Fraction(0)
    while path := _path(room, "source", {"source"}):
        amount = min(room[tail][head] for tail, head in path)
        for tail, head in path:
            room[tail][head] -= amount
            room[head][tail] += amount
        covered += amount
    return covered


def _path(room: dict[object, dict[object, Fraction]], tail: object, seen: set[object]) -> list[tuple[object, object]]:
    if room[tail].get("sink"):
        return [(tail, "sink")]
    for head, amount in room[tail].items():
        if amount and head not in seen:
            seen.add(head)
            if rest := _path(room, head, seen):
                return [(tail, head), *rest]
    return []
