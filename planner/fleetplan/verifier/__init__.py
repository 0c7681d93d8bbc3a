"""A second, plain reading of every rule. It shares no code with the rules that plans are made by."""

from collections.abc import Iterable
from fractions import Fraction

from fleetplan.verifier.cost import hourly_cost
from fleetplan.verifier.end_state import EndState, as_it_stands, read_end_state
from fleetplan.verifier.fallbacks import UNSURVIVED, check_fallbacks
from fleetplan.verifier.faults import Fault, Standing
from fleetplan.verifier.goals import check_claims, goal_values
from fleetplan.verifier.index import FleetIndex, index_fleet, index_for
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.placement import check_end_state, check_max_moves
from fleetplan.verifier.waves import check_waves
from fleetplan_models.conflict import Cause
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan
from fleetplan_models.verdicts import Violation
from fleetplan_models.words import counted

__all__ = ["broken_rules", "measure_goals", "standing_faults", "unfinished", "verify"]


def verify(fleet: Fleet, plan: Plan) -> list[Violation]:
    """Return every rule that a plan breaks: in its end state, its figures, its fallbacks and its waves.

    Args:
        fleet: The fleet that it is for.
        plan: The plan. What a partial one leaves out is a violation too.
    """
    return unfinished(plan) + (broken_rules(fleet, plan) if plan.succeeded or plan.placement else [])


def unfinished(plan: Plan) -> list[Violation]:
    """Return what a plan itself says that it has not achieved."""
    if plan.status == "partial" and plan.left_out:
        lacks = (f"{counted(count, 'replica')} of {name}" for name, count in plan.left_out.items())
        return [Violation(rule="replicas", message=f"the plan is partial: it leaves out {what}") for what in lacks]
    if plan.succeeded:
        return []
    return [Violation(rule="status", message=f"the plan is {plan.status}, so it is not one to carry out")]


def broken_rules(fleet: Fleet, plan: Plan) -> list[Violation]:
    """As `verify`, but whatever the plan's status, and with no blame for what a partial plan lists as left out."""
    end = read_end_state(index_for(fleet, plan), plan)
    occupancy = Occupancy.of(end)
    goals = goal_values(end, occupancy)
    placed: Iterable[Fault] = check_end_state(end, occupancy, goals["cost"])
    if plan.job:
        standing = Standing(_as_it_stands(end.index))
        placed = [fault for fault in placed if not standing.covers(fault)]
    faults = [
        *end.faults,
        *placed,
        *check_max_moves(end.index.policy.max_moves if plan.max_moves is None else plan.max_moves, goals),
        *check_claims(plan, goals),
        *(fault for fault in check_fallbacks(end, plan, occupancy) if not _listed_as_standing(fault, plan)),
        *check_waves(end, plan),
    ]
    distinct = dict.fromkeys((fault.rule, fault.message) for fault in faults)
    return [Violation(rule=rule, message=message) for rule, message in distinct]


def _faults_of(end: EndState) -> list[Fault]:
    return list(check_end_state(end, Occupancy.of(end), hourly_cost(end)))


def _as_it_stands(index: FleetIndex) -> list[Fault]:
    return _faults_of(as_it_stands(index))


def _listed_as_standing(fault: Fault, plan: Plan) -> bool:
    """Whether a loss was survived before takes a search to tell, so a job is taken at its word."""
    if plan.job is None or fault.subject != UNSURVIVED:
        return False
    listed = (cause for cause in plan.standing if cause.rule == "survive")
    return any(fault.workload in (cause.workload, *(cause.workloads or ())) for cause in listed)


def standing_faults(fleet: Fleet, plan: Plan | None = None) -> list[Cause]:
    """Return the rules that a fleet breaks as it stands, `survive` aside.

    Args:
        fleet: The fleet, with what runs.
        plan: If given, return those that are broken after this plan instead.
    """
    faults = _faults_of(read_end_state(index_for(fleet, plan), plan)) if plan else _as_it_stands(index_fleet(fleet))
    distinct = dict.fromkeys((fault.rule, fault.workload, fault.message) for fault in faults)
    return [Cause(rule=rule, workload=workload, message=message) for rule, workload, message in distinct]


def measure_goals(fleet: Fleet, plan: Plan) -> dict[Goal, Fraction]:
    """Return the exact value of every goal in a plan's end state, in rank order. An unlisted `balance` comes last.

    Args:
        fleet: The fleet that the plan is for.
        plan: The plan, of which only the end state is read.
    """
    end = read_end_state(index_for(fleet, plan), plan)
    return goal_values(end, Occupancy.of(end))
