"""Plan a whole fleet: search, order, explain what fails, and verify what does not."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.state.basis import basis_of
from fleetplan.operations.plan.assemble import assemble, check
from fleetplan.operations.plan.effort import Effort
from fleetplan.operations.plan.prune_spares import prune_spares
from fleetplan.operations.plan.reach import reach
from fleetplan.operations.plan.rollout_remedies import rollout_remedies
from fleetplan.operations.plan.scores import scores
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.rollout.blockage import holds_of
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.clock import Clock, command_clock
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.options import DEFAULT_OPTIONS, SearchOptions
from fleetplan.solve.survive.fallbacks import with_fallbacks
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan, Progress
from fleetplan_models.policy import Policy

# While no layout is known, this share of the time is kept for finding out why.
_DIAGNOSIS_SHARE = 0.15
# The share for finding fallbacks outside the search: for what runs, and for a plan with fewer spares.
_FALLBACK_SHARE = 0.1
_ANSWER_SECONDS = 0.2


def _starts(problem: Problem, start_from: Plan | None, clock: Clock) -> list[Layout]:
    """What runs comes first, so that it wins every tie and a settled fleet has an empty plan."""
    starts = [layout_of(problem, start_from)] if start_from else []
    if not len(problem.running_machine) or (problem.keepable < problem.low).any():
        return starts
    running = running_layout(problem)
    # Under `survive` a layout counts only with its fallbacks.
    if problem.survival and not audit(problem, running).broken:
        running = with_fallbacks(problem, running, lambda: clock.left > 0) or running
    return [running, *starts]


def _blocked(incumbent: Incumbent, stuck: RolloutState, effort: Effort) -> Plan:
    from fleetplan.explainer.causes import located

    if stuck.out_of_time:
        return Plan(status="unknown", **scores(incumbent, None))
    holds, fleet = holds_of(stuck), incumbent.problem.fleet
    causes = tuple(
        located(fleet.spec, source, message).replace(workload=fleet.workloads[workload].name)
        for source, workload, message in holds
    )
    remedies = rollout_remedies(
        stuck, holds, replace(effort, clock=effort.clock.part(effort.clock.left - _ANSWER_SECONDS))
    )
    return Plan(status="blocked", conflict=causes, remedies=remedies, **scores(incumbent, None))


def _rolled_out(incumbent: Incumbent, found: Solution, effort: Effort) -> Plan:
    found = prune_spares(incumbent, found, effort.clock.part(effort.clock.left * _FALLBACK_SHARE))
    reached = reach(incumbent, found, effort)
    if isinstance(reached, RolloutState):
        return _blocked(incumbent, reached, effort)
    return assemble(incumbent.problem, reached[1], **scores(incumbent, reached[0]))


def _refusal(incumbent: Incumbent, effort: Effort, share: float) -> Plan:
    from fleetplan.explainer.diagnosis import diagnose

    clock = effort.clock.part((effort.clock.left - _ANSWER_SECONDS) * share)
    diagnosis = None
    if incumbent.infeasible or not clock.interrupted:
        diagnosis = diagnose(incumbent.problem, clock, proved=incumbent.infeasible, seed=effort.seed)
    if diagnosis is None:
        return Plan(status="unknown", **scores(incumbent, None))
    return Plan(
        status="infeasible",
        conflict=diagnosis.conflict,
        conflict_minimal=diagnosis.minimal,
        remedies=diagnosis.remedies,
    )


def _most_that_fits(problem: Problem, refusal: Plan, effort: Effort) -> Plan:
    from fleetplan.explainer.partial import left_out, partial_search

    clock = effort.clock
    most = partial_search(problem, clock.part(clock.left / 2), seed=effort.seed, workers=effort.workers)
    if most is None:
        return refusal
    incumbent = effort.search(most.problem, clock, [most.layout])
    found = incumbent.solution or incumbent.judge(most.layout)
    if found is None or isinstance(reached := reach(incumbent, found, effort), RolloutState):
        return refusal
    fields: dict[str, Any] = scores(incumbent, reached[0]) | {"status": "feasible", "bounds": {}, "gaps": {}}
    if missing := left_out(problem, reached[0].layout):
        fields |= {"status": "partial", "left_out": missing, "left_out_minimal": most.proved}
        fields |= {name: getattr(refusal, name) for name in ("conflict", "conflict_minimal", "remedies")}
    return assemble(most.problem, reached[1], **fields)


def plan_problem(
    fleet: Fleet,
    problem: Problem,
    clock: Clock,
    options: SearchOptions = DEFAULT_OPTIONS,
    *,
    partial: bool = False,
    start_from: Plan | None = None,
    made_for: Fleet | None = None,
    **keywords: Any,
) -> Plan:
    """Plan a problem that was compiled from `fleet`, perhaps with more rules. `max_moves` is only recorded.

    Where `fleet` is a variant of the user's own, `made_for` is that one: the fleet that the plan may be applied to.
    """
    options = replace(options, **keywords)
    max_moves, max_parallel = options.max_moves, options.max_parallel
    made_for = fleet if made_for is None else made_for
    caps = {"max_moves": max_moves, "max_parallel": max_parallel, "basis": basis_of(made_for)}
    effort = Effort(clock, options.seed, options.workers, max_parallel, options.on_progress)
    spare = clock.left * (2 / 3 if partial else _DIAGNOSIS_SHARE)
    starts = _starts(problem, start_from, clock.part(clock.left * _FALLBACK_SHARE))
    incumbent = effort.search(problem, clock, starts, spare=spare)
    if incumbent.solution is not None:
        result = _rolled_out(incumbent, incumbent.solution, effort)
    else:
        result = _refusal(incumbent, effort, 1 / 3 if partial else 1)
        if partial and not clock.interrupted:
            result = _most_that_fits(problem, result, effort)
    if result.waves is not None:
        result = result.model_copy(update=caps)
        check(fleet, result)
    return result.with_fleet(made_for)


def with_overrides(fleet: Fleet, goals: Sequence[str] | None, max_moves: int | None) -> Fleet:
    """Return the fleet under the policy that flags ask for."""
    overrides = {key: value for key, value in {"goals": goals, "max_moves": max_moves}.items() if value is not None}
    validate(Policy, overrides, "command line")
    if overrides:
        return fleet.with_policy(**overrides)
    # The user's own rules may read a store that has changed since this fleet was last compiled.
    return fleet.model_copy() if fleet.rules else fleet


def moves_first(fleet: Fleet) -> tuple[str, ...] | None:
    """Return the fleet's goals with `moves` ahead of the rest, or None if it is there already."""
    return None if fleet.policy.ranked_goals[0] == "moves" else tuple(dict.fromkeys(("moves", *fleet.policy.goals)))


def plan(
    fleet: Fleet,
    *,
    goals: Sequence[str] | None = None,
    max_moves: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    repeatable: bool = False,
    max_parallel: int | None = None,
    partial: bool = False,
    start_from: Plan | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    started: float | None = None,
) -> Plan:
    """Return the best plan found in `time_limit` seconds, counted from `started` on the monotonic clock."""
    clock = command_clock(time_limit, started, repeatable)
    asked = with_overrides(fleet, goals, max_moves)
    return plan_problem(
        asked,
        compile_fleet(asked),
        clock,
        max_moves=max_moves,
        seed=seed,
        workers=workers,
        max_parallel=max_parallel,
        partial=partial,
        start_from=start_from,
        on_progress=on_progress,
        made_for=fleet,
    )
