"""The engines that suit one stage, with their shares of the time."""

from fractions import Fraction

from fleetplan.problem.layout import Layout
from fleetplan.solve.bounds.covering_lp import SUPPLY_GOALS
from fleetplan.solve.bounds.evictions import least_moves
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.engines import later_bounds_engine, patterns_engine, prove_by_cuts
from fleetplan.solve.column_generation.master import suits_patterns
from fleetplan.solve.cpsat.large_neighbourhood import large_neighbourhood_engine
from fleetplan.solve.cpsat.proof import prove_rank
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.level import SET_GOALS, Engine, Level
from fleetplan.solve.local_search.annealing import Annealing
from fleetplan.solve.local_search.descent import Descent
from fleetplan.solve.portfolio.scheduler import Job, run_portfolio

# Shares of the time, where the first local search has 1. The first sketch is often the best plan by far.
_FURTHER_LOCAL, _FIRST_SKETCH, _LATER_SKETCHES, _EXACT, _REPAIR = 0.5, 2.0, 0.7, 0.3, 0.08
_MOST_REPAIRED = 3_000


def _exact_engine(level: Level, most_pairs: int) -> Engine:
    random, seconds = level.random(), 1.0
    while prove_rank(
        level.incumbent, level.rank, level.clock.part(seconds), most_pairs, int(random.integers(2**31)), 1
    ):
        seconds *= 2.5
        yield


def _local_engine(level: Level, first: Layout) -> Engine:
    yield from Descent(level, first).run() if level.goal in SET_GOALS else Annealing(level).run()


def bound_goals(incumbent: Incumbent, clock: Clock) -> None:
    """Bound each open goal of a layout that no engine will work on."""
    for rank, goal in enumerate(incumbent.problem.goals):
        if incumbent.solution and goal in SUPPLY_GOALS and not incumbent.proved(rank) and clock.left:
            prove_by_cuts(Level(incumbent, rank, clock, 0), goal)


def work_on(
    incumbent: Incumbent, rank: int, first: Layout, clock: Clock, seed: int, workers: int, most_pairs: int
) -> None:
    """Work on one goal, or on finding a valid layout from `first`. With no `most_pairs`, nothing is solved whole."""
    level = Level(incumbent, rank, clock, seed)
    if level.goal in SUPPLY_GOALS:
        prove_by_cuts(level, level.goal)
    if level.goal == "moves":
        incumbent.prove(rank, Fraction(least_moves(incumbent.problem)), ())
    elif (
        level.seeking
        and "moves" in level.residual.held
        and least_moves(incumbent.problem) > level.residual.held["moves"]
    ):
        incumbent.prove_infeasible()
    if level.over:
        return

    jobs = [Job(_local_engine(level, first), lambda: 1.0)]
    jobs += [Job(_local_engine(level, first), lambda: _FURTHER_LOCAL) for _ in range(workers - 1)]
    if level.goal in (*SET_GOALS, "replicas") and suits_patterns(level.residual):
        jobs.append(
            Job(
                patterns_engine(level),
                lambda: _LATER_SKETCHES if level.pattern_solutions_made else _FIRST_SKETCH,
                spent=0.2,
            )
        )
    if not level.seeking:
        if incumbent.problem.low.sum() <= _MOST_REPAIRED:
            jobs.append(Job(large_neighbourhood_engine(level), lambda: _REPAIR, spent=0.05))
        jobs.append(Job(later_bounds_engine(level), lambda: 1.0, spent=0.3))
    if most_pairs:
        jobs.append(Job(_exact_engine(level, most_pairs), lambda: _EXACT, spent=0.1))
    run_portfolio(level, jobs, workers)
