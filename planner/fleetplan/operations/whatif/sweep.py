"""Plan a base fleet and its variants side by side, and compare them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.whatif.dispatch import dispatch
from fleetplan.operations.whatif.job import Answer, Job, solve_job
from fleetplan.operations.whatif.journal import Journal, digest
from fleetplan.operations.whatif.lanes import Lane, child_lanes, dask_lanes, share_cores
from fleetplan.operations.whatif.rows import against, row_of
from fleetplan.operations.whatif.study import Study, Variant, read_study
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import DEFAULT_SECONDS
from fleetplan_models.comparison import BASE, Comparison, ScenarioResult
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet

OnResult = Callable[[ScenarioResult], None]
# Of a time limit, the seconds kept for writing the answer.
_RESERVE = 0.3
_INTERRUPTED = ScenarioResult(name="", status="pending", cause="the sweep was interrupted first")
_TOO_LATE = ScenarioResult(name="", status="unknown", cause="the sweep's time limit came first")


@dataclass(frozen=True)
class SweepOptions:
    """How long a sweep may take, and where it runs. `time_limit` bounds all of it, from `started`."""

    started: float
    time_limit: float | None = None
    seconds_each: float | None = None
    processes: int | None = None
    workers: int | None = None
    scheduler: str | None = None
    seed: int = 0
    repeatable: bool = False

    def __post_init__(self) -> None:
        for name in ("time_limit", "seconds_each", "processes", "workers"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} should be a number above 0, not {value}")
        if self.scheduler is not None and self.processes is not None:
            raise InputError("both processes and scheduler are given; a cluster's size is its own, so keep one")

    @property
    def deadline(self) -> float:
        return math.inf if self.time_limit is None else self.started + self.time_limit - _RESERVE


def _lanes(effort: SweepOptions, jobs: int, own_rules: bool) -> tuple[AbstractContextManager[Sequence[Lane]], int]:
    """Return where the jobs run, and the solver threads of each."""
    if effort.scheduler is not None:
        if own_rules:
            raise InputError("rules of your own cannot be sent to a cluster; run this sweep without a scheduler")
        return dask_lanes(effort.scheduler, effort.workers or 1), effort.workers or 1
    # The user's own functions exist only in this process.
    count, workers = share_cores(jobs, 1 if own_rules else effort.processes, effort.workers)
    return nullcontext([solve_job]) if own_rules else child_lanes(count), workers


def run_study(
    study: Study, effort: SweepOptions, journal: Journal | None, on_result: OnResult | None = None
) -> Comparison:
    """Solve each distinct variant once. Ctrl-C ends the sweep, not the caller: the rest is then `pending`."""
    seconds = effort.seconds_each or study.seconds_each or effort.time_limit or DEFAULT_SECONDS
    own_rules = any(variant.fleet.rules for variant in study.variants)
    # A digest cannot see into the user's functions, so with those no two jobs are taken for the same.
    journal = None if own_rules else journal
    if own_rules:
        # A rule that cannot be compiled is bad input, and not one failed scenario after another.
        compile_fleet(next(variant.fleet for variant in study.variants if variant.fleet.rules))
    jobs: dict[str, Job] = {}
    askers: dict[str, list[Variant]] = {}
    for variant in takewhile(lambda _: time.monotonic() < effort.deadline, study.variants):
        job = Job(variant.fleet, variant.failures, seconds, effort.seed, 1, effort.repeatable)
        key = variant.name if own_rules else digest(job)
        jobs[key] = job
        askers.setdefault(key, []).append(variant)
    rows: dict[str, ScenarioResult] = {}

    def record(key: str, answer: Answer, *, resumed: bool) -> None:
        rows.update({variant.name: row_of(variant, answer, resumed=resumed) for variant in askers[key]})
        if journal and not resumed and rows[askers[key][0].name].answered:
            journal.write(key, answer)
        if on_result:
            for variant in askers[key]:
                on_result(rows[variant.name])

    missing = _TOO_LATE
    try:
        for key in askers:
            if journal and (answer := journal.read(key)):
                del jobs[key]
                record(key, answer, resumed=True)
        opened, workers = _lanes(effort, len(jobs), own_rules)
        jobs = {key: job._replace(workers=workers) for key, job in jobs.items()}
        with opened as lanes, closing(dispatch(jobs, lanes, effort.deadline)) as answers:
            for key, answer in answers:
                record(key, answer, resumed=False)
    except KeyboardInterrupt:
        missing = _INTERRUPTED
    base, *others = (rows.get(variant.name) or row_of(variant, missing) for variant in study.variants)
    others += (missing.replace(name=name) for name in study.unread)
    if journal and len(rows) == 1 + len(others) and all(row.status != "error" for row in rows.values()):
        journal.clear()
    return Comparison(title=study.title, base=base, scenarios=tuple(against(row, base) for row in others))


def sweep(
    path: str | Path,
    *,
    only: Sequence[str] = (),
    time_limit: float | None = None,
    seconds_each: float | None = None,
    processes: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    repeatable: bool = False,
    resume: bool = True,
    on_result: OnResult | None = None,
) -> Comparison:
    """Run a scenario file. With `resume`, answers are kept beside it until the sweep has ended, and are reused."""
    effort = SweepOptions(time.monotonic(), time_limit, seconds_each, processes, workers, scheduler, seed, repeatable)
    study = read_study(Path(path), only=[only] if isinstance(only, str) else only, deadline=effort.deadline)
    return run_study(study, effort, Journal(Path(path)) if resume else None, on_result)


def compare(
    base: Fleet,
    scenarios: Mapping[str, Fleet],
    *,
    time_limit: float | None = None,
    seconds_each: float | None = None,
    processes: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    repeatable: bool = False,
    on_result: OnResult | None = None,
) -> Comparison:
    """Plan a fleet and some edited copies of it, by name, and compare each with it."""
    effort = SweepOptions(time.monotonic(), time_limit, seconds_each, processes, workers, scheduler, seed, repeatable)
    if BASE in scenarios:
        raise InputError(f"cannot use the name {BASE!r}: that is the name of the unedited fleet")
    variants = []
    for name, fleet in {BASE: base, **scenarios}.items():
        try:
            variants.append(Variant(str(name), resolve_fleet(fleet).spec))
        except InputError as error:
            raise InputError(*(each.replace(message=f"{each.message} (in {name})") for each in error.errors)) from None
    return run_study(Study(variants), effort, None, on_result)


Effort = SweepOptions
