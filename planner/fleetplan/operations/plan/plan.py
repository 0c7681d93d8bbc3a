"""Plan a whole fleet: search, order, explain what fails, and verify what does not."""

import logging
from typing import Unpack

from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import warnings_of
from fleetplan.fleet.state.basis import basis_of
from fleetplan.operations.plan.answer import unchecked_plan
from fleetplan.operations.plan.assemble import check
from fleetplan.operations.plan.notes.annotate import seconds_for_notes, with_notes
from fleetplan.operations.plan.run import PlanRun
from fleetplan.operations.plan.saving import saving_plan
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.options import DEFAULT_OPTIONS, PlanKeywords, SearchOptions
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Ranks
from fleetplan_models.plan import Plan
from fleetplan_models.policy import Policy

_log = logging.getLogger(__package__)


def plan_problem(
    fleet: Fleet,
    problem: Problem,
    clock: Clock,
    options: SearchOptions = DEFAULT_OPTIONS,
    *,
    partial: bool = False,
    start_from: Plan | None = None,
    made_for: Fleet | None = None,
    save: float | None = None,
    notes: bool = False,
) -> Plan:
    """Plan a compiled problem, and verify the plan.

    Args:
        fleet: What the plan is verified against.
        problem: That fleet compiled, perhaps with more rules.
        clock: The time for this plan.
        options: How to search. Its `goals` and `max_moves` must be in `problem` already.
        partial: Whether to place what fits, if not everything does.
        start_from: An earlier plan to improve on.
        made_for: The fleet that the plan may be applied to, if `fleet` is a variant of the user's own.
        save: The share of today's bill to save, in the fewest moves.
        notes: Whether to work out the plan's notes, which takes a few small searches.
    """
    run = PlanRun(options, clock)
    reserved = seconds_for_notes(problem, run) if notes else 0.0
    searching, start = run.within(clock.left - reserved), [layout_of(problem, start_from)] if start_from else []
    if save is None:
        answer = unchecked_plan(problem, searching, start, partial=partial)
    else:
        answer = saving_plan(problem, save, searching, start)
    found = checked_plan(fleet, answer, options, fleet if made_for is None else made_for)
    return with_notes(found, problem, run, reserved, savings=save is None) if notes else found


def checked_plan(fleet: Fleet, answer: Plan, options: SearchOptions, made_for: Fleet) -> Plan:
    """Tie an answer to its fleet, and verify it if it is a plan.

    Args:
        fleet: What it is verified against.
        answer: What `unchecked_plan` returned.
        options: How it was searched for.
        made_for: The user's own fleet.
    """
    answer = answer.model_copy(update={"warnings": warnings_of(made_for)})
    if answer.waves is not None:
        caps = {"max_moves": options.max_moves, "max_parallel": options.max_parallel}
        answer = answer.model_copy(update={**caps, "basis": basis_of(made_for)})
        check(fleet, answer)
        _log.info("ordered and verified the plan; waves: %d", len(answer.waves or ()))
    return answer.with_fleet(made_for)


def with_overrides(fleet: Fleet, goals: Ranks | None, max_moves: int | None) -> Fleet:
    """Return a fleet under the policy that the caller's options ask for.

    Args:
        fleet: The user's fleet.
        goals: The goals in rank order, or None for the policy's.
        max_moves: The cap on moves, or None for the policy's.
    """
    overrides = {key: value for key, value in {"goals": goals, "max_moves": max_moves}.items() if value is not None}
    validate(Policy, overrides, "command line")
    if overrides:
        return fleet.with_policy(**overrides)
    # The user's own rules may read a store that has changed since this fleet was last compiled.
    return fleet.model_copy() if fleet.rules else fleet


def plan(
    fleet: Fleet,
    *,
    partial: bool = False,
    save: float | None = None,
    start_from: Plan | None = None,
    **keywords: Unpack[PlanKeywords],
) -> Plan:
    """Return the best plan that is found within the time limit. Ctrl-C returns the best so far.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        partial: Whether to place what fits, if not everything does.
        save: A share of today's bill, such as 0.25. The plan saves at least that, in the fewest moves.
        start_from: An earlier plan to improve on.
        **keywords: `goals`, `time_limit`, `started`, `seed`, `workers`, `repeatable`, `max_moves`, `max_parallel`
            and `on_progress`, as `SearchOptions` describes them.
    """
    options = SearchOptions.from_keywords(keywords, PlanKeywords)
    if partial and save is not None:
        raise InputError("a partial plan would save by leaving replicas out, so ask for partial or save, not both")
    clock = options.start_clock()
    asked = with_overrides(fleet, options.goals, options.max_moves)
    problem = compile_fleet(asked)
    return plan_problem(
        asked, problem, clock, options, partial=partial, save=save, start_from=start_from, made_for=fleet, notes=True
    )
