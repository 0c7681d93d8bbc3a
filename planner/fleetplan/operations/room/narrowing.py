"""A fleet that asks for one workload's missing replicas, and for nothing else that it does not already have."""

from typing import Any

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.fleet.resolve.layers import fold_layers
from fleetplan.problem.running import running_replicas
from fleetplan_models.constraints import Resolution
from fleetplan_models.fleet import Fleet
from fleetplan_models.relations import Spread
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Range, Workload


def partners_of(fleet: ResolvedFleet, workload: int) -> dict[int, bool]:
    """Return whatever a workload must share a domain with, directly or not, and whether no other would do instead."""
    found = {workload: True}
    waiting = [workload]
    while waiting:
        current = waiting.pop()
        for peer in fleet.workloads[current].spec.colocate_with:
            peers = fleet.peers(peer)
            needed = found[current] and len(peers) == 1
            for other in peers:
                is_news = other not in found or (needed and not found[other])
                if is_news and not fleet.workloads[other].daemon:
                    found[other] = needed
                    waiting.append(other)
    del found[workload]
    return found


def _reachable(spread: Spread, replicas: int) -> Spread:
    """What a workload lacks is not asked for, so neither are the domains that those replicas would fill."""
    if not spread.min_domains:
        return spread
    return spread.replace(min_domains=min(spread.min_domains, replicas))


def _resized(workload: ResolvedWorkload, low: int, high: int) -> Workload:
    spec = workload.spec
    if (low, high) == (workload.low, workload.high):
        return spec
    changes: dict[str, Any] = {"replicas": Range(min=low, max=high)}
    if spec.required.replicas is not None:
        changes["required"] = spec.required.replace(replicas=None)
    if low < workload.low and not high:
        changes["spread"] = ()
    elif low < workload.low:
        changes["spread"] = tuple(_reachable(spread, low) for spread in spec.spread)
    return spec.model_copy(update=changes)


def _with_layers(spec: Workload, wanted: Resolution, outer: Resolution) -> Workload:
    """Return the workload with the one layer that folds onto `outer` to give `wanted`."""
    keys = dict(wanted.constraints)
    if outer.kind == wanted.kind:
        keys = dict.fromkeys(outer.constraints, "") | keys
    text = " ".join(f"{key}={value}" for key, value in keys.items())
    if wanted.kind == "portable":
        return spec.replace(constraints=text, provider_constraints=None)
    return spec.replace(constraints=None, provider_constraints=text)


def _outer_layers(fleet: Fleet, workload: Workload) -> Resolution:
    layers = [("defaults", fleet.defaults)]
    if workload.service:
        layers.append(("service", fleet.services[workload.service]))
    return fold_layers(layers)


def _narrowed_workloads(fleet: ResolvedFleet, workload: int) -> list[Workload]:
    partners = partners_of(fleet, workload)
    target = fleet.workloads[workload]
    live = running_replicas(fleet).counts.tolist()
    newcomers = max(0, target.low - live[workload])
    workloads = []
    for index, other in enumerate(fleet.workloads):
        running = min(live[index], other.high)
        must_be_whole = index == workload or partners.get(index)
        low = other.low if must_be_whole else min(other.low, running)
        # At worst, each new replica needs a new partner beside it.
        high = min(other.high, running + newcomers) if index in partners else running
        workloads.append(_resized(other, low, max(low, high)))
    return workloads


def narrow_to(fleet: ResolvedFleet, workload: int) -> Fleet:
    """Return a fleet in which every other workload is held to what it runs, but partners may grow.

    Args:
        fleet: The whole fleet.
        workload: The one to place. It keeps its layers as they are folded in `fleet`.
    """
    spec = fleet.spec
    target = fleet.workloads[workload]
    workloads = _narrowed_workloads(fleet, workload)
    workloads[workload] = _with_layers(workloads[workload], target.layers, _outer_layers(spec, target.spec))
    machines = spec.machines
    # Only a budget can make a release part of making room.
    if spec.policy.budget is None:
        machines = tuple(entry.model_copy(update={"keep": True}) for entry in machines)
    return spec.model_copy(update={"workloads": tuple(workloads), "machines": machines})
