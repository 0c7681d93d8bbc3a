"""What a set of machines costs per hour under the fleet's commitments, in exact fractions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.masks import number_values
from fleetplan.problem.primitives import Floats, Ints
from fleetplan_models.policy import Reservation, SpendCommitment
from fleetplan_models.resolved import ResolvedMachine


class Tariff(NamedTuple):
    """All that the bill reads of a machine."""

    price: Fraction
    provider: str | None
    instance_type: str | None
    zone: str | None
    spot: bool

    @classmethod
    def of(cls, machine: ResolvedMachine) -> "Tariff":
        price = machine.price or Fraction(0)
        return cls(price, machine.provider, machine.instance_type, machine.zone, machine.market == "spot")


class Bill(NamedTuple):
    """An hour's cost, and what each commitment covers.

    Attributes:
        total: The commitments, plus the list prices that they leave.
        reserved: For each reservation, how many machines of each tariff it covers.
        spent: For each spend commitment, the list prices that it covers.
        unreserved: For each tariff, the machines that no reservation covers.
    """

    total: Fraction
    reserved: list[dict[int, int]]
    spent: list[Fraction]
    unreserved: dict[int, int]


def spend_cover(deal: SpendCommitment) -> Fraction:
    """Return the list prices that a spend commitment pays for."""
    return Fraction(deal.spend) / (1 - Fraction(deal.discount))


def _reserves(deal: Reservation, tariff: Tariff) -> bool:
    return not tariff.spot and tariff.instance_type == deal.instance_type and deal.zone in (None, tariff.zone)


class Pricing:
    """A fleet's candidates grouped by tariff, with its commitments.

    Attributes:
        tariffs: The distinct tariffs.
        tariff_of_candidate: Each candidate's position among them.
        list_price: Each candidate's price, as a float for the heuristics.
        reservable: For each reservation, the tariffs that it may cover, dearest first.
        least_commit: For each reservation, its lowest count.
        ranged: The reservations whose count is to be chosen.
    """

    def __init__(self, fleet: ResolvedFleet) -> None:
        numbers, self.tariff_of_candidate = number_values(map(Tariff.of, fleet.candidates))
        self.tariffs: list[Tariff] = list(numbers)  # type: ignore[arg-type]
        self.list_price: Floats = np.array([float(tariff.price) for tariff in self.tariffs])[self.tariff_of_candidate]
        self.reservations, self.spends = fleet.reservations, fleet.spend_commitments
        self.reservable = [self._reservable_by(deal) for deal in self.reservations]
        self.least_commit = tuple(deal.span[0] for deal in self.reservations)
        self.ranged = [index for index, deal in enumerate(self.reservations) if deal.span[0] < deal.span[1]]

    def _reservable_by(self, deal: Reservation) -> list[int]:
        covered = [index for index, tariff in enumerate(self.tariffs) if _reserves(deal, tariff)]
        return sorted(covered, key=lambda index: -self.tariffs[index].price)

    @property
    def committed_spend(self) -> Fraction:
        """What the spend commitments cost, used or not."""
        return sum((Fraction(deal.spend) for deal in self.spends), Fraction(0))

    def cover(self, provider: str | None) -> Fraction:
        """Return the list prices that a provider's spend commitments pay for."""
        return sum((spend_cover(deal) for deal in self.spends if deal.provider == provider), Fraction(0))

    def spend_pool(self, tariff: int) -> str | None:
        """Return the provider whose spend commitments may cover this tariff, if there is one."""
        found = self.tariffs[tariff]
        covered = not found.spot and any(deal.provider == found.provider for deal in self.spends)
        return found.provider if covered else None

    def counts(self, candidates: Ints) -> dict[int, int]:
        """Count machines, given by their candidates, by tariff."""
        tariffs, counts = np.unique(self.tariff_of_candidate[candidates], return_counts=True)
        return dict(zip(tariffs.tolist(), counts.tolist(), strict=True))

    def bill(self, counts: Mapping[int, int], commit: Sequence[int]) -> Bill:
        """Apply reservations, zonal ones first, and then spend commitments.

        Args:
            counts: The machines that are on, by tariff.
            commit: The count of each reservation.
        """
        unreserved = dict(counts)
        total = self.committed_spend
        reserved: list[dict[int, int]] = [{} for _ in self.reservations]
        zonal_first = sorted(range(len(self.reservations)), key=lambda index: self.reservations[index].zone is None)
        for index in zonal_first:
            total += commit[index] * Fraction(self.reservations[index].price)
            reserved[index] = self._reserve(index, commit[index], unreserved)

        owed: dict[str | None, Fraction] = defaultdict(Fraction)
        for tariff, count in unreserved.items():
            owed[self.spend_pool(tariff)] += count * self.tariffs[tariff].price
        spent = []
        for deal in self.spends:
            covered = min(owed[deal.provider], spend_cover(deal))
            owed[deal.provider] -= covered
            spent.append(covered)
        return Bill(total + sum(owed.values()), reserved, spent, unreserved)

    def _reserve(self, reservation: int, count: int, unreserved: dict[int, int]) -> dict[int, int]:
        """Take the dearest machines that a reservation covers out of `unreserved`, and return them by tariff."""
        taken = {}
        for tariff in self.reservable[reservation]:
            if covered := min(count, unreserved.get(tariff, 0)):
                taken[tariff] = covered
                unreserved[tariff] -= covered
                count -= covered
        return taken

    def dearest(self, counts: Mapping[int, int]) -> Fraction:
        """Return what no bill for at most these machines, by tariff, comes to more than."""
        unreserved = self.bill(counts, [0] * len(self.reservations)).total
        return unreserved + sum(deal.span[1] * Fraction(deal.price) for deal in self.reservations)

    def choose_commit(self, counts: Mapping[int, int]) -> tuple[int, ...]:
        """Choose each reservation's count for these machines, by tariff, by coordinate descent."""
        commit = list(self.least_commit)
        cheapest_first = sorted(self.ranged, key=lambda index: self.reservations[index].price)
        # Reservations may compete for machines, so with several each is looked at again.
        passes = 2 if len(cheapest_first) > 1 else 1
        for index in cheapest_first * passes:
            commit[index] = self._cheapest_count(counts, commit, index)
        return tuple(commit)

    def _cheapest_count(self, counts: Mapping[int, int], commit: Sequence[int], reservation: int) -> int:
        """Bisect one reservation's range, in which the bill is convex."""

        def total_with(count: int) -> Fraction:
            return self.bill(counts, [*commit[:reservation], count, *commit[reservation + 1 :]]).total

        low, high = self.reservations[reservation].span
        while low < high:
            middle = (low + high) // 2
            if total_with(middle + 1) < total_with(middle):
                low = middle + 1
            else:
                high = middle
        return low

    def cost(self, candidates: Ints, commit: Sequence[int] | None = None) -> Fraction:
        """Return the hourly cost of some machines.

        Args:
            candidates: The candidate of each machine that is on.
            commit: The count of each reservation, or None for the best counts found.
        """
        counts = self.counts(candidates)
        return self.bill(counts, self.choose_commit(counts) if commit is None else commit).total
