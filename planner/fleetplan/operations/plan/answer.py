"""From a problem to an answer: search, and then order the waves or explain why there are none."""

import math
from collections.abc import Sequence
from itertools import count

from fleetplan.operations.plan.assemble import assemble
from fleetplan.operations.plan.finishing import finishing_seconds, within_time
from fleetplan.operations.plan.prune_spares import prune_spares
from fleetplan.operations.plan.reachability import best_reachable
from fleetplan.operations.plan.refusals import blocked_plan, refusal
from fleetplan.operations.plan.run import PlanRun
from fleetplan.operations.plan.scores import scores
from fleetplan.operations.plan.ties import reuse_idle_machines
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.survive.fallbacks import with_fallbacks
from fleetplan_models.plan import Note, Plan


def warm_starts(problem: Problem, others: Sequence[Layout], run: PlanRun) -> list[Layout]:
    """Return the layouts to search from. What runs comes first, so that it wins every tie.

    Args:
        problem: What is to be solved.
        others: The caller's layouts.
        run: The time for the search.
    """
    if not len(problem.running_machine) or (problem.keepable < problem.low).any():
        return list(others)
    running = running_layout(problem)
    # Under `survive` a layout counts only with its fallbacks.
    if problem.survival and not audit(problem, running).broken:
        clock, params = run.clock, run.params
        end = clock.now + max(params.schedule.running_fallback_share * clock.left, params.finishing.grace_seconds)
        running = with_fallbacks(problem, running, lambda: clock.now < end) or running
    return [running, *others]


def _out_of_time_note(incumbent: Incumbent, best: Solution, run: PlanRun) -> Note:
    needed = run.clock.now + finishing_seconds(incumbent.problem, best.layout, run.params.finishing)
    message = "A better end state was found, but there was no time to order and check its rollout."
    return Note(kind="time", message=f"{message} Give --time-limit {math.ceil(needed)} or more.")


def _roll_out(incumbent: Incumbent, best: Solution, run: PlanRun) -> Plan:
    solution = within_time(incumbent, best, run.clock, run.params.finishing)
    notes = () if solution is best else (_out_of_time_note(incumbent, best, run),)
    solution = prune_spares(incumbent, solution, run.clock.share(run.params.schedule.fallback_share))
    reachable = best_reachable(incumbent, reuse_idle_machines(incumbent, solution, run), run)
    if isinstance(reachable, RolloutState):
        return blocked_plan(incumbent, reachable, run)
    return assemble(incumbent.problem, reachable.route, notes=notes, **scores(incumbent, reachable.solution))


def _refuse_or_search_on(incumbent: Incumbent, run: PlanRun) -> Plan:
    """Whatever time the diagnosis leaves goes back to the search, so that `unknown` means that time ran out."""
    refused, least = refusal(incumbent, run), run.params.schedule.answer_seconds
    for attempt in count(1):
        if refused.status != "unknown" or run.clock.interrupted or run.clock.left < 2 * least:
            break
        again = run.reseeded(attempt).search(incumbent.problem, [], without_layout=least)
        if again.solution is not None:
            again.adopt_proofs(incumbent)
            return _roll_out(again, again.solution, run)
        if again.infeasible:
            return refusal(again, run)
    return refused


def unchecked_plan(problem: Problem, run: PlanRun, start: Sequence[Layout] = (), *, partial: bool = False) -> Plan:
    """Return a plan that is yet to be verified, or the reason why there is none.

    Args:
        problem: What to solve.
        run: The options, and the time.
        start: Layouts to begin from, besides what runs.
        partial: Whether to place what fits, if not everything does.
    """
    schedule = run.params.schedule
    reserve_share = schedule.partial_reserve_share if partial else schedule.diagnosis_share
    without_layout = reserve_share * run.clock.left
    incumbent = run.search(problem, warm_starts(problem, start, run), without_layout=without_layout)
    if incumbent.solution is not None:
        return _roll_out(incumbent, incumbent.solution, run)
    if not partial:
        return _refuse_or_search_on(incumbent, run)
    refused = refusal(incumbent, run, schedule.partial_diagnosis_share)
    if run.clock.interrupted:
        return refused
    from fleetplan.operations.plan.partial import Planner, partial_plan

    return partial_plan(problem, refused, run, Planner(lambda smaller: warm_starts(smaller, start, run), _roll_out))
