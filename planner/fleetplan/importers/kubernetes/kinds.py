"""The kinds of object that an import reads."""

from typing import NamedTuple


class Kind(NamedTuple):
    """A kind of object, and where an API server lists it."""

    name: str
    api_version: str
    plural: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        """Its API group, which is empty for the core group."""
        return self.api_version.rpartition("/")[0]

    @property
    def optional(self) -> bool:
        """Whether it is a custom resource, which a cluster need not have."""
        return not is_built_in(self.group)

    @property
    def path(self) -> str:
        """The path that lists it in all namespaces."""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.plural}"


def is_built_in(group: str) -> bool:
    """Whether an API group is Kubernetes' own. That of a custom resource is a domain."""
    return "." not in group or group in ("storage.k8s.io", "scheduling.k8s.io", "node.k8s.io")


KINDS = (
    Kind("Node", "v1", "nodes", namespaced=False),
    Kind("Namespace", "v1", "namespaces", namespaced=False),
    Kind("Pod", "v1", "pods"),
    Kind("Deployment", "apps/v1", "deployments"),
    Kind("ReplicaSet", "apps/v1", "replicasets"),
    Kind("StatefulSet", "apps/v1", "statefulsets"),
    Kind("DaemonSet", "apps/v1", "daemonsets"),
    Kind("ReplicationController", "v1", "replicationcontrollers"),
    Kind("Job", "batch/v1", "jobs"),
    Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
    Kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers"),
    Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
    Kind("PersistentVolume", "v1", "persistentvolumes", namespaced=False),
    Kind("StorageClass", "storage.k8s.io/v1", "storageclasses", namespaced=False),
    Kind("CSINode", "storage.k8s.io/v1", "csinodes", namespaced=False),
    Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", namespaced=False),
    Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", namespaced=False),
    Kind("LimitRange", "v1", "limitranges"),
    Kind("ResourceQuota", "v1", "resourcequotas"),
    Kind("NodePool", "karpenter.sh/v1", "nodepools", namespaced=False),
    Kind("Rollout", "argoproj.io/v1alpha1", "rollouts"),
    Kind("ScaledObject", "keda.sh/v1alpha1", "scaledobjects"),
    Kind("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", "verticalpodautoscalers"),
)
_BY_NAME = {kind.name: kind for kind in KINDS}


def find_kind(name: str, api_version: str) -> Kind | None:
    """Return the kind that an object is of, if it is read. Several projects use one name, each in its own group.

    Args:
        name: The object's `kind`.
        api_version: Its `apiVersion`, which client libraries leave out.
    """
    kind, group = _BY_NAME.get(name), api_version.rpartition("/")[0]
    if kind is None or not api_version:
        return kind
    in_its_group = group == kind.group if kind.optional else is_built_in(group)
    return kind if in_its_group else None
