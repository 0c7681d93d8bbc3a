"""From a Juju status, a bundle and its overlays to a fleet."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.importers.findings import Findings
from fleetplan.importers.juju.bundle import Bundle, Entry, read_bundle
from fleetplan.importers.juju.existing import Existing
from fleetplan.importers.juju.layout import Layout
from fleetplan.importers.juju.needs import Cloud, Needs
from fleetplan.importers.juju.units import JujuMachine, place_units
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.imported import Imported
from fleetplan_models.machine import Catalog
from fleetplan_models.policy import Service
from fleetplan_models.workload import Workload

_UNCARRIED = {
    "bindings": "a fleet has no network spaces, so a machine's access to them is not checked",
    "storage": "is neither reserved on a machine nor priced",
    "devices": "are not reserved on a machine",
    "placement": "is read only with `bundle: kubernetes`",
}


def _report_uncarried(entry: Entry, bundle: Bundle, findings: Findings) -> None:
    for key, message in _UNCARRIED.items():
        is_read = key == "placement" and bundle.kubernetes
        if entry.fields.get(key) and not is_read:
            findings.lose(entry.at(key), message)
    if not entry.units:
        findings.note(entry.origin, "has no units of its own, so it needs no machine")


def _application_needs(bundle: Bundle, machines: Sequence[JujuMachine], cloud: Cloud, pack: bool) -> dict[str, Needs]:
    guests = {unit.application for machine in machines for unit in machine.units if unit != machine.founder}
    founders = {machine.founder.application for machine in machines if machine.founder}
    effect = "only their sizes count, as requests," if pack else "as in Juju, they choose no machine"
    needs = {}
    for name, entry in bundle.applications.items():
        _report_uncarried(entry, bundle, cloud.findings)
        where = entry.at("constraints")
        own = cloud.read(entry.fields.get("constraints"), where)
        if own.values and name in guests:
            message = f"{own}: {effect} for units that `to` puts on an existing machine or in its container"
            cloud.findings.note(where, message)
        # An application with no units keeps its constraints for when it is scaled up.
        applies = (name in founders or pack) if entry.units else bool(own.values)
        needs[name] = cloud.needs(own, where) if applies else Needs()
    return needs


def _machine_needs(bundle: Bundle, cloud: Cloud) -> dict[str, Needs]:
    needs = {}
    for name, entry in bundle.machines.items():
        where = entry.at("constraints")
        needs[name] = cloud.needs(cloud.read(entry.fields.get("constraints"), where), where)
    return needs


def _machine_sections(layout: Layout, catalog: Catalog | None, cloud: Cloud, whole: Origin) -> dict[str, object]:
    """Return where the fleet's machines come from: the catalog, or a list of those that Juju would create."""
    if catalog is None and layout.existing:
        return {}
    if catalog is None:
        spare = ", which leave little room to pack" if layout.pack else ""
        message = f"declared {len(layout.machines)} machines of the sizes asked{spare}; --catalog buys machines instead"
        cloud.findings.note(whole, message)
        return {"machines": list(layout.fleet_machines())}
    used = [*layout.declared.values(), *(needs for needs in layout.applications.values() if needs != Needs())]
    completed = _complete(catalog, cloud, used)
    if layout.pack and any(offer.allocatable != offer.nominal for offer in cloud.offers):
        message = "requests must fit its allocatable sizes, which are below the advertised; packing may cost more"
        cloud.findings.note(Origin(catalog.path, ""), message)
    return {"catalogs": [completed]}


def _node_labels(entry: Entry, buying: bool, findings: Findings) -> dict[str, str]:
    """Read a Kubernetes application's node selector, `key=value,key=value`."""
    key = "placement" if entry.fields.get("placement") else "to"
    selectors = [*filter(None, [entry.fields.get("placement")]), *(entry.fields.get("to") or ())]
    pairs = [[part.strip() for part in pair.split("=")] for selector in selectors for pair in selector.split(",")]
    if len(selectors) > 1 or any(len(pair) != 2 or not pair[0] for pair in pairs):
        findings.error(entry.at(key), "a Kubernetes bundle takes one node selector, as in disk=ssd,rack=a")
    elif pairs and buying:
        findings.lose(entry.at(key), f"{selectors[0]} is not checked: a catalog's types have no node labels")
    else:
        return {pair[0]: pair[1] for pair in pairs}
    return {}


