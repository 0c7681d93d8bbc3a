"""What a survival rule asks after one loss, of each workload and each set."""

from collections.abc import Iterable

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.immutable import read_only
from fleetplan.problem.primitives import Bools, Ints, Loss, ReplicaSet, Survival
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.selection import OneOf
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Range


def declared_minimum(workload: ResolvedWorkload) -> int:
    """Return the fewest replicas that a workload was declared with, whatever count a problem holds it to."""
    declared = workload.spec.declared_replicas
    if isinstance(declared, Range):
        return declared.min
    return 0 if declared == "every" else declared


@per_object
def _minimums(problem: Problem) -> Ints:
    return read_only(np.minimum(problem.low, np.array(list(map(declared_minimum, problem.workloads)), dtype=np.int64)))


class Obligations:
    """A survival rule, indexed for questions about one loss. The heuristics and the exact model both ask here.

    Args:
        problem: Has the workloads and the candidates.
        rule: The rule.

    Attributes:
        minimum: For each workload, the count to regain. Optional replicas need not return, even where a problem
            asks for them to be kept.
        spot_spare: For each candidate, whether it is a spot machine that could be released, and so is no spare.
        off_spot_spares: The workloads that are not replaced on such a machine if it stands empty.
    """

    def __init__(self, problem: Problem, rule: Survival) -> None:
        self.rule = rule
        self.minimum = _minimums(problem)
        self.spot_spare: Bools = problem.masks.passing(OneOf("market", ("spot",))) & problem.releasable
        self.off_spot_spares = frozenset(rule.off_spot_spares)
        self._problem = problem
        self._replaced = frozenset(rule.replaced)
        self._quorums = frozenset(rule.quorums)
        self._confined = frozenset(rule.confined)
        self._survived = {(fault.workload, fault.key): fault.survived for fault in rule.standing}
        self._set_of = {member: group for group in rule.sets for member in group.members}

    def name(self, loss: Loss) -> str:
        """Return what a layout's fallbacks call a loss."""
        return self._problem.fleet.spec.policy.loss_name(*loss)

    def _is_excused(self, workload: int, loss: Loss) -> bool:
        survived = self._survived.get((workload, loss.key))
        return survived is not None and loss.domain not in survived

    def waits(self, workload: int, loss: Loss) -> bool:
        """Tell whether a workload is a member of a set that can only wait for the lost domain to return."""
        return (workload, loss) in self._confined

    def must_return(self, workload: int, loss: Loss) -> bool:
        """Tell whether a workload must regain its minimum."""
        return workload in self._replaced and not self.waits(workload, loss) and not self._is_excused(workload, loss)

    def must_keep_majority(self, workload: int, loss: Loss) -> bool:
        """Tell whether most of a workload's replicas must lie outside the lost domain."""
        return workload in self._quorums and not self._is_excused(workload, loss)

    def sets_hit(self, workloads: Iterable[int], loss: Loss) -> dict[ReplicaSet, list[int]]:
        """Return the sets that must outlive a loss of replicas of these workloads, each with the members that say so.

        A quorum must keep a majority. Any other set must keep or regain a replica.
        """
        hit: dict[ReplicaSet, list[int]] = {}
        for workload in workloads:
            group = self._set_of.get(workload)
            if group is None or not self._problem.workloads[workload].spec.essential:
                continue
            if (group.quorum or self.waits(workload, loss)) and not self._is_excused(workload, loss):
                hit.setdefault(group, []).append(workload)
        return hit

    def always_replaced(self, key: str) -> list[int]:
        """Return the workloads that must regain their minimum after every loss of a domain of this key."""
        exempt = {each.workload for each in self.rule.confined if each.loss.key == key}
        exempt.update(fault.workload for fault in self.rule.standing if fault.key == key)
        return [workload for workload in self.rule.replaced if workload not in exempt]

    def always_a_majority(self, key: str) -> list[int]:
        """Return the quorums that must keep a majority through every loss of a domain of this key."""
        return [workload for workload in self.rule.quorums if (workload, key) not in self._survived]
