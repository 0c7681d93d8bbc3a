"""One wave on a cluster: how things stand as it begins, which Nodes it closes, and the order of its tasks."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from fleetplan.importers.kubernetes.client import Api
from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.kubernetes.differences import differences
from fleetplan.operations.execute.kubernetes.objects import Pod
from fleetplan.operations.execute.kubernetes.owners import Method, OwnerKey, owners_of
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan.operations.execute.kubernetes.steering import nodes_to_close
from fleetplan.operations.execute.kubernetes.survey import Survey
from fleetplan_models.execution import Task


class Wave:
    """The next wave, against the cluster as it is now. Making one changes nothing.

    Attributes:
        number: Its number.
        tasks: What is left of it.
        survey: The cluster.
        seatings: The pods of each workload that the rest of the plan starts or stops.
        differences: Where the cluster is not what the rest of the plan expects.
    """

    def __init__(self, api: Api, checklist: Checklist) -> None:
        self._api, self._checklist, self._left = api, checklist, checklist.left()
        self.number = self._left[0].wave
        self.tasks = [task for task in self._left if task.wave == self.number]
        owners = owners_of(checklist)
        self.survey = Survey(api, {owner.key.namespace for owner in owners.values()})
        by_owner = {owner: Seating(owner, self.survey, self.number) for owner in dict.fromkeys(owners.values())}
        self.each_seating = list(by_owner.values())
        self.seatings = {workload: by_owner[owner] for workload, owner in owners.items()}
        self.differences = differences(checklist, self.seatings, self.survey)

    def method(self, task: Task) -> Method | None:
        """Return how a start or a stop is made."""
        return self.seatings[task.workload].owner.methods[task.id] if task.workload else None

    def lost_copies(self) -> list[tuple[Seating, Task]]:
        """Return the recorded starts that must be made again."""
        return [(seating, task) for seating in self.each_seating for task in seating.lost_copies()]

    def strays_in_the_way(self) -> Iterator[tuple[Seating, Pod]]:
        """Yield the pods that must go before the wave can run. Others, that began early, may stay until their turn."""
        tasks = (*self.tasks, *(task for _, task in self.lost_copies()))
        needed = {task.machine for task in tasks if task.action != "stop"}
        for seating in self.each_seating:
            owner = seating.owner
            if owner.tasks(Method.STEER):
                misplaced = seating.strays() if owner.stopped_first or owner.tasks(Method.STEER, self.number) else []
                early = seating.strays(through_wave=self.number)
                yield from ((seating, pod) for pod in early if pod.node in needed or pod in misplaced)

    def _nodes_being_emptied(self) -> Iterator[str]:
        """The scheduler favours empty Nodes, so without a hold new pods would go to just these."""
        emptied = {task.machine for task in (*self._checklist.done(), *self.tasks) if task.action == "stop"}
        emptied -= {task.machine for task in self._left if task.action == "start"}
        return (task.machine for task in self._left if task.action == "release" and task.machine in emptied)

    def _holds_for(self, seating: Seating, was_sent_back: bool) -> Iterator[tuple[str, Collection[str]]]:
        owner, waiting = seating.owner, [pod for pod in seating.loose if pod.node is None]
        arrived = Counter(pod.node for pod in seating.loose if pod.node)
        due = owner.tasks(Method.STEER, self.number)
        for start in due:
            if arrived[start.machine]:
                arrived[start.machine] -= 1
            else:
                yield start.id, nodes_to_close(self._api, waiting, start.machine)
        is_stuck = seating.controller.is_stateful and any(self.survey.is_down(pod.node) for pod in seating.terminating)
        if is_stuck and not waiting:
            return
        evicted = [stop for stop in seating.already_stopped() if self.method(stop) is Method.EVICT]
        for stop in evicted[arrived.total() :]:
            yield stop.id, nodes_to_close(self._api, waiting or seating.terminating, None)
        is_parked = owner.stopped_first > len(due) + arrived.total() or (was_sent_back and not due)
        if is_parked and owner.tasks(Method.STEER):
            yield str(owner.key), nodes_to_close(self._api, waiting, None)

    def holds(self, sent_back: Collection[OwnerKey]) -> dict[str, Collection[str]]:
        """Return the Nodes to keep closed from the wave's beginning, under the key that releases them.

        Args:
            sent_back: The owners whose strays were just evicted.
        """
        holds: dict[str, Collection[str]] = {node: [node] for node in self._nodes_being_emptied()}
        for seating in self.each_seating:
            holds.update(self._holds_for(seating, seating.owner.key in sent_back))
        return holds

    def with_method(self, *methods: Method | None) -> list[Task]:
        """Return the wave's tasks of these methods, in that order."""
        return [task for method in methods for task in self.tasks if self.method(task) is method]

    def evictions(self) -> Iterator[tuple[Task, Task | None]]:
        """Yield each eviction, with the start that may follow it at once: one of the next wave, whose room is free.

        Those that have such a start go first, so that few replicas are ever left waiting.
        """
        stops = self.with_method(Method.EVICT)
        restarts = _restarts(stops, self._checklist.left(), self)
        while stops:
            crowded = Counter(stop.machine for stop in stops)
            free = (stop for stop in stops if stop.id in restarts and not crowded[restarts[stop.id].machine])
            stop = next(free, None)
            yield (stop, restarts[stop.id]) if stop else (stops[0], None)
            stops.remove(stop or stops[0])


def _restarts(stops: Sequence[Task], left: Sequence[Task], wave: Wave) -> dict[str, Task]:
    """Pair stops with the next wave's starts of the same workloads."""
    starts = [task for task in left if task.wave == wave.number + 1 and wave.method(task) is Method.STEER]
    restarts = {}
    for stop in stops:
        if start := next((task for task in starts if task.workload == stop.workload), None):
            starts.remove(start)
            restarts[stop.id] = start
    return restarts
