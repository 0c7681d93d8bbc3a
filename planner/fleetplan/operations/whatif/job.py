"""One scenario's solve, as it travels to another process and back."""

import time
from typing import NamedTuple

from fleetplan.operations.plan.plan import plan
from fleetplan.operations.whatif.timeline import play_failures
from fleetplan_models.base import Model
from fleetplan_models.drill import Timeline
from fleetplan_models.fleet import Fleet, Format
from fleetplan_models.limits import FORMAT
from fleetplan_models.plan import Plan
from fleetplan_models.scenario import Failure

# Of a scenario's time, the share kept for its timed failures.
_FOR_FAILURES = 0.2


class Job(NamedTuple):
    fleet: Fleet
    failures: tuple[Failure, ...]
    seconds: float
    seed: int
    workers: int
    repeatable: bool


class Answer(Model):
    """A plan of any status, or the error that prevented one."""

    format: Format = FORMAT
    plan: Plan | None = None
    timeline: Timeline | None = None
    error: str | None = None
    seconds: float = 0.0


def solve_job(job: Job) -> str:
    """Return an Answer as JSON. Whatever goes wrong is part of the answer, so that it costs no other scenario."""
    began = time.monotonic()
    try:
        limit = job.seconds * (1 - _FOR_FAILURES * bool(job.failures))
        found = plan(job.fleet, time_limit=limit, seed=job.seed, workers=job.workers, repeatable=job.repeatable)
        timeline = None
        if job.failures and found.succeeded:
            deadline = max(began + job.seconds, time.monotonic() + job.seconds - limit)
            timeline = play_failures(
                job.fleet, found, job.failures, lambda: job.repeatable or time.monotonic() < deadline
            )
        answer = Answer(plan=found, timeline=timeline)
    except Exception as error:
        answer = Answer(error=f"{type(error).__name__}: {error}")
    return answer.model_copy(update={"seconds": round(time.monotonic() - began, 3)}).model_dump_json(exclude_none=True)
