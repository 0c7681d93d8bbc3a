"""A plan's actions as tasks, and the record of those that are done."""

from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Literal, NamedTuple

from fleetplan.fleet.state.basis import digest_of
from fleetplan.operations.apply.journal import Journal
from fleetplan.operations.apply.progress import PlanProgress
from fleetplan.operations.apply.rest import Step
from fleetplan_models.execution import Task
from fleetplan_models.workload import Workload

# `begun`: the waves that were begun. `ordered`: purchases that the user's command has made, with the name that it
# gave, if any. `booted`: the boot of each Node before its maintenance. `reopened`: cordons that an abort has lifted.
Topic = Literal["begun", "ordered", "booted", "reopened"]
_ID_LENGTH = 12
_NOTE = "execute"


class _Known(NamedTuple):
    """A step as the journal has it, and as a driver gets it."""

    step: Step
    task: Task


class Checklist:
    """What is left of a plan, what is done, and what an earlier run noted. Any thread may use it.

    Args:
        progress: How far the plan had come.
        file: The state file.
        journal: Where to record. With none, the checklist can only be read.
    """

    def __init__(self, progress: PlanProgress, file: Path, journal: Journal | None = None) -> None:
        self.progress, self.file, self._journal = progress, file, journal
        self.plan_id = digest_of(progress.plan)[:_ID_LENGTH]
        self._orders = {order.name: order for order in progress.plan.buy}
        noted = progress.sources.recorded.notes.get(_NOTE) if progress.sources.recorded else None
        is_ours = isinstance(noted, dict) and noted.get("plan") == self.plan_id and progress.begun
        self._notes = dict(noted) if isinstance(noted, dict) and is_ours else {}
        # The wave that an earlier run was in when it ended, or 0.
        self._interrupted_wave = max(map(int, self.recall("begun")), default=0)
        self._known: dict[str, _Known] = {}
        self._ended: list[Step] = []
        self._lock = Lock()

    @cached_property
    def workloads(self) -> dict[str, Workload]:
        """The workloads as they stood when this run began."""
        return {workload.name: workload for workload in self.progress.fleet.workloads}

    @property
    def has_begun(self) -> bool:
        """Whether this run or an earlier one has begun to carry the plan out."""
        return self.progress.begun or bool(self.recall("begun"))

    @property
    def _writer(self) -> Journal:
        assert self._journal is not None, "a preview records nothing"
        return self._journal

    def _task(self, step: Step) -> Task:
        action, identity = step.action, f"{self.plan_id}-{step.wave}-{step.position + 1}"
        known = self._known.get(identity)
        if known and known.task.machine == action.machine:
            return known.task
        more: dict[str, object] = {"id": identity, "wave": step.wave, "retry": step.wave == self._interrupted_wave}
        if action.action == "buy" and action.machine in self._orders:
            more |= self._orders[action.machine].model_dump(exclude={"name"})
        elif action.action == "start" and action.workload in self.workloads:
            more["revision"] = self.workloads[action.workload].revision
        self._known[identity] = _Known(step, Task.model_validate(dict(action) | more))
        return self._known[identity].task

    def left(self) -> list[Task]:
        """Return the tasks that are not recorded, with the real names of the machines that are bought so far."""
        return list(map(self._task, (self._journal or self.progress).left()))

    def done(self) -> list[Task]:
        """Return the tasks that are recorded."""
        return list(map(self._task, (self._journal or self.progress).done()))

    def running(self, workload: str) -> list[str]:
        """Return the machine of each replica that is recorded as running."""
        if self._journal:
            return [replica.machine for replica in self._journal.replicas(workload)]
        return list(self.workloads[workload].running)

    def record(self, task: Task, real_name: str | None) -> None:
        """Record a task that has ended. Those that end during one write share the next.

        Args:
            task: The task.
            real_name: What the machine that it bought, or the replica that it started, is really called.
        """
        step = self._known[task.id].step
        if task.action == "buy" and real_name:
            self._writer.record_purchase(step, real_name)
            return
        if task.action == "start" and real_name:
            step = step._replace(action=step.action.replace(replica=real_name))
        self._ended.append(step)
        with self._lock:
            if batch := [self._ended.pop() for _ in range(len(self._ended))]:
                self._writer.record(*batch)

    def recall(self, topic: Topic) -> dict[str, str]:
        """Return what is noted under a topic for this plan."""
        noted = self._notes.get(topic)
        return {key: str(value) for key, value in noted.items()} if isinstance(noted, dict) else {}

    def remember(self, topic: Topic, key: str, value: str = "") -> None:
        """Note something for a later run of this plan. It is on disk on return."""
        with self._lock:
            self._notes |= {"plan": self.plan_id, topic: {**self.recall(topic), key: value}}
            self._writer.note(_NOTE, self._notes)

    def finish(self) -> None:
        """Drop the notes of a plan that is wholly done. This also records one that has no waves."""
        self._writer.note(_NOTE, None)
