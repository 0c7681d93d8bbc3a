"""The portfolio of one lexicographic level: the engines that suit it, with their shares of its time."""

from collections.abc import Iterator
from itertools import takewhile

from fleetplan.problem.layout import Layout
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.engines import (
    later_bounds_engine,
    patterns_engine,
    prove_by_cuts,
    prove_quick_bounds,
    suits_column_generation,
)
from fleetplan.solve.cpsat.proof import prove_rank
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.level import Engine, Level
from fleetplan.solve.local_search.annealing import Annealing
from fleetplan.solve.local_search.descent import Descent
from fleetplan.solve.local_search.model import search_model
from fleetplan.solve.params import SearchParams
from fleetplan.solve.params.portfolio import Share
from fleetplan.solve.portfolio.log import SearchLog, values_of
from fleetplan.solve.portfolio.scheduler import Job, Scheduler
from fleetplan.solve.portfolio.stagnation import Stagnation

_CPSAT_SEEDS = 2**31


def _whole_model_engine(level: Level) -> Engine:
    """CP-SAT with geometric restarts: each run starts from the incumbent, and lasts longer than the one before."""
    params, random = level.params.portfolio, level.random()
    seconds = params.whole_model_seconds
    while True:
        clock, seed = level.clock.part(seconds), int(random.integers(_CPSAT_SEEDS))
        if not prove_rank(level.incumbent, level.rank, clock, params.whole_model_pairs, seed, 1):
            return
        seconds *= params.whole_model_growth
        yield


def _large_neighbourhood_engine(level: Level) -> Engine:
    from fleetplan.solve.cpsat.large_neighbourhood import large_neighbourhood_engine

    yield from large_neighbourhood_engine(level)


def _local_search_engine(level: Level, first: Layout, slack_scale: float = 1.0) -> Engine:
    if level.objective.follows_machines:
        yield from Descent(level, first, first_slack_scale=slack_scale).run()
        return
    if level.objective.pays_for_machines:
        clock = level.clock.share(level.params.local_search.descent.share_of_mixed_rank)
        yield from takewhile(lambda _: clock.left, Descent(level, first, first_slack_scale=slack_scale).run())
    yield from Annealing(level).run()


def _job(name: str, engine: Engine, share: Share) -> Job:
    return Job(name, engine, lambda: share.weight, share.handicap_seconds)


def _column_generation_job(level: Level, workers: int) -> Job:
    params = level.params.portfolio

    def weight() -> float:
        if level.pattern_solutions_made:
            return params.later_column_generation_weight
        return params.column_generation.weight

    delay = params.column_generation_delay_per_replica * len(level.problem.running_machine)
    if workers == 1 and delay:
        delay = max(delay, params.lone_column_generation_delay_share * level.clock.left)
    return Job("column generation", patterns_engine(level), weight, params.column_generation.handicap_seconds + delay)


def _jobs(level: Level, first: Layout, workers: int, exact: bool) -> Iterator[Job]:
    params = level.params.portfolio
    yield _job("local search 1", _local_search_engine(level, first), params.local_search)
    for number in range(2, workers + 1):
        engine = _local_search_engine(level, first, params.further_slack_scale)
        yield _job(f"local search {number}", engine, params.further_local_search)
    if suits_column_generation(level):
        yield _column_generation_job(level, workers)
    if not level.seeking:
        if level.problem.low.sum() <= params.large_neighbourhood_replicas:
            yield _job("large neighbourhood search", _large_neighbourhood_engine(level), params.large_neighbourhood)
        yield _job("bounds on later levels", later_bounds_engine(level), params.later_bounds)
    if exact:
        yield _job("CP-SAT", _whole_model_engine(level), params.whole_model)


def _findings(level: Level, job: Job) -> str:
    if job.best is None:
        return "no improvement"
    return f"improvements: {job.improvements}, the last to {values_of(level.incumbent, job.best)}"


def work_on(level: Level, first: Layout, log: SearchLog, *, workers: int, exact: bool) -> None:
    """Run the portfolio on one level, or until there is an incumbent if there is none yet.

    Args:
        level: What to work on, and for how long.
        first: Where local search starts if there is no incumbent.
        log: Told which engines ran, and what each found.
        workers: How many threads search.
        exact: Whether CP-SAT may be given the whole problem.
    """
    name = "finding a valid layout" if level.seeking else f"level {level.rank + 1} ({level.objective})"
    with level.incumbent.lowering(level.rank), log.phase(name):
        prove_quick_bounds(level)
        if level.over or not level.clock.left:
            return
        # Built here, or else each local search would build it at the same time.
        search_model(level.problem)
        jobs = list(_jobs(level, first, workers, exact))
        log.say("%s: up to %.1f s for %s", name, level.clock.left, ", ".join(job.name for job in jobs))
        Scheduler(level, jobs, Stagnation(level)).run(workers)
        for job in jobs:
            if job.steps:
                log.say("%s: %s ran for %.2f s; %s", name, job.name, job.seconds, _findings(level, job))


def bound_open_levels(incumbent: Incumbent, clock: Clock, params: SearchParams) -> None:
    """Bound each level that is not proved, where no engine will work on it.

    Args:
        incumbent: Holds the solution, and takes the bounds.
        clock: The time for all of them.
        params: Tuning.
    """
    for rank, objective in enumerate(incumbent.objectives):
        if incumbent.solution and objective.in_relaxation and not incumbent.proved(rank) and clock.left:
            level = Level(incumbent, rank, clock, seed=0, params=params)
            prove_by_cuts(level, objective)
