"""What the API server and the DaemonSet controller add to a pod when it is made."""

from collections import defaultdict
from functools import cache

from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.cluster import LimitRange, PriorityClass, RuntimeClass
from fleetplan.importers.kubernetes.schema.pods import Container, PodSpec
from fleetplan.importers.kubernetes.schema.scheduling import Effect, Toleration

_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_DAEMON_TOLERATES: dict[str, Effect] = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


@cache
def daemon_tolerations(host_network: bool) -> tuple[Toleration, ...]:
    effects = _DAEMON_TOLERATES.copy()
    if host_network:
        effects["network-unavailable"] = "NoSchedule"
    return tuple(
        Toleration(key=f"node.kubernetes.io/{condition}", operator="Exists", effect=effect)
        for condition, effect in effects.items()
    )


class Defaults:
    """The admission plugins that change a new pod: Priority, RuntimeClass and LimitRanger."""

    def __init__(self, cluster: Cluster) -> None:
        classes = cluster.of("PriorityClass", PriorityClass).values()
        unnamed = min((each.body.value for each in classes if each.body.global_default), default=0)
        self._priorities = {"": unnamed, **_SYSTEM_PRIORITIES, **{each.name: each.body.value for each in classes}}
        self._runtimes = cluster.of("RuntimeClass", RuntimeClass)
        self._requests: dict[str, dict[str, int]] = defaultdict(dict)
        for entry in cluster.of("LimitRange", LimitRange).values():
            for limit in entry.body.spec.limits:
                if limit.type == "Container":
                    self._requests[entry.namespace] |= limit.min | limit.max | limit.default | limit.default_request

    def apply(self, spec: PodSpec, namespace: str, site: Site) -> PodSpec:
        """Return the spec that a pod made from this one would have."""
        changes: dict[str, object] = {}
        if spec.priority is None:
            changes["priority"] = self._priorities.get(spec.priority_class_name, 0)
            if spec.priority_class_name not in self._priorities:
                site.lose("priorityClassName", f"PriorityClass {spec.priority_class_name} is not in the input")
        if runtime := self._runtimes.get(("", spec.runtime_class_name)):
            changes["overhead"] = runtime.body.overhead.pod_fixed
            changes["node_selector"] = runtime.body.scheduling.node_selector | spec.node_selector
            changes["tolerations"] = spec.tolerations + runtime.body.scheduling.tolerations
        elif spec.runtime_class_name:
            unknown = "so any overhead and node selector that it adds are unknown"
            site.lose("runtimeClassName", f"RuntimeClass {spec.runtime_class_name} is not in the input, {unknown}")
        if requests := self._requests.get(namespace):
            changes["containers"] = tuple(_with_requests(each, requests) for each in spec.containers)
            changes["init_containers"] = tuple(_with_requests(each, requests) for each in spec.init_containers)
        return spec.model_copy(update=changes)


def _with_requests(container: Container, defaults: dict[str, int]) -> Container:
    given = container.resources
    resources = given.model_copy(update={"requests": defaults | given.limits | given.requests})
    return container.model_copy(update={"resources": resources})
