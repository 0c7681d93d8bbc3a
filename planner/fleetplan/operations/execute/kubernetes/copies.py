"""Start a pod before the old one stops, without editing its Deployment.

A copy is made from the ReplicaSet's template, so admission treats it as any new pod and injects its sidecars once. It
goes through the scheduler, pinned by node affinity. Services and budgets count it, but the ReplicaSet does not, until
the hand-over. Then the ReplicaSet has one pod too many, and deletes the one that we have made the cheapest to lose.
"""

import time
from copy import deepcopy
from hashlib import sha256
from http import HTTPStatus

from fleetplan.importers.kubernetes.client import FIELD_MANAGER, Api, Object, ignoring
from fleetplan.importers.kubernetes.labels import COPY, COPY_OF, PINNED_TO
from fleetplan.importers.kubernetes.schema.scheduling import REQUIRED
from fleetplan.operations.execute.kubernetes.closures import closing_taint
from fleetplan.operations.execute.kubernetes.objects import Pod, Resource, find, path_of
from fleetplan.operations.execute.kubernetes.survey import is_revision_label
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan_models.execution import Task

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_LOWEST_COST = str(-(2**31))
# Marks a pod whose deletion cost we have set, and keeps the cost that it had.
_COST_BEFORE = "fleetplan.io/cost-before"
# One longer than a ReplicaSet's own suffixes, so that none can be the same.
_SUFFIX_LENGTH = 6
_LONGEST_PREFIX = 56
_PHASES = ("Pending", "Unknown", "Running")


def copy_suffix(task: Task) -> str:
    """Return how the name of a start's copy ends. It is always the same, so no start makes two."""
    return "-" + sha256(task.id.encode()).hexdigest()[:_SUFFIX_LENGTH]


def copy_name(replica_set: Resource, task: Task) -> str:
    """Return the name of a start's copy."""
    return replica_set.name[:_LONGEST_PREFIX].rstrip(".") + copy_suffix(task)


def can_copy(replica_set: Resource) -> bool:
    """Tell whether a pod can be made from a ReplicaSet's template that it does not adopt at once."""
    return any(map(is_revision_label, replica_set.field("spec", "selector", "matchLabels") or ()))


def _pinned(spec: Object, node: str) -> Object:
    spec = deepcopy(spec)
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    for term in affinity.setdefault(REQUIRED, {"nodeSelectorTerms": [{}]})["nodeSelectorTerms"]:
        term.setdefault("matchFields", []).append({"key": "metadata.name", "operator": "In", "values": [node]})
    spec.setdefault("tolerations", []).append(closing_taint(node))
    return spec


def _manifest(replica_set: Resource, task: Task, plan_id: str) -> Object:
    template = Resource(replica_set.field("spec", "template"))
    parent = replica_set.controller
    metadata = {
        "name": copy_name(replica_set, task),
        # Admission webhooks name the workload from it.
        "generateName": f"{replica_set.name}-",
        "annotations": template.annotations | {COPY_OF: replica_set.name, PINNED_TO: task.machine},
        "finalizers": template.field("metadata", "finalizers") or [],
    }
    if parent.get("kind") == "Deployment":
        # A ReplicaSet adopts no pod that has a controller, and a budget sizes both of them by the same Deployment.
        labels = template.labels
        metadata["ownerReferences"] = [{key: value for key, value in parent.items() if key != "blockOwnerDeletion"}]
    else:
        # A budget would count any other parent beside its ReplicaSet, and so expect twice the pods.
        labels = {key: value for key, value in template.labels.items() if not is_revision_label(key)}
    spec = _pinned(template.field("spec"), task.machine)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"labels": labels | {COPY: plan_id}},
        "spec": spec,
    }


def delete(api: Api, pod: Pod) -> None:
    """Delete a copy, with its own grace period."""
    with ignoring(HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
        api.send("DELETE", pod.path, {"preconditions": {"uid": pod.uid}})


def start_copy(api: Api, replica_set: Resource, task: Task, plan_id: str, waiter: Waiter) -> Pod:
    """Return the copy for a start, made unless an earlier run's still lives."""
    manifest = _manifest(replica_set, task, plan_id)
    path = path_of("pods", replica_set.namespace, manifest["metadata"]["name"])

    def dead_copy() -> str | None:
        pod = Pod(api.get(path) or {})
        if not pod.is_copy or pod.active:
            return None
        if not pod.terminating:
            delete(api, pod)
        return f"an earlier copy, {pod}, is still being deleted"

    waiter.until(dead_copy)
    if api.get(path) is None:
        with ignoring(HTTPStatus.CONFLICT):
            api.send("POST", path_of("pods", replica_set.namespace), manifest, fieldManager=FIELD_MANAGER)
    return Pod(api.send("GET", path))


def await_pod(api: Api, pod: Pod, waiter: Waiter, *, ready_for: float | None) -> None:
    """Wait until a pod has a Node, and has been ready for so many seconds unless that is None."""
    ready_since: dict[object, float] = {}

    def obstacle() -> str | None:
        now = find(api, pod)
        if now is None or not now.active:
            cause = (now and now.field("status", "message")) or "it has ended or was deleted"
            raise ExecutionError(f"pod {pod} did not start: {cause}")
        if ready_for is None:
            return None if now.node else now.trouble()
        if not now.ready:
            return now.trouble()
        since = ready_since.setdefault(now.condition("Ready").get("lastTransitionTime"), time.monotonic())
        return f"pod {pod} has been ready for less than {ready_for} s" if time.monotonic() - since < ready_for else None

    waiter.until(obstacle)


def standing(pod: Pod) -> tuple[bool, int, bool]:
    """Rank a pod as a ReplicaSet does before it reads any cost: unscheduled, pending and unready ones go first."""
    return pod.node is not None, _PHASES.index(pod.phase), pod.ready


def goes_first(victim: Pod, others: list[Pod]) -> bool:
    """Tell whether a ReplicaSet would delete this pod before the others, once it has the lowest cost."""
    return all(
        standing(other) > standing(victim)
        or (standing(other) == standing(victim) and other.annotations.get(_DELETION_COST) != _LOWEST_COST)
        for other in others
    )


def is_marked(pod: Pod) -> bool:
    """Tell whether we have set a pod's deletion cost."""
    return _COST_BEFORE in pod.annotations


def _amend(api: Api, pod: Pod, **metadata: object) -> None:
    # With the uid, the patch fails on another pod of the same name.
    with ignoring(HTTPStatus.NOT_FOUND):
        api.patch(pod.path, {"metadata": {"uid": pod.uid, **metadata}})


def mark(api: Api, victim: Pod) -> None:
    """Make a pod the cheapest for its ReplicaSet to lose."""
    before = victim.annotations.get(_COST_BEFORE, victim.annotations.get(_DELETION_COST, ""))
    _amend(api, victim, annotations={_DELETION_COST: _LOWEST_COST, _COST_BEFORE: before})


def unmark(api: Api, pod: Pod) -> None:
    """Give a pod back the deletion cost that it had."""
    _amend(api, pod, annotations={_DELETION_COST: pod.annotations[_COST_BEFORE] or None, _COST_BEFORE: None})


def hand_over(api: Api, copy: Pod, replica_set: Resource) -> None:
    """Let a ReplicaSet adopt a copy."""
    selected = replica_set.field("spec", "selector", "matchLabels")
    _amend(api, copy, ownerReferences=None, labels=selected | {COPY: None}, annotations={COPY_OF: None})
