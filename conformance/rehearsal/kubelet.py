"""A stand-in for every kubelet, which also keeps the record that the rehearsal's verdicts rest on."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from queue import SimpleQueue
from threading import Thread

from conformance.client import ControlPlaneError, Object
from conformance.control_plane import ControlPlane
from conformance.rehearsal.admin import Admin

# How long a pod takes to start, and to end.
DELAY_SECONDS = 0.3


def is_ready(pod: Object) -> bool:
    conditions = pod["status"].get("conditions", [])
    is_up = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return is_up and "deletionTimestamp" not in pod["metadata"]


def app_of(pod: Object) -> str:
    return str(pod["metadata"]["labels"]["app"])


class Kubelet:
    """Starts the pods that are bound, and ends those that are deleted.

    Attributes:
        pods: Every pod, by its uid.
        is_broken: Which pods start and never get ready.
        is_stuck: Which pods do not end when they are deleted.
        fewest: By app, the fewest that were ready at any moment since `forget`.
        most: By app, the most that were on a Node at once.
        stopped: By app, how many ready pods have stopped.
    """

    def __init__(self, plane: ControlPlane) -> None:
        self.pods: dict[str, Object] = {}
        self.is_broken: Callable[[Object], bool] = lambda _: False
        self.is_stuck: Callable[[Object], bool] = lambda _: False
        self._due: SimpleQueue[tuple[float, str]] = SimpleQueue()
        self.forget()
        for work in (self._watch, self._act):
            Thread(target=work, args=(Admin(plane),), daemon=True).start()

    def ready(self) -> Counter[str]:
        return Counter(app_of(pod) for pod in self.pods.values() if is_ready(pod))

    def forget(self) -> None:
        """Begin the record again."""
        self.fewest, self.most, self.stopped = dict(self.ready()), Counter[str](), Counter[str]()

    def mend(self) -> None:
        """Let every pod start and end."""
        self.is_broken = self.is_stuck = lambda _: False
        for uid in self.pods:
            self._due.put((0, uid))

    def _watch(self, admin: Admin) -> None:
        with suppress(OSError, ValueError, HTTPException):
            for event in admin.watch("/api/v1/pods"):
                self._see(event["object"], is_gone=event["type"] == "DELETED")

    def _see(self, pod: Object, *, is_gone: bool) -> None:
        uid, app = pod["metadata"]["uid"], app_of(pod)
        before = self.pods.get(uid)
        # Replaced whole, so that other threads can read it.
        self.pods = {key: each for key, each in {**self.pods, uid: pod}.items() if not (is_gone and key == uid)}
        if before and is_ready(before) and (is_gone or not is_ready(pod)):
            self.stopped[app] += 1
            self.fewest[app] = min(self.fewest.get(app, 0), self.ready()[app])
        self.most |= Counter(app_of(each) for each in self.pods.values() if each["spec"].get("nodeName"))
        self._due.put((time.monotonic() + DELAY_SECONDS, uid))

    def _act(self, admin: Admin) -> None:
        while True:
            moment, uid = self._due.get()
            time.sleep(max(0, moment - time.monotonic()))
            try:
                if pod := self.pods.get(uid):
                    self._advance(admin, pod)
            except ControlPlaneError:
                pass
            except (OSError, HTTPException):
                # The server closes a connection that has been idle.
                admin.close()
                self._due.put((time.monotonic() + DELAY_SECONDS, uid))

    def _advance(self, admin: Admin, pod: Object) -> None:
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            if not self.is_stuck(pod):
                admin.request("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
        elif pod["spec"].get("nodeName") and not is_ready(pod):
            is_broken = self.is_broken(pod)
            if not is_broken or pod["status"]["phase"] == "Pending":
                condition = {"type": "Ready", "status": str(not is_broken)}
                status = {"phase": "Running", "conditions": [condition]}
                admin.patch(f"{path}/status", {"metadata": {"uid": metadata["uid"]}, "status": status})
