"""Bounds from the relaxations, and sketches from the patterns."""

import numpy as np

from fleetplan.solve.bounds.covering_lp import SUPPLY_GOALS, Supply
from fleetplan.solve.column_generation.columns import Columns
from fleetplan.solve.column_generation.dive import dive
from fleetplan.solve.column_generation.master import Master
from fleetplan.solve.level import Engine, Sketch, Stage
from fleetplan.solve.presolve.anchors import anchors
from fleetplan_models.policy import Goal


def prove_by_cuts(stage: Stage, goal: Goal) -> None:
    """Bound a goal, the stage's own or a later one, within the stage's premise."""
    supply, goals = Supply(stage.residual), stage.problem.goals
    supply.add_cuts(stage.cuts)
    supply.solver.Minimize(supply.loss(goal))
    outcome = supply.solve(stage.clock)
    if outcome == "solved" and goal in goals:
        stage.best.prove(goals.index(goal), supply.floor(goal), stage.premise)
    # GLOP says the same of a program that is unbounded, but every variable here has bounds.
    elif outcome == "infeasible" and stage.seeking:
        stage.best.prove_infeasible()


def later_bounds_engine(stage: Stage) -> Engine:
    """Give the later goals a bound now, in case no time is left for them."""
    for rank, goal in enumerate(stage.problem.goals):
        if rank > stage.rank and goal in SUPPLY_GOALS and not stage.best.proved(rank):
            prove_by_cuts(stage, goal)
            yield


def _free_to_repack(stage: Stage) -> bool:
    """Patterns know nothing of where replicas run, so they are of use only if few must be left where they are."""
    at_stake = np.count_nonzero(anchors(stage.problem).viable & ~stage.residual.staying)
    allowance = stage.residual.held.get("moves")
    return allowance is None or allowance - anchors(stage.problem).forced_moves >= 0.7 * at_stake


def patterns_engine(stage: Stage) -> Engine:
    clock, random, master = stage.clock, stage.random(), Master(stage.residual, stage.goal)
    if not master.start(stage.cuts, clock):
        return
    columns = Columns(master, random)
    yield from columns.converge(clock.part(0.3 * clock.left), patience=5)
    if not master.solve(clock):
        return
    # Only where loads ask for more than the cuts do is there a better bound to be had.
    if master.value > master.least + 1e-4 * abs(master.least) and (
        cut := columns.proved_cut(clock.part(clock.left / 8))
    ):
        stage.cuts = stage.cuts.joined(cut)
        prove_by_cuts(stage, stage.goal)
    noise = 0.05
    yield
    while _free_to_repack(stage) and (
        machines := (yield from dive(columns, clock.part(0.6 * clock.left), random, noise))
    ):
        stage.sketches.append(Sketch(np.array([kind for kind, _ in machines]), [load for _, load in machines]))
        stage.sketched += 1
        noise = random.uniform(0.05, 0.6)
        yield from columns.converge(clock.part(0.3 * clock.left), patience=3)
        found = stage.best.found
        if found and not stage.seeking and master.value > found.losses[stage.rank]:
            # The other engines have already beaten anything that these patterns could round to.
            return
