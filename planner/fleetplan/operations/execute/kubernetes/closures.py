"""Close Nodes to new pods, with a taint that is ours alone.

A cordon could not be told from one that somebody else makes meanwhile. The taint's value differs from Node to Node,
so a toleration of one value, which may be added to a pod that is already pending, opens exactly one Node to it.
"""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from http import HTTPStatus
from threading import Lock

from fleetplan.importers.kubernetes.client import Api, Object, ignoring
from fleetplan.importers.kubernetes.labels import CLOSED
from fleetplan.operations.execute.kubernetes.objects import NODES, Node, Pod, node_path
from fleetplan.operations.execute.kubernetes.scheduling import tolerates

_PATCHES_AT_ONCE = 16
# A Node's name may be longer than a taint's value can be.
_VALUE_LENGTH = 12


def closing_taint(node: str) -> Object:
    """Return our taint for a Node. It also reads as the toleration of itself."""
    return {"key": CLOSED, "value": sha256(node.encode()).hexdigest()[:_VALUE_LENGTH], "effect": "NoSchedule"}


def is_closed(node: Node) -> bool:
    """Tell whether a Node has our taint."""
    return any(taint["key"] == CLOSED for taint in node.taints)


def can_be_steered(pod: Pod) -> bool:
    """Tell whether our taint keeps a pod like this one off a Node."""
    return not tolerates(pod, closing_taint(""))


def list_nodes(api: Api) -> dict[str, Node]:
    """Return every Node by its name."""
    return {node.name: node for node in map(Node, api.items(NODES))}


def _set_closed(api: Api, closed: Collection[str], node: Node) -> None:
    path = node_path(node.name)
    with ignoring(HTTPStatus.NOT_FOUND):
        while is_closed(node) != (node.name in closed):
            taints = [taint for taint in node.taints if taint["key"] != CLOSED]
            if node.name in closed:
                taints.append(closing_taint(node.name))
            # The list is replaced whole, so it must still be the one that was read.
            unchanged = {"resourceVersion": node.field("metadata", "resourceVersion")}
            with ignoring(HTTPStatus.CONFLICT):
                api.patch(path, {"metadata": unchanged, "spec": {"taints": taints or None}})
                return
            node = Node(api.send("GET", path))


class Closures:
    """Keeps closed exactly the Nodes that some hold names, whatever an earlier run left behind."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._holds: dict[str, Collection[str]] = {}
        self._lock = Lock()

    def reset(self, holds: Mapping[str, Collection[str]]) -> None:
        """Replace every hold. With none, every Node is open."""
        with self._lock:
            self._holds = dict(holds)
            self._enforce()

    def hold(self, key: str, nodes: Collection[str]) -> None:
        """Close these Nodes until `key` is released."""
        with self._lock:
            self._holds[key] = nodes
            self._enforce()

    def release(self, key: str) -> None:
        """End a hold, if there is one."""
        with self._lock:
            if self._holds.pop(key, None):
                self._enforce()

    def _enforce(self) -> None:
        closed = set[str]().union(*self._holds.values())
        wrong = [node for node in list_nodes(self._api).values() if is_closed(node) != (node.name in closed)]
        with ThreadPoolExecutor(_PATCHES_AT_ONCE) as pool:
            list(pool.map(partial(_set_closed, self._api, closed), wrong))
