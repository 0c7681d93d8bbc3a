"""The cluster at one moment: its Nodes, its pods, and the controllers of those that are to move."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from fleetplan.importers.kubernetes.client import Api
from fleetplan.importers.kubernetes.pods.owners import REVISION_LABELS
from fleetplan.operations.execute.kubernetes.closures import list_nodes
from fleetplan.operations.execute.kubernetes.objects import Pod, Resource, path_of
from fleetplan.operations.execute.kubernetes.owners import OwnerKey

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def list_pods(api: Api, *, node: str | None = None) -> list[Pod]:
    """Return the pods that hold room or wait for it, in the whole cluster or on one Node."""
    fields = _UNFINISHED if node is None else f"{_UNFINISHED},spec.nodeName={node}"
    return list(map(Pod, api.items("/api/v1/pods", fieldSelector=fields)))


@dataclass(frozen=True)
class Controller:
    """An owner as the cluster has it.

    Attributes:
        key: Which it is.
        makers: The objects that make its pods, by name: its ReplicaSets, or the StatefulSet. Other kinds are not read.
    """

    key: OwnerKey
    makers: dict[str, Resource]

    @property
    def wanted(self) -> int | None:
        """How many pods it wants, if that is known."""
        return sum(maker.field("spec", "replicas") for maker in self.makers.values()) if self.makers else None

    @property
    def min_ready_seconds(self) -> int:
        """How long a pod must have been ready before it counts as available."""
        return max((maker.field("spec", "minReadySeconds") or 0 for maker in self.makers.values()), default=0)

    @property
    def is_stateful(self) -> bool:
        """Whether a pod's replacement has its name, and so is made only once it is gone."""
        return self.key.kind == "StatefulSet"

    @property
    def starts_in_order(self) -> bool:
        """Whether it makes no pod while one with a lower ordinal is not ready."""
        policies = (maker.field("spec", "podManagementPolicy") for maker in self.makers.values())
        return self.is_stateful and "Parallel" not in policies

    def owns(self, pod: Pod) -> bool:
        if pod.replica_set and not self.is_stateful:
            return pod.replica_set in self.makers
        parent = pod.controller or {"kind": "Pod", "name": pod.name}
        return bool(parent["kind"] == self.key.kind and parent["name"] == self.key.name)

    def pods(self, api: Api) -> list[Pod]:
        """Return its unfinished pods as they are now, and our copies of them."""
        selectors = [(maker.field("spec", "selector", "matchLabels") or {}).items() for maker in self.makers.values()]
        shared = set.intersection(*map(set, selectors)) if selectors else set()
        selector = ",".join(f"{key}={value}" for key, value in sorted(shared) if not is_revision_label(key))
        found = api.items(path_of("pods", self.key.namespace), labelSelector=selector, fieldSelector=_UNFINISHED)
        return [pod for pod in map(Pod, found) if self.owns(pod)]


def is_revision_label(key: str) -> bool:
    """Tell whether a label is the one by which a Deployment or a Rollout tells its ReplicaSets apart."""
    return key in REVISION_LABELS.values()


def list_makers(api: Api, plural: str, namespace: str) -> list[Resource]:
    """Return a namespace's `replicasets` or `statefulsets`."""
    return list(map(Resource, api.items(path_of(plural, namespace, group="apps"))))


def _makers_by_owner(api: Api, namespaces: Iterable[str]) -> dict[OwnerKey, dict[str, Resource]]:
    makers: dict[OwnerKey, dict[str, Resource]] = defaultdict(dict)
    for namespace in namespaces:
        for each in list_makers(api, "replicasets", namespace):
            makers[OwnerKey("ReplicaSet", namespace, each.name)][each.name] = each
            if parent := each.controller:
                makers[OwnerKey(parent["kind"], namespace, parent["name"])][each.name] = each
        for each in list_makers(api, "statefulsets", namespace):
            makers[OwnerKey("StatefulSet", namespace, each.name)][each.name] = each
    return makers


class Survey:
    """Reads the cluster.

    Args:
        api: The cluster.
        namespaces: Those whose controllers are read.
    """

    def __init__(self, api: Api, namespaces: Collection[str]) -> None:
        self.nodes = list_nodes(api)
        self._makers = _makers_by_owner(api, namespaces)
        self.pods = list_pods(api)
        self.on_node: dict[str | None, list[Pod]] = defaultdict(list)
        self._by_parent: dict[tuple[str, str], list[Pod]] = defaultdict(list)
        for pod in self.pods:
            self.on_node[pod.node].append(pod)
            self._by_parent[pod.namespace, pod.replica_set or pod.controller.get("name", pod.name)].append(pod)

    def is_down(self, node: str | None) -> bool:
        """Tell whether a machine is no ready Node, so that no kubelet may ever confirm a stop there."""
        return node not in self.nodes or not self.nodes[node].ready

    def controller(self, key: OwnerKey) -> Controller:
        """Return an owner. If its kind is not given, that of a controller with its name is taken."""
        if key.kind is None:
            kinds = [pod.controller.get("kind", "Pod") for pod in self._by_parent[key.namespace, key.name]]
            kinds += [kind for kind in ("Deployment", "StatefulSet") if key._replace(kind=kind) in self._makers]
            key = key._replace(kind=next(iter(kinds), None))
        return Controller(key, self._makers.get(key, {}))

    def pods_of(self, controller: Controller) -> list[Pod]:
        """Return an owner's pods, and our copies of them."""
        parents = controller.makers or [controller.key.name]
        found = (pod for parent in parents for pod in self._by_parent[controller.key.namespace, parent])
        return list(filter(controller.owns, found))
