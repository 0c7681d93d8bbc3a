"""A group of pods as a workload."""

from typing import Any

from fleetplan.importers.fields import non_empty
from fleetplan.importers.kubernetes.labels import NAMESPACE, OWNER
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.demand import host_ports, native_requests
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.member import Member
from fleetplan.importers.kubernetes.pods.owners import BARE, STATIC
from fleetplan.importers.kubernetes.pods.spot import spot_share
from fleetplan.importers.kubernetes.rules.pod_rules import PodRules
from fleetplan_models.limits import MAX_NAME_LENGTH
from fleetplan_models.workload import Pace, Workload

_DEFAULT_PACE = Pace(max_surge=1, max_unavailable=0)


def _replicas(group: Group) -> dict[str, Any]:
    owner = group.owner
    least = group.count - group.surplus
    most = least if owner.rescaled else group.count
    if most > least:
        owner.site.note("spec", "has more pods than it wants, as during an update; a plan may keep or stop the rest")
    fields = {}
    if owner.autoscaler and group.main and owner.most > owner.replicas:
        most, fields = max(most, least + owner.most - owner.replicas), {"autoscaler": owner.autoscaler}
    return {"replicas": least if least == most else {"min": least, "max": most}, **fields}


def _outdated(member: Member, rules: PodRules, machines: Machines) -> dict[str, Any]:
    if not member.updated:
        return {"machine": member.node}
    old, owner = member.live, member.owner
    return {
        "machine": member.node,
        "requests": native_requests(member.held, machines, member.site),
        "host_ports": host_ports(old.spec),
        "labels": old.metadata.labels | {NAMESPACE: owner.namespace, OWNER: owner.name},
        "separate_from": rules.separations_of(old.spec),
    }


def _running(group: Group, rules: PodRules, machines: Machines) -> dict[str, Any]:
    # A stop names the first replica on its machine that it fits.
    members = sorted((one for one in group.members if one.node), key=lambda one: (not one.old, one.serving, one.count))
    live = [member for member in members if member.node not in machines.down]
    return {
        "running": [member.node for member in members],
        "replica_names": [member.name for member in members],
        "unready": [member.node for member in live if not member.serving],
        "outdated": [_outdated(member, rules, machines) for member in live if member.old],
    }


def _scheduled(group: Group, rules: PodRules, pace: Pace, machines: Machines) -> dict[str, Any]:
    """Return the fields that a daemon does not take."""
    fields: dict[str, Any] = {**_replicas(group), "max_per_machine": rules.max_per_machine}
    if group.leaving:
        fields["essential"] = False
    elif rules.pin:
        fields |= {"movable": False, "pinned_by": rules.pin.reason[:MAX_NAME_LENGTH]}
    if group.owner.kind in (BARE, STATIC):
        # Nothing would make it again.
        fields["on_failure"] = "drop"
    optional = {
        "archetype": "job" if group.owner.kind == "Job" else None,
        "rollout": None if pace == _DEFAULT_PACE else pace,
        "prefer": rules.prefer,
        "spread": rules.spread,
        "colocate_with": rules.colocate_with,
        "separate_from": rules.separate_from,
        "spot": spot_share(group, machines),
    }
    return fields | non_empty(**optional | _running(group, rules, machines))


def workload_of(group: Group, rules: PodRules, pace: Pace, machines: Machines, *, quorum: bool) -> Workload:
    """Return a group as a workload.

    Args:
        group: The pods.
        rules: Their rules about nodes and other pods.
        pace: How fast they may change.
        machines: What they run on.
        quorum: Whether a majority of them must stay up.
    """
    optional = {
        "kind": group.owner.kind,
        "labels": group.labels,
        "priority": group.members[0].spec.priority,
        "requests": group.shape.requests,
        "required": rules.required if rules.required.model_fields_set else None,
        "host_ports": group.shape.host_ports,
        "quorum": quorum,
    }
    fields = {"name": group.name, **non_empty(**optional)}
    fields |= {"replicas": "every"} if group.daemon else _scheduled(group, rules, pace, machines)
    return group.owner.site.build(Workload, fields)
