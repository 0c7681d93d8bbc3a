"""Purchases, releases and maintenance, as a cluster sees them. No Node is ever deleted."""

from collections.abc import Sequence
from http import HTTPStatus
from threading import Lock

from fleetplan.fleet.state.machines import declared_names
from fleetplan.importers.kubernetes.client import FIELD_MANAGER, Api, ignoring
from fleetplan.importers.kubernetes.labels import INSTANCE_TYPE, MARKET_LABELS, ZONE, first_of, market_of, pool_of
from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.command import Command
from fleetplan.operations.execute.kubernetes.budgets import objection_to_losing
from fleetplan.operations.execute.kubernetes.closures import Closures, list_nodes
from fleetplan.operations.execute.kubernetes.objects import Node, Pod, find, node_path
from fleetplan.operations.execute.kubernetes.survey import list_pods
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan_models.execution import Task
from fleetplan_models.words import listed

# Set with our cordon, in the same write. It holds the id of the task.
CORDONED_FOR = "fleetplan.io/cordoned-for"


def _set_cordon(api: Api, name: str, task: Task) -> None:
    """Cordon a Node, unless it is gone or somebody else has."""
    with ignoring(HTTPStatus.NOT_FOUND):
        while not (node := Node(api.send("GET", node_path(name)))).cordoned:
            unchanged = node.field("metadata", "resourceVersion")
            metadata = {"resourceVersion": unchanged, "annotations": {CORDONED_FOR: task.id}}
            with ignoring(HTTPStatus.CONFLICT):
                api.patch(node_path(name), {"metadata": metadata, "spec": {"unschedulable": True}})


def has_our_cordon(node: Node) -> bool:
    """Tell whether a cordon is ours. One that was lifted, and then made again by another hand, is not."""
    entries = node.field("metadata", "managedFields") or ()
    setters = {
        each.get("manager") for each in entries if "f:unschedulable" in each.get("fieldsV1", {}).get("f:spec", {})
    }
    return node.cordoned and CORDONED_FOR in node.annotations and setters <= {FIELD_MANAGER}


def lift_cordon(api: Api, name: str) -> None:
    """Remove our mark from a Node, and its cordon if that is ours."""
    with ignoring(HTTPStatus.NOT_FOUND):
        while CORDONED_FOR in (node := Node(api.send("GET", node_path(name)))).annotations:
            unchanged = node.field("metadata", "resourceVersion")
            metadata = {"resourceVersion": unchanged, "annotations": {CORDONED_FOR: None}}
            spec = {"unschedulable": None} if has_our_cordon(node) else {}
            with ignoring(HTTPStatus.CONFLICT):
                api.patch(node_path(name), {"metadata": metadata, "spec": spec})


def describe_purchase(task: Task) -> str:
    """Say which Node a purchase needs."""
    where = [f" in {what} {name}" for what, name in (("zone", task.zone), ("pool", task.pool)) if name]
    return f"a new {task.market} Node of type {task.instance_type}{''.join(where)}"


def _boot_of(node: Node) -> str:
    return "/".join(str(node.field("status", "nodeInfo", key)) for key in ("bootID", "kubeletVersion"))


