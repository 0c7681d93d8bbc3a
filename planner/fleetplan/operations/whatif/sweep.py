"""Plan a base fleet and its variants side by side, and compare them."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.plan.plan import with_overrides
from fleetplan.operations.whatif.dispatch import dispatch
from fleetplan.operations.whatif.identity import fleet_identity
from fleetplan.operations.whatif.job import Answer, Job
from fleetplan.operations.whatif.journal import Journal, digest
from fleetplan.operations.whatif.lanes import open_lanes
from fleetplan.operations.whatif.options import SweepOptions
from fleetplan.operations.whatif.rows import against, result_of, row_of
from fleetplan.operations.whatif.study import Study, Variant, read_study
from fleetplan.problem.pricing import Pricing
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.options import SearchOptions, SolverKeywords
from fleetplan_models.comparison import BASE, Comparison, ScenarioResult
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Ranks, show_rank
from fleetplan_models.policy import Policy

OnResult = Callable[[ScenarioResult], None]
_INTERRUPTED = ScenarioResult(name="", status="pending", cause="the sweep was interrupted first")
_TOO_LATE = ScenarioResult(name="", status="unknown", cause="the sweep's time limit came first")
_log = logging.getLogger(__name__)


class _Sweep:
    """One run of a study. Variants with equal fleets share one job, which is read from the journal or solved."""

    def __init__(
        self, study: Study, options: SweepOptions, journal: Journal | None, on_result: OnResult | None
    ) -> None:
        self._study = study
        self._options = options
        self._on_result = on_result
        # The user's own functions exist only in this process, and a digest cannot see into them.
        self._with_rules = next((variant.fleet for variant in study.variants if variant.fleet.rules), None)
        self._journal = journal if self._with_rules is None else None
        self._unanswered: dict[str, Job] = {}
        self._variants_of: dict[str, list[Variant]] = {}
        self._rows: dict[str, ScenarioResult] = {}

    def _goals_for(self, variant: Variant) -> Ranks | None:
        """The caller's goals take the place of the base's. A scenario that sets others keeps its own."""
        base = self._study.variants[0].fleet
        return self._options.search.goals if variant.fleet.policy.goals == base.policy.goals else None

    def _ranks(self, variant: Variant) -> tuple[str, ...]:
        goals = self._goals_for(variant)
        policy = variant.fleet.policy if goals is None else validate(Policy, {"goals": goals}, "command line")
        return tuple(map(show_rank, policy.ranks))

    def _alike(self) -> Iterable[list[Variant]]:
        """Group the variants that have equal fleets, as far as time allows."""
        groups = defaultdict(list)
        for variant in self._study.variants:
            if time.monotonic() >= self._options.deadline:
                break
            own_rules = tuple(map(id, variant.fleet.rules)), id(variant.fleet.store)
            groups[fleet_identity(variant.fleet), own_rules].append(variant)
        return groups.values()

    def make_jobs(self) -> None:
        """Make one job of each distinct fleet."""
        if self._with_rules is not None:
            # A rule that cannot be compiled is bad input, and not one failed scenario after another.
            compile_fleet(self._with_rules)
        base = self._study.variants[0]
        # Likewise goals that cannot be read.
        resolve_fleet(with_overrides(base.fleet, self._goals_for(base), None))
        options = self._options
        seconds = options.seconds_each or self._study.seconds_each or options.search.seconds
        for_each = replace(options.search, time_limit=seconds, started=None)
        for variants in self._alike():
            first = variants[0]
            failures = [variant.failures for variant in variants if variant.failures]
            job = Job(first.fleet, tuple(failures), replace(for_each, goals=self._goals_for(first)), notes=True)
            key = digest(job) if self._with_rules is None else first.name
            self._unanswered[key] = job
            self._variants_of[key] = variants

    def _record(self, key: str, answer: Answer, *, resumed: bool) -> None:
        job, variants = self._unanswered.pop(key), self._variants_of[key]
        rows = []
        for variant in variants:
            same_as = None if variant is variants[0] else variants[0].name
            result = result_of(variant, job, answer).replace(resumed=resumed, same_as=same_as)
            rows.append(row_of(variant, result))
        self._rows.update((row.name, row) for row in rows)
        if self._journal and not resumed and all(row.answered for row in rows):
            self._journal.write(key, answer)
        for row in rows:
            _log.info("scenario %r is %s", row.name, row.status)
            if self._on_result:
                self._on_result(row)

    def resume(self) -> None:
        """Take the answers that an earlier run left in the journal."""
        for key in list(self._unanswered):
            if self._journal and (answer := self._journal.read(key)):
                self._record(key, answer, resumed=True)

    def solve(self) -> None:
        """Solve the jobs that have no answer, until the deadline."""
        own_rules = self._with_rules is not None
        with open_lanes(self._options, len(self._unanswered), own_rules=own_rules) as (lanes, threads):
            jobs = {
                key: job._replace(options=replace(job.options, workers=threads))
                for key, job in self._unanswered.items()
            }
            with closing(dispatch(jobs, lanes, self._options.deadline)) as answers:
                for key, answer in answers:
                    self._record(key, answer, resumed=False)

    def finish(self, missing: ScenarioResult) -> Comparison:
        """Return the table, with `missing` for each row that has no answer. A complete sweep leaves no journal."""
        study = self._study
        complete = len(self._rows) == len(study.variants) and not study.unread
        if self._journal and complete and all(row.status != "error" for row in self._rows.values()):
            self._journal.clear()
        today = resolve_fleet(study.variants[0].fleet)
        goals = self._ranks(study.variants[0])
        rows = []
        for variant in study.variants:
            row, own = self._rows.get(variant.name) or row_of(variant, missing), self._ranks(variant)
            rows.append(row if own == goals else row.replace(goals=own))
        base, *others = rows
        others += (missing.replace(name=name) for name in study.unread)
        return Comparison(
            title=study.title,
            goals=goals,
            currency=today.spec.currency,
            cost_today=float(Pricing(today).standing_cost),
            base=base,
            scenarios=tuple(against(row, base) for row in others),
        )


def run_study(
    study: Study, options: SweepOptions, journal: Journal | None, on_result: OnResult | None = None
) -> Comparison:
    """Solve each distinct fleet once. Ctrl-C ends the sweep, not the caller: the rest is then `pending`.

    Args:
        study: The base fleet and its variants.
        options: How long it may take, and where it runs.
        journal: Where answers are kept until the sweep has ended; None to keep none.
        on_result: Called on this thread with each row as it is answered.
    """
    run = _Sweep(study, options, journal, on_result)
    run.make_jobs()
    try:
        run.resume()
        run.solve()
    except KeyboardInterrupt:
        return run.finish(_INTERRUPTED)
    return run.finish(_TOO_LATE)


def sweep(
    path: str | Path,
    *,
    only: Sequence[str] = (),
    goals: Ranks | None = None,
    seconds_each: float | None = None,
    processes: int | None = None,
    scheduler: str | None = None,
    resume: bool = True,
    on_result: OnResult | None = None,
    **keywords: Unpack[SolverKeywords],
) -> Comparison:
    """Run a scenario file.

    Args:
        path: The scenario file.
        only: Names or patterns of the scenarios to run. By default, all.
        goals: Goals in rank order, in place of the base's. A scenario that sets other goals keeps them.
        seconds_each: The time limit of one scenario, in place of the file's.
        processes: How many scenarios are solved at once on this machine.
        scheduler: The address of a Dask scheduler, to solve them on its cluster instead.
        resume: Whether answers are kept beside the file until the sweep has ended, and reused.
        on_result: Called with each row as it is answered.
        **keywords: `time_limit` and `started` bound the whole sweep, which by default nothing does. `seed`, `workers`
            and `repeatable` are for each scenario.
    """
    search = replace(SearchOptions.from_keywords(keywords, SolverKeywords), goals=goals)
    options = SweepOptions(search, seconds_each, processes, scheduler)
    study = read_study(Path(path), only=[only] if isinstance(only, str) else only, deadline=options.deadline)
    return run_study(study, options, Journal(Path(path)) if resume else None, on_result)


def _checked_variant(name: str, fleet: Fleet) -> Variant:
    try:
        return Variant(str(name), resolve_fleet(fleet).spec)
    except InputError as error:
        raise InputError(*(each.replace(message=f"{each.message} (in {name})") for each in error.errors)) from None


def compare(
    base: Fleet,
    scenarios: Mapping[str, Fleet],
    *,
    goals: Ranks | None = None,
    seconds_each: float | None = None,
    processes: int | None = None,
    scheduler: str | None = None,
    on_result: OnResult | None = None,
    **keywords: Unpack[SolverKeywords],
) -> Comparison:
    """Plan a fleet and some edited copies of it, and compare each with it.

    Args:
        base: The unedited fleet.
        scenarios: Its copies, by name.
        goals: As for `sweep`.
        seconds_each: The time limit of one scenario.
        processes: How many scenarios are solved at once on this machine.
        scheduler: The address of a Dask scheduler, to solve them on its cluster instead.
        on_result: Called with each row as it is answered.
        **keywords: As for `sweep`.
    """
    search = replace(SearchOptions.from_keywords(keywords, SolverKeywords), goals=goals)
    options = SweepOptions(search, seconds_each, processes, scheduler)
    if BASE in scenarios:
        raise InputError(f"cannot use the name {BASE!r}: that is the name of the unedited fleet")
    variants = [_checked_variant(name, fleet) for name, fleet in {BASE: base, **scenarios}.items()]
    return run_study(Study(variants), options, None, on_result)
