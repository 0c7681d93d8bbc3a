"""What a recorded replica was started with, against what its workload asks for today."""

from collections.abc import Mapping
from typing import Any

from fleetplan_models.ports import parse_port
from fleetplan_models.quantities import amounts
from fleetplan_models.state import Batch, Deployed
from fleetplan_models.workload import Workload

# What a replica holds besides its size. Workloads, outdated replicas and the state all have these fields.
TRAITS = ("host_ports", "labels", "separate_from", "category")


def size_of(workload: Workload) -> dict[str, Any]:
    """Return a replica's requests, wherever they are written."""
    aliases = {"cpu_millis": workload.required.cpu_millis, "memory_mb": workload.required.memory_mb}
    return workload.requests | {key: amount for key, amount in aliases.items() if amount is not None}


def _taken(size: Mapping[str, Any]) -> dict[str, int]:
    return {resource: amount for resource, amount in amounts(size).items() if amount}


def own_traits(batch: Batch, deployed: Deployed, workload: Workload) -> dict[str, Any]:
    """Return the traits in which recorded replicas differ from their workload."""
    recorded = {trait: getattr(deployed, trait) for trait in TRAITS}
    if deployed.observed is None:
        del recorded["separate_from"]
    recorded |= {trait: own for trait in TRAITS if (own := getattr(batch, trait)) is not None}
    return {trait: held for trait, held in recorded.items() if held not in (None, getattr(workload, trait))}


def is_current(batch: Batch, deployed: Deployed, workload: Workload) -> bool:
    """Tell whether recorded replicas have the revision, size and ports that their workload asks for."""
    if batch.outdated or batch.revision != workload.revision:
        return False
    ports = deployed.host_ports if batch.host_ports is None else batch.host_ports
    if set(map(parse_port, ports)) != set(map(parse_port, workload.host_ports)):
        return False
    size = size_of(workload)
    return batch.requests == size or _taken(batch.requests) == _taken(size)
