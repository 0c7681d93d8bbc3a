"""What a set of machines costs per hour under the fleet's commitments, in exact fractions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.masks import number_values
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.spend_flow import SpendFlow, SpendPool
from fleetplan.problem.tariffs import Tariff, reservable, spend_covers
from fleetplan_models.commitments import SpendCommitment

# A flexible reservation may cover part of a machine.
Machines = Fraction | int


class Bill(NamedTuple):
    """An hour's cost, and what each commitment covers.

    Attributes:
        total: The commitments, plus the list prices that they leave.
        reserved: For each reservation, how many machines of each tariff it covers.
        unreserved: For each tariff, the machines that no reservation covers.
        spend: For each spend commitment, what it pays.
        spent: For each spend commitment, the list prices that it covers in each pool.
    """

    total: Fraction
    reserved: list[dict[int, Machines]]
    unreserved: dict[int, Machines]
    spend: list[Fraction]
    spent: list[dict[SpendPool, Fraction]]


def spend_covers_between(deal: SpendCommitment) -> tuple[Fraction, Fraction]:
    """Return the list prices that a spend commitment pays for, at its least and at its most."""
    least, most = (Fraction(amount) / (1 - Fraction(deal.discount)) for amount in deal.span)
    return least, most


class Pricing:
    """A fleet's candidates grouped by tariff, with its commitments.

    A range of spend needs no search: for given machines and reservations, the bill finds the best amount.

    Args:
        fleet: Whose commitments apply.
        tariffs: The tariff of each candidate, in place of the fleet's own.

    Attributes:
        tariffs: The distinct tariffs.
        tariff_of_candidate: Each candidate's position among them.
        list_price: Each candidate's price, as a float for the heuristics.
        reservable: For each reservation, the tariffs that it covers, in order, with their sizes in reserved machines.
        least_commit: For each reservation, its lowest count.
        ranged: The reservations whose count is to be chosen.
        ranged_spends: The spend commitments whose amount is to be chosen, the largest discount first.
    """

    def __init__(self, fleet: ResolvedFleet, tariffs: Iterable[Tariff] | None = None) -> None:
        if tariffs is None:
            tariffs = map(Tariff.of, fleet.candidates)
        numbers, self.tariff_of_candidate = number_values(tariffs)
        self.tariffs: list[Tariff] = list(numbers)  # type: ignore[arg-type]
        self.list_price: Floats = np.array([float(tariff.price) for tariff in self.tariffs])[self.tariff_of_candidate]
        self.reservations, self.spends = fleet.reservations, fleet.spend_commitments
        self.reservable = [reservable(fleet, deal, self.tariffs) for deal in self.reservations]
        self.least_commit = tuple(deal.span[0] for deal in self.reservations)
        self.ranged = [index for index, deal in enumerate(self.reservations) if deal.span[0] < deal.span[1]]
        ranged_spends = (index for index, deal in enumerate(self.spends) if deal.span[0] < deal.span[1])
        self.ranged_spends = sorted(ranged_spends, key=lambda index: -self.spends[index].discount)
        self._declared = len(fleet.machines)
        self._rates = [deal.rate for deal in self.reservations]
        self._covers = [spend_covers_between(deal) for deal in self.spends]
        self._pools = [self._pool_of(tariff) for tariff in self.tariffs]
        # The narrower goes first.
        reservation_width = [
            (deal.zone is None, fleet.flexible_over(deal) is not None, deal.region is None)
            for deal in self.reservations
        ]
        self._reservation_order = sorted(range(len(self.reservations)), key=reservation_width.__getitem__)
        spend_width = [(not deal.types, deal.region is None) for deal in self.spends]
        self._spend_order = sorted(range(len(self.spends)), key=spend_width.__getitem__)

    def _pool_of(self, tariff: Tariff) -> SpendPool:
        return tuple(index for index, deal in enumerate(self.spends) if spend_covers(deal, tariff))

    @property
    def committed_spend(self) -> Fraction:
        """What the spend commitments cost at the least, used or not."""
        return sum((Fraction(deal.span[0]) for deal in self.spends), Fraction(0))

    @property
    def standing_cost(self) -> Fraction:
        """The bill before any plan: every declared machine on, and each range at its least."""
        return self.bill(self.counts(np.arange(self._declared)), self.least_commit, choose_spend=False).total

    def spend_pool(self, tariff: int) -> SpendPool:
        """Return the spend commitments that may cover this tariff."""
        return self._pools[tariff]

    def savings(self, reservation: int) -> dict[int, Fraction]:
        """Return, by tariff, the list price that one of a reservation's machines covers there."""
        return {tariff: self.tariffs[tariff].price / size for tariff, size in self.reservable[reservation].items()}

    @property
    def chooses_best(self) -> bool:
        """Whether `choose_commit` is sure to find the cheapest counts, since the bill is convex in the one range."""
        if len(self.ranged) != 1:
            return not self.ranged
        (ranged,) = self.ranged
        shared = [sizes for sizes in self.reservable if sizes.keys() & self.reservable[ranged].keys()]
        one_pool = len({self._pools[tariff] for sizes in shared for tariff in sizes}) <= 1
        return one_pool and (len(shared) == 1 or all(set(sizes.values()) == {1} for sizes in shared))

    def counts(self, candidates: Ints) -> dict[int, int]:
        """Count machines, given by their candidates, by tariff."""
        tariffs, counts = np.unique(self.tariff_of_candidate[candidates], return_counts=True)
        return dict(zip(tariffs.tolist(), counts.tolist(), strict=True))

    def bill(self, counts: Mapping[int, int], commit: Sequence[int], *, choose_spend: bool = True) -> Bill:
        """Apply reservations and then spend commitments, the narrower first.

        Args:
            counts: The machines that are on, by tariff.
            commit: The count of each reservation.
            choose_spend: Whether a range of spend is at its best amount for these machines, or else at its least.
        """
        unreserved: dict[int, Machines] = dict(counts)
        reserved: list[dict[int, Machines]] = [{} for _ in self.reservations]
        for index in self._reservation_order:
            reserved[index] = self._reserve(index, commit[index], unreserved)

        owed: dict[SpendPool, Fraction] = defaultdict(Fraction)
        for tariff, count in unreserved.items():
            owed[self._pools[tariff]] += count * self.tariffs[tariff].price
        flow = SpendFlow(len(self.spends), owed)
        spend = [Fraction(deal.span[0]) for deal in self.spends]
        for index in self._spend_order:
            flow.apply(index, self._covers[index][0])
        for index in self.ranged_spends if choose_spend else ():
            if discount := Fraction(self.spends[index].discount):
                least, most = self._covers[index]
                spend[index] += flow.apply(index, most - least) * (1 - discount)

        reservations = sum((count * rate for count, rate in zip(commit, self._rates, strict=True)), Fraction(0))
        return Bill(reservations + sum(spend) + sum(flow.owed.values()), reserved, unreserved, spend, flow.covered)

    def _reserve(self, reservation: int, count: Machines, unreserved: dict[int, Machines]) -> dict[int, Machines]:
        """Take the machines that a reservation covers out of `unreserved`, and return them by tariff."""
        taken = {}
        for tariff, size in self.reservable[reservation].items():
            if count and (waiting := unreserved.get(tariff, 0)):
                taken[tariff] = waiting if waiting * size <= count else Fraction(count) / size
                unreserved[tariff] -= taken[tariff]
                count -= taken[tariff] * size
        return taken

    def dearest(self, counts: Mapping[int, int]) -> Fraction:
        """Return what no bill for at most these machines, by tariff, comes to more than."""
        unreserved = self.bill(counts, [0] * len(self.reservations), choose_spend=False).total
        return unreserved + sum(deal.span[1] * deal.rate for deal in self.reservations)

    def choose_commit(self, counts: Mapping[int, int]) -> tuple[int, ...]:
        """Choose each reservation's count for these machines, by tariff, by coordinate descent."""
        commit = list(self.least_commit)
        cheapest_first = sorted(self.ranged, key=lambda index: self._rates[index])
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
