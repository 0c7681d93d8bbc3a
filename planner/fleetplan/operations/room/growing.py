"""The problem of counting room: one workload may grow, and nothing is bought."""

from dataclasses import replace
from typing import TypeGuard

from fleetplan.explainer.amend import recounted
from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.operations.room.narrowing import partners_of
from fleetplan.problem.primitives import PoolLimit, PoolMinimum, Primitive, PurchaseLimit, Source, TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.running import running_replicas
from fleetplan.problem.subsets import is_hard
from fleetplan_models.goals import Goal
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Range

NO_PURCHASE = Source("room", "room", "", "")
_GOALS: tuple[Goal, ...] = ("replicas", "moves")


def _declared_as(workload: ResolvedWorkload, low: int, high: int) -> ResolvedWorkload:
    """Under `survive`, it is the declared minimum that must be regained."""
    spec = workload.spec.model_copy(update={"replicas": Range(min=low, max=high)}) if low else workload.spec
    return recounted(replace(workload, spec=spec), low, high, value=1)


def growing(fleet: ResolvedFleet, workload: int, low: int, high: int) -> Problem:
    """Return the problem in which one workload and its partners may grow, and all others keep what they run."""
    partners = partners_of(fleet, workload)
    running = running_replicas(fleet).counts.tolist()
    workloads = []
    for index, other in enumerate(fleet.workloads):
        kept = min(running[index], other.high)
        workloads.append(recounted(other, kept, other.high if index in partners else kept, value=0))
    workloads[workload] = _declared_as(fleet.workloads[workload], low, high)
    grown = Problem(replace(fleet, workloads=tuple(workloads)))

    def asks_too_much(rule: Primitive) -> TypeGuard[TopologySpread]:
        """Replicas that are missing anyway are not asked for, so neither are the domains that they would fill."""
        if not isinstance(rule, TopologySpread) or rule.workload == workload:
            return False
        return rule.min_domains > workloads[rule.workload].low

    excessive = filter(asks_too_much, filter(is_hard, grown.primitives))
    added: list[Primitive] = [rule._replace(min_domains=workloads[rule.workload].low) for rule in excessive]
    if fleet.offers:
        added.append(PurchaseLimit(NO_PURCHASE, tuple(range(grown.declared, len(fleet.candidates))), 0))

    def plays_no_part(rule: Primitive) -> bool:
        """The machines are given, so the size of a pool is no concern."""
        return not is_hard(rule) or isinstance(rule, PoolLimit | PoolMinimum) or asks_too_much(rule)

    return grown.derive(add=added, drop=plays_no_part, goals=_GOALS)
