"""What the state and the plan expect of each owner of pods, and the way in which each start and stop is made."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from fleetplan.importers.kubernetes.labels import NAMESPACE, OWNER, TERMINATING
from fleetplan.operations.execute.checklist import Checklist
from fleetplan_models.execution import Task
from fleetplan_models.workload import Workload


class OwnerKey(NamedTuple):
    """The outermost controller of some pods. The kind is None in a fleet that does not give it."""

    kind: str | None
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind or 'workload'} {self.namespace}/{self.name}"


class Method(Enum):
    """How a start or a stop is made."""

    # Start one more pod than the owner wants, from its template.
    COPY = auto()
    # Guide a pod that the owner makes itself.
    STEER = auto()
    # Stop a pod whose place a copy takes.
    HAND_OVER = auto()
    # Stop a pod that the owner will make again.
    EVICT = auto()
    # Wait for a pod that was already being deleted when the fleet was imported.
    OUTLAST = auto()


def key_of(workload: Workload) -> OwnerKey:
    """Return a workload's owner, as the import has labelled or named it."""
    namespace, _, name = workload.name.rpartition("/")
    labels = workload.labels
    return OwnerKey(workload.kind, labels.get(NAMESPACE, namespace or "default"), labels.get(OWNER, name))


@dataclass(eq=False)
class Owner:
    """An owner whose pods the rest of the plan starts or stops.

    Attributes:
        key: Which it is.
        imported: Its workloads, as the fleet's files have them.
        placed: How many replicas the state has on each machine.
        left: Its tasks that are not done, but for those of `outlasted`.
        done: Its tasks that are.
        outlasted: The stops of pods that were already being deleted.
        left_out: How many of its replicas a partial plan gives no place.
    """

    key: OwnerKey
    imported: list[Workload] = field(default_factory=list)
    placed: Counter[str] = field(default_factory=Counter)
    left: list[Task] = field(default_factory=list)
    done: list[Task] = field(default_factory=list)
    outlasted: list[Task] = field(default_factory=list)
    left_out: int = 0

    def expect(self, task: Task, workload: Workload) -> None:
        """Add a task that is left. A StatefulSet's pod that is being deleted was imported as unready and outdated."""
        if TERMINATING in workload.labels:
            self.outlasted.append(task)
        elif self.key.kind == "StatefulSet" and task.outdated and task.machine in workload.unready:
            self.outlasted.append(task)
            self.placed -= Counter([task.machine])
        else:
            self.left.append(task)

    @cached_property
    def final(self) -> int:
        """How many replicas it has at the end."""
        return self.placed.total() + _growth(self.left)

    @property
    def stopped_first(self) -> int:
        """How many replicas the plan has stopped, and has yet to start again."""
        return max(0, -_growth(self.done))

    @property
    def known_unready(self) -> int:
        """How many of its replicas were not ready when the fleet was imported."""
        return sum(len(workload.unready) for workload in self.imported if TERMINATING not in workload.labels)

    @cached_property
    def methods(self) -> dict[str, Method]:
        """The method of each task that is left, by its id. A wave's starts are made before its stops."""
        methods = dict.fromkeys((task.id for task in self.outlasted), Method.OUTLAST)
        count = self.placed.total()
        for task in in_order(self.left):
            if task.action == "start":
                methods[task.id] = Method.STEER if count < self.final else Method.COPY
                count += 1
            else:
                methods[task.id] = Method.HAND_OVER if count > self.final else Method.EVICT
                count -= 1
        return methods

    def tasks(self, method: Method, wave: int | None = None) -> list[Task]:
        """Return the tasks that are left for a method, in one wave or in all."""
        return [task for task in self.left if self.methods[task.id] is method and wave in (None, task.wave)]

    def pod_names(self, workload: str | None) -> set[str]:
        """Return the names of a workload's pods at the import. Those of a StatefulSet last."""
        names = {name for each in self.imported if each.name == workload for name in each.replica_names}
        return names | {str(workload).rpartition("/")[2]}

    def replaces_an_unready_pod(self, start: Task) -> bool:
        """Tell whether a start is among the first, which stand for pods that were not ready and need not become so."""
        tasks = [task for task in (*self.done, *self.left) if task.workload == start.workload]
        unready = Counter(node for each in self.imported if each.name == start.workload for node in each.unready)
        stopped = Counter(task.machine for task in tasks if task.action == "stop" and not task.outdated)
        starts = sorted((task.wave, task.id) for task in tasks if task.action == "start")
        return (start.wave, start.id) in starts[: (unready & stopped).total()]


def in_order(tasks: Iterable[Task]) -> list[Task]:
    """Return tasks as they are carried out: wave by wave, and stops last."""
    return sorted(tasks, key=lambda task: (task.wave, task.action == "stop"))


def _growth(tasks: Iterable[Task]) -> int:
    kinds = Counter(task.action for task in tasks)
    return kinds["start"] - kinds["stop"]


def owners_of(checklist: Checklist) -> dict[str, Owner]:
    """Return the owner of each workload that the rest of the plan starts or stops, and of its siblings."""
    imported = {workload.name: workload for workload in checklist.progress.sources.declared.workloads}
    workloads = checklist.workloads | imported
    left = [task for task in checklist.left() if task.workload]
    by_key = {key: Owner(key) for key in (key_of(workloads[str(task.workload)]) for task in left)}
    owners = {name: by_key[key_of(each)] for name, each in workloads.items() if key_of(each) in by_key}
    for name, owner in owners.items():
        owner.imported.append(workloads[name])
        if name in checklist.workloads and TERMINATING not in workloads[name].labels:
            owner.placed.update(checklist.running(name))
        owner.left_out += checklist.progress.plan.left_out.get(name, 0)
    for task in left:
        owners[str(task.workload)].expect(task, workloads[str(task.workload)])
    for task in checklist.done():
        if task.workload in owners and TERMINATING not in workloads[task.workload].labels:
            owners[task.workload].done.append(task)
    return owners
