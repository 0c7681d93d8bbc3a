"""Why a plan moves a replica, and why it leaves a machine on."""

from collections.abc import Sequence

from fleetplan.explainer.amend import without_left_out
from fleetplan.explainer.departures import departures
from fleetplan.explainer.planned import Planned
from fleetplan.explainer.retentions import retention
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.solve.clock import command_clock
from fleetplan.verifier import broken_rules
from fleetplan_models.errors import InputError
from fleetplan_models.explanation import PlanExplanation
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

_MOST_VIOLATIONS = 5


def _check_belongs(fleet: Fleet, plan: Plan) -> None:
    if not plan.succeeded and not plan.placement:
        raise InputError(f"the plan is {plan.status}, so it moves and releases nothing; `fleetplan show` says why")
    wrong = [each.message for each in broken_rules(fleet, plan)][:_MOST_VIOLATIONS]
    if wrong:
        raise InputError(*(f"the plan does not hold for this fleet: {message}" for message in wrong))


def explain_plan(
    fleet: Fleet,
    plan: Plan,
    workload: str | None = None,
    *,
    machine: str | None = None,
    time_limit: float | None = None,
    started: float | None = None,
) -> PlanExplanation:
    """Say why replicas leave and why machines stay on.

    Args:
        fleet: The fleet as it stands before the plan.
        plan: A plan that holds for it.
        workload: The name of the one workload to ask about, if not all.
        machine: The name of the one machine to ask about, if not all. A small fleet is then planned again without it.
        time_limit: Seconds for the whole call.
        started: When those began, on the monotonic clock. By default, now.
    """
    resolved = resolve_fleet(fleet)
    subject = None if workload is None else resolved.find_workload(workload)
    chosen = None if machine is None else resolved.find_machine(machine)
    _check_belongs(fleet, plan)
    planned = Planned(without_left_out(fleet, plan), plan, command_clock(time_limit, started))
    moved = tuple(departures(planned, subject, chosen))
    asked: Sequence[int] = ()
    if chosen is not None:
        asked = [chosen]
    elif workload is None:
        asked = range(len(resolved.machines))
    kept = (retention(planned, each, thorough=chosen is not None) for each in asked if planned.layout.on[each])
    return PlanExplanation(workload=workload, moved=moved, kept=tuple(kept))
