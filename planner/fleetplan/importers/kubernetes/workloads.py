"""A group of pods as a workload."""

from typing import Any

from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.owners import BARE, STATIC
from fleetplan.importers.kubernetes.rules.disruption import pace_of
from fleetplan.importers.kubernetes.rules.pod_rules import PodRules
from fleetplan_models.workload import Workload


def _replicas(group: Group) -> int | dict[str, int]:
    if not group.surplus:
        return group.count
    group.owner.site.note("spec", "has more pods than it wants, as during an update; a plan may keep or stop the rest")
    return {"min": group.count - group.surplus, "max": group.count}


def _scheduled(group: Group, rules: PodRules, spot: bool) -> dict[str, Any]:
    """Return the fields that a daemon does not take."""
    kind, shape = group.owner.kind, group.shape
    fields: dict[str, Any] = {"replicas": _replicas(group), "max_per_machine": rules.max_per_machine}
    if shape.immovable or kind == BARE:
        fields["movable"] = False
    if kind in (BARE, STATIC):
        # Nothing would make it again.
        fields["on_failure"] = "drop"
    elif (pace := pace_of(group)) != (1, 0):
        fields["rollout"] = {"max_surge": pace[0], "max_unavailable": pace[1]}
    optional = {
        "archetype": "job" if kind == "Job" else None,
        "prefer": shape.prefer,
        "spread": rules.spread,
        "colocate_with": rules.colocate_with,
        "separate_from": rules.separate_from,
        "running": group.nodes,
        "spot": spot,
    }
    return fields | {name: value for name, value in optional.items() if value}


def workload_of(group: Group, rules: PodRules, *, spot: bool) -> Workload:
    """`spot` says that some nodes are spot machines, which Kubernetes treats as any others."""
    optional = {
        "labels": group.labels,
        "priority": group.members[0].spec.priority,
        "requests": group.shape.requests,
        "required": rules.required if rules.required.model_fields_set else None,
        "host_ports": group.shape.host_ports,
    }
    fields = {"name": group.name, **{name: value for name, value in optional.items() if value}}
    fields |= {"replicas": "every"} if group.daemon else _scheduled(group, rules, spot)
    return group.owner.site.build(Workload, fields)
