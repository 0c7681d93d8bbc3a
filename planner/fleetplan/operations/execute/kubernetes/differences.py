"""Where the cluster is not what the rest of the plan expects, in ways that would break it.

Pods and Nodes that the plan does not touch may change freely, unless they take room that it needs.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from fleetplan.fleet.state.machines import declared_names
from fleetplan.importers.kubernetes.labels import COPY
from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.kubernetes.closures import can_be_steered
from fleetplan.operations.execute.kubernetes.objects import Pod
from fleetplan.operations.execute.kubernetes.owners import Method, in_order
from fleetplan.operations.execute.kubernetes.scheduling import bar_to
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan.operations.execute.kubernetes.survey import Survey
from fleetplan_models.execution import Task
from fleetplan_models.words import counted, listed


def _beyond_us(seating: Seating) -> Iterator[str]:
    """Yield what the plan asks of an owner that could be done only by editing it, or not safely."""
    owner, key = seating.owner, seating.controller.key
    if key.kind in ("Pod", "static Pod"):
        yield f"nothing would make {key} again, so it cannot be moved; set `movable = false` on it"
    elif any(task.outdated for task in owner.left):
        yield f"the plan changes the size or revision of {key}, which fleetplan never edits; deploy that first"
    elif any(seating.replica_set_for(task) is None for task in owner.tasks(Method.COPY)):
        yield f"{key} cannot have a pod more than it wants; give it `max_surge = 0`"
    elif owner.tasks(Method.STEER) and not all(map(can_be_steered, seating.pods)):
        yield f"{key} tolerates every taint, so its own pods cannot be steered; set `movable = false` on it"


def _of_count(seating: Seating, has_begun: bool) -> str | None:
    """Say how an owner's count differs from the one that the plan ends with."""
    controller, planned = seating.controller, seating.owner.final + seating.owner.left_out
    wanted = controller.wanted
    if wanted is None and not has_begun:
        if not seating.pods and not seating.terminating:
            return f"{controller.key} is not in the cluster"
        wanted = len(seating.pods)
    if wanted is None or wanted == planned:
        return None
    if sum(1 for maker in controller.makers.values() if maker.field("spec", "replicas")) > 1:
        return f"{controller.key} is in the middle of an update; let that end, or set `movable = false` on it"
    return f"{controller.key} wants {counted(wanted, 'pod')}, and the plan has {planned}"


def _of_owner(seating: Seating, checklist: Checklist, down: Collection[str]) -> Iterator[str]:
    owner, key = seating.owner, seating.controller.key
    for task in owner.outlasted:
        if any(pod.name == task.replica and pod.node == task.machine for pod in seating.pods):
            yield f"the plan only waits for pod {key.namespace}/{task.replica} to end, and it is not being deleted"
    if not owner.left:
        return
    if difference := _of_count(seating, checklist.has_begun):
        yield difference
        return
    yield from _beyond_us(seating)
    missing = seating.missing - Counter(task.machine for task in seating.lost_copies())
    missing.update(task.machine for task in seating.already_stopped() if not task.retry)
    # Kubernetes itself deletes the pods of a Node that stays down.
    if nodes := [node for node in missing if node not in down]:
        yield f"{key} has fewer pods than the plan expects on {listed(nodes)}"
    elif not checklist.has_begun and not missing:
        yield from (f"pod {pod} is on {pod.node}, where the plan has none" for pod in seating.strays())


def _down_machines(checklist: Checklist) -> set[str]:
    machines = (*checklist.progress.fleet.machines, *checklist.progress.sources.declared.machines)
    return {name for machine in machines if machine.down for name in machine.names}


def _of_targets(
    left: Sequence[Task], seatings: Mapping[str, Seating], survey: Survey, checklist: Checklist
) -> Iterator[str]:
    # A Node that has only just joined sheds its start-up taints by itself, and one in maintenance comes back.
    unsettled = {task.machine for task in (*left, *checklist.done()) if task.action == "buy"}
    unsettled |= {task.machine for task in left if task.action == "maintain" and task.retry}
    for task in left:
        node = survey.nodes.get(task.machine)
        if task.action not in ("start", "maintain") or task.machine in unsettled:
            continue
        if node is None:
            yield f"there is no Node {task.machine}"
        elif task.workload and not node.ready:
            yield f"the Node {node.name} is not ready"
        elif task.workload and (pod := seatings[task.workload].sample(task)) and (bar := bar_to(pod, node)):
            yield f"the Node {node.name} {bar}, and the plan starts {task.workload} there"


