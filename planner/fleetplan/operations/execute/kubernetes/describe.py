"""Each task in Kubernetes' own terms, with the real names of pods."""

from collections.abc import Iterator

from fleetplan.operations.execute.command import Command
from fleetplan.operations.execute.kubernetes.copies import copy_name
from fleetplan.operations.execute.kubernetes.machines import describe_purchase
from fleetplan.operations.execute.kubernetes.owners import Method, in_order
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan_models.execution import Task

_UNNAMED = "that an earlier wave starts"


def describe_machine_task(task: Task, command: Command | None, maintainer: Command | None) -> str:
    """Say how a purchase, a release or a machine's maintenance is done."""
    if task.action == "buy":
        return f"{f'run {command.program}, then ' if command else ''}wait for {describe_purchase(task)}"
    if task.action == "release":
        return f"cordon the empty Node, and {f'run {command.program}' if command else 'leave it for you to remove'}"
    work = f"run {maintainer.program}" if maintainer else "wait for you to reboot, upgrade or uncordon it"
    return f"cordon the Node, {work}, and open it again"


def describe_moves(seating: Seating) -> Iterator[tuple[str, str]]:
    """Yield the id of each of an owner's tasks, and how it is done."""
    owner, key = seating.owner, seating.controller.key
    seats = {node: list(pods) for node, pods in seating.seated.items()}
    arrived: dict[str, str] = {}
    for task in owner.outlasted:
        yield task.id, f"wait for pod {task.replica or f'of {key}'}, which is already being deleted"
    for task in in_order(owner.left):
        method = owner.methods[task.id]
        if method is Method.STEER:
            yield task.id, f"steer the pod that {key} makes, by closing the other Nodes to it"
        elif method is Method.COPY and (replica_set := seating.replica_set_for(task)):
            arrived[task.machine] = copy_name(replica_set, task)
            yield task.id, f"create pod {arrived[task.machine]}, a copy from ReplicaSet {replica_set.name}"
        elif task in seating.already_stopped():
            yield task.id, "its pod is already gone"
        elif task.action == "stop":
            here = seats.get(task.machine, [])
            pod = min(here, key=lambda pod: seating.unlikeness(pod, task), default=None)
            seats[task.machine] = [each for each in here if each is not pod]
            name = pod.name if pod else arrived.pop(task.machine, _UNNAMED)
            yield task.id, f"evict pod {name}" if method is Method.EVICT else f"hand over to the copy; pod {name} ends"
