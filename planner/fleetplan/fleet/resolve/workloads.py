"""Fill in a workload's defaults and fold its aliases."""

from typing import get_args

from fleetplan.fleet.resolve.layers import fold_layers
from fleetplan_models.constraints import Resolution
from fleetplan_models.quantities import amounts
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Archetype, Range, Workload


def resolve_workload(workload: Workload, outer_layers: Resolution) -> ResolvedWorkload:
    required, pace = workload.required, workload.rollout
    requests = amounts(workload.requests)
    if required.cpu_millis is not None:
        requests["cpu"] = max(required.cpu_millis, requests.get("cpu", 0))
    if required.memory_mb is not None:
        requests["memory"] = required.memory_mb
    count = workload.declared_replicas
    low, high = (count.min, count.max) if isinstance(count, Range) else (0, 0) if count == "every" else (count, count)
    if workload.autoscaler:
        high = max(low, min(high, len(workload.running)))
    tolerates = set(required.tolerates)
    if workload.archetype:
        tolerates |= {f"no-{other}" for other in get_args(Archetype) if other != workload.archetype}
    appliance = workload.archetype == "appliance"
    has_layer = workload.constraints is not None or workload.provider_constraints is not None
    return ResolvedWorkload(
        name=workload.name,
        spec=workload,
        daemon=count == "every",
        low=low,
        high=high,
        requests=requests,
        tolerates=frozenset(tolerates),
        layers=fold_layers([(f"workloads.{workload.name}", workload)], outer_layers) if has_layer else outer_layers,
        per_machine=None if workload.max_per_machine == "any" else workload.max_per_machine,
        movable=not appliance if workload.movable is None else workload.movable,
        max_surge=int(not appliance) if pace.max_surge is None else pace.max_surge,
        max_unavailable=int(appliance) if pace.max_unavailable is None else pace.max_unavailable,
    )