def _is_passing(pod: Pod) -> bool:
    return pod.controller.get("kind") == "Job"


def _of_releases(left: Sequence[Task], seatings: Mapping[str, Seating], survey: Survey) -> Iterator[str]:
    moved = {pod.uid for seating in set(seatings.values()) for pod in seating.pods}
    for task in left:
        if task.action == "release":
            pods = (pod for pod in survey.on_node[task.machine] if pod.active and pod.uid not in moved)
            if names := [str(pod) for pod in pods if not pod.goes_with_its_node and not _is_passing(pod)]:
                yield f"{task.machine} is to be released, and the plan does not move its pod {listed(names, limit=3)}"


def _size_of(seating: Seating, task: Task) -> Counter[str]:
    """Return what a start takes or a stop frees. Where an owner's pods differ, the doubt favours the plan."""
    names = seating.owner.pod_names(task.workload)
    named = [pod for pod in seating.pods if pod.name in names]
    sizes = [pod.requests for pod in (named if task.action == "start" and named else seating.pods)]
    choose = min if task.action == "start" else max
    return Counter({resource: choose(size[resource] for size in sizes) for resource in set().union(*sizes)})


def _of_room(
    tasks: Sequence[Task], seatings: Mapping[str, Seating], survey: Survey, *, with_jobs: bool
) -> Iterator[str]:
    """Follow the tasks on each Node that gets a start. A pod that did not fit could preempt others."""
    unseated = {pod.uid for each in set(seatings.values()) for pod in each.pods if pod.uid not in each.seated_uids}
    targets = {task.machine for task in tasks if task.action == "start"} & survey.nodes.keys()
    used = {name: Counter[str]() for name in targets}
    for name in targets:
        for pod in survey.on_node[name]:
            if pod.active and pod.uid not in unseated and (with_jobs or not _is_passing(pod)):
                used[name] += pod.requests
    for task in in_order(task for task in tasks if task.workload and task.machine in targets):
        seating = seatings[str(task.workload)]
        size = _size_of(seating, task)
        if task.action == "start":
            used[task.machine] += size
            room = survey.nodes[task.machine].allocatable
            if short := [name for name in +size if used[task.machine][name] > room.get(name, 0)]:
                yield f"{task.machine} has too little {listed(short)} left for {task.workload}"
        elif seating.owner.methods[task.id] is not Method.OUTLAST and task not in seating.already_stopped():
            used[task.machine] -= size


def differences(checklist: Checklist, seatings: Mapping[str, Seating], survey: Survey) -> list[str]:
    """Return every difference that matters.

    Args:
        checklist: What is left of the plan.
        seatings: The pods of each workload that it starts or stops.
        survey: The cluster.
    """
    machines, left = declared_names(checklist.progress.fleet), checklist.left()
    if machines and machines.isdisjoint(survey.nodes) and not checklist.has_begun:
        return ["no machine of the fleet is a Node here, so this may be the wrong cluster"]
    if foreign := [
        str(pod) for pod in survey.pods if pod.is_copy and pod.active and pod.labels[COPY] != checklist.plan_id
    ]:
        return [f"another plan has left its copy {listed(foreign, limit=3)}; remove it with --abort"]
    down = _down_machines(checklist)
    found = [
        *(each for seating in dict.fromkeys(seatings.values()) for each in _of_owner(seating, checklist, down)),
        *_of_targets(left, seatings, survey, checklist),
        *_of_releases(left, seatings, survey),
        # A Job's pod may well have ended before a later wave needs its room.
        *_of_room([task for task in left if task.wave == left[0].wave], seatings, survey, with_jobs=True),
        *_of_room(left, seatings, survey, with_jobs=False),
    ]
    return list(dict.fromkeys(found))
