"""From Kubernetes files to a fleet."""

from collections.abc import Iterable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.nodes.offers import describe_as_nodes
from fleetplan.importers.kubernetes.pods.defaults import Defaults
from fleetplan.importers.kubernetes.pods.groups import Group, group_members, name_groups
from fleetplan.importers.kubernetes.pods.members import Members
from fleetplan.importers.kubernetes.pods.owners import Owner, find_owners
from fleetplan.importers.kubernetes.pods.volumes import Volumes
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.reading.documents import Reader
from fleetplan.importers.kubernetes.report import Report, Site
from fleetplan.importers.kubernetes.rules.disruption import budget_of, shared_pace
from fleetplan.importers.kubernetes.rules.pod_rules import PodRules
from fleetplan.importers.kubernetes.rules.selection import Selection, keys_of, labels_read_by
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.controllers import Budget
from fleetplan.importers.kubernetes.schema.pods import PodSpec
from fleetplan.importers.kubernetes.workloads import workload_of
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.imported import Imported
from fleetplan_models.machine import Catalog, Machine
from fleetplan_models.quantities import BUILT_IN_KEYS
from fleetplan_models.workload import Workload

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
    owners = find_owners(cluster, Site(report))
    nodes = list(cluster.of("Node", Node).values())
    if not nodes and not owners:
        raise InputError("the input has no Nodes and nothing that runs pods, so there is no fleet to import")
    if not nodes and not catalog:
        Site(report).note("", "the input has no Nodes; to plan, import it with them or with a catalog")

    specs = _pod_specs(owners)
    for_sale = describe_as_nodes(catalog, specs, Site(report, catalog.path)) if catalog and not nodes else None
    machines = Machines(nodes, for_sale or catalog)
    by_owner = _group(cluster, owners, specs, machines)
    groups = [group for owned in by_owner for group in owned]
    selection = Selection(cluster, groups)
    spot = any(machine.market == "spot" for machine in machines.declared)
    workloads = [workload_of(group, PodRules(group, selection, machines), spot=spot) for group in groups]
    budgets = cluster.of("PodDisruptionBudget", Budget).values()

    sections: dict[str, Any] = {
        "catalogs": [for_sale] if for_sale else [],
        "taints": {
            name: effect for name, taint in machines.taints.items() if (effect := _TAINT_EFFECTS.get(taint.effect))
        },
        "machines": _declare_absent_resources(machines, workloads),
        "workloads": workloads,
        "disruption_budgets": [
            *(budget for entry in budgets for budget in budget_of(entry, selection)),
            *(budget for owned in by_owner for budget in shared_pace(owned)),
        ],
    }
    sites = {("machines", entry.name): entry.site for entry in nodes}
    sites |= {("workloads", group.name): group.owner.site for group in groups}
    fleet = Fleet(**{name: section for name, section in sections.items() if section})
    return Imported(
        fleet=fleet.with_origins({key: Origin(site.file, site.subject) for key, site in sites.items()}),
        not_carried=report.not_carried.grouped(),
        notes=report.notes.grouped(),
    )


def _pod_specs(owners: Sequence[Owner]) -> list[PodSpec]:
    templates = [owner.controller.body.spec.template.spec for owner in owners if owner.controller]
    return templates + [pod.body.spec for owner in owners for pod in owner.pods]


def _group(
    cluster: Cluster, owners: Sequence[Owner], specs: Sequence[PodSpec], machines: Machines
) -> list[list[Group]]:
    budgets = cluster.of("PodDisruptionBudget", Budget).values()
    read_labels = {key for spec in specs for key in labels_read_by(spec)}
    read_labels |= {key for entry in budgets for key in keys_of(entry.body.spec.selector)}
    volumes = Volumes(cluster, machines)
    members = Members(machines, Defaults(cluster), volumes)
    by_owner = [group_members(owner, members.of(owner), read_labels, machines, volumes) for owner in owners]
    name_groups(by_owner)
    return by_owner


def _declare_absent_resources(machines: Machines, workloads: Sequence[Workload]) -> list[Machine]:
    """A pod may ask for what no node has, and stay pending. In a fleet, some machine must at least name it."""
    asked = {resource for workload in workloads for resource in workload.requests}
    absent = dict.fromkeys(sorted(asked - machines.resources - set(BUILT_IN_KEYS)), 0)
    return [
        machine.replace(allocatable=machine.allocatable | absent) if absent and machine.allocatable else machine
        for machine in machines.declared
    ]
