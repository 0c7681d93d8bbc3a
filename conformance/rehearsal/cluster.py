"""A small cluster to rehearse on: how to build it, and what it looks like."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from conformance.client import ControlPlaneError, Object
from conformance.rehearsal.admin import Admin
from conformance.rehearsal.kubelet import Kubelet, app_of, is_ready

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
# Each type's vCPUs and hourly price.
TYPES = {"m.small": (2, 0.1), "m.large": (4, 0.4)}
NAMESPACE = "shop"
NODES, PODS = "/api/v1/nodes", f"/api/v1/namespaces/{NAMESPACE}/pods"
CLAIMS, VOLUMES = f"/api/v1/namespaces/{NAMESPACE}/persistentvolumeclaims", "/api/v1/persistentvolumes"
APPS = f"/apis/apps/v1/namespaces/{NAMESPACE}"
BUDGETS = f"/apis/policy/v1/namespaces/{NAMESPACE}/poddisruptionbudgets"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
_OWNERS = ("deployments", "statefulsets", "daemonsets", "replicasets")
_PATIENCE_SECONDS = 90


def eventually(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


class Cluster:
    """The Nodes, and the owners of one namespace.

    Attributes:
        replicas: How many pods each app wants.
    """

    def __init__(self, admin: Admin, kubelet: Kubelet) -> None:
        self.admin, self.kubelet = admin, kubelet
        self.replicas: Counter[str] = Counter()

    def clear(self) -> None:
        self.kubelet.mend()
        for path in (*(f"{APPS}/{kind}" for kind in _OWNERS), BUDGETS, CLAIMS, VOLUMES, LEASES, NODES):
            self.admin.request("DELETE", path)

        def is_empty() -> bool:
            self.admin.request("DELETE", f"{APPS}/replicasets")
            self.admin.request("DELETE", PODS, {"gracePeriodSeconds": 0})
            return not self.kubelet.pods

        eventually(is_empty, "an empty cluster")

    def add_node(self, name: str, zone: str = "a", kind: str = "m.large") -> None:
        cpu, _ = TYPES[kind]
        labels = {HOSTNAME: name, ZONE: zone, "node.kubernetes.io/instance-type": kind}
        labels["eks.amazonaws.com/nodegroup"] = kind.removeprefix("m.")
        amounts = {"cpu": str(cpu), "memory": f"{4 * cpu}Gi", "pods": "110"}
        status = {"allocatable": amounts, "capacity": amounts, "conditions": [{"type": "Ready", "status": "True"}]}
        self.admin.create({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status})

    def cordon(self, node: str, is_cordoned: bool = True) -> None:
        self.admin.patch(f"{NODES}/{node}", {"spec": {"unschedulable": is_cordoned or None}})

    def add_owner(
        self, kind: str, app: str, on: Sequence[str], cpu: str = "500m", pod: Object | None = None, **spec: Any
    ) -> None:
        """Make a Deployment, a StatefulSet or a ReplicaSet, and grow it one pod at a time onto these Nodes.

        Args:
            kind: The plural that the API lists it under.
            app: Its name, and its pods' `app` label.
            on: The Node of each pod.
            cpu: What each asks for.
            pod: More of a pod's spec.
            **spec: More of its own spec. `labels` are further labels that it selects.
        """
        labels = {"app": app, **spec.pop("labels", {})}
        container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu, "memory": "256Mi"}}}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container], **(pod or {})}}
        metadata = {"name": spec.pop("name", app), "ownerReferences": spec.pop("owners", [])}
        spec |= {"selector": {"matchLabels": labels}, "template": template, "replicas": 0}
        self.admin.request("POST", f"{APPS}/{kind}", {"metadata": metadata, "spec": spec})
        names = [node["metadata"]["name"] for node in self.admin.items(NODES)]
        for node in on:
            for name in names:
                self.cordon(name, name != node)
            # The scheduler must have seen the cordons.
            time.sleep(0.1)
            self.replicas[app] += 1
            self.admin.patch(f"{APPS}/{kind}/{metadata['name']}", {"spec": {"replicas": self.replicas[app]}})
            eventually(lambda: self.kubelet.ready()[app] == self.replicas[app], f"{app} on {node}")
        for name in names:
            self.cordon(name, False)

    def add_daemon(self) -> None:
        labels = {"app": "agent"}
        container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "100m"}}}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        self.admin.request("POST", f"{APPS}/daemonsets", {"metadata": {"name": "agent"}, "spec": spec})
        eventually(lambda: self.kubelet.ready()["agent"] == len(self.admin.items(NODES)), "the daemons")

    def add_volume(self, claim: str, zone: str) -> None:
        """Make a claim that is bound to a volume of one zone."""
        shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
        volume = {
            "capacity": {"storage": "1Gi"},
            "nfs": {"server": "unused.invalid", "path": "/"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
        }
        self.admin.request("POST", VOLUMES, {"metadata": {"name": claim}, "spec": shared | volume})
        asked = {"volumeName": claim, "resources": {"requests": {"storage": "1Gi"}}}
        self.admin.request("POST", CLAIMS, {"metadata": {"name": claim}, "spec": shared | asked})

    def set_budget(self, app: str, name: str | None = None, **limit: int | str) -> None:
        """Make or replace a disruption budget, and wait until it is counted."""
        path = f"{BUDGETS}/{name or app}"
        with suppress(ControlPlaneError):
            self.admin.request("DELETE", path)
        spec = {"selector": {"matchLabels": {"app": app}}, **limit}
        self.admin.request("POST", BUDGETS, {"metadata": {"name": name or app}, "spec": spec})
        eventually(lambda: self.admin.request("GET", path)["status"].get("observedGeneration"), "the budget")

    def seats(self) -> dict[str, list[str]]:
        """Return the Node of each ready pod, by app."""
        ready = [pod for pod in self.kubelet.pods.values() if is_ready(pod)]
        return {app: sorted(pod["spec"]["nodeName"] for pod in ready if app_of(pod) == app) for app in self.replicas}

    def has_its_replicas(self) -> bool:
        return self.kubelet.ready() >= self.replicas

    def copies(self) -> list[Object]:
        return [pod for pod in self.admin.items(PODS) if "fleetplan.io/copy" in pod["metadata"]["labels"]]

    def nodes_with(self, field: str) -> set[str]:
        """Return the Nodes that have `taints`, or are `unschedulable`."""
        return {node["metadata"]["name"] for node in self.admin.items(NODES) if node["spec"].get(field)}

    def generations(self) -> dict[str, int]:
        """Return a count for each owner that rises when its spec is edited."""
        owners = (owner["metadata"] for kind in _OWNERS for owner in self.admin.items(f"{APPS}/{kind}"))
        return {metadata["uid"]: metadata["generation"] for metadata in owners}
