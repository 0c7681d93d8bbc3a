"""Bounds from the relaxations, and sketches from the patterns."""

import numpy as np

from fleetplan.solve.bounds.covering_lp import SUPPLY_GOALS, CoveringLp
from fleetplan.solve.column_generation.columns import Columns
from fleetplan.solve.column_generation.dive import dive
from fleetplan.solve.column_generation.master import Master
from fleetplan.solve.level import Engine, Level, PatternSolution
from fleetplan.solve.presolve.anchors import anchors
from fleetplan_models.policy import Goal


def prove_by_cuts(level: Level, goal: Goal) -> None:
    """Bound a goal, the stage's own or a later one, within the stage's premise."""
    supply, goals = CoveringLp(level.residual), level.problem.goals
    supply.add_cuts(level.cuts)
    supply.solver.Minimize(supply.loss(goal))
    outcome = supply.solve(level.clock)
    if outcome == "solved" and goal in goals:
        level.incumbent.prove(goals.index(goal), supply.lower_bound(goal), level.premise)
    # GLOP says the same of a program that is unbounded, but every variable here has bounds.
    elif outcome == "infeasible" and level.seeking:
        level.incumbent.prove_infeasible()


def later_bounds_engine(level: Level) -> Engine:
    """Give the later goals a bound now, in case no time is left for them."""
    for rank, goal in enumerate(level.problem.goals):
        if rank > level.rank and goal in SUPPLY_GOALS and not level.incumbent.proved(rank):
            prove_by_cuts(level, goal)
            yield


def _free_to_repack(level: Level) -> bool:
    """Patterns know nothing of where replicas run, so they are of use only if few must be left where they are."""
    at_stake = np.count_nonzero(anchors(level.problem).viable & ~level.residual.staying)
    allowance = level.residual.held.get("moves")
    return allowance is None or allowance - anchors(level.problem).forced_moves >= 0.7 * at_stake


def patterns_engine(level: Level) -> Engine:
    clock, random, master = level.clock, level.random(), Master(level.residual, level.goal)
    if not master.start(level.cuts, clock):
        return
    columns = Columns(master, random)
    yield from columns.converge(clock.part(0.3 * clock.left), patience=5)
    if not master.solve(clock):
        return
    # Only where loads ask for more than the cuts do is there a better bound to be had.
    if master.value > master.least + 1e-4 * abs(master.least) and (
        cut := columns.proved_cut(clock.part(clock.left / 8))
    ):
        level.cuts = level.cuts.joined(cut)
        prove_by_cuts(level, level.goal)
    noise = 0.05
    yield
    while _free_to_repack(level) and (
        machines := (yield from dive(columns, clock.part(0.6 * clock.left), random, noise))
    ):
        level.pattern_solutions.append(
            PatternSolution(np.array([kind for kind, _ in machines]), [load for _, load in machines])
        )
        level.pattern_solutions_made += 1
        noise = random.uniform(0.05, 0.6)
        yield from columns.converge(clock.part(0.3 * clock.left), patience=3)
        found = level.incumbent.solution
        if found and not level.seeking and master.value > found.objectives[level.rank]:
            # The other engines have already beaten anything that these patterns could round to.
            return
