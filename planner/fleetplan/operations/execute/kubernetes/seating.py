"""An owner's live pods, matched to the replicas that the state records."""

from collections import Counter, defaultdict

from fleetplan.operations.execute.kubernetes.copies import can_copy, copy_suffix
from fleetplan.operations.execute.kubernetes.objects import Pod, Resource
from fleetplan.operations.execute.kubernetes.owners import Method, Owner
from fleetplan.operations.execute.kubernetes.survey import Survey
from fleetplan_models.execution import Task


class Seating:
    """Which pod is which replica, as a wave begins.

    An action is recorded only after it is made, so a run that was cut short leaves a cluster that is ahead of its
    state. What is found here, and not what was noted, tells how far each action of that wave had come.

    Attributes:
        owner: What is expected.
        controller: The owner in the cluster.
        pods: Its pods that are not being deleted, and our copies, the oldest first.
        terminating: Those that are being deleted.
        seated: By Node, those that are recorded replicas.
        loose: The others, but for copies: they wait for a Node, or have arrived on one before their start.
        victims: The pod that each stop of this wave ends, by the task's id. None if it is already gone.
        missing: By Node, the recorded replicas that have no pod, and whose stop is not in this wave.
    """

    def __init__(self, owner: Owner, survey: Survey, wave: int) -> None:
        self.owner, self.controller = owner, survey.controller(owner.key)
        every = survey.pods_of(self.controller)
        self.terminating = [pod for pod in every if pod.terminating]
        active = (pod for pod in every if pod.active)
        self.pods = sorted(active, key=lambda pod: (pod.field("metadata", "creationTimestamp"), pod.name))
        self.seated: dict[str, list[Pod]] = defaultdict(list)
        self.loose: list[Pod] = []
        self._seat()
        self.seated_uids = {pod.uid for pods in self.seated.values() for pod in pods}
        self.missing = owner.placed - Counter({node: len(pods) for node, pods in self.seated.items()})
        self.victims: dict[str, Pod | None] = {}
        self._choose_victims([task for task in owner.left if task.action == "stop" and task.wave == wave])

    def _seat(self) -> None:
        unrecorded = tuple(copy_suffix(task) for task in self.owner.tasks(Method.COPY))
        for pod in self.pods:
            if pod.is_copy and pod.name.endswith(unrecorded):
                continue
            if pod.node and len(self.seated[pod.node]) < self.owner.placed[pod.node]:
                self.seated[pod.node].append(pod)
            elif not pod.is_copy:
                self.loose.append(pod)

    def _choose_victims(self, stops: list[Task]) -> None:
        names = {pod.name for pod in self.pods}
        # Of two stops on one Node, the one whose own pod is gone is the one that was made.
        for task in sorted(stops, key=lambda task: task.replica in names):
            if self.missing[task.machine]:
                self.missing -= Counter([task.machine])
                self.victims[task.id] = None
            else:
                spared = (pod for pod in self.seated[task.machine] if pod not in self.victims.values())
                self.victims[task.id] = min(spared, key=lambda pod: self.unlikeness(pod, task), default=None)

    def unlikeness(self, pod: Pod, task: Task) -> tuple[bool, ...]:
        """Rank the pods that a task could mean, the likeliest lowest."""
        is_named = pod.name == task.replica
        return not is_named, pod.name not in self.owner.pod_names(task.workload), pod.is_copy, pod.ready

    def sample(self, task: Task) -> Pod | None:
        """Return a pod like those of a task's workload, if the owner has any."""
        names = self.owner.pod_names(task.workload)
        return min((*self.pods, *self.terminating), key=lambda pod: pod.name not in names, default=None)

    def replica_set_for(self, start: Task) -> Resource | None:
        """Return the ReplicaSet to copy from: that of the workload's next pod to stop. An update has several."""
        stops = [task for task in self.owner.left if task.action == "stop" and task.workload == start.workload]
        leaving = [pod for task in stops for pod in self.seated.get(task.machine, ())]
        makers = (self.controller.makers.get(pod.replica_set or "") for pod in (*leaving, *self.pods))
        return next((maker for maker in makers if maker and can_copy(maker)), None)

    @property
    def has_copy_over(self) -> bool:
        """Whether a pod was stopped, and the copy that is to take its place was not yet handed over."""
        awaited = self.owner.placed.total() - self.owner.final - len(self.already_stopped())
        return sum(1 for pod in self.pods if pod.is_copy and pod.uid in self.seated_uids) > awaited

    def already_stopped(self) -> list[Task]:
        """Return this wave's stops whose pod is gone."""
        return [task for task in self.owner.left if task.id in self.victims and self.victims[task.id] is None]

    def lost_copies(self) -> list[Task]:
        """Return the recorded starts whose copy has gone before its hand-over, as after an abort."""
        surplus = self.owner.placed.total() - self.owner.final
        missing = self.missing.copy()
        lost: list[Task] = []
        for task in reversed(self.owner.done):
            if task.action == "start" and missing[task.machine] and len(lost) < surplus:
                missing[task.machine] -= 1
                lost.append(task)
        return lost

    def strays(self, through_wave: int | None = None) -> list[Pod]:
        """Return the loose pods that have a Node, and not that of a start which is owed by then."""
        owed = self.owner.final - self.owner.placed.total() + len(self.already_stopped())
        starts = self.owner.tasks(Method.STEER)[: max(0, owed)]
        targets = Counter(task.machine for task in starts if through_wave is None or task.wave <= through_wave)
        strays = []
        for pod in self.loose:
            if pod.node and targets[pod.node]:
                targets[pod.node] -= 1
            elif pod.node:
                strays.append(pod)
        return strays
