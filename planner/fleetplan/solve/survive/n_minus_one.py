"""N-1 infeasibility: proofs that some loss cannot be survived, wherever the replicas are and whatever is bought."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.caps import Cap, domain_caps
from fleetplan.problem.primitives import Floats, Source, Survival
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.rules.survival import SMALLEST_QUORUM
from fleetplan.solve.survive.surviving_capacity import SurvivingCapacity
from fleetplan_models.quantities import show_amount
from fleetplan_models.words import counted, listed

# How many sets of machines are weighed, those with the most replicas tied to them first.
_MOST_SETS = 200
# Sums are floats. A shortfall smaller than this share could be their rounding, and proves nothing.
_MARGIN = 1e-9
# How many replicas each domain could hold, and the cap that makes it so few, if one does.
_Places = tuple[Floats, Source | None]


class UnsurvivableLoss(NamedTuple):
    """A proof of N-1 infeasibility.

    Attributes:
        domain: The domain whose loss is fatal; None where that is any domain that holds the workload.
        workloads: The workloads that cannot all survive it.
        source: The rule that `survive` cannot hold together with.
        message: The argument, in a sentence.
    """

    domain: str | None
    workloads: tuple[int, ...]
    source: Source
    message: str


class _Shortage(NamedTuple):
    """The domain whose loss leaves least, and what it leaves."""

    domain: str
    left: int


class _CountingProofs:
    """Pigeonhole arguments: what is left outside the largest domain holds less than must be replaced."""

    def __init__(self, problem: Problem, rule: Survival, key: str) -> None:
        self._problem = problem
        self._key = key
        self._quorums = Obligations(problem, rule).always_a_majority(key)
        self._capacity = SurvivingCapacity(problem, rule, key)

    def _by_domain(self, amounts: Floats, needed: float) -> Floats:
        """Add up what each candidate gives. The last entry is for those that are not lost as a whole."""
        capacity = self._capacity
        given = np.minimum(amounts * capacity.copies, needed)
        return np.bincount(capacity.domain_of, given, len(capacity.names) + 1).astype(np.float64)

    def _shortage(self, by_domain: Floats, needed: float) -> _Shortage | None:
        if not len(self._capacity.names):
            return None
        largest = int(by_domain[:-1].argmax())
        left = np.delete(by_domain, largest).sum()
        if left >= needed * (1 - _MARGIN):
            return None
        return _Shortage(self._capacity.names[largest], round(left))

    def _slots(self, workload: int) -> Floats:
        """Return the most replicas that each candidate could hold, were it otherwise empty."""
        problem = self._problem
        demand = self._capacity.demand[workload]
        asked = demand > 0
        slots = (self._capacity.room[:, asked] // demand[asked]).min(axis=1, initial=int(problem.high[workload]))
        return np.where(problem.access[problem.profile[workload]] != BARRED, slots, 0.0)

    def _domains_open_to(self, workload: int) -> float:
        machines = np.where(self._slots(workload) > 0, self._capacity.copies, 0.0)
        if self._key == "machine":
            return float(machines.sum())
        domains = self._capacity.domain_of[machines > 0]
        # A machine that lacks the key is in no such loss, so the quorum may be safe there.
        return 0 if (domains == len(self._capacity.names)).any() else len(np.unique(domains))

    def quorums(self) -> Iterator[UnsurvivableLoss]:
        """Yield the quorums that have too few members, or too few domains, to keep a majority."""
        for workload in self._quorums:
            resolved = self._problem.workloads[workload]
            domains = self._domains_open_to(workload)
            if domains and resolved.high < SMALLEST_QUORUM:
                reason = f"it has at most {counted(resolved.high, 'replica')}"
            elif 0 < domains < SMALLEST_QUORUM:
                reason = f"it can run in only {domains:.0f}"
            else:
                continue
            message = (
                f"the quorum {resolved.name} cannot keep a majority when a {self._key} is lost: "
                f"{reason}, and needs {SMALLEST_QUORUM}"
            )
            yield UnsurvivableLoss(None, (workload,), Source.of("replicas", resolved, "quorum"), message)

    def _places(self, workload: int, machine_cap: Cap | None, domain_cap: Cap | None) -> Iterator[_Places]:
        """Yield a workload's places by domain: by room alone, and then under each cap in turn."""
        low = int(self._capacity.minimum[workload])
        slots = self._slots(workload)
        by_domain = self._by_domain(slots, low)
        yield by_domain, None
        if machine_cap:
            by_domain = self._by_domain(np.minimum(slots, machine_cap.replicas), low)
            yield by_domain, machine_cap.source
        if domain_cap:
            yield np.append(np.minimum(by_domain[:-1], domain_cap.replicas), by_domain[-1]), domain_cap.source

    def _too_few_places(
        self, workload: int, machine_cap: Cap | None, domain_cap: Cap | None
    ) -> Iterator[UnsurvivableLoss]:
        resolved = self._problem.workloads[workload]
        low = int(self._capacity.minimum[workload])
        for by_domain, source in self._places(workload, machine_cap, domain_cap):
            if shortage := self._shortage(by_domain, low):
                under = f" under {source.rule}" if source else ""
                message = (
                    f"after losing {self._key} {shortage.domain}, the machines that could run {resolved.name} "
                    f"hold at most {shortage.left} of its {counted(low, 'replica')}{under}"
                )
                yield UnsurvivableLoss(shortage.domain, (workload,), source or Source.of("replicas", resolved), message)

    def single_workloads(self) -> Iterator[UnsurvivableLoss]:
        """Yield the workloads that some loss leaves too few places, even with the fleet to themselves."""
        problem = self._problem
        by_machine = domain_caps(problem, "machine")
        by_domain = domain_caps(problem, self._key)
        seen = set()
        for workload in self._capacity.replaced.tolist():
            caps = by_machine.get(workload), by_domain.get(workload)
            counts = self._capacity.minimum[workload], *(cap and cap.replicas for cap in caps)
            shape = problem.profile[workload], self._capacity.demand[workload].tobytes(), counts
            if shape not in seen:
                seen.add(shape)
                yield from self._too_few_places(workload, *caps)

    def shared_room(self) -> Iterator[UnsurvivableLoss]:
        """Yield the sets of workloads that some loss leaves too little of a resource."""
        for demand in self._capacity.demands(_MOST_SETS):
            if shortage := self._shortage(self._by_domain(demand.room, demand.amount), demand.amount):
                users = demand.workloads.tolist()
                names = listed(self._problem.workloads[workload].name for workload in users)
                needed = show_amount(demand.resource, round(demand.amount))
                message = (
                    f"after losing {self._key} {shortage.domain}, {needed} is needed by {names}, and all the "
                    f"machines that could run them have {show_amount(demand.resource, shortage.left)}"
                )
                yield UnsurvivableLoss(shortage.domain, tuple(users), demand.source, message)


def unsurvivable_loss(problem: Problem) -> UnsurvivableLoss | None:
    """Return a proof that no layout meets the survival rule of `problem`. None proves nothing."""
    rule = problem.survival
    if rule is None:
        return None
    for voters in rule.fallen_voters:
        return UnsurvivableLoss(voters.loss.domain, (), rule.source, str(voters))
    for key in rule.keys:
        proofs = _CountingProofs(problem, rule, key)
        # With nothing on there is no loss, so a quorum proves nothing unless something must run.
        quorums = proofs.quorums() if problem.low.any() else ()
        if proof := next(chain(quorums, proofs.single_workloads(), proofs.shared_room()), None):
            return proof
    return None
