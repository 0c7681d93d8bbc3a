"""Plan what fits, when not everything does, as well as if nothing more had been asked for."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from fleetplan.explainer.left_out import left_out, reasons_left_out, without_stuck
from fleetplan.explainer.partial import partial_search
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.layout import Layout
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import Problem
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan_models.plan import Plan

_log = logging.getLogger(__package__)


class Planner(NamedTuple):
    """The steps of a whole plan, which a partial one takes too."""

    warm_starts: Callable[[Problem], list[Layout]]
    roll_out: Callable[[Incumbent, Solution, PlanRun], Plan]


class _MostThatFits(NamedTuple):
    """The search of a problem that asks only for what fits, and whether it is proved that no more does."""

    incumbent: Incumbent
    solution: Solution
    proved: bool


def _most_that_fits(problem: Problem, run: PlanRun, planner: Planner) -> _MostThatFits | None:
    schedule = run.params.schedule
    # Most often a few replicas can run nowhere, and all the time can go to planning the rest.
    if unstuck := without_stuck(problem):
        reserve = schedule.partial_reserve_share * run.clock.left
        incumbent = run.search(unstuck, planner.warm_starts(unstuck), without_layout=reserve)
        if incumbent.solution is not None:
            return _MostThatFits(incumbent, incumbent.solution, proved=True)
    _log.info("looking for the most replicas that fit")
    clock = run.clock.part(schedule.partial_search_share * run.clock.left)
    most = partial_search(unstuck or problem, clock, seed=run.options.seed, workers=run.options.workers)
    if most is None:
        return None
    incumbent = run.search(most.problem, [*planner.warm_starts(most.problem), most.layout])
    solution = incumbent.solution or incumbent.judge(most.layout)
    return None if solution is None else _MostThatFits(incumbent, solution, most.proved)


def partial_plan(problem: Problem, refused: Plan, run: PlanRun, planner: Planner) -> Plan:
    """Plan the most replicas that fit. Its bounds hold among the end states that leave out the same.

    Args:
        problem: What could not be planned whole.
        refused: The answer that says why, which is returned if not even a part can be planned.
        run: The options, and the time that is left.
        planner: How a whole plan is started and finished.
    """
    most = _most_that_fits(problem, run, planner)
    if most is None:
        return refused
    found = planner.roll_out(most.incumbent, most.solution, run)
    if found.waves is None:
        return refused
    layout = layout_of(problem, found)
    if not (missing := left_out(problem, layout)):
        return found
    shortfall = {
        "status": "partial",
        "left_out": missing,
        "left_out_minimal": most.proved,
        "conflict": refused.conflict,
        "conflict_minimal": refused.conflict_minimal,
        "remedies": refused.remedies,
        "notes": (*found.notes, *reasons_left_out(problem, layout)),
    }
    return found.model_copy(update=shortfall)
