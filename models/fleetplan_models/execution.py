"""Carrying a plan out: what a driver is asked to do, and how that went."""

from typing import Literal

from fleetplan_models.base import Model
from fleetplan_models.machine import Market
from fleetplan_models.rollout import Action
from fleetplan_models.verdicts import Violation

DEFAULT_PARALLEL = 10
DEFAULT_TIMEOUT = 600.0


class Task(Action):
    """An action with all that is needed to carry it out. `--run` gives it to the user's command as JSON.

    Attributes:
        id: The same each time that this action of this plan is tried.
        wave: Its wave, from 1.
        retry: Whether an earlier run may have begun it.
        revision: On a start, the workload's revision.
        instance_type: On a purchase, what to buy. So are `zone`, `market` and `pool`.
    """

    id: str
    wave: int
    retry: bool = False
    revision: str | None = None
    instance_type: str | None = None
    zone: str | None = None
    market: Market | None = None
    pool: str | None = None

    def __str__(self) -> str:
        return f"{self.action} {self.workload} on {self.machine}" if self.workload else f"{self.action} {self.machine}"


class TaskReport(Model):
    """How a task stands. `detail` says how it will be done, what it waits for, what it made, or why it failed."""

    task: Task
    status: Literal["planned", "waiting", "done", "failed"] = "planned"
    detail: str | None = None


class Execution(Model):
    """What `execute` did, or would do.

    Attributes:
        status: `done` leaves nothing of the plan, and `paused` leaves the waves after `through_wave`. `preview`,
            `declined` and `refused` have changed nothing. `failed` has stopped on the way. `aborted` has cleaned up.
        target: The cluster or the command that it acts through.
        state_file: Where it records.
        waves: How many waves the plan has.
        done_before: How many actions earlier runs recorded.
        left: How many actions are still not recorded.
        tasks: The actions of this run.
        cleanup: For an abort, what is removed.
        reason: Why it was refused, or failed.
        violations: The rules that a refused plan breaks.
        obstacles: The missing permissions, or the differences from the plan, that stopped it.
        warnings: What the operator should know or do besides.
    """

    status: Literal["done", "paused", "preview", "declined", "refused", "failed", "aborted"]
    target: str
    state_file: str
    waves: int
    done_before: int = 0
    left: int = 0
    tasks: tuple[TaskReport, ...] = ()
    cleanup: tuple[str, ...] = ()
    reason: str | None = None
    violations: tuple[Violation, ...] = ()
    obstacles: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def succeeded(self) -> bool:
        """Whether it did all that it was asked to."""
        return self.status not in ("declined", "refused", "failed")
