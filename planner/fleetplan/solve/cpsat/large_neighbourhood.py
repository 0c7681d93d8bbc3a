"""Improve a layout by solving a few machines of it exactly, again and again."""

import numpy as np

from fleetplan.problem.goals.values import busy_machines, match_running
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.solve.construct.first_layout import bulk
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import Region, around
from fleetplan.solve.cpsat.sat import solve
from fleetplan.solve.level import Engine, Level
from fleetplan.solve.presolve.offers import useful_offers

_MOST_LIFTED = 120
_SECONDS = 0.25


def _neighbourhood(level: Level, layout: Layout, size: int, random: np.random.Generator) -> Region:
    """Choose some busy machines, the emptier the likelier, with homes that their replicas left, spares and offers."""
    problem = level.problem
    home = match_running(problem, layout.workload, layout.machine, layout.devices)
    free: Bools = ~np.append(level.residual.staying, False)[home] & ~problem.is_daemon[layout.workload]
    fill = np.bincount(layout.machine, bulk(problem)[layout.workload], len(layout.candidates))
    movable, busy = (
        np.bincount(layout.machine[free], minlength=len(layout.candidates)) > 0,
        busy_machines(problem, layout),
    )
    order = np.argsort(random.random(len(fill)) * (fill + 0.1))
    machines: Ints = np.concatenate(
        [order[movable[order]][:size], order[~movable[order] & busy[order]][: size // 2], order[~busy[order]][:2]]
    )
    away = layout.workload[free & (home < 0) & np.isin(layout.machine, machines)]
    homes = random.permutation(np.setdiff1d(problem.running_machine[np.isin(problem.running_workload, away)], machines))
    machines = np.concatenate([machines, homes[: size // 2]])
    lifted = np.zeros_like(free)
    candidates = np.flatnonzero(free & np.isin(layout.machine, machines))
    # Whole machines are lifted first, so that one can be emptied.
    turn = np.argsort(order)[layout.machine[candidates]]
    lifted[candidates[np.argsort(turn, kind="stable")[:_MOST_LIFTED]]] = True
    short = np.flatnonzero(np.bincount(layout.workload, minlength=len(problem.high)) < problem.high)
    offers = random.permutation(useful_offers(problem))[:4]
    return around(problem, layout, np.sort(machines), lifted, offers, random.permutation(short)[:12])


def large_neighbourhood_engine(level: Level) -> Engine:
    incumbent, random, size = level.incumbent, level.random(), 4.0
    while found := incumbent.solution:
        model = RegionModel(_neighbourhood(level, found.layout, int(size), random), trusted=True)
        for goal, loss in zip(level.problem.goals[: level.rank + 1], found.objectives, strict=False):
            model.objectives.hold(goal, loss)
        model.model.minimize(model.objectives[level.goal].term)
        model.hint(found.layout)
        level.clock.charge(5e-3 + 2e-6 * len(found.layout.machine))
        answer = solve(
            model.model, level.clock.part(_SECONDS), seed=int(random.integers(2**31)), presolve=model.safe_to_presolve
        )
        if answer.status in ("optimal", "feasible"):
            incumbent.offer(model.layout(answer.value))
        size = max(2.0, size * 0.85) if answer.status in ("feasible", "unknown") else min(30.0, size * 1.1)
        yield
