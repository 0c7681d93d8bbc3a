"""Guide a pod that its controller makes onto one Node, by closing every other that it could be given."""

from collections.abc import Iterable
from http import HTTPStatus
from threading import Lock

from fleetplan.importers.kubernetes.client import Api, ignoring
from fleetplan.importers.kubernetes.labels import CLOSED
from fleetplan.operations.execute.kubernetes.closures import closing_taint, list_nodes
from fleetplan.operations.execute.kubernetes.objects import Pod
from fleetplan.operations.execute.kubernetes.scheduling import reach_of, tolerates
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan_models.execution import Task


def nodes_to_close(api: Api, pods: Iterable[Pod], target: str | None) -> set[str]:
    """Return the Nodes that pods like these could be given, or every Node if none is known, but for the target.

    The target stays open, so that the pod gets there even if this process is killed.
    """
    nodes = list_nodes(api)
    reaches = [reach_of(api, pod, nodes.values()) for pod in pods] or [set(nodes)]
    return {name for reach in reaches for name in reach if name != target}


def _is_sent(pod: Pod) -> bool:
    return any(toleration.get("key") == CLOSED for toleration in pod.tolerations)


class Steering:
    """Gives an owner's loose pods to its starts, each to one.

    Args:
        api: The cluster.
        seating: The owner's pods as the wave began.
    """

    def __init__(self, api: Api, seating: Seating) -> None:
        self._api, self._seating = api, seating
        self._taken = set(seating.seated_uids)
        self._chosen: dict[str, str] = {}
        self._lock = Lock()

    def _choose(self, start: Task, pods: list[Pod]) -> Pod | None:
        """Return the start's own pod. One that is on its way to another start's Node comes last."""
        owner, taint = self._seating.owner, closing_taint(start.machine)
        siblings = (each.name for each in owner.imported if each.name != start.workload)
        foreign = {name for sibling in siblings for name in owner.pod_names(sibling)} - owner.pod_names(start.workload)
        awaited = {task.machine for task in owner.left if task.action == "start"} - {start.machine}

        def rank(pod: Pod) -> tuple[bool, ...]:
            has_arrived, is_sent_here = pod.node == start.machine, tolerates(pod, taint)
            return not has_arrived, pod.node is not None, not is_sent_here, _is_sent(pod)

        with self._lock:
            if own := next((pod for pod in pods if pod.uid == self._chosen.get(start.id)), None):
                return own
            free = [pod for pod in pods if pod.uid not in self._taken and pod.name not in foreign]
            chosen = min((pod for pod in free if pod.node not in awaited), key=rank, default=None)
            if chosen:
                self._taken.add(chosen.uid)
                self._chosen[start.id] = chosen.uid
            return chosen

    def guide(self, start: Task) -> Pod | None:
        """Return the pod that a start stands for, if it is made yet. If it has no Node, open the start's to it."""
        pods = [pod for pod in self._seating.controller.pods(self._api) if pod.active and not pod.was_a_copy]
        pod, taint = self._choose(start, pods), closing_taint(start.machine)
        if pod and pod.node is None and not tolerates(pod, taint):
            unchanged = {"resourceVersion": pod.field("metadata", "resourceVersion")}
            # The caller asks again, if the scheduler has touched the pod meanwhile.
            with ignoring(HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                self._api.patch(pod.path, {"metadata": unchanged, "spec": {"tolerations": [*pod.tolerations, taint]}})
        return pod
