"""Improve a layout by solving a few machines of it exactly, again and again."""

import numpy as np

from fleetplan.problem.goals.values import busy_bins, match_running
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.solve.construct.first_layout import bulk
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import Region, around
from fleetplan.solve.cpsat.sat import solve
from fleetplan.solve.level import Engine, Stage
from fleetplan.solve.presolve.offers import useful_offers

_MOST_LIFTED = 120
_SECONDS = 0.25


def _neighbourhood(stage: Stage, layout: Layout, size: int, random: np.random.Generator) -> Region:
    """Choose some busy machines, the emptier the likelier, with homes that their replicas left, spares and offers."""
    problem = stage.problem
    home = match_running(problem, layout.workload, layout.bin, layout.devices)
    free: Bools = ~np.append(stage.residual.staying, False)[home] & ~problem.is_daemon[layout.workload]
    fill = np.bincount(layout.bin, bulk(problem)[layout.workload], len(layout.hosts))
    movable, busy = np.bincount(layout.bin[free], minlength=len(layout.hosts)) > 0, busy_bins(problem, layout)
    order = np.argsort(random.random(len(fill)) * (fill + 0.1))
    bins: Ints = np.concatenate(
        [order[movable[order]][:size], order[~movable[order] & busy[order]][: size // 2], order[~busy[order]][:2]]
    )
    away = layout.workload[free & (home < 0) & np.isin(layout.bin, bins)]
    homes = random.permutation(np.setdiff1d(problem.running_bin[np.isin(problem.running_workload, away)], bins))
    bins = np.concatenate([bins, homes[: size // 2]])
    lifted = np.zeros_like(free)
    candidates = np.flatnonzero(free & np.isin(layout.bin, bins))
    # Whole machines are lifted first, so that one can be emptied.
    turn = np.argsort(order)[layout.bin[candidates]]
    lifted[candidates[np.argsort(turn, kind="stable")[:_MOST_LIFTED]]] = True
    short = np.flatnonzero(np.bincount(layout.workload, minlength=len(problem.high)) < problem.high)
    offers = random.permutation(useful_offers(problem))[:4]
    return around(problem, layout, np.sort(bins), lifted, offers, random.permutation(short)[:12])


def repair_engine(stage: Stage) -> Engine:
    best, random, size = stage.best, stage.random(), 4.0
    while found := best.found:
        model = RegionModel(_neighbourhood(stage, found.layout, int(size), random), trusted=True)
        for goal, loss in zip(stage.problem.goals[: stage.rank + 1], found.losses, strict=False):
            model.objectives.hold(goal, loss)
        model.model.minimize(model.objectives[stage.goal].term)
        model.hint(found.layout)
        stage.clock.charge(5e-3 + 2e-6 * len(found.layout.bin))
        answer = solve(
            model.model, stage.clock.part(_SECONDS), seed=int(random.integers(2**31)), presolve=model.safe_to_presolve
        )
        if answer.status in ("optimal", "feasible"):
            best.offer(model.layout(answer.value))
        size = max(2.0, size * 0.85) if answer.status in ("feasible", "unknown") else min(30.0, size * 1.1)
        yield
