"""The administrator's connection, with the two kinds of request that only a rehearsal makes."""

import json
from collections.abc import Iterator

from conformance.client import Client, ControlPlaneError, Object
from conformance.control_plane import ControlPlane


class Admin(Client):
    """One connection, so one thread at a time."""

    def __init__(self, plane: ControlPlane) -> None:
        super().__init__(plane.port, plane.token, plane.folder / "server.crt")

    def _open(self, method: str, path: str, body: Object | None = None) -> Iterator[bytes]:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/merge-patch+json"}
        self._connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = self._connection.getresponse()
        if response.status >= 300:
            raise ControlPlaneError(f"{method} {path}: {response.status} {response.read().decode()}")
        yield from response
        response.close()

    def patch(self, path: str, changes: Object) -> None:
        list(self._open("PATCH", path, changes))

    def watch(self, path: str) -> Iterator[Object]:
        self._connection.timeout = None
        return map(json.loads, self._open("GET", f"{path}?watch=1&resourceVersion=0&timeoutSeconds=7200"))

    def items(self, path: str) -> list[Object]:
        found: list[Object] = self.request("GET", path)["items"]
        return found
