"""From Kubernetes files to a fleet."""

from collections.abc import Iterable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from fleetplan.importers.kubernetes.nodes.inventory import Inventory, read_inventory
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.autoscalers import apply_autoscalers
from fleetplan.importers.kubernetes.pods.owners import Owner, find_owners
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.reading.documents import Reader
from fleetplan.importers.kubernetes.report import Report, Site
from fleetplan.importers.kubernetes.rules.quotas import quotas_of
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.pods import PodSpec
from fleetplan.importers.kubernetes.standing import with_overfull, with_present_limits
from fleetplan.importers.kubernetes.translation import Translation, translate
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.imported import Imported
from fleetplan_models.machine import Catalog, Machine
from fleetplan_models.policy import Quota
from fleetplan_models.quantities import BUILT_IN_KEYS

_TAINT_EFFECTS = {"NoSchedule": "repels-new", "NoExecute": "repels"}
FilePath = str | PathLike[str]


def import_kubernetes(
    paths: FilePath | Iterable[FilePath], *, catalog: Catalog | None = None, peak: bool = False
) -> Imported:
    """Read dumps and manifests into a fleet. No cluster is contacted.

    Args:
        paths: JSON or YAML files, or folders of them. A manifest that follows a dump is the wanted state.
        catalog: A price list. It prices the Nodes of the input, and its types are what their pools may buy.
        peak: Whether each autoscaled workload asks for its autoscaler's maximum.

    Raises:
        InputError: With every mistake in the files.
    """
    files = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not files:
        raise InputError("name at least one file or folder to import")
    return import_kubernetes_objects((), "", paths=files, catalog=catalog, peak=peak)


def import_kubernetes_objects(
    objects: Iterable[dict[str, Any]],
    source: str,
    *,
    paths: Iterable[FilePath] = (),
    catalog: Catalog | None = None,
    peak: bool = False,
) -> Imported:
    """Read objects that are already in memory into a fleet.

    Args:
        objects: Objects, or lists of them, as an API server gives them.
        source: What messages call the place that they came from.
        paths: Files to read after them.
        catalog: As for `import_kubernetes`.
        peak: As for `import_kubernetes`.

    Raises:
        InputError: With every mistake in the objects.
    """
    report = Report()
    errors: list[Diagnostic] = []
    reader = Reader(report, errors)
    cluster = Cluster(chain(reader.objects(objects, source), reader.files(map(Path, paths))), report, errors)
    fleet = _fleet_of(cluster, catalog, peak, Site(report))
    return Imported(fleet=fleet, not_carried=report.not_carried.grouped(), notes=report.notes.grouped())


def _fleet_of(cluster: Cluster, catalog: Catalog | None, peak: bool, site: Site) -> Fleet:
    owners = find_owners(cluster, site)
    busy = [owner for owner in owners if owner.busy]
    nodes = {entry.name: entry.site for entry in cluster.of("Node", Node).values()}
    if not nodes and not busy:
        raise InputError("the input has no Nodes and nothing that runs pods, so there is no fleet to import")
    if not nodes and not catalog:
        site.note("", "the input has no Nodes; to plan, import it with them or with a catalog")
    apply_autoscalers(cluster, busy, peak=peak)

    inventory = read_inventory(cluster, _pod_specs(busy), catalog, Site(site.report, catalog.path if catalog else None))
    machines = Machines(inventory)
    found = translate(cluster, owners, machines)
    quotas = list(quotas_of(cluster, {owner.namespace for owner in busy}, machines))

    sites = {("machines", name): place for name, place in nodes.items()}
    sites |= {("workloads", workload.name): place for workload, place in found.workloads}
    origins = {key: Origin(place.file, place.subject) for key, place in sites.items()}
    fleet = _assemble(inventory, machines, found, quotas).with_origins(origins)
    return with_present_limits(with_overfull(fleet, found.overfull, nodes))


def _pod_specs(owners: Sequence[Owner]) -> list[PodSpec]:
    templates = [owner.controller.body.spec.template.spec for owner in owners if owner.controller]
    return templates + [pod.body.spec for owner in owners for pod in owner.pods]


def _assemble(inventory: Inventory, machines: Machines, found: Translation, quotas: Sequence[Quota]) -> Fleet:
    workloads = [workload for workload, _ in found.workloads]
    demands = [one.requests for one in workloads] + [old.requests for one in workloads for old in one.outdated]
    absent = sorted({name for demand in demands for name in demand} - machines.resources - set(BUILT_IN_KEYS))
    kept = (one.replace(keep=True) if one.name in found.kept else one for one in inventory.machines)
    effects = ((name, _TAINT_EFFECTS.get(taint.effect)) for name, taint in inventory.taints.items())
    sections: dict[str, Any] = {
        "currency": inventory.currency,
        "catalogs": [inventory.catalog] if inventory.catalog else [],
        "taints": {name: effect for name, effect in effects if effect},
        "policy": {"quotas": quotas} if quotas else None,
        "machines": [_naming(machine, absent) for machine in kept],
        "pools": inventory.pools,
        "workloads": workloads,
        "sets": found.sets,
        "disruption_budgets": found.budgets,
        "traffic": found.traffic,
        "instance_types": [] if inventory.catalog else inventory.types,
    }
    return Fleet(**{name: section for name, section in sections.items() if section})


def _naming(machine: Machine, absent: Sequence[str]) -> Machine:
    """A pod may ask for what no node has, and stay pending. In a fleet, some machine must at least name it."""
    if not absent or not machine.allocatable:
        return machine
    return machine.replace(allocatable=machine.allocatable | dict.fromkeys(absent, 0))
