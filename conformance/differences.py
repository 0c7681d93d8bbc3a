"""One case for each deliberate difference in docs/import-kubernetes.md, so that the list stays true."""

from dataclasses import dataclass
from typing import Any

from conformance.client import Object
from conformance.comparison import Comparison, compare
from conformance.oracle import REQUIRED, Oracle
from conformance.random_nodes import HOSTNAME, ZONE
from conformance.volumes import LABELLED, mounts

_WEB = {"matchLabels": {"app": "web"}}


@dataclass(frozen=True)
class Difference:
    """A cluster and a pod on which the scheduler and the import are meant to disagree."""

    name: str
    nodes: list[Object]
    residents: list[Object]
    pod: Object
    # Every node's name is one letter.
    scheduler: str
    ours: str

    def run(self, oracle: Oracle) -> Comparison:
        cluster = oracle.reset(self.nodes + self.residents)
        feasible, pod = oracle.ask(self.pod)
        return compare(cluster, pod, feasible)


def _node(name: str, zone: str | None = None, memory: str = "1Gi", **spec: Any) -> Object:
    metadata = {"name": name, "labels": {HOSTNAME: name} | ({ZONE: zone} if zone else {})}
    return {
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": {"allocatable": {"memory": memory, "pods": 9}},
    }


def _pod(name: str, node: str = "", app: str = "web", container: Object | None = None, **spec: Any) -> Object:
    metadata = {"name": name, "namespace": "red", "labels": {"app": app}}
    containers = [{"name": "a", "image": "a", **(container or {})}]
    return {"kind": "Pod", "metadata": metadata, "spec": {"nodeName": node, "containers": containers, **spec}}


def _daemon(pod: Object) -> Object:
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "agent"}
    return pod | {"metadata": pod["metadata"] | {"ownerReferences": [owner]}}


def _memory(amount: str) -> Object:
    return {"resources": {"requests": {"memory": amount}}}


def _port(address: str) -> Object:
    return {"ports": [{"containerPort": 80, "hostPort": 80, "hostIP": address}]}


def _spread(key: str = HOSTNAME, **fields: str) -> list[Object]:
    return [{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": _WEB, **fields}]


def _towards_web(kind: str, key: str) -> Object:
    return {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": _WEB}]}}


_TWO_ZONES = [_node("a", "1"), _node("b", "2")]
DIFFERENCES = [
    Difference(
        "Sizes are whole MiB",
        [_node("a", memory="200M"), _node("b")],
        [_pod("old", "a", container=_memory("100M"))],
        _pod("new", container=_memory("100M")),
        scheduler="ab",
        ours="b",
    ),
    Difference(
        "An overfull node takes nothing",
        _TWO_ZONES,
        [_pod("old", "a", container=_memory("2Gi"))],
        _pod("new"),
        scheduler="ab",
        ours="b",
    ),
    Difference(
        "A volume's zone label needs a zone",
        [*_TWO_ZONES, _node("c")],
        [],
        _pod("new", volumes=mounts(LABELLED)),
        scheduler="ac",
        ours="a",
    ),
    Difference(
        "Anti-affinity needs its topology key",
        [_node("a", "1"), _node("b", "2"), _node("c")],
        [_pod("old", "a")],
        _pod("new", affinity=_towards_web("podAntiAffinity", ZONE)),
        scheduler="bc",
        ours="b",
    ),
    Difference(
        "`::` is every address",
        _TWO_ZONES,
        [_pod("old", "a", container=_port("::"))],
        _pod("new", container=_port("10.0.0.1")),
        scheduler="ab",
        ours="b",
    ),
    Difference(
        "A cordon is a taint",
        [_node("a"), _node("b", unschedulable=True)],
        [_pod("old", "a")],
        _pod("new", topologySpreadConstraints=_spread(nodeTaintsPolicy="Honor")),
        scheduler="",
        ours="a",
    ),
    Difference(
        "A spread counts its own pods",
        _TWO_ZONES,
        [_pod(f"old{number}", "a") for number in range(2)],
        _pod("new", app="db", topologySpreadConstraints=_spread()),
        scheduler="b",
        ours="ab",
    ),
    Difference(
        "Node affinity always narrows a spread",
        _TWO_ZONES,
        [_pod("old", "a")],
        _pod("new", nodeSelector={ZONE: "1"}, topologySpreadConstraints=_spread(nodeAffinityPolicy="Ignore")),
        scheduler="",
        ours="a",
    ),
    Difference(
        "So do volumes and self-affinity",
        _TWO_ZONES,
        [_pod("old", "a")],
        _pod("new", affinity=_towards_web("podAffinity", ZONE), topologySpreadConstraints=_spread()),
        scheduler="",
        ours="a",
    ),
    Difference(
        "A spread counts no daemon",
        _TWO_ZONES,
        [_daemon(_pod("old", "a"))],
        _pod("new", topologySpreadConstraints=_spread()),
        scheduler="b",
        ours="ab",
    ),
]
