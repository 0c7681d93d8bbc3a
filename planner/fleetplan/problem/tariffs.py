"""What the bill reads of a machine, and which commitments may cover it."""

from fractions import Fraction
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan_models.base import matches
from fleetplan_models.commitments import Reservation, SpendCommitment
from fleetplan_models.resolved import ResolvedMachine


class Tariff(NamedTuple):
    """All that the bill reads of a machine."""

    price: Fraction
    provider: str | None
    instance_type: str | None
    zone: str | None
    spot: bool
    region: str | None
    family: str | None

    @classmethod
    def of(cls, machine: ResolvedMachine) -> "Tariff":
        price, spot = machine.price or Fraction(0), machine.market == "spot"
        return cls(price, machine.provider, machine.instance_type, machine.zone, spot, machine.region, machine.family)


def spend_covers(deal: SpendCommitment, tariff: Tariff) -> bool:
    """Whether a spend commitment may pay for machines of a tariff."""
    if tariff.spot or tariff.provider != deal.provider or deal.region not in (None, tariff.region):
        return False
    return not deal.types or matches(tariff.instance_type or "", deal.types)


def _size(fleet: ResolvedFleet, deal: Reservation, tariff: Tariff) -> Fraction | int | None:
    """Return how many of a reservation's machines one machine of a tariff takes, if it may be covered at all."""
    in_scope = deal.zone in (None, tariff.zone) and deal.region in (None, tariff.region)
    if tariff.spot or not tariff.price or not in_scope or tariff.instance_type is None:
        return None
    if tariff.instance_type == deal.instance_type:
        return 1
    if fleet.flexible_over(deal) != (tariff.provider, tariff.family):
        return None
    own, reserved = (
        fleet.type_price(name, tariff.zone, tariff.region) for name in (tariff.instance_type, deal.instance_type)
    )
    return own / reserved if own and reserved else None


def reservable(fleet: ResolvedFleet, deal: Reservation, tariffs: list[Tariff]) -> dict[int, Fraction | int]:
    """Return the tariffs that a reservation covers, with their sizes, in the order in which it covers them.

    That is where it saves most first, and then the smaller size, as AWS does.
    """
    sizes = {index: size for index, tariff in enumerate(tariffs) if (size := _size(fleet, deal, tariff))}

    def order(index: int) -> tuple[Fraction, Fraction | int, str, str, str, str]:
        tariff = tariffs[index]
        names = (tariff.region or "", tariff.zone or "", tariff.instance_type or "", tariff.provider or "")
        return -tariff.price / sizes[index], sizes[index], *names

    return {index: sizes[index] for index in sorted(sizes, key=order)}
