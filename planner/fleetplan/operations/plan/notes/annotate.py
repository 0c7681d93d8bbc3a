"""Add the notes to a finished plan, within a small part of its time."""

from fleetplan.operations.plan.notes.room import room_notes
from fleetplan.operations.plan.notes.safeguards import safeguards
from fleetplan.operations.plan.notes.savings import Savings, moves_outrank_cost
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import Problem
from fleetplan_models.plan import Plan


def _has_savings_to_try(problem: Problem) -> bool:
    return moves_outrank_cost(problem) or bool(safeguards(problem))


def seconds_for_notes(problem: Problem, run: PlanRun) -> float:
    """Return what the search of `problem` must leave of the time of `run`."""
    params = run.params.notes
    seconds = min(params.reserved_seconds, params.reserved_share * run.clock.left)
    is_enough = seconds > params.bound_seconds_per_replica * int(problem.low.sum())
    return seconds if is_enough and (len(problem.running_machine) or _has_savings_to_try(problem)) else 0.0


def with_notes(plan: Plan, problem: Problem, run: PlanRun, reserved: float = 0.0, *, savings: bool = True) -> Plan:
    """Return a plan with its notes.

    Args:
        plan: Any answer. One with no end state is returned as it is.
        problem: The fleet's own rules, under the goals that the plan was made for.
        run: The options, and the time that is left.
        reserved: The seconds that were kept back for this.
        savings: Whether to say what else could be saved. A job, or a plan for a set saving, is not after that.
    """
    about_savings = savings and plan.succeeded and _has_savings_to_try(problem)
    if not (about_savings or plan.release) or run.clock.interrupted:
        return plan
    params = run.params.notes
    run = run.within(max(reserved, min(params.most_seconds, params.spare_share * run.clock.left)))
    layout = layout_of(problem, plan)
    notes = list(room_notes(problem, layout, run)) if plan.release else []
    if about_savings:
        notes += Savings(problem, layout, plan, run).notes()
    return plan.model_copy(update={"notes": (*plan.notes, *notes)})
