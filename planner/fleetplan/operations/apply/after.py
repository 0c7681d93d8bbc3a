"""A fleet as it will be once a plan is carried out."""

from collections import Counter
from itertools import chain

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.state.overlay import overlay
from fleetplan.operations.apply.record import Recorder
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
    recorder = Recorder(Sources(declared, None, fleet), plan, Counter())
    for order in plan.buy:
        recorder.buy(order)
    for waves in plan.rounds().values():
        recorder.expect(chain.from_iterable(waves))
        for action in chain.from_iterable(sorted(wave, key=lambda action: action.action != "stop") for wave in waves):
            recorder.act(action)
    return overlay(declared, recorder.state()).fleet
