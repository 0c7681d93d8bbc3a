"""What `execute` asks of a system that runs replicas, and the ways in which that can stop."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.waiting import Waiter
from fleetplan_models.execution import Task


class Preview(NamedTuple):
    """How each task would be done, by its id, and what stands in the way of the plan."""

    details: Mapping[str, str]
    obstacles: Sequence[str] = ()


class Driver(Protocol):
    """Carries tasks out. Whatever it cannot do, it raises as an ExecutionError."""

    @property
    def target(self) -> str:
        """Where it acts, for people."""

    def preview(self, checklist: Checklist, waiter: Waiter) -> Preview:
        """Look at what is left of a plan, and change nothing."""

    def session(self, checklist: Checklist, waiter: Waiter) -> AbstractContextManager[None]:
        """Hold whatever it needs while it acts, and let go however the block ends."""

    def stages(self, checklist: Checklist, wave: Sequence[Task], waiter: Waiter) -> Iterator[Sequence[Task]]:
        """Yield a wave's tasks in groups. Each group runs at once, and ends before the next is asked for."""

    def carry_out(self, checklist: Checklist, task: Task, waiter: Waiter) -> str | None:
        """Do a task, in one of several threads. Return the real name of the machine or replica that it made."""
