"""The scheduler's filters that look only at what a Node is, and label selectors."""

from collections.abc import Iterable, Mapping, Sequence

from fleetplan.importers.kubernetes.client import Api, Object
from fleetplan.importers.kubernetes.labels import CLOSED
from fleetplan.importers.kubernetes.schema.scheduling import REQUIRED
from fleetplan.operations.execute.kubernetes.objects import Node, Pod, Resource, path_of

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def _holds(expression: Object, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values") or ()
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    # Gt and Lt may hold. To err that way only closes a Node that need not be closed.
    return value is not None


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    """Tell whether a label selector, or the label tests of a node selector term, take these labels."""
    exact = selector.get("matchLabels") or {}
    tests = selector.get("matchExpressions") or ()
    return exact.items() <= labels.items() and all(_holds(test, labels) for test in tests)


def _any_selects(terms: Sequence[Object] | None, labels: Mapping[str, str]) -> bool:
    return not terms or any(selects(term, labels) for term in terms)


def tolerates(pod: Pod, taint: Object) -> bool:
    """Tell whether a taint leaves a pod alone."""
    return taint["effect"] == "PreferNoSchedule" or any(
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
        for toleration in pod.tolerations
    )


def bar_to(pod: Pod, node: Node) -> str | None:
    """Say what keeps a pod like this one off a Node, other pods and our own taint aside."""
    if node.cordoned and not tolerates(pod, _CORDON):
        return "is cordoned"
    for taint in node.taints:
        if taint["key"] != CLOSED and not tolerates(pod, taint):
            return f"has the taint {taint['key']}"
    terms = pod.field("spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    if selects({"matchLabels": pod.field("spec", "nodeSelector")}, node.labels) and _any_selects(terms, node.labels):
        return None
    return "lacks a label that the pod asks for"


def _volume_terms(api: Api, pod: Pod) -> Iterable[Sequence[Object] | None]:
    """Yield the node affinity of each volume that will be its replacement's too."""
    for volume in pod.field("spec", "volumes") or ():
        if "persistentVolumeClaim" in volume:
            path = path_of("persistentvolumeclaims", pod.namespace, volume["persistentVolumeClaim"]["claimName"])
            if bound := Resource(api.get(path) or {}).field("spec", "volumeName"):
                found = Resource(api.get(f"/api/v1/persistentvolumes/{bound}") or {})
                yield found.field("spec", "nodeAffinity", "required", "nodeSelectorTerms")


def reach_of(api: Api, pod: Pod, nodes: Iterable[Node]) -> set[str]:
    """Return the Nodes that a pod like this one might be given. Full ones count, since it could preempt there."""
    volumes = list(_volume_terms(api, pod))
    return {
        node.name
        for node in nodes
        if not bar_to(pod, node) and all(_any_selects(terms, node.labels) for terms in volumes)
    }
