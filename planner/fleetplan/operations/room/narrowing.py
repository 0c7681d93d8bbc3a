"""A fleet that asks for one workload's missing replicas, and for nothing else that it does not already have."""

from typing import Any

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.fleet.resolve.layers import fold_layers
from fleetplan_models.constraints import Resolution
from fleetplan_models.fleet import Fleet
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


def _resized(workload: ResolvedWorkload, low: int, high: int) -> Workload:
    spec = workload.spec
    if (low, high) == (workload.low, workload.high):
        return spec
    changes: dict[str, Any] = {"replicas": Range(min=low, max=high)}
    if spec.required.replicas is not None:
        changes["required"] = spec.required.replace(replicas=None)
    if low < workload.low:
        # What it lacks is not asked for, so neither are the domains that those replicas would fill.
        changes["spread"] = tuple(
            spread.replace(min_domains=min(spread.min_domains, low)) if spread.min_domains else spread
            for spread in (spec.spread if high else ())
        )
    return spec.model_copy(update=changes)


def _with_layers(spec: Workload, wanted: Resolution, outer: Resolution) -> Workload:
    """Return the workload with the one layer that folds onto `outer` to give `wanted`."""
    cleared = dict.fromkeys(outer.constraints, "") if outer.kind == wanted.kind else {}
    text = " ".join(f"{key}={value}" for key, value in (cleared | wanted.constraints).items())
    portable = wanted.kind == "portable"
    return spec.replace(constraints=text if portable else None, provider_constraints=None if portable else text)


def narrow_to(fleet: ResolvedFleet, workload: int) -> Fleet:
    """Hold every other workload to what it runs, but let partners grow. The workload keeps its layers as folded."""
    partners, target = partners_of(fleet, workload), fleet.workloads[workload]
    workloads = []
    for index, each in enumerate(fleet.workloads):
        running = min(len(each.spec.running), each.high)
        low = each.low if index == workload or partners.get(index) else min(each.low, running)
        # At worst, each new replica needs a new partner beside it.
        company = max(0, target.low - len(target.spec.running)) if index in partners else 0
        workloads.append(_resized(each, low, max(low, min(each.high, running + company))))
    spec = fleet.spec
    outer = [spec.defaults, *([spec.services[target.spec.service]] if target.spec.service else [])]
    workloads[workload] = _with_layers(workloads[workload], target.layers, fold_layers(("", layer) for layer in outer))
    # Only a budget can make a release part of making room.
    machines = [entry.model_copy(update={"keep": entry.keep or spec.policy.budget is None}) for entry in spec.machines]
    return spec.model_copy(update={"workloads": tuple(workloads), "machines": tuple(machines)})
