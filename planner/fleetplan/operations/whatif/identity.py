"""What makes two fleets the same to the planner, however they are written."""

import json
from dataclasses import fields
from hashlib import sha256
from typing import Any

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan_models.fleet import Fleet
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload

# These are told by their resolved form instead.
_RESOLVED_SECTIONS = {"machines", "workloads"}
_SPELT_SEVERAL_WAYS: dict[str, Any] = {
    "replicas": True,
    "requests": True,
    "required": {"replicas", "cpu_millis", "memory_mb"},
}
_MACHINE_FIELDS = [field.name for field in fields(ResolvedMachine) if field.name != "entry"]


def _workload(workload: ResolvedWorkload) -> list[object]:
    declared = workload.spec.model_dump(mode="json", exclude_defaults=True, exclude=_SPELT_SEVERAL_WAYS)
    if not declared.get("required"):
        declared.pop("required", None)
    return [declared, workload.daemon, workload.low, workload.high, dict(workload.requests)]


def fleet_identity(fleet: Fleet) -> str:
    """Return a digest that is the same for fleets which differ only in spelling, as after scaling by 1."""
    resolved = resolve_fleet(fleet)
    meaning = [
        resolved.spec.model_dump(mode="json", exclude_defaults=True, exclude=_RESOLVED_SECTIONS),
        [[getattr(machine, name) for name in _MACHINE_FIELDS] for machine in resolved.machines],
        list(map(_workload, resolved.workloads)),
    ]
    return sha256(json.dumps(meaning, sort_keys=True, default=str).encode()).hexdigest()
