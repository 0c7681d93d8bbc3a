"""A small client for an API server on loopback."""

import json
import ssl
from collections.abc import Iterable
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from fleetplan.importers.kubernetes.kinds import KINDS

HOST = "127.0.0.1"
Object = dict[str, Any]


class ControlPlaneError(RuntimeError):
    """The control plane could not be started, refused a request, or did not answer in time."""


class RefusalError(ControlPlaneError):
    """The API server answered a request with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def collection(kind: str, namespace: str | None) -> str:
    """Return the path of a kind's objects, in one namespace or in all."""
    known = next(each for each in KINDS if each.name == kind)
    scope = f"/namespaces/{namespace}" if namespace and known.namespaced else ""
    return f"{known.path.removesuffix(f'/{known.plural}')}{scope}/{known.plural}"


class Client:
    """Creates, lists and deletes objects. One connection, so one thread at a time."""

    def __init__(self, port: int, token: str, certificate: Path) -> None:
        context = ssl.create_default_context(cafile=certificate)
        self._connection = HTTPSConnection(HOST, port, context=context, timeout=120)
        self._token = token

    def close(self) -> None:
        self._connection.close()

    def request(self, method: str, path: str, body: Object | None = None) -> Any:
        """Return the decoded answer, or raise ControlPlaneError with the server's own words."""
        form = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": form}
        self._connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        response = self._connection.getresponse()
        text = response.read().decode()
        if response.status >= 300:
            raise RefusalError(f"{method} {path}: {response.status} {text}", response.status)
        return json.loads(text) if response.headers.get_content_type() == "application/json" else text

    def create(self, manifest: Object) -> Object:
        path = collection(manifest["kind"], manifest["metadata"].get("namespace", "default"))
        created: Object = self.request("POST", path, {"apiVersion": "v1", **manifest})
        return created

    def clear(self, namespaces: Iterable[str]) -> None:
        """Delete the pods of these namespaces, and every node."""
        # No kubelet confirms a stop, so a grace period would never end.
        for namespace in namespaces:
            self.request("DELETE", collection("Pod", namespace), {"gracePeriodSeconds": 0})
        self.request("DELETE", collection("Node", None))


def refusal(pod: Object) -> str | None:
    """Return why the scheduler refused a pod, if it did."""
    conditions = pod.get("status", {}).get("conditions", [])
    return next((each["message"] for each in conditions if each.get("reason") == "Unschedulable"), None)
