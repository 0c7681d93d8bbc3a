"""Set a plan's end state beside the fleet that it was made for."""

from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.words import listed


def has_end_state(plan: Plan) -> bool:
    """Whether the plan places anything, be it only a part of the fleet."""
    return plan.succeeded or plan.status == "partial"


def _offers(fleet: ResolvedFleet) -> dict[tuple[str | None, ...], ResolvedMachine]:
    return {(offer.instance_type, offer.zone, offer.market): offer for offer in fleet.offers}


def bought_machines(fleet: ResolvedFleet, plan: Plan) -> dict[str, ResolvedMachine]:
    """Return the offer behind each purchase, by the new machine's name."""
    offers = _offers(fleet)
    return {bought.name: offers[bought.instance_type, bought.zone, bought.market] for bought in plan.buy}


def _unknown_names(fleet: ResolvedFleet, plan: Plan) -> list[str]:
    on = {*fleet.machine_index, *(bought.name for bought in plan.buy)}.difference(plan.release)
    used = set[str]().union(*plan.placement.values())
    offers = _offers(fleet)
    return [
        *sorted(plan.placement.keys() - fleet.workload_index.keys()),
        *sorted(used - on),
        *(name for name in plan.release if name not in fleet.machine_index),
        *(bought.name for bought in plan.buy if (bought.instance_type, bought.zone, bought.market) not in offers),
    ]


def fleet_of(plan: Plan) -> Fleet:
    """Return the fleet that a plan remembers. Raise InputError if it has none, or one that it does not fit."""
    if plan.fleet is None:
        raise InputError("this compares the plan with its fleet, which it does not know; use plan.with_fleet(fleet)")
    if unknown := _unknown_names(resolve_fleet(plan.fleet), plan):
        raise InputError(f"the plan was made for another fleet: this one has no {listed(unknown)}")
    return plan.fleet
