"""From owners to workloads, stage by stage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from fleetplan.importers.kubernetes.annotations import DO_NOT_DISRUPT, guard_of
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.defaults import Defaults
from fleetplan.importers.kubernetes.pods.groups import Group, group_members, name_groups
from fleetplan.importers.kubernetes.pods.member import Member, Pin
from fleetplan.importers.kubernetes.pods.members import Members
from fleetplan.importers.kubernetes.pods.owners import STATIC, Owner
from fleetplan.importers.kubernetes.pods.pins import pin_of
from fleetplan.importers.kubernetes.pods.sizes import Sizes
from fleetplan.importers.kubernetes.pods.volumes import Volumes
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.rules.budgets import Budgets
from fleetplan.importers.kubernetes.rules.pace import as_one, disruption_budgets, is_quorum, pace_of
from fleetplan.importers.kubernetes.rules.pod_rules import PodRules
from fleetplan.importers.kubernetes.rules.relations import Relations
from fleetplan.importers.kubernetes.rules.selection import Selection, keys_of, labels_read_by
from fleetplan.importers.kubernetes.workloads import workload_of
from fleetplan_models.policy import DisruptionBudget
from fleetplan_models.relations import Flow, WorkloadSet
from fleetplan_models.workload import Workload

_STRAY = Pin("it breaks a rule of its own about other pods, so where it could start again cannot be told")


@dataclass
class Translation:
    """The workloads' side of the fleet.

    Attributes:
        workloads: Each with the place of its owner in the input.
        sets: The owners that became several workloads.
        budgets: The PodDisruptionBudgets, and the allowance that each set shares.
        traffic: The preferred pod affinities.
        kept: The nodes that must stay, for what is on them.
        overfull: By node, what it holds of each resource of which it has too little.
    """

    workloads: list[tuple[Workload, Site]] = field(default_factory=list)
    sets: list[WorkloadSet] = field(default_factory=list)
    budgets: list[DisruptionBudget] = field(default_factory=list)
    traffic: list[Flow] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)
    overfull: dict[str, dict[str, int]] = field(default_factory=dict)


def translate(cluster: Cluster, owners: Sequence[Owner], machines: Machines) -> Translation:
    """Return the workloads of some owners, and all that goes with them.

    Args:
        cluster: The input.
        owners: Every owner, those whose pods have all ended too.
        machines: What their pods can run on.
    """
    volumes, defaults = Volumes(cluster, machines), Defaults(cluster)
    listed = (Members(owner, machines, defaults, volumes).all() for owner in owners if owner.busy)
    by_owner = list(filter(None, listed))
    members = [member for own in by_owner for member in own]
    volumes.tie(members)
    sizes, budgets = Sizes(members, machines), Budgets(cluster, owners, members, machines)
    for member in members:
        if member.owner.kind != "DaemonSet":
            member.pin = _strictest(pin_of(member), budgets.pin_of(member))
    grouped = _group(cluster, by_owner, budgets, machines)
    found = Translation(kept=volumes.nodes_with_data() | set(_guarded_by_daemons(members)), overfull=sizes.overfull())
    _add_workloads(found, cluster, grouped, budgets, machines)
    return found


def _strictest(*pins: Pin | None) -> Pin | None:
    return min(filter(None, pins), key=lambda pin: pin.may_restart, default=None)


def _guarded_by_daemons(members: Sequence[Member]) -> Iterator[str]:
    """Karpenter heeds its annotation on a pod that comes and goes with its node, too."""
    for member in members:
        if (
            member.node
            and member.owner.kind in ("DaemonSet", STATIC)
            and guard_of(member.pod.metadata) == DO_NOT_DISRUPT
        ):
            yield member.node


def _group(
    cluster: Cluster, by_owner: Sequence[list[Member]], budgets: Budgets, machines: Machines
) -> list[list[Group]]:
    """Group each owner's pods. Which pods are strays shows only then, and their owners are grouped again."""
    read = {key for members in by_owner for member in members for key in labels_read_by(member.spec)}
    read |= {key for guard in budgets.guards for key in keys_of(guard.entry.body.spec.selector)}
    grouped = [group_members(members, read, machines) for members in by_owner]
    groups = [group for own in grouped for group in own]
    relations = Relations(groups, Selection(cluster, groups), machines)
    strays = [member for group in groups for member in relations.strays(group)]
    for member in strays:
        member.stray, member.pin = True, member.pin or _STRAY
        member.site.note(
            "affinity", "a pod that runs could not start where it is, for the pods around it; it stays put"
        )
    split = {member.owner for member in strays}
    for position, members in enumerate(by_owner):
        if members[0].owner in split:
            grouped[position] = group_members(members, read, machines)
    name_groups(grouped)
    return grouped


def _add_workloads(
    found: Translation, cluster: Cluster, grouped: Sequence[list[Group]], budgets: Budgets, machines: Machines
) -> None:
    groups = [group for own in grouped for group in own]
    selection = Selection(cluster, groups)
    relations = Relations(groups, selection, machines)
    sharers: dict[tuple[str, str | None], list[Group]] = defaultdict(list)
    for group in groups:
        sharers[group.owner.namespace, group.shape.shared_claim].append(group)
    found.budgets += disruption_budgets(budgets, groups)
    for own in grouped:
        lasting = [group for group in own if not group.leaving and not group.daemon]
        if len(lasting) > 1:
            members, shared = as_one(lasting, budgets)
            found.sets.append(members)
            found.budgets += [shared] if shared else []
        for group in own:
            rules = PodRules(group, selection, relations, machines)
            if group.shape.shared_claim and not group.daemon:
                rules.keep_with(sharers[group.owner.namespace, group.shape.shared_claim], "machine")
            quorum = lasting == [group] and is_quorum(lasting, budgets)
            workload = workload_of(group, rules, pace_of(group, budgets), machines, quorum=quorum)
            found.workloads.append((workload, group.owner.site))
            found.traffic += rules.traffic
