"""One state's bill, shared out among providers, instance types and services."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.operations.plan.money import money, money_parts
from fleetplan.operations.plan.usage import Usage
from fleetplan.problem.layout import Layout
from fleetplan.problem.masks import number_values
from fleetplan.problem.primitives import Bools
from fleetplan.problem.problem import Problem
from fleetplan_models.cost import (
    IDLE,
    UNNAMED,
    UNUSED_COMMITMENTS,
    Coverage,
)

Parts = dict[str, Fraction]
# What a replica that asks for nothing weighs, so that such replicas share their machine equally.
_LEAST_WEIGHT = 1e-12


def _coverage(paid: Fraction, used: Fraction, count: int | None = None, covered: int | None = None) -> Coverage:
    parts = money_parts({"used": used, "wasted": paid - used})
    return Coverage(paid=money(paid), used=parts["used"], wasted=parts["wasted"], count=count, covered=covered)


class Account:
    """One state's bill, shared out. A machine is charged what it uses of a commitment, and the rest is waste.

    Attributes:
        total: The hourly bill.
        usage: How full the machines are.
        reservations: How well each reservation is used, in file order.
        spends: The same for each spend commitment.
    """

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self._problem = problem
        self._layout = layout
        self._pricing = problem.pricing
        self.usage = Usage(problem, layout)
        self._counts = self._pricing.counts(layout.candidates[layout.on])
        self._bill = self._pricing.bill(self._counts, layout.commit)
        self.total = self._bill.total
        # What all the machines of each tariff are charged, and each provider's unused commitments.
        self._charged: dict[int, Fraction] = defaultdict(Fraction)
        self._wasted: Parts = defaultdict(Fraction)
        # What spend commitments take off each provider's list prices.
        self._saved: dict[str | None, Fraction] = defaultdict(Fraction)
        self.reservations = list(self._charge_reservations())
        self.spends = list(self._use_spend_commitments())
        self._charge_list_prices()

    def _charge_reservations(self) -> Iterator[Coverage]:
        providers = {tariff.instance_type: tariff.provider for tariff in self._pricing.tariffs}
        for commitment, count, covers in zip(
            self._pricing.reservations, self._layout.commit, self._bill.reserved, strict=True
        ):
            price, covered = Fraction(commitment.price), sum(covers.values())
            for tariff, machines in covers.items():
                self._charged[tariff] += machines * price
            self._wasted[providers.get(commitment.instance_type) or UNNAMED] += (count - covered) * price
            yield _coverage(count * price, covered * price, count, covered)

    def _use_spend_commitments(self) -> Iterator[Coverage]:
        for commitment, covered in zip(self._pricing.spends, self._bill.spent, strict=True):
            used = covered * (1 - Fraction(commitment.discount))
            self._saved[commitment.provider] += covered - used
            self._wasted[commitment.provider] += Fraction(commitment.spend) - used
            yield _coverage(Fraction(commitment.spend), used)

    def _charge_list_prices(self) -> None:
        """Charge list prices, less each provider's spend discount, which all its machines share alike."""
        pricing = self._pricing
        listed = {tariff: count * pricing.tariffs[tariff].price for tariff, count in self._bill.unreserved.items()}
        pools: dict[str | None, Fraction] = defaultdict(Fraction)
        for tariff, price in listed.items():
            pools[pricing.spend_pool(tariff)] += price
        for tariff, price in listed.items():
            pool = pricing.spend_pool(tariff)
            self._charged[tariff] += price * (1 - self._saved[pool] / pools[pool]) if price else 0

    def _with_waste(self, parts: Parts) -> Parts:
        parts[UNUSED_COMMITMENTS] += sum(self._wasted.values())
        return parts

    def by_provider(self) -> Parts:
        """Split the bill by provider, each with its own unused commitments."""
        parts = defaultdict(Fraction, self._wasted)
        for tariff, charge in self._charged.items():
            parts[self._pricing.tariffs[tariff].provider or UNNAMED] += charge
        return parts

    def by_type(self) -> Parts:
        """Split the bill by instance type, with unused commitments as a part of their own."""
        parts: Parts = defaultdict(Fraction)
        for tariff, charge in self._charged.items():
            parts[self._pricing.tariffs[tariff].instance_type or UNNAMED] += charge
        return self._with_waste(parts)

    def by_service(self) -> Parts:
        """Split each machine's charge among its replicas by their dominant shares. One with only daemons is idle."""
        layout = self._layout
        busy = np.zeros(len(layout.candidates), dtype=np.bool_)
        busy[layout.machine[~self._problem.is_daemon[layout.workload]]] = True
        idle = self._pricing.counts(layout.candidates[layout.on & ~busy])
        parts: Parts = defaultdict(Fraction)
        parts[IDLE] = sum((self._charge_for_one(tariff) * count for tariff, count in idle.items()), Fraction(0))
        if in_use := sum(self._charged.values()) - parts[IDLE]:
            for service, share in self._service_shares(busy).items():
                parts[service] += share * in_use
        return self._with_waste(parts)

    def _charge_for_one(self, tariff: int) -> Fraction:
        count = self._counts.get(tariff, 0)
        return self._charged[tariff] / count if count else Fraction(0)

    def _service_shares(self, busy: Bools) -> Parts:
        """Return each service's share of the busy machines' charges. The shares add up to exactly 1."""
        layout, pricing = self._layout, self._pricing
        by_tariff = np.array([float(self._charge_for_one(tariff)) for tariff in range(len(pricing.tariffs))])
        by_machine = np.where(busy, by_tariff[pricing.tariff_of_candidate[layout.candidates]], 0)
        weights = np.maximum(self.usage.dominant_shares(), _LEAST_WEIGHT)
        by_replica = weights * by_machine[layout.machine] / np.bincount(layout.machine, weights)[layout.machine]
        services, service_of = number_values(workload.spec.service or UNNAMED for workload in self._problem.workloads)
        by_service = np.bincount(service_of[layout.workload], by_replica, len(services))
        charges = [Fraction(charge) for charge in by_service.tolist()]
        total = sum(charges)
        return {str(service): charge / total for service, charge in zip(services, charges, strict=True)}
