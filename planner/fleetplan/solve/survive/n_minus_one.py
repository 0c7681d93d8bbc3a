"""Proofs by counting that some loss cannot be survived, wherever the replicas are and whatever is bought."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Bools, Floats, Source, Survival
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.solve.survive.surviving_capacity import SurvivingCapacity
from fleetplan_models.quantities import show_amount
from fleetplan_models.words import counted, listed

# How many sets of machines are weighed, those with the most replicas tied to them first.
_MOST_SETS = 200
# Sums are floats. A shortfall smaller than this share could be their rounding, and proves nothing.
_MARGIN = 1e-9


class UnsurvivableLoss(NamedTuple):
    # None where the loss of any domain that holds the workload is fatal.
    domain: str | None
    # The workloads that cannot all survive it.
    workloads: tuple[int, ...]
    # The rule that `survive` cannot hold together with.
    source: Source
    message: str


class _Census:
    def __init__(self, problem: Problem, rule: Survival) -> None:
        self._problem, self._rule = problem, rule
        self._supply = SurvivingCapacity(problem, rule)

    def _reach(self, workload: int) -> Bools:
        reach: Bools = self._problem.access[self._problem.profile[workload]] != BARRED
        return reach

    def _by_domain(self, amounts: Floats, needed: float) -> Floats:
        each = np.minimum(amounts * self._supply.copies, needed)
        return np.bincount(self._supply.domain_of, each, len(self._supply.names) + 1).astype(np.float64)

    def _worst(self, by_domain: Floats, needed: float) -> tuple[str, int] | None:
        """Return the domain whose loss leaves least, and what it leaves, if that is too little."""
        if not len(self._supply.names):
            return None
        worst = int(by_domain[:-1].argmax())
        left = np.delete(by_domain, worst).sum()
        return (self._supply.names[worst], round(left)) if left < needed * (1 - _MARGIN) else None

    def _slots(self, workload: int) -> Floats:
        """Return the most replicas that each candidate could hold, were it otherwise empty."""
        asked = self._supply.demand[workload] > 0
        most = int(self._problem.high[workload])
        slots = (self._supply.room[:, asked] // self._supply.demand[workload, asked]).min(axis=1, initial=most)
        return np.where(self._reach(workload), slots, 0.0)

    def quorums(self) -> Iterator[UnsurvivableLoss]:
        over = self._rule.over
        for workload in self._rule.quorums:
            resolved = self._problem.workloads[workload]
            candidates = (self._slots(workload) > 0) * self._supply.copies
            domains = candidates.sum() if over == "machine" else len(np.unique(self._supply.domain_of[candidates > 0]))
            if domains and resolved.high < 3:
                reason = f"it has at most {counted(resolved.high, 'replica')}, and needs 3"
            elif 0 < domains < 3:
                reason = f"it can run in only {domains:.0f}, and needs 3"
            else:
                continue
            message = f"the quorum {resolved.name} cannot keep a majority when a {over} is lost: {reason}"
            yield UnsurvivableLoss(None, (workload,), Source.of("replicas", resolved, "quorum"), message)

    def single_workloads(self) -> Iterator[UnsurvivableLoss]:
        problem, over, seen = self._problem, self._rule.over, set()
        caps: dict[tuple[int, str | None], tuple[int, Source]] = {}
        for limit in (row.rule for row in problem.tallies.limits if row.rule.over in ("machine", over)):
            for member, weight in zip(limit.members, limit.weights or [1] * len(limit.members), strict=True):
                if limit.guard in (None, member) and weight:
                    cap = limit.ceiling // weight, limit.source
                    caps[member, limit.over] = min(cap, caps.get((member, limit.over), cap))
        for workload in self._rule.replaced:
            low, resolved = int(problem.low[workload]), problem.workloads[workload]
            none = low, Source.of("replicas", resolved)
            per_machine, per_domain = caps.get((workload, "machine"), none), caps.get((workload, over), none)
            shape = (
                problem.profile[workload],
                self._supply.demand[workload].tobytes(),
                low,
                per_machine[0],
                per_domain[0],
            )
            if shape in seen:
                continue
            seen.add(shape)
            slots = self._slots(workload)
            counts = self._by_domain(np.minimum(slots, per_machine[0]), low)
            capped = np.append(np.minimum(counts[:-1], per_domain[0]), counts[-1])
            steps = (self._by_domain(slots, low), none[1]), (counts, per_machine[1]), (capped, per_domain[1])
            for by_domain, source in steps:
                if worst := self._worst(by_domain, low):
                    under = "" if source is none[1] else f" under {source.rule}"
                    message = (
                        f"after losing {over} {worst[0]}, the machines that could run {resolved.name} "
                        f"hold at most {worst[1]} of its {counted(low, 'replica')}{under}"
                    )
                    yield UnsurvivableLoss(worst[0], (workload,), source, message)
                    break

    def shared_room(self) -> Iterator[UnsurvivableLoss]:
        for demand in self._supply.demands(_MOST_SETS):
            if worst := self._worst(self._by_domain(demand.room, demand.amount), demand.amount):
                users = demand.workloads.tolist()
                message = (
                    f"after losing {self._rule.over} {worst[0]}, {show_amount(demand.resource, round(demand.amount))} "
                    f"is needed by {listed(self._problem.workloads[each].name for each in users)}, and all the "
                    f"machines that could run them have {show_amount(demand.resource, worst[1])}"
                )
                yield UnsurvivableLoss(worst[0], tuple(users), demand.source, message)


def unsurvivable_loss(problem: Problem) -> UnsurvivableLoss | None:
    """Return a proof that no layout meets the problem's survival rule. None proves nothing."""
    rule = problem.survival
    if rule is None:
        return None
    census = _Census(problem, rule)
    # With nothing on there is no loss, so a quorum proves nothing unless something must run.
    proofs = (census.quorums() if problem.low.any() else (), census.single_workloads(), census.shared_room())
    return next((doom for found in proofs for doom in found), None)
