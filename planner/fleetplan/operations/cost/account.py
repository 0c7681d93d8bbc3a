"""One state's bill, shared out among its machines and commitments."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from fleetplan.operations.cost.money import money, money_parts
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Floats
from fleetplan.problem.problem import Problem
from fleetplan.problem.spend_flow import SpendPool
from fleetplan.problem.tariffs import Tariff
from fleetplan_models.cost import UNNAMED, UNUSED_COMMITMENTS, Coverage

Parts = dict[str, Fraction]
_COVERED_PLACES = 6


def _coverage(paid: Fraction, used: Fraction, count: int | None = None, covered: Fraction | None = None) -> Coverage:
    parts = money_parts({"used": used, "wasted": paid - used})
    machines: float | None = None
    if covered is not None:
        machines = int(covered) if covered.denominator == 1 else round(float(covered), _COVERED_PLACES)
    return Coverage(paid=money(paid), used=parts["used"], wasted=parts["wasted"], count=count, covered=machines)


class Account:
    """One state's bill, shared out. A machine is charged what it uses of a commitment, and the rest is waste.

    Args:
        problem: The fleet, with its prices.
        layout: The state.
        as_it_stands: Whether a range of spend is at its least. A plan chooses the best amount.

    Attributes:
        total: The hourly bill.
        reservations: How well each reservation is used, in file order.
        spends: The same for each spend commitment.
    """

    def __init__(self, problem: Problem, layout: Layout, *, as_it_stands: bool = False) -> None:
        self.problem, self.layout = problem, layout
        self._pricing = problem.pricing
        self._counts = self._pricing.counts(layout.candidates[layout.on])
        self._bill = self._pricing.bill(self._counts, layout.commit, choose_spend=not as_it_stands)
        self.total = self._bill.total
        # What all the machines of each tariff are charged, and each provider's unused commitments.
        self._charged: dict[int, Fraction] = defaultdict(Fraction)
        self._wasted: Parts = defaultdict(Fraction)
        # What spend commitments take off the list prices of each pool.
        self._saved: dict[SpendPool, Fraction] = defaultdict(Fraction)
        self.reservations = list(self._charge_reservations())
        self.spends = list(self._use_spend_commitments())
        self._charge_list_prices()

    def _charge_reservations(self) -> Iterator[Coverage]:
        pricing = self._pricing
        providers = {tariff.instance_type: tariff.provider for tariff in pricing.tariffs}
        for index, (deal, count) in enumerate(zip(pricing.reservations, self.layout.commit, strict=True)):
            covered = Fraction(0)
            for tariff, machines in self._bill.reserved[index].items():
                taken = machines * pricing.reservable[index][tariff]
                self._charged[tariff] += taken * deal.rate
                covered += taken
            self._wasted[providers.get(deal.instance_type) or UNNAMED] += (count - covered) * deal.rate
            yield _coverage(count * deal.rate, covered * deal.rate, count, covered)

    def _use_spend_commitments(self) -> Iterator[Coverage]:
        for deal, paid, covered in zip(self._pricing.spends, self._bill.spend, self._bill.spent, strict=True):
            for pool, listed in covered.items():
                self._saved[pool] += listed * Fraction(deal.discount)
            used = sum(covered.values()) * (1 - Fraction(deal.discount))
            self._wasted[deal.provider] += paid - used
            yield _coverage(paid, used)

    def _charge_list_prices(self) -> None:
        """Charge list prices, less the spend discounts, which all the machines that they could cover share alike."""
        pricing = self._pricing
        listed = {tariff: count * pricing.tariffs[tariff].price for tariff, count in self._bill.unreserved.items()}
        pools: dict[SpendPool, Fraction] = defaultdict(Fraction)
        for tariff, price in listed.items():
            pools[pricing.spend_pool(tariff)] += price
        for tariff, price in listed.items():
            pool = pricing.spend_pool(tariff)
            self._charged[tariff] += price * (1 - self._saved[pool] / pools[pool]) if price else 0

    @property
    def wasted(self) -> Fraction:
        """What commitments pay for beyond the machines that are on."""
        return sum(self._wasted.values(), Fraction(0))

    def machine_charges(self) -> Floats:
        """Return what each machine of the layout is charged."""
        by_tariff = np.zeros(len(self._pricing.tariffs))
        for tariff, count in self._counts.items():
            by_tariff[tariff] = self._charged[tariff] / count
        return np.where(self.layout.on, by_tariff[self._pricing.tariff_of_candidate[self.layout.candidates]], 0.0)

    def _by(self, name_of: Callable[[Tariff], str | None], unused: Parts) -> Parts:
        parts = defaultdict(Fraction, unused)
        for tariff, charge in self._charged.items():
            parts[name_of(self._pricing.tariffs[tariff]) or UNNAMED] += charge
        return parts

    def by_provider(self) -> Parts:
        """Split the bill by provider, each with its own unused commitments."""
        return self._by(lambda tariff: tariff.provider, self._wasted)

    def by_type(self) -> Parts:
        """Split the bill by instance type, with unused commitments as a part of their own."""
        return self._by(lambda tariff: tariff.instance_type, {UNUSED_COMMITMENTS: self.wasted})
