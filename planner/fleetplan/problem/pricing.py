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
    total: Fraction
    # For each reservation, how many machines of each tariff it covers.
    reserved: list[dict[int, int]]
    # For each spend commitment, the list prices that it covers.
    spent: list[Fraction]
    # For each tariff, the machines that no reservation covers.
    unreserved: dict[int, int]


def spend_cover(deal: SpendCommitment) -> Fraction:
    return Fraction(deal.spend) / (1 - Fraction(deal.discount))


def _reserves(deal: Reservation, tariff: Tariff) -> bool:
    return not tariff.spot and tariff.instance_type == deal.instance_type and deal.zone in (None, tariff.zone)


class Pricing:
    def __init__(self, fleet: ResolvedFleet) -> None:
        numbers, self.tariff_of_candidate = number_values(map(Tariff.of, fleet.candidates))
        self.tariffs: list[Tariff] = list(numbers)  # type: ignore[arg-type]
        self.list_price: Floats = np.array([float(tariff.price) for tariff in self.tariffs])[self.tariff_of_candidate]
        self.reservations, self.spends = fleet.reservations, fleet.spend_commitments
        dearest_first = (
            sorted(range(len(self.tariffs)), key=lambda t: -self.tariffs[t].price) if self.reservations else []
        )
        # For each reservation, the tariffs that it may cover, dearest first.
        self.reservable = [[t for t in dearest_first if _reserves(deal, self.tariffs[t])] for deal in self.reservations]
        self.least_commit = tuple(deal.span[0] for deal in self.reservations)

    def spend_pool(self, tariff: int) -> str | None:
        """Return the provider whose spend commitments may cover this tariff, if there is one."""
        _, provider, _, _, spot = self.tariffs[tariff]
        return provider if not spot and any(deal.provider == provider for deal in self.spends) else None

    def counts(self, candidates: Ints) -> dict[int, int]:
        """Count machines, given by their candidates, by tariff."""
        tariffs, counts = np.unique(self.tariff_of_candidate[candidates], return_counts=True)
        return dict(zip(tariffs.tolist(), counts.tolist(), strict=True))

    def bill(self, counts: Mapping[int, int], commit: Sequence[int]) -> Bill:
        """Apply reservations, zonal ones first, and then spend commitments."""
        left, total = dict(counts), Fraction(0)
        reserved: list[dict[int, int]] = [{} for _ in self.reservations]
        for index in sorted(range(len(self.reservations)), key=lambda index: self.reservations[index].zone is None):
            total += commit[index] * Fraction(self.reservations[index].price)
            unused = commit[index]
            for tariff in self.reservable[index]:
                if covered := min(unused, left.get(tariff, 0)):
                    reserved[index][tariff] = covered
                    left[tariff] -= covered
                    unused -= covered
        owed: dict[str | None, Fraction] = defaultdict(Fraction)
        for tariff, count in left.items():
            owed[self.spend_pool(tariff)] += count * self.tariffs[tariff].price
        spent = []
        for deal in self.spends:
            spent.append(min(owed[deal.provider], spend_cover(deal)))
            owed[deal.provider] -= spent[-1]
            total += Fraction(deal.spend)
        return Bill(total + sum(owed.values()), reserved, spent, left)

    def choose_commit(self, counts: Mapping[int, int]) -> tuple[int, ...]:
        """Settle each ranged reservation in turn at its cheapest count. The bill is convex in any one of them."""
        commit = list(self.least_commit)

        def total_with(index: int, count: int) -> Fraction:
            return self.bill(counts, [*commit[:index], count, *commit[index + 1 :]]).total

        ranged = [index for index, deal in enumerate(self.reservations) if deal.span[0] < deal.span[1]]
        for index in sorted(ranged, key=lambda index: self.reservations[index].price) * min(2, len(ranged)):
            low, high = self.reservations[index].span
            while low < high:
                middle = (low + high) // 2
                low, high = (
                    (middle + 1, high) if total_with(index, middle + 1) < total_with(index, middle) else (low, middle)
                )
            commit[index] = low
        return tuple(commit)

    def cost(self, candidates: Ints, commit: Sequence[int] | None = None) -> Fraction:
        """Return the hourly cost of these machines, under the best counts found if `commit` is None."""
        counts = self.counts(candidates)
        return self.bill(counts, self.choose_commit(counts) if commit is None else commit).total
