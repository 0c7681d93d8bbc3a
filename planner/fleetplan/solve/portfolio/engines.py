"""The engines that suit one stage, with their shares of the time."""

from fractions import Fraction

from fleetplan.problem.layout import Layout
from fleetplan.solve.bounds.covering_lp import SUPPLY_GOALS
from fleetplan.solve.bounds.evictions import least_moves
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.engines import later_bounds_engine, patterns_engine, prove_by_cuts
from fleetplan.solve.column_generation.master import suits_patterns
from fleetplan.solve.cpsat.large_neighbourhood import repair_engine
from fleetplan.solve.cpsat.proof import prove_rank
from fleetplan.solve.incumbent import Best
from fleetplan.solve.level import SET_GOALS, Engine, Stage
from fleetplan.solve.local_search.annealing import Annealing
from fleetplan.solve.local_search.descent import Descent
from fleetplan.solve.portfolio.scheduler import Job, run_crew
from fleetplan.solve.readiness import kernels_ready

# Shares of the time, where the first local search has 1. The first sketch is often the best plan by far.
_FURTHER_LOCAL, _FIRST_SKETCH, _LATER_SKETCHES, _EXACT, _REPAIR = 0.5, 2.0, 0.7, 0.3, 0.08
_MOST_REPAIRED = 3_000


def _exact_engine(stage: Stage, most_pairs: int) -> Engine:
    random, seconds = stage.random(), 1.0
    while prove_rank(stage.best, stage.rank, stage.clock.part(seconds), most_pairs, int(random.integers(2**31)), 1):
        seconds *= 2.5
        yield


def _local_engine(stage: Stage, first: Layout) -> Engine:
    yield from Descent(stage, first).run() if stage.goal in SET_GOALS else Annealing(stage).run()


def bound_goals(best: Best, clock: Clock) -> None:
    """Bound each open goal of a layout that no engine will work on."""
    for rank, goal in enumerate(best.problem.goals):
        if best.found and goal in SUPPLY_GOALS and not best.proved(rank) and clock.left:
            prove_by_cuts(Stage(best, rank, clock, 0), goal)


def work_on(best: Best, rank: int, first: Layout, clock: Clock, seed: int, workers: int, most_pairs: int) -> None:
    """Work on one goal, or on finding a valid layout from `first`. With no `most_pairs`, nothing is solved whole."""
    stage = Stage(best, rank, clock, seed)
    if stage.goal in SUPPLY_GOALS:
        prove_by_cuts(stage, stage.goal)
    if stage.goal == "moves":
        best.prove(rank, Fraction(least_moves(best.problem)), ())
    elif stage.seeking and "moves" in stage.residual.held and least_moves(best.problem) > stage.residual.held["moves"]:
        best.prove_infeasible()
    if stage.over:
        return

    def compiled() -> bool:
        return kernels_ready(wait=clock.repeatable)

    jobs = [Job(_local_engine(stage, first), lambda: 1.0, compiled)]
    jobs += [Job(_local_engine(stage, first), lambda: _FURTHER_LOCAL, compiled) for _ in range(workers - 1)]
    if stage.goal in (*SET_GOALS, "replicas") and suits_patterns(stage.residual):
        jobs.append(
            Job(
                patterns_engine(stage),
                lambda: _LATER_SKETCHES if stage.sketched else _FIRST_SKETCH,
                compiled,
                spent=0.2,
            )
        )
    if not stage.seeking:
        # Each repair reads the whole layout, so on a large fleet it only stands in while the kernels compile.
        small = best.problem.low.sum() <= _MOST_REPAIRED
        jobs.append(Job(repair_engine(stage), lambda: _REPAIR, lambda: small or not compiled(), spent=0.05))
        jobs.append(Job(later_bounds_engine(stage), lambda: 1.0, spent=0.3))
    if most_pairs:
        jobs.append(Job(_exact_engine(stage, most_pairs), lambda: _EXACT, spent=0.1))
    run_crew(stage, jobs, workers)
