"""Turn a mirror's slots and edges into workloads."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from fleetplan.importers.findings import Findings, inside
from fleetplan.importers.yah.infra import ProviderConfig
from fleetplan.importers.yah.mirrors import MirrorConfig, Slot
from fleetplan.importers.yah.required import RequiredSpec
from fleetplan.importers.yah.services import ServiceConfig
from fleetplan_models.fleet import Origin
from fleetplan_models.workload import Workload

# Provider kinds that put a slot on a machine of the fleet, not on a laptop or a hosted edge.
_FLEET_KINDS = ("static", "hetzner", "vultr", "digitalocean")


class Placed(NamedTuple):
    """A workload, with the places in the workspace that it comes from."""

    workload: Workload
    origin: Origin
    # The field that names its machines, if one does.
    pin: Origin


def _pins(slot: Slot, bundle: bool) -> tuple[str, tuple[str, ...]]:
    """Return the field that pins a slot and the machines that it names, or no machines if `required` decides."""
    if slot.machine and not (bundle and (slot.machines or slot.required)):
        return "machine", (slot.machine,)
    return ("machines", tuple(dict.fromkeys(slot.machines))) if slot.machines else ("required.nodes", ())


def _pinned(required: RequiredSpec, pins: tuple[str, ...], where: Origin, findings: Findings) -> RequiredSpec:
    """A pin overrules the choice of machine, but it is still checked for room, and for taints as a server is."""
    kept = required.model_dump(include={"tolerates", "memory_mb", "cpu_millis"}, exclude_defaults=True)
    if overruled := sorted(required.model_fields_set - {"tolerates", "memory_mb", "cpu_millis"}):
        findings.note(inside(where, "required"), f"the pin to {', '.join(pins)} overrules {', '.join(overruled)}")
    return RequiredSpec(nodes=pins, replicas=len(pins), **kept)


def _is_bundle(key: str) -> bool:
    return key.partition(":")[0] == "bundle"


def _report_unplaced(mirror: MirrorConfig, key: str, findings: Findings) -> None:
    """Report a slot that is served from the fleet, but does not say where."""
    where = mirror.at(f"providers.{key}")
    if _is_bundle(key) and mirror.shape != "local":
        findings.error(where, "deploys a bundle but says nowhere to put it; give `machines` or `required`")
    elif not mirror.workload:
        findings.note(where, "has no machine, machines or required, so it places nothing")


def _slot_requirement(mirror: MirrorConfig, key: str, pins: tuple[str, ...], findings: Findings) -> RequiredSpec:
    where, required = mirror.at(f"providers.{key}"), mirror.providers[key].required or RequiredSpec()
    if required.requires_taint:
        findings.lose(inside(where, "required.requires_taint"), "yah never reads it from a mirror, so nor do we")
        required = required.replace(requires_taint=None)
    if pins:
        return _pinned(required, pins, where, findings)
    if required.is_unconstrained() and (_is_bundle(key) or not mirror.fronts(key)):
        findings.error(
            inside(where, "required"),
            "is unconstrained, so it would deploy to any machine; "
            "give regions, zones, providers, mesh_tags, nodes, memory_mb or cpu_millis",
        )
    return required


def slot_workloads(
    service: ServiceConfig,
    mirror: MirrorConfig,
    providers: Mapping[str, ProviderConfig],
    taken: Container[str],
    findings: Findings,
) -> Iterator[Placed]:
    """Yield a workload for each slot that says where it runs: `SERVICE` for `compute`, else `SERVICE/SLOT`.

    Args:
        service: The service that the mirror belongs to.
        mirror: Its slots in one environment.
        providers: The workspace's providers, by id.
        taken: Names that other workloads already have.
        findings: Where to report mistakes and what is left out.
    """
    for key, slot in mirror.providers.items():
        if not slot.places:
            kind = providers[slot.use].kind if slot.use else slot.kind
            if kind in _FLEET_KINDS:
                _report_unplaced(mirror, key, findings)
            continue
        pin_field, pins = _pins(slot, _is_bundle(key))
        required = _slot_requirement(mirror, key, pins, findings)
        if _is_bundle(key) and service.newer_format:
            required = required.replace(mesh_tags=tuple(dict.fromkeys((*required.mesh_tags, "cap:bundle-serving"))))
        name = service.name if key == "compute" and service.name not in taken else f"{service.name}/{key}"
        where = mirror.at(f"providers.{key}")
        workload = required.to_workload(name, service=service.name, archetype="server" if pins else None)
        yield Placed(workload, where, inside(where, pin_field))


def edge_workloads(service: ServiceConfig, mirror: MirrorConfig, findings: Findings) -> Iterator[Placed]:
    """Yield a server for each ingress that names machines. Any other runs beside its slots and asks nothing."""
    if mirror.ingress_machines and not mirror.ingress:
        findings.note(mirror.at("ingress_machines"), "there is no ingress to run on them")
    for index, edge in enumerate(mirror.ingress):
        if pins := tuple(dict.fromkeys(edge.machines or mirror.ingress_machines)):
            where = mirror.at(f"ingress[{index}].machines" if edge.machines else "ingress_machines")
            name = f"{service.name}/edge" + (f"-{index + 1}" if index else "")
            required = RequiredSpec(nodes=pins, replicas=len(pins))
            yield Placed(required.to_workload(name, service=service.name, archetype="server"), where, where)
