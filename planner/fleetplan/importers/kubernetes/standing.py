"""Kubernetes checks room, skew and quotas when a pod starts. What runs past such a limit may stay as it is."""

import math
from collections.abc import Mapping

from fleetplan.importers.kubernetes.quantities import spelled_table
from fleetplan.importers.kubernetes.report import Site
from fleetplan.verifier.end_state import EndState, as_it_stands
from fleetplan.verifier.index import index_fleet
from fleetplan.verifier.spread import SpreadMeter
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_GPUS
from fleetplan_models.machine import Gpus, Machine
from fleetplan_models.policy import Quota
from fleetplan_models.quantities import WHOLE_GPU, amounts
from fleetplan_models.relations import Spread
from fleetplan_models.workload import Workload

OVERFULL = "fleetplan.io/overfull:NoSchedule"
_NOT_SKEW = {"max_skew_at_start", "max_per_domain", "min_domains"}


def _stretched(machine: Machine, held: Mapping[str, int]) -> Machine:
    size = spelled_table({resource: amount for resource, amount in held.items() if resource != "gpu"})
    machine = machine.replace(allocatable=(machine.allocatable or {}) | size, taints=(*machine.taints, OVERFULL))
    if "gpu" not in held:
        return machine
    return machine.replace(gpus=(machine.gpus or Gpus(count=0)).replace(count=min(held["gpu"] // WHOLE_GPU, MAX_GPUS)))


def with_overfull(fleet: Fleet, overfull: Mapping[str, Mapping[str, int]], sites: Mapping[str, Site]) -> Fleet:
    """Return a fleet in which each overfull node is as large as what it holds, and takes nothing more.

    Args:
        fleet: The imported fleet.
        overfull: By node, what it holds of each resource of which it has too little.
        sites: Where each node is written.
    """
    if not overfull:
        return fleet
    for name in overfull:
        sites[name].note("status.allocatable", "is less than its pods request, so they may stay and none may start")
    machines = [_stretched(one, overfull[one.name]) if one.name in overfull else one for one in fleet.machines]
    workloads = [_tolerating(one) if one.replicas == "every" else one for one in fleet.workloads]
    return fleet.replace(machines=machines, workloads=workloads, taints=fleet.taints | {OVERFULL: "repels-new"})


def _tolerating(daemon: Workload) -> Workload:
    return daemon.replace(required=daemon.required.replace(tolerates=(*daemon.required.tolerates, OVERFULL)))


def with_present_limits(fleet: Fleet) -> Fleet:
    """Return a fleet whose hard spreads and quotas ask no more of a plan's end than holds today."""
    spreads = any(not spread.soft for workload in fleet.workloads for spread in workload.spread)
    if not fleet.machines or not (spreads or fleet.policy.quotas):
        return fleet
    end = as_it_stands(index_fleet(fleet))
    end.placed = [{one: count for one, count in placed.items() if not one.resolved.down} for placed in end.placed]
    meter = SpreadMeter(end)
    fleet = fleet.replace(workloads=[_loosened(one, at, meter) for at, one in enumerate(fleet.workloads)])
    if not fleet.policy.quotas:
        return fleet
    return fleet.with_policy(quotas=[_raised(quota, end) for quota in fleet.policy.quotas])


def _loosened(workload: Workload, at: int, meter: SpreadMeter) -> Workload:
    """A skewed spread keeps its limit for starts and as a preference, and may end as skewed as it is."""
    starts_afresh = 0 < len(workload.running) == len(workload.outdated)
    spreads: list[Spread] = []
    for spread in workload.spread:
        binds = not spread.soft and not starts_afresh
        skew_alone = Spread(**spread.model_dump(exclude_unset=True, exclude=_NOT_SKEW)) if binds else None
        if skew_alone and (excess := sum(meter.excess(at, skew_alone).values())):
            spreads += [spread.replace(max_skew=(spread.max_skew or 0) + excess), skew_alone.replace(soft=True)]
        else:
            spreads.append(spread)
    return workload if len(spreads) == len(workload.spread) else workload.replace(spread=spreads)


def _raised(quota: Quota, end: EndState) -> Quota:
    workloads, selected = end.index.workloads, end.index.fleet.selected(quota.selector)
    over = {}
    for resource, most in amounts(quota.requests, math.floor).items():
        # What a manifest would make larger has yet to be admitted.
        present = (at for at in selected if not workloads[at].spec.outdated)
        used = sum(end.count(at) * workloads[at].requests.get(resource, 0) for at in present)
        if used > most:
            over[resource] = min(used // WHOLE_GPU, MAX_GPUS) if resource == "gpu" else used
    return quota.replace(requests=quota.requests | spelled_table(over))