def _complete(catalog: Catalog, cloud: Cloud, needs: Sequence[Needs]) -> Catalog:
    """Give a catalog that names no zones those of the bundle."""
    where = Origin(catalog.path, "")
    zones = tuple(dict.fromkeys(zone for need in needs for zone in need.zones))
    if not zones or any(offer.zone for offer in cloud.offers):
        return catalog
    cloud.findings.note(where, f"names no zones, so its types are taken to be on offer in {', '.join(zones)}")
    return catalog.replace(zones=zones)


def _leave_what_is_missing(bundle: Bundle, existing: Existing, findings: Findings) -> None:
    """Reduce a bundle to the units that the model lacks, as deploying it again does. It removes none."""
    for name, entry in list(bundle.applications.items()):
        entry.fields["num_units"] = max(entry.units - existing.unit_count(name), 0)
        if entry.fields.pop("to", None) and entry.units:
            findings.lose(entry.at("to"), "is not followed beside a status: each new unit gets a machine of its own")
        if not entry.units and name in existing.status.applications:
            del bundle.applications[name]
    bundle.machines = {}


def _new_workloads(layout: Layout, bundle: Bundle, existing: Existing | None) -> Iterator[tuple[Workload, Origin]]:
    """The units that a bundle adds to an application are `APP/new`, as only they are bound by its constraints."""
    sources = bundle.machines | bundle.applications
    for workload, source in layout.workloads():
        grows = existing is not None and workload.name in existing.status.applications
        yield workload.replace(name=f"{source}/new", service=source) if grows else workload, sources[source].origin


def import_juju(
    paths: str | Path | Iterable[str | Path],
    *,
    pack: bool = False,
    catalog: Catalog | None = None,
    model_constraints: str | None = None,
) -> Imported:
    """Read a Juju model into a fleet: what it has, what a bundle would add to it, or both.

    Args:
        paths: The output of `juju status --format yaml`, if any, and the bundle with its overlays in order.
        pack: Let units share machines, and read their constraints as requests.
        catalog: A price list to buy machines from. Without one, the fleet declares those that Juju would create.
        model_constraints: What `juju set-model-constraints` was given.

    Raises:
        InputError: With every mistake in the files.
    """
    files = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    if not files:
        raise InputError("no bundle is given")
    findings = Findings()
    bundle = read_bundle(files, findings)
    whole, pack = Origin(str(files[0]), ""), pack or bundle.kubernetes
    if bundle.partial:
        findings.note(whole, "looks like an overlay; to read it on its bundle, give the bundle first")
    cloud = Cloud(
        resolve_fleet(Fleet(catalogs=(catalog,))).offers if catalog else (), findings, kubernetes=bundle.kubernetes
    )
    cloud.model = cloud.read(model_constraints, Origin(None, "model constraints"))
    existing = Existing(*bundle.status, cloud) if bundle.status else None
    if existing:
        _leave_what_is_missing(bundle, existing, findings)
    machines = []
    with findings.collecting():
        machines = place_units(bundle, findings)
    declared = _machine_needs(bundle, cloud)
    applications = _application_needs(bundle, machines, cloud, pack)
    asked_zones = {zone for needs in (*applications.values(), *declared.values()) for zone in needs.zones}
    zones = {offer.zone for offer in cloud.offers if offer.zone} or asked_zones
    buying = catalog is not None
    layout = Layout(
        machines, applications, declared, pack, buying, zoned=buying and len(zones) > 1, existing=existing is not None
    )
    if bundle.kubernetes:
        layout.node_labels = {
            name: _node_labels(entry, layout.buying, findings) for name, entry in bundle.applications.items()
        }
    hosts = list(existing.machines()) if existing else []
    running = list(existing.workloads()) if existing else []
    findings.raise_errors()

    workloads = [*running, *_new_workloads(layout, bundle, existing)]
    fields: dict[str, object] = {"workloads": [workload for workload, _ in workloads]}
    if services := {workload.service: Service() for workload, _ in workloads if workload.service}:
        fields["services"] = services
    if hosts:
        fields["machines"] = [machine for machine, _ in hosts]
    fields |= _machine_sections(layout, catalog, cloud, whole)
    origins = {("workloads", workload.name): origin for workload, origin in workloads}
    origins |= {("machines", machine.name): origin for machine, origin in hosts}
    fleet = Fleet.model_validate(fields).with_origins({("", ""): whole} | origins)
    resolve_fleet(fleet)
    return findings.imported(fleet)
