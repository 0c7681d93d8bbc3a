"""One scenario's solve, as it travels to another process and back."""

import time
from typing import NamedTuple

from fleetplan.operations.plan.plan import plan_problem, with_overrides
from fleetplan.operations.whatif.timeline import play_failures
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.options import SearchOptions
from fleetplan_models.base import Model
from fleetplan_models.drill import Timeline
from fleetplan_models.fleet import Fleet, Format
from fleetplan_models.limits import FORMAT
from fleetplan_models.plan import Plan
from fleetplan_models.scenario import Failure

# Of a scenario's time, the share kept for its timed failures.
_FOR_FAILURES = 0.2


class Job(NamedTuple):
    """A fleet to plan, each list of failures to play on the plan, the options, and whether the plan gets notes."""

    fleet: Fleet
    failures: tuple[tuple[Failure, ...], ...]
    options: SearchOptions
    notes: bool = False


class Answer(Model):
    """A plan of any status, or the error that prevented one."""

    format: Format = FORMAT
    plan: Plan | None = None
    # One for each list of failures; None where time ran out.
    timelines: tuple[Timeline | None, ...] = ()
    error: str | None = None
    seconds: float = 0.0


def _answer(job: Job, clock: Clock) -> Answer:
    options = job.options
    kept_back = options.seconds * _FOR_FAILURES if job.failures else 0.0
    asked = with_overrides(job.fleet, options.goals, options.max_moves)
    planning = clock.part(clock.left - kept_back)
    found = plan_problem(asked, compile_fleet(asked), planning, options, made_for=job.fleet, notes=job.notes)
    if not (job.failures and found.succeeded):
        return Answer(plan=found)
    deadline = time.monotonic() + max(clock.left, kept_back * len(job.failures))

    def keep_going() -> bool:
        return not clock.interrupted and (options.repeatable or time.monotonic() < deadline)

    timelines = (play_failures(job.fleet, found, failures, keep_going) for failures in job.failures)
    return Answer(plan=found, timelines=tuple(timelines))


def solve_job(job: Job, clock: Clock | None = None) -> str:
    """Return an Answer as JSON. Whatever goes wrong is part of the answer, so that it costs no other scenario.

    Args:
        job: What to solve.
        clock: The clock of the job's options, if the caller wants to be able to stop it.
    """
    began = time.monotonic()
    try:
        answer = _answer(job, clock or job.options.start_clock())
    except Exception as error:
        answer = Answer(error=f"{type(error).__name__}: {error}")
    seconds = round(time.monotonic() - began, 3)
    return answer.model_copy(update={"seconds": seconds}).model_dump_json(exclude_none=True)
