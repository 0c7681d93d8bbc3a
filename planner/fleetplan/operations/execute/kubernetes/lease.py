"""One executor at a time in a cluster, wherever its files lie."""

import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from http import HTTPStatus
from pathlib import Path
from threading import Event, Lock, Thread

from fleetplan.importers.kubernetes.client import Api, ApiError, Object, ignoring
from fleetplan.operations.execute.kubernetes.objects import Resource, path_of
from fleetplan.operations.execute.waiting import ExecutionError, Waiter

NAMESPACE, NAME, GROUP = "default", "fleetplan", "coordination.k8s.io"
_LEASES = path_of("leases", NAMESPACE, group=GROUP)
_PATH = f"{_LEASES}/{NAME}"
_DURATION_SECONDS = 20
_RENEW_SECONDS = 2
_DIGEST_LENGTH = 12


def _holder_of(lease: Object | None) -> str:
    return Resource(lease or {}).field("spec", "holderIdentity") or ""


def _version_of(lease: Object | None) -> str | None:
    version: str | None = Resource(lease or {}).field("metadata", "resourceVersion")
    return version


def _taken(lease: Object | None) -> ExecutionError:
    host = _holder_of(lease).partition("/")[0] or "another machine"
    return ExecutionError(f"another `fleetplan execute`, on {host}, is acting on this cluster")


class Lease:
    """The right to change the cluster. It lapses when it is not renewed, and no two clocks are compared.

    Args:
        api: The cluster.
        state_file: The state whose lock this process holds. An earlier holder with the same file on the same host has
            therefore ended, and is not waited for.
    """

    def __init__(self, api: Api, state_file: Path) -> None:
        self._api = api
        file = sha256(bytes(state_file.resolve())).hexdigest()[:_DIGEST_LENGTH]
        self._place = f"{socket.gethostname()}/{file}/"
        self._identity = self._place + secrets.token_hex(4)
        self._lapsed: str | None = None
        self._renewed = 0.0
        self._renewing = Lock()

    def vacant(self, waiter: Waiter) -> Object | None:
        """Return the Lease as it stands, once nobody holds it. Raise ExecutionError if somebody renews it."""
        lease = self._api.get(_PATH)
        holder = _holder_of(lease)
        if not holder or holder.startswith(self._place) or _version_of(lease) == self._lapsed:
            return lease

        def unchanged() -> str | None:
            if _version_of(self._api.get(_PATH)) != _version_of(lease):
                raise _taken(lease)
            return f"the lease of an earlier run, on {holder.partition('/')[0]}, has not yet lapsed"

        waiter.at_most(Resource(lease or {}).field("spec", "leaseDurationSeconds") or _DURATION_SECONDS, unchanged)
        self._lapsed = _version_of(lease)
        return lease

    def _write(self, lease: Object | None) -> None:
        """Put our name on the Lease, unless it has changed since it was read."""
        began, now = time.monotonic(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION_SECONDS, "renewTime": now}
        with ignoring(HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
            if lease is None:
                self._api.send("POST", _LEASES, {"metadata": {"name": NAME}, "spec": spec})
            else:
                self._api.patch(_PATH, {"metadata": {"resourceVersion": _version_of(lease)}, "spec": spec})
        # A write whose answer was lost conflicts with itself when it is sent again.
        self._ours()
        self._renewed = began

    def _ours(self) -> Object | None:
        lease = self._api.get(_PATH)
        if _holder_of(lease) != self._identity:
            self._renewed = float("-inf")
            raise _taken(lease)
        return lease

    def _renew_after(self, seconds: float) -> None:
        if time.monotonic() - self._renewed >= seconds:
            with self._renewing:
                self._write(self._ours())

    def _before_write(self, path: str) -> None:
        """Let nothing be changed on a lease that may have lapsed, as after a lost connection or a sleep."""
        if not path.startswith(_LEASES):
            self._renew_after(_DURATION_SECONDS / 2)

    def _keep(self, ended: Event) -> None:
        while not ended.wait(_RENEW_SECONDS):
            # The next write meets the same fault, and reports it.
            with suppress(ApiError, ExecutionError):
                self._renew_after(0)

    @contextmanager
    def held(self, waiter: Waiter) -> Iterator[None]:
        """Hold it for a block."""
        self._write(self.vacant(waiter))
        ended = Event()
        Thread(target=self._keep, args=(ended,), daemon=True).start()
        self._api.before_write = self._before_write
        try:
            yield
        finally:
            ended.set()
            self._api.before_write = lambda _: None
            # It lapses by itself, so a cluster that does not answer is not waited for.
            self._api.patience = 0
            with suppress(ApiError, ExecutionError):
                self._api.send("DELETE", _PATH, {"preconditions": {"uid": Resource(self._ours() or {}).uid}})
