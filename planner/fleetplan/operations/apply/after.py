"""A fleet as it will be once a plan is carried out."""

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.state.overlay import overlay
from fleetplan.operations.apply.record import Recorder, moved_unready
from fleetplan.operations.load import Sources
from fleetplan.verifier import broken_rules
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan


def after(fleet: Fleet, plan: Plan, *, check: bool = True) -> Fleet:
    """Return a fleet with a plan's replicas running, its machines bought and released, and its commitments made.

    Args:
        fleet: The fleet that the plan was made for.
        plan: The plan. A partial one is taken as it is.
        check: Whether to verify the plan first. One that was just made for this fleet has been verified.

    Raises:
        InputError: The plan has no waves, or breaks a rule of this fleet.
    """
    if plan.waves is None or not (plan.succeeded or plan.status == "partial"):
        raise InputError(
            f"the plan is {plan.status}{' but has no waves' if plan.succeeded else ''}, so it leads nowhere"
        )
    if check and (violations := broken_rules(fleet, plan)):
        raise InputError(*(f"the plan does not hold for this fleet: {each.message}" for each in violations))
    declared = resolve_fleet(fleet).spec
    recorder = Recorder(Sources(declared, None, fleet), plan, moved_unready(declared, plan))
    orders = {order.name: order for order in plan.buy}
    for wave in plan.waves:
        for action in sorted(wave, key=lambda action: action.action != "stop"):
            if action.action == "buy":
                recorder.buy(orders[action.machine])
            else:
                recorder.act(action)
    return overlay(declared, recorder.state()).fleet
