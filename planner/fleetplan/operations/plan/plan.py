"""Plan a whole fleet: search, order, explain what fails, and verify what does not."""

import logging
from typing import Unpack

from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import warnings_of
from fleetplan.fleet.state.basis import basis_of
from fleetplan.operations.plan.assemble import assemble, check
from fleetplan.operations.plan.notes.annotate import seconds_for_notes, with_notes
from fleetplan.operations.plan.prune_spares import prune_spares
from fleetplan.operations.plan.reachability import best_reachable
from fleetplan.operations.plan.refusals import blocked_plan, refusal
from fleetplan.operations.plan.run import PlanRun
from fleetplan.operations.plan.scores import scores
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.options import DEFAULT_OPTIONS, PlanKeywords, SearchOptions
from fleetplan.solve.survive.fallbacks import with_fallbacks
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Ranks
from fleetplan_models.plan import Plan
from fleetplan_models.policy import Policy

_log = logging.getLogger(__package__)


def _warm_starts(problem: Problem, start_from: Plan | None, clock: Clock) -> list[Layout]:
    """What runs comes first, so that it wins every tie and a settled fleet has an empty plan."""
    starts = [layout_of(problem, start_from)] if start_from else []
    if not len(problem.running_machine) or (problem.keepable < problem.low).any():
        return starts
    running = running_layout(problem)
    # Under `survive` a layout counts only with its fallbacks.
    if problem.survival and not audit(problem, running).broken:
        running = with_fallbacks(problem, running, lambda: clock.left > 0) or running
    return [running, *starts]


def _roll_out(incumbent: Incumbent, solution: Solution, run: PlanRun) -> Plan:
    solution = prune_spares(incumbent, solution, run.clock.share(run.params.schedule.fallback_share))
    reachable = best_reachable(incumbent, solution, run)
    if isinstance(reachable, RolloutState):
        return blocked_plan(incumbent, reachable, run)
    return assemble(incumbent.problem, reachable.route, **scores(incumbent, reachable.solution))


def unchecked_plan(problem: Problem, run: PlanRun, start_from: Plan | None = None, partial: bool = False) -> Plan:
    """Search, and order the waves or explain why there are none. `plan_problem` describes the arguments."""
    schedule = run.params.schedule
    reserve_share = schedule.partial_reserve_share if partial else schedule.diagnosis_share
    without_layout = reserve_share * run.clock.left
    starts = _warm_starts(problem, start_from, run.clock.share(schedule.fallback_share))
    incumbent = run.search(problem, starts, without_layout=without_layout)
    if incumbent.solution is not None:
        return _roll_out(incumbent, incumbent.solution, run)
    if not partial:
        return refusal(incumbent, run)
    refused = refusal(incumbent, run, schedule.partial_diagnosis_share)
    if run.clock.interrupted:
        return refused
    from fleetplan.operations.plan.partial import Planner, partial_plan

    def warm_starts(smaller: Problem) -> list[Layout]:
        return _warm_starts(smaller, start_from, run.clock.share(schedule.fallback_share))

    return partial_plan(problem, refused, run, Planner(warm_starts, _roll_out))


def plan_problem(
    fleet: Fleet,
    problem: Problem,
    clock: Clock,
    options: SearchOptions = DEFAULT_OPTIONS,
    *,
    partial: bool = False,
    start_from: Plan | None = None,
    made_for: Fleet | None = None,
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
        notes: Whether to work out the plan's notes, which takes a few small searches.
    """
    run = PlanRun(options, clock)
    reserved = seconds_for_notes(problem, run) if notes else 0.0
    answer = unchecked_plan(problem, run.within(clock.left - reserved), start_from, partial)
    found = checked_plan(fleet, answer, options, fleet if made_for is None else made_for)
    return with_notes(found, problem, run, reserved) if notes else found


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
    fleet: Fleet, *, partial: bool = False, start_from: Plan | None = None, **keywords: Unpack[PlanKeywords]
) -> Plan:
    """Return the best plan that is found within the time limit. Ctrl-C returns the best so far.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        partial: Whether to place what fits, if not everything does.
        start_from: An earlier plan to improve on.
        **keywords: `goals`, `time_limit`, `started`, `seed`, `workers`, `repeatable`, `max_moves`, `max_parallel`
            and `on_progress`, as `SearchOptions` describes them.
    """
    options = SearchOptions.from_keywords(keywords, PlanKeywords)
    clock = options.start_clock()
    asked = with_overrides(fleet, options.goals, options.max_moves)
    problem = compile_fleet(asked)
    return plan_problem(
        asked, problem, clock, options, partial=partial, start_from=start_from, made_for=fleet, notes=True
    )
