"""The newer format's workloads: a component's base, merged with one mirror's overlay."""

from collections.abc import Mapping
from typing import Any

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.documents import parse
from fleetplan.importers.yah.mirrors import MirrorConfig
from fleetplan.importers.yah.services import ServiceConfig, ServiceWithMirrors
from fleetplan.importers.yah.specs import WorkloadConfig, WorkloadSpec
from fleetplan_models.errors import did_you_mean

# Lists that are joined, not replaced, and the field that makes two entries the same one.
_JOINED_BY = {
    "env": "name",
    "volumes": "target",
    "secrets": "target",
    "requires": "ident",
    "depends_on": None,
    "capabilities": None,
}


def _merge_tables(base: Any, overlay: Any) -> Any:
    if isinstance(base, dict) and isinstance(overlay, dict):
        return base | {key: _merge_tables(base.get(key), value) for key, value in overlay.items()}
    return overlay


def merge(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = _merge_tables(base, overlay)
    for key, identity in _JOINED_BY.items():
        if isinstance(base.get(key), list) and isinstance(overlay.get(key), list):
            joined = {
                repr(entry.get(identity, entry) if isinstance(entry, dict) else entry): entry
                for entry in base[key] + overlay[key]
            }
            merged[key] = list(joined.values())
    return merged


def _spec(service: ServiceConfig, mirror: MirrorConfig, component: str, base: dict[str, Any]) -> WorkloadSpec:
    table = merge(base, mirror.workload[component])
    ident = table.pop("ident", table.get("name", f"{service.name}-{component}"))
    table = _merge_tables(table, {"name": ident, "expose": {"mesh": {"identity": ident}}})
    return parse(WorkloadSpec, table, mirror.at(f"workload.{component}"))


def component_workloads(services: Mapping[str, ServiceWithMirrors], findings: Findings) -> list[WorkloadConfig]:
    workloads = []
    for name, entry in services.items():
        bases = {component.id: component.workload or {} for component in entry.service.components}
        for env, mirror in entry.production_first().items():
            for component in mirror.workload:
                if component not in bases:
                    message = f"the service {name!r} has no such component{did_you_mean(component, bases)}"
                    findings.error(mirror.at(f"workload.{component}"), message)
                    continue
                key = mirror.slot_for("compute", component)
                if key and mirror.providers[key].places:
                    findings.error(
                        mirror.at(f"providers.{key}"),
                        f"cannot have machine, machines or required, since workload.{component} places the "
                        "component; use its yah.node-selector annotations",
                    )
                with findings.collecting():
                    spec = _spec(entry.service, mirror, component, bases[component])
                    workloads.append(WorkloadConfig(spec, service=name, env=env))
    return workloads
