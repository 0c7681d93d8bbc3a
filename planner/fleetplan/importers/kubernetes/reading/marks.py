"""Objects without the marks that `execute` leaves on them, which are no rules of the user's."""

from fleetplan.importers.kubernetes.labels import CLOSED, COPY, PINNED_TO
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.pods import Pod, PodSpec
from fleetplan.importers.kubernetes.schema.scheduling import NodeSelector, NodeTerm


def unmarked_node(node: Node) -> Node:
    """Return a node without the taint that closes it while a pod is steered elsewhere."""
    taints = tuple(taint for taint in node.spec.taints if taint.key != CLOSED)
    return node.model_copy(update={"spec": node.spec.model_copy(update={"taints": taints})})


def unmarked_pod(pod: Pod) -> Pod:
    """Return a pod without the label of a copy, and without the node affinity that steered it."""
    if COPY in pod.metadata.labels:
        labels = {key: value for key, value in pod.metadata.labels.items() if key != COPY}
        pod = pod.model_copy(update={"metadata": pod.metadata.model_copy(update={"labels": labels})})
    target, selector = pod.metadata.annotations.get(PINNED_TO), pod.spec.affinity.node_affinity.required
    if not (target and selector):
        return pod
    terms = [_unpinned(term, target) for term in selector.node_selector_terms]
    kept = tuple(term for term in terms if term.match_expressions or term.match_fields)
    own = selector.model_copy(update={"node_selector_terms": kept}) if kept else None
    return pod.model_copy(update={"spec": with_node_affinity(pod.spec, own)})


def _unpinned(term: NodeTerm, target: str) -> NodeTerm:
    fields = term.match_fields
    pinned = fields and (fields[-1].operator, fields[-1].values) == ("In", (target,))
    return term.model_copy(update={"match_fields": fields[:-1]}) if pinned else term


def with_node_affinity(spec: PodSpec, required: NodeSelector | None) -> PodSpec:
    """Return a spec with another required node affinity."""
    nodes = spec.affinity.node_affinity.model_copy(update={"required": required})
    return spec.model_copy(update={"affinity": spec.affinity.model_copy(update={"node_affinity": nodes})})
