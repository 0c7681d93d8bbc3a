"""Pods and Nodes as the API gives them, with the facts that execution reads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from fleetplan.importers.kubernetes.client import Api, Object
from fleetplan.importers.kubernetes.labels import COPY, COPY_OF, PINNED_TO
from fleetplan.importers.kubernetes.pods.demand import effective_requests
from fleetplan.importers.kubernetes.pods.owners import MIRROR
from fleetplan.importers.kubernetes.schema.cluster import Node as NodeSchema
from fleetplan.importers.kubernetes.schema.pods import PodSpec

NODES = "/api/v1/nodes"


def path_of(plural: str, namespace: str, name: str | None = None, *, group: str | None = None) -> str:
    """Return the path of a namespace's collection, or of one object in it."""
    root = f"/apis/{group}/v1" if group else "/api/v1"
    collection = f"{root}/namespaces/{quote(namespace, safe='')}/{plural}"
    return collection if name is None else f"{collection}/{quote(name, safe='')}"


def node_path(name: str) -> str:
    """Return the path of a Node."""
    return f"{NODES}/{quote(name, safe='')}"


@dataclass(frozen=True, eq=False)
class Resource:
    """Any object of the API."""

    data: Object

    def field(self, *keys: str) -> Any:
        """Return a nested field, or None if it is absent."""
        value: Any = self.data
        for key in keys:
            value = (value or {}).get(key)
        return value

    @property
    def name(self) -> str:
        return str(self.field("metadata", "name"))

    @property
    def namespace(self) -> str:
        return str(self.field("metadata", "namespace"))

    @property
    def uid(self) -> str:
        return str(self.field("metadata", "uid"))

    @property
    def labels(self) -> dict[str, str]:
        return self.field("metadata", "labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.field("metadata", "annotations") or {}

    @property
    def terminating(self) -> bool:
        return self.field("metadata", "deletionTimestamp") is not None

    @property
    def controller(self) -> Object:
        """The reference to what controls it, or an empty one."""
        return next((each for each in self.field("metadata", "ownerReferences") or () if each.get("controller")), {})

    def condition(self, kind: str) -> Object:
        return next((each for each in self.field("status", "conditions") or () if each["type"] == kind), {})

    @property
    def ready(self) -> bool:
        return self.condition("Ready").get("status") == "True" and not self.terminating

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Node(Resource):
    """A Node."""

    @property
    def cordoned(self) -> bool:
        return bool(self.field("spec", "unschedulable"))

    @property
    def taints(self) -> list[Object]:
        return self.field("spec", "taints") or []

    @property
    def allocatable(self) -> dict[str, int]:
        """In thousandths."""
        return NodeSchema.model_validate(self.data).status.allocatable


class Pod(Resource):
    """A Pod."""

    @property
    def path(self) -> str:
        return path_of("pods", self.namespace, self.name)

    @property
    def node(self) -> str | None:
        return self.field("spec", "nodeName") or None

    @property
    def phase(self) -> str:
        return self.field("status", "phase") or "Pending"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def active(self) -> bool:
        """Whether its controller counts it."""
        return not self.finished and not self.terminating

    @property
    def is_copy(self) -> bool:
        """Whether we made it, and have not yet handed it to its ReplicaSet."""
        return COPY in self.labels

    @property
    def was_a_copy(self) -> bool:
        """Whether we made it, even if its ReplicaSet has since adopted it."""
        return PINNED_TO in self.annotations

    @property
    def goes_with_its_node(self) -> bool:
        return self.controller.get("kind") in ("DaemonSet", "Node") or MIRROR in self.annotations

    @property
    def replica_set(self) -> str | None:
        """The ReplicaSet that has it, or for a copy, the one that will."""
        if self.is_copy:
            return self.annotations.get(COPY_OF)
        return self.controller["name"] if self.controller.get("kind") == "ReplicaSet" else None

    @property
    def tolerations(self) -> list[Object]:
        return self.field("spec", "tolerations") or []

    @cached_property
    def requests(self) -> Counter[str]:
        """What the scheduler sets aside for it, in thousandths."""
        return Counter(effective_requests(PodSpec.model_validate(self.data["spec"]), {})) + Counter(pods=1000)

    def _waiting_containers(self) -> Iterator[str]:
        for kind in ("initContainerStatuses", "containerStatuses"):
            for container in self.field("status", kind) or ():
                if reason := container.get("state", {}).get("waiting", {}).get("reason"):
                    yield f"{container['name']}: {reason}"

    def trouble(self) -> str | None:
        """Say why it is not ready, in the cluster's own words where it gives any."""
        if self.ready:
            return None
        if self.node is None:
            refusal = self.condition("PodScheduled").get("message")
            return f"pod {self} is not scheduled" + (f": {refusal}" if refusal else "")
        words = ", ".join(self._waiting_containers()) or self.field("status", "message")
        words = words or self.condition("Ready").get("message") or self.phase
        return f"pod {self} is not ready on {self.node} ({words})"


def find(api: Api, pod: Pod) -> Pod | None:
    """Return a pod as it is now, or None if it is gone or another has its name."""
    found = api.get(pod.path)
    return Pod(found) if found and found["metadata"]["uid"] == pod.uid else None
