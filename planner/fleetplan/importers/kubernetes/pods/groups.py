"""Pods that are alike for placement form one group, and each group becomes one workload."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fleetplan.importers.kubernetes.labels import NAMESPACE, OWNER, TERMINATING
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.member import Member
from fleetplan.importers.kubernetes.pods.owners import STATIC, Owner
from fleetplan.importers.kubernetes.pods.shapes import Shape, Shapes
from fleetplan.importers.kubernetes.pods.templates import follows
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Required


@dataclass(eq=False)
class Group:
    """Pods of one owner that are interchangeable, and so become one workload."""

    owner: Owner
    shape: Shape
    members: list[Member] = field(default_factory=list)
    daemon: bool = False
    # Whether it is its owner's largest.
    main: bool = False
    name: str = ""
    # How many of its pods the owner no longer wants.
    surplus: int = 0

    @property
    def count(self) -> int:
        return sum(member.count for member in self.members)

    @cached_property
    def nodes(self) -> list[str]:
        return [member.node for member in self.members if member.node]

    @property
    def leaving(self) -> bool:
        return self.members[0].leaving

    @property
    def updated(self) -> bool:
        return any(member.updated for member in self.members)

    @cached_property
    def labels(self) -> dict[str, str]:
        """The labels that all its pods share, their namespace and their owner."""
        first, *others = (member.pod.metadata.labels for member in self.members)
        shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
        shared |= {NAMESPACE: self.owner.namespace, OWNER: self.owner.name}
        return shared | {TERMINATING: "true"} if self.leaving else shared


def group_members(members: Sequence[Member], read_labels: Collection[str], machines: Machines) -> list[Group]:
    """Return an owner's groups, the largest first.

    Args:
        members: Its pods, made and unmade.
        read_labels: The label keys that some selector reads. No other label tells pods apart.
        machines: What the pods can run on.
    """
    owner, shapes = members[0].owner, Shapes(machines)
    found: dict[object, Group] = {}
    for member in members:
        likeness, shape = shapes.of(member)
        labels = frozenset(item for item in member.pod.metadata.labels.items() if item[0] in read_labels)
        found.setdefault((likeness, labels, member.leaving, member.stray), Group(owner, shape)).members.append(member)
    groups = sorted(found.values(), key=lambda group: (group.leaving, -group.count))
    if owner.kind == "DaemonSet":
        return _as_daemons(groups, machines)
    if owner.kind == STATIC:
        return list(_as_static(groups, machines))
    groups[0].main = True
    _share_surplus(groups)
    return groups


def _is_current(group: Group) -> bool:
    controller = group.owner.controller
    return controller is None or follows(group.members[0].spec, controller.body.spec.template.spec)


def _share_surplus(groups: Sequence[Group]) -> None:
    """Pods that never started are the first to be given up, then those of an older template, then the fewest."""
    owner = groups[0].owner
    surplus = 0 if owner.wanted is None else sum(group.count for group in groups) - owner.wanted
    if surplus <= 0:
        return
    ranked = sorted(groups, key=lambda group: (_is_current(group), group.count))
    unstarted = [(group, max(0, group.count - len(group.nodes))) for group in ranked]
    for group, most in (*unstarted, *((group, group.count) for group in ranked)):
        share = min(surplus, most, group.count - group.surplus)
        group.surplus += share
        surplus -= share


def _pinned(group: Group, members: list[Member], machines: Machines, *, daemon: bool) -> Group:
    nodes = tuple(member.node for member in members if member.node)
    required = Required(nodes=nodes)
    if taints := machines.taints_on(nodes):
        required = required.replace(tolerates=taints)
    return Group(group.owner, replace(group.shape, required=required, prefer=[]), members, daemon)


def _as_static(groups: list[Group], machines: Machines) -> Iterator[Group]:
    """Static pods that every worker has come and go with their machines. Any others hold their machines on."""
    nodes = {node for group in groups if not group.leaving for node in group.nodes}
    everywhere = len(nodes) > 1 and bool(machines.workers) and machines.workers <= nodes
    for group in groups:
        pinned = _pinned(group, group.members, machines, daemon=everywhere and not group.leaving)
        if everywhere and group is groups[0]:
            # A new node gets the commonest.
            others = tuple(sorted(machines.nodes.keys() - set(group.nodes)))
            match = (Expression(key="machine", operator="NotIn", values=others),) if others else ()
            pinned.shape = replace(pinned.shape, required=Required(match=match, tolerates=machines.hard_taints))
        yield pinned


def _as_daemons(groups: list[Group], machines: Machines) -> list[Group]:
    """The commonest pod runs wherever it may. Pods that differ, or stay where none would start, keep their nodes."""
    main, *others = groups
    main.daemon = True
    required = main.shape.required
    eligible = {machine.name for machine in machines.selected(required, heed_taints=True)} if machines.nodes else set()
    eligible -= machines.down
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


def _own_name(group: Group, position: int) -> str:
    """A name must not be that of a pod which the workload's actions may leave alone."""
    if len(group.members) == 1 and group.count <= 1:
        return group.members[0].name
    zones = [test.values for test in group.shape.required.match if test.key == "zone" and test.operator == "In"]
    if group.leaving:
        return f"{group.owner.name}.terminating"
    return f"{group.owner.name}.{zones[-1][0] if zones and len(zones[-1]) == 1 else position}"


def name_groups(by_owner: Sequence[Sequence[Group]]) -> None:
    """Name each owner's largest group `namespace/owner`, and any other after its one pod, its zone or its position."""
    taken: set[str] = set()
    for largest, *_ in by_owner:
        owner = largest.owner
        largest.name = _free_name(f"{owner.namespace}/{owner.name}", f".{owner.kind.split()[-1].lower()}", taken)
    for groups in by_owner:
        for position, group in enumerate(groups[1:], start=2):
            group.name = _free_name(f"{group.owner.namespace}/{_own_name(group, position)}", ".new", taken)
        if sum(not group.leaving for group in groups) > 1:
            groups[0].owner.site.note("", f"its pods differ, so they are several workloads, labelled {OWNER}")