class Machines:
    """Carries out the tasks that name no workload.

    Args:
        api: The cluster.
        closures: The Nodes that are closed.
        checklist: The plan and its record.
        command: What buys and releases a machine, if anything does.
        maintainer: What maintains one, if anything does.
    """

    def __init__(
        self, api: Api, closures: Closures, checklist: Checklist, command: Command | None, maintainer: Command | None
    ) -> None:
        self._api, self._closures, self._checklist = api, closures, checklist
        self._command, self._maintainer = command, maintainer
        progress = checklist.progress
        self._pools = {pool.name: pool for pool in progress.fleet.pools}
        self._known = declared_names(progress.fleet) | declared_names(progress.sources.declared)
        self._known |= {task.machine for task in checklist.done()}
        self._claiming = Lock()

    def _mismatch(self, node: Node, task: Task) -> str | None:
        labels, pool = node.labels, self._pools.get(task.pool or "")
        found = {
            "type": (first_of(labels, INSTANCE_TYPE), task.instance_type),
            "zone": (first_of(labels, ZONE), task.zone),
            # Not every cloud labels its spot machines.
            "market": (market_of(labels), None if labels.keys().isdisjoint(MARKET_LABELS) else task.market),
        }
        for what, (actual, wanted) in found.items():
            if wanted is not None and actual != wanted:
                return f"its {what} is {actual or 'not labelled'}"
        if pool is None:
            return None
        if pool_of(pool.labels):
            return None if pool_of(labels) == pool_of(pool.labels) else "it is in another pool"
        return None if pool.labels.items() <= labels.items() else "it lacks the pool's labels"

    def _unfit(self, node: Node, task: Task) -> str | None:
        if node.cordoned:
            return "it is cordoned"
        return self._mismatch(node, task) or (None if node.ready else "it is not ready")

    def buy(self, task: Task, waiter: Waiter) -> str:
        """Return the name of the Node that joins for a purchase. The user's command is run for it only once."""
        if self._command and task.id not in self._checklist.recall("ordered"):
            self._checklist.remember("ordered", task.id, self._command(task, waiter) or "")
        named = self._checklist.recall("ordered").get(task.id)
        claimed: list[str] = []

        def absent() -> str | None:
            nodes = list_nodes(self._api)
            with self._claiming:
                promised = set(self._checklist.recall("ordered").values())
                new = {name: self._unfit(node, task) for name, node in nodes.items() if name not in self._known}
                # A cloud's name for a machine is not always its Node's, so any like Node may stand in.
                fit = [name for name, fault in new.items() if not fault and (name == named or name not in promised)]
                if fit and (named not in new or named in fit):
                    claimed.append(named if named in fit else fit[0])
                    self._known.add(claimed[0])
                    return None
            passed_over = listed((f"{name} ({fault})" for name, fault in new.items() if fault), limit=2)
            return f"{describe_purchase(task)} has not joined" + (f"; not {passed_over}" if passed_over else "")

        waiter.until(absent)
        return claimed[0]

    def empty(self, task: Task, waiter: Waiter) -> None:
        """Cordon a Node that is to be released, and see that only its daemons are left."""
        _set_cordon(self._api, task.machine, task)
        node = self._api.get(node_path(task.machine))

        def occupied() -> str | None:
            pods = (pod for pod in list_pods(self._api, node=task.machine) if not pod.goes_with_its_node)
            names = [str(pod) for pod in pods if pod.active or (node and Node(node).ready)]
            return f"{task.machine} still has pod {listed(names, limit=3)}" if names else None

        waiter.until(occupied)
        self._closures.release(task.machine)

    def release(self, task: Task, waiter: Waiter) -> None:
        """Leave a Node cordoned and empty, and give it to the user's command if there is one."""
        self.empty(task, waiter)
        if self._command:
            self._command(task, waiter)

    def _tenants(self, task: Task) -> list[Pod]:
        return [pod for pod in list_pods(self._api, node=task.machine) if pod.ready and not pod.goes_with_its_node]

    def clear_for_maintenance(self, tasks: Sequence[Task], waiter: Waiter) -> None:
        """Wait until the budgets let the pods that stay on these Nodes be down together."""
        waiter.until(lambda: objection_to_losing(self._api, [pod for task in tasks for pod in self._tenants(task)]))

    def maintain(self, task: Task, waiter: Waiter) -> None:
        """Cordon a Node, see it through its maintenance, and wait until its pods serve again."""
        path, tenants = node_path(task.machine), self._tenants(task)
        if self._maintainer:
            _set_cordon(self._api, task.machine, task)
            self._maintainer(task, waiter)
        else:
            self._await_operator(task, waiter)
        waiter.until(lambda: None if Node(self._api.get(path) or {}).ready else f"{task.machine} is not ready")
        lift_cordon(self._api, task.machine)

        def unready() -> str | None:
            remaining = (now for pod in tenants if (now := find(self._api, pod)) and now.active)
            return next((pod.trouble() for pod in remaining if not pod.ready), None)

        waiter.until(unready)

    def _await_operator(self, task: Task, waiter: Waiter) -> None:
        path = node_path(task.machine)
        node = Node(self._api.get(path) or {})
        if not node.data:
            raise ExecutionError(f"the Node {task.machine} is gone")
        before = self._checklist.recall("booted").get(task.id)
        if before is None or not (node.cordoned or CORDONED_FOR in node.annotations):
            before = _boot_of(node)
            self._checklist.remember("booted", task.id, before)
            _set_cordon(self._api, task.machine, task)

        def untouched() -> str | None:
            node = Node(self._api.get(path) or {})
            if node.data and (not node.cordoned or _boot_of(node) != before):
                return None
            return f"{task.machine} is ready for you: reboot or upgrade it, or uncordon it when you are done"

        waiter.until(untouched)
