"""Ask the real scheduler which nodes it finds feasible for a pod.

Pinning the pod to each node in turn would change the domains of its spreads. So the scheduler is given an extender,
which it calls with the nodes that passed all of its own filters.
"""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from threading import Thread

from conformance.client import HOST, Client, ControlPlaneError, Object, refusal
from conformance.control_plane import control_plane
from conformance.volumes import volumes

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = {"red": {"team": "a"}, "green": {"team": "a"}, "blue": {"team": "b"}}
SANDBOX = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "sandbox"},
    "handler": "sandbox",
    "overhead": {"podFixed": {"cpu": "750m", "memory": "512Mi"}},
}
# A pod with this annotation is bound to the feasible node of that position, and any other is refused.
_PICK = "conformance/pick"
# A node and a pod that are no part of a case. The node has no label but this one, so it is in no domain.
_MARKER, _MARK = "marker", "conformance/mark"
_PATIENCE_SECONDS = 120


class _Extender(HTTPServer):
    """A scheduler extender that records the feasible nodes of each pod, by its uid."""

    def __init__(self) -> None:
        super().__init__((HOST, 0), _Filter)
        self.feasible: dict[str, list[str]] = {}


class _Filter(BaseHTTPRequestHandler):
    """Answers the scheduler's filter call with the one node that the pod is to take, or none."""

    server: _Extender

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        metadata, nodes = asked["Pod"]["metadata"], sorted(asked["NodeNames"])
        self.server.feasible[metadata["uid"]] = nodes
        pick = metadata.get("annotations", {}).get(_PICK)
        real = [node for node in nodes if node != _MARKER]
        answer = json.dumps({"NodeNames": [real[int(pick) % len(real)]] if pick and real else []}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the report clean."""


class Oracle:
    """Sets up a cluster, and reports the nodes that pass the scheduler's filters for a pod."""

    def __init__(self, client: Client, extender: _Extender) -> None:
        self.client, self._extender, self._serial = client, extender, count()

    def reset(self, objects: Sequence[Object]) -> list[Object]:
        """Start again with only these nodes and bound pods, and return them as stored."""
        self.client.clear([*NAMESPACES, "default"])
        stored = [self.client.create(each) for each in objects]
        self._catch_up()
        return stored

    def _catch_up(self) -> None:
        """The scheduler learns of nodes in order, and of bound pods too. So wait until it knows one more of each."""
        mark = {_MARK: str(next(self._serial))}
        size = {"allocatable": {"pods": 9}}
        self.client.create({"kind": "Node", "metadata": {"name": _MARKER, "labels": mark}, "status": size})
        spec: Object = {"containers": [{"name": "a", "image": "a"}]}
        marker = {"name": _MARKER, "labels": mark}
        self.client.create({"kind": "Pod", "metadata": marker, "spec": spec | {"nodeName": _MARKER}})
        term = {"topologyKey": _MARK, "labelSelector": {"matchLabels": mark}}
        spec |= {"nodeSelector": mark, "affinity": {"podAffinity": {REQUIRED: [term]}}}
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._decide({"kind": "Pod", "metadata": {"generateName": "probe-"}, "spec": spec}, None)[0]:
            if time.monotonic() > deadline:
                raise ControlPlaneError("the scheduler never saw the new cluster")

    def ask(self, pod: Object, pick: int | None = None) -> tuple[set[str], Object]:
        """Return the feasible nodes, and the pod as stored. With `pick`, it stays on one of them if there is any."""
        feasible, stored = self._decide(pod, pick)
        return feasible - {_MARKER}, stored

    def _decide(self, pod: Object, pick: int | None) -> tuple[set[str], Object]:
        annotations = {} if pick is None else {_PICK: str(pick)}
        stored = self.client.create(pod | {"metadata": pod["metadata"] | {"annotations": annotations}})
        metadata = stored["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (stored["spec"].get("nodeName") or refusal(stored)):
            if time.monotonic() > deadline:
                raise ControlPlaneError(f"the scheduler decided nothing for {path}")
            time.sleep(0.005)
            stored = self.client.request("GET", path)
        if not stored["spec"].get("nodeName"):
            self.client.request("DELETE", path, {"gracePeriodSeconds": 0})
        return set(self._extender.feasible.pop(metadata["uid"], ())), stored


def fixtures() -> Iterator[Object]:
    """Yield the namespaces and volumes that every cluster has."""
    for name, labels in NAMESPACES.items():
        yield {"kind": "Namespace", "metadata": {"name": name, "labels": labels}}
        yield from volumes(name)


@contextmanager
def oracle() -> Iterator[Oracle]:
    with _Extender() as extender:
        Thread(target=extender.serve_forever, daemon=True).start()
        try:
            url = f"http://{HOST}:{extender.server_port}"
            extenders = [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "120s"}]
            with control_plane() as plane:
                for fixture in fixtures():
                    plane.client.create(fixture)
                plane.client.request("POST", "/apis/node.k8s.io/v1/runtimeclasses", SANDBOX)
                with plane.scheduler(extenders=extenders):
                    yield Oracle(plane.client, extender)
        finally:
            extender.shutdown()
