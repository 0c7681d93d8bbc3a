"""The bill before and after a plan, and whom each part of it is for."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction

import numpy as np

from fleetplan.operations.plan.money import money, money_parts
from fleetplan.operations.plan.usage import Usage
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.masks import number_values
from fleetplan.problem.problem import Problem
from fleetplan_models.cost import (
    IDLE,
    UNNAMED,
    UNUSED_COMMITMENTS,
    CommitmentUse,
    CostChange,
    CostReport,
    Coverage,
    Use,
    UseChange,
)
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.policy import Reservation

Parts = dict[str, Fraction]
# What a replica that asks for nothing weighs, so that such replicas share their machine equally.
_LEAST_WEIGHT = 1e-12


def _coverage(paid: Fraction, used: Fraction, count: int | None = None, covered: int | None = None) -> Coverage:
    parts = money_parts({"used": used, "wasted": paid - used})
    return Coverage(paid=money(paid), used=parts["used"], wasted=parts["wasted"], count=count, covered=covered)


class _Account:
    """One state's bill, shared out. A machine is charged what it uses of a commitment, and the rest is waste."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self._problem, self._layout, self._pricing = problem, layout, problem.pricing
        self.usage = Usage(problem, layout)
        self._counts = self._pricing.counts(layout.candidates[layout.on])
        self._bill = self._pricing.bill(self._counts, layout.commit)
        self.total = self._bill.total
        # What all the machines of each tariff are charged, and each provider's unused commitments.
        self._charged: dict[int, Fraction] = defaultdict(Fraction)
        self._wasted: Parts = defaultdict(Fraction)
        self.reservations, self.spends = list(self._charge_reservations()), list(self._charge_the_rest())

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

    def _charge_the_rest(self) -> Iterator[Coverage]:
        """Charge list prices, less each provider's spend discount, which all its machines share alike."""
        pricing = self._pricing
        saved: dict[str | None, Fraction] = defaultdict(Fraction)
        for commitment, covered in zip(pricing.spends, self._bill.spent, strict=True):
            used = covered * (1 - Fraction(commitment.discount))
            saved[commitment.provider] += covered - used
            self._wasted[commitment.provider] += Fraction(commitment.spend) - used
            yield _coverage(Fraction(commitment.spend), used)
        listed = {tariff: count * pricing.tariffs[tariff].price for tariff, count in self._bill.unreserved.items()}
        pools: dict[str | None, Fraction] = defaultdict(Fraction)
        for tariff, price in listed.items():
            pools[pricing.spend_pool(tariff)] += price
        for tariff, price in listed.items():
            pool = pricing.spend_pool(tariff)
            self._charged[tariff] += price * (1 - saved[pool] / pools[pool]) if price else 0

    def _with_waste(self, parts: Parts) -> Parts:
        parts[UNUSED_COMMITMENTS] += sum(self._wasted.values())
        return parts

    def by_provider(self) -> Parts:
        parts = defaultdict(Fraction, self._wasted)
        for tariff, charge in self._charged.items():
            parts[self._pricing.tariffs[tariff].provider or UNNAMED] += charge
        return parts

    def by_type(self) -> Parts:
        parts: Parts = defaultdict(Fraction)
        for tariff, charge in self._charged.items():
            parts[self._pricing.tariffs[tariff].instance_type or UNNAMED] += charge
        return self._with_waste(parts)

    def by_service(self) -> Parts:
        """Split each machine's charge among its replicas by their dominant shares. One with only daemons is idle."""
        problem, layout = self._problem, self._layout
        each = [Fraction(0)] * len(self._pricing.tariffs)
        for tariff, count in self._counts.items():
            each[tariff] = self._charged[tariff] / count
        tariff_of = self._pricing.tariff_of_candidate[layout.candidates]
        busy = np.bincount(layout.machine[~problem.is_daemon[layout.workload]], minlength=len(layout.candidates)) > 0
        idle = self._pricing.counts(layout.candidates[layout.on & ~busy])
        parts: Parts = defaultdict(Fraction)
        parts[IDLE] = sum((each[tariff] * count for tariff, count in idle.items()), Fraction(0))
        in_use = sum(self._charged.values()) - parts[IDLE]
        if in_use:
            weights = np.maximum(self.usage.dominant_shares(), _LEAST_WEIGHT)
            charges = np.array([float(charge) for charge in each])[tariff_of] * busy
            costs = weights * charges[layout.machine] / np.bincount(layout.machine, weights)[layout.machine]
            services, service_of = number_values(workload.spec.service or UNNAMED for workload in problem.workloads)
            # Only the proportions are floating point: the parts are shares of an exact sum.
            shares = [*map(Fraction, np.bincount(service_of[layout.workload], costs, len(services)).tolist())]
            scale = in_use / sum(shares)
            for service, share in zip(services, shares, strict=True):
                parts[str(service)] += share * scale
        return self._with_waste(parts)


def _breakdown(before: _Account, after: _Account, split: Callable[[_Account], Parts]) -> dict[str, CostChange]:
    """Return the parts that cost anything in either state, the dearest first."""
    old, new, zero = money_parts(split(before)), money_parts(split(after)), Decimal(0)
    changes = {name: CostChange(before=old.get(name, zero), after=new.get(name, zero)) for name in old | new}
    charged = [name for name, change in changes.items() if change.before or change.after]
    charged.sort(key=lambda name: (-changes[name].after, -changes[name].before, name))
    return {name: changes[name] for name in charged}


def _commitments(problem: Problem, before: _Account, after: _Account) -> Iterator[CommitmentUse]:
    reservations = zip(before.reservations, after.reservations, strict=True)
    spends = zip(before.spends, after.spends, strict=True)
    for commitment in problem.fleet.spec.commitments:
        if isinstance(commitment, Reservation):
            old, new = next(reservations)
            yield CommitmentUse(
                kind="reservation", instance_type=commitment.instance_type, zone=commitment.zone, before=old, after=new
            )
        else:
            old, new = next(spends)
            yield CommitmentUse(kind="spend", provider=commitment.provider, before=old, after=new)


def _use_by_zone(before: Mapping[str, Use], after: Mapping[str, Use]) -> dict[str, UseChange]:
    nothing = Use(machines=0, replicas=0, shares={})
    return {zone: UseChange(before=before.get(zone, nothing), after=use) for zone, use in sorted(after.items())}


def cost_report(problem: Problem, layout: Layout) -> CostReport:
    """Compare the bill of the fleet as it stands with that of an end state.

    Args:
        problem: What was planned.
        layout: The end state.
    """
    before, after = _Account(problem, running_layout(problem)), _Account(problem, layout)
    return CostReport(
        hourly=CostChange(before=money(before.total), after=money(after.total)),
        monthly=CostChange(before=money(before.total * HOURS_PER_MONTH), after=money(after.total * HOURS_PER_MONTH)),
        by_provider=_breakdown(before, after, _Account.by_provider),
        by_type=_breakdown(before, after, _Account.by_type),
        by_service=_breakdown(before, after, _Account.by_service),
        commitments=tuple(_commitments(problem, before, after)),
        stranded=after.usage.stranded(),
        use_by_zone=_use_by_zone(before.usage.by_zone(), after.usage.by_zone()),
    )
