"""`--abort`: remove what a run has left in a cluster, and nothing else. Pods that have moved stay where they are."""

from fleetplan.importers.kubernetes.client import Api
from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.kubernetes import copies
from fleetplan.operations.execute.kubernetes.budgets import objection_to_losing
from fleetplan.operations.execute.kubernetes.closures import Closures, is_closed, list_nodes
from fleetplan.operations.execute.kubernetes.lease import Lease
from fleetplan.operations.execute.kubernetes.machines import CORDONED_FOR, has_our_cordon, lift_cordon
from fleetplan.operations.execute.kubernetes.objects import Node, Pod, find, node_path, path_of
from fleetplan.operations.execute.kubernetes.permissions import missing_permissions
from fleetplan.operations.execute.kubernetes.survey import list_makers
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan_models.words import listed


class Leftovers:
    """Our copies, taints and marks, whichever plan made them, and the cordons of this plan.

    The cordons of other plans stay, since their Nodes may be released and waiting to be removed.
    """

    def __init__(self, api: Api, checklist: Checklist) -> None:
        self._api, self._checklist = api, checklist
        self._lease = Lease(api, checklist.file)

    def _pods(self) -> list[Pod]:
        pods = map(Pod, self._api.items("/api/v1/pods"))
        return [pod for pod in pods if not pod.terminating and (pod.is_copy or copies.is_marked(pod))]

    def _marked_nodes(self) -> list[Node]:
        nodes = list_nodes(self._api).values()
        names = [
            node.name for node in nodes if node.annotations.get(CORDONED_FOR, "").startswith(self._checklist.plan_id)
        ]
        # Only a Node that is read by itself says who set each field.
        return [Node(found) for name in names if (found := self._api.get(node_path(name)))]

    def survey(self, waiter: Waiter) -> list[str]:
        """Say what `remove` would do."""
        pods = self._pods()
        if missing := list(missing_permissions(self._api, {pod.namespace for pod in pods})):
            raise ExecutionError("permissions are missing", missing)
        self._lease.vacant(waiter)
        return [
            *(f"open {name} to new pods" for name, node in list_nodes(self._api).items() if is_closed(node)),
            *(f"uncordon {node.name}" for node in self._marked_nodes() if has_our_cordon(node)),
            *(f"remove the copy {pod}" if pod.is_copy else f"restore the deletion cost of {pod}" for pod in pods),
        ]

    def remove(self, waiter: Waiter) -> None:
        """Open the Nodes first, so that a pod that waits can start before any copy goes."""
        with self._lease.held(waiter):
            Closures(self._api).reset({})
            for node in self._marked_nodes():
                self._checklist.remember("reopened", node.annotations[CORDONED_FOR])
                lift_cordon(self._api, node.name)
            pods = self._pods()
            for pod in filter(copies.is_marked, pods):
                copies.unmark(self._api, pod)
            ours = [pod for pod in pods if pod.is_copy]
            waiter.until(lambda: listed(filter(None, map(self._remove_copy, ours)), limit=2) or None)

    def _remove_copy(self, copy: Pod) -> str | None:
        """Take a copy one step nearer its end. One that stands in for a pod that cannot start is adopted instead."""
        current = find(self._api, copy)
        if current is None or not current.is_copy:
            return None
        if current.terminating:
            can_confirm = current.node and Node(self._api.get(node_path(current.node)) or {}).ready
            return f"the copy {copy} is still being deleted" if can_confirm else None
        makers = list_makers(self._api, "replicasets", copy.namespace)
        replica_set = next((each for each in makers if each.name == copy.replica_set), None)
        if replica_set and current.ready:
            pods = map(Pod, self._api.items(path_of("pods", copy.namespace)))
            own = [pod for pod in pods if pod.active and not pod.is_copy and pod.replica_set == replica_set.name]
            if sum(1 for pod in own if pod.phase == "Running") < replica_set.field("spec", "replicas"):
                copies.hand_over(self._api, current, replica_set)
                return None
        if objection := objection_to_losing(self._api, [current]):
            return objection
        copies.delete(self._api, current)
        return f"the copy {copy} is being deleted"
