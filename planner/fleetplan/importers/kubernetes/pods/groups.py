"""Pods that are alike for placement form one group, and each group becomes one workload."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fleetplan.importers.kubernetes.labels import NAMESPACE
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.members import Member
from fleetplan.importers.kubernetes.pods.owners import STATIC, Owner
from fleetplan.importers.kubernetes.pods.shapes import Shape, Shapes
from fleetplan.importers.kubernetes.pods.volumes import Volumes
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Required

_NAMES_SHOWN = 5


@dataclass(eq=False)
class Group:
    """Pods of one owner that are interchangeable, and so become one workload."""

    owner: Owner
    shape: Shape
    members: list[Member] = field(default_factory=list)
    daemon: bool = False
    name: str = ""
    # How many of its pods the owner no longer wants.
    surplus: int = 0

    @property
    def count(self) -> int:
        return sum(member.count for member in self.members)

    @property
    def nodes(self) -> list[str]:
        return [member.node for member in self.members if member.node]

    @cached_property
    def labels(self) -> dict[str, str]:
        """The labels that all its pods share, and their namespace."""
        first, *others = (member.pod.metadata.labels for member in self.members)
        shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
        return shared | {NAMESPACE: self.owner.namespace}


def group_members(
    owner: Owner, members: Sequence[Member], read_labels: Collection[str], machines: Machines, volumes: Volumes
) -> list[Group]:
    """Return an owner's groups, the largest first.

    Args:
        owner: What made the pods.
        members: Its pods, made and unmade.
        read_labels: The label keys that some selector reads. No other label tells pods apart.
        machines: What the pods can run on.
        volumes: The cluster's storage.
    """
    shapes = Shapes(machines)
    found: dict[object, Group] = {}
    for member in members:
        ties = volumes.ties(member.spec, owner.namespace, member.own_claims, member.count, member.site)
        likeness, shape = shapes.of(member, ties)
        labels = frozenset(item for item in member.pod.metadata.labels.items() if item[0] in read_labels)
        found.setdefault((likeness, labels), Group(owner, shape)).members.append(member)
    groups = sorted(found.values(), key=lambda group: -group.count)
    if owner.kind == "DaemonSet":
        return _as_daemons(groups, machines)
    if owner.kind == STATIC:
        return _as_static(groups, machines)
    surplus = max(0, len(owner.pods) - owner.replicas)
    for group in reversed(groups):
        group.surplus = min(surplus, group.count)
        surplus -= group.surplus
    return groups


def _pinned(group: Group, members: list[Member], machines: Machines, *, daemon: bool) -> Group:
    nodes = tuple(member.node for member in members if member.node)
    required = Required(nodes=nodes)
    if taints := machines.taints_on(nodes):
        required = required.replace(tolerates=taints)
    return Group(group.owner, replace(group.shape, required=required, prefer=[], immovable=not daemon), members, daemon)


def _as_static(groups: list[Group], machines: Machines) -> list[Group]:
    """Static pods that every worker has come and go with their machines. Any others hold their machines on."""
    nodes = {node for group in groups for node in group.nodes}
    everywhere = len(nodes) > 1 and bool(machines.workers) and machines.workers <= nodes
    return [_pinned(group, group.members, machines, daemon=everywhere) for group in groups]


def _as_daemons(groups: list[Group], machines: Machines) -> list[Group]:
    """The commonest pod runs wherever it may. Pods that differ, or stay where none would start, keep their nodes."""
    main, *others = groups
    main.daemon = True
    required = main.shape.required
    eligible = {machine.name for machine in machines.selected(required, heed_taints=True)} if machines.nodes else set()
    covered = eligible.intersection(main.nodes)
    taken, pinned = set(covered), []
    for group in (main, *others):
        apart = {member.node: member for member in group.members if member.node and member.node not in taken}
        if apart:
            taken |= apart.keys()
            pinned.append(_pinned(group, list(apart.values()), machines, daemon=True))
    excluded = (eligible & taken) - covered
    if main.owner.controller is None and (bare := eligible - taken):
        excluded |= bare
        main.members[0].site.note("affinity", "its DaemonSet is not in the input, so it keeps to the nodes it is on")
    elif main.owner.controller is None and not machines.nodes:
        main.members[0].site.lose("affinity", "its DaemonSet is not in the input, so its node affinity is unknown")
    if excluded:
        # Whichever list is the shorter.
        if 0 < len(covered) < len(excluded):
            test = Expression(key="machine", operator="In", values=tuple(sorted(covered)))
        else:
            test = Expression(key="machine", operator="NotIn", values=tuple(sorted(excluded)))
        main.shape = replace(main.shape, required=required.replace(match=(*required.match, test)))
    return [main, *pinned]


def _free_name(name: str, suffix: str, taken: set[str]) -> str:
    if name in taken:
        name += suffix
    while name in taken:
        name += "+"
    taken.add(name)
    return name


def name_groups(by_owner: Sequence[Sequence[Group]]) -> None:
    """Name each owner's largest group `namespace/owner`, and any other after its first pod."""
    taken: set[str] = set()
    for largest, *_ in filter(None, by_owner):
        owner = largest.owner
        largest.name = _free_name(f"{owner.namespace}/{owner.name}", f".{owner.kind.split()[-1].lower()}", taken)
    for groups in by_owner:
        for group in groups[1:]:
            group.name = _free_name(f"{group.owner.namespace}/{group.members[0].name}", ".new", taken)
        if len(groups) > 1:
            names = [group.name for group in groups[:_NAMES_SHOWN]]
            if len(groups) > _NAMES_SHOWN:
                names.append("...")
            groups[0].owner.site.note("", f"its pods differ, so they are {len(groups)} workloads: {', '.join(names)}")
