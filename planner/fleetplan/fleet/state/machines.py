"""A fleet's machines and offers once its state is taken into account."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from fleetplan_models.commitments import Commitment, Reservation
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Hardware, InstanceType, Machine, ZonePrice
from fleetplan_models.quantities import BUILT_IN_KEYS
from fleetplan_models.state import Bought, State


def declared_names(fleet: Fleet) -> set[str]:
    """Return the name of each machine of a fleet."""
    return {name for entry in fleet.machines for name in entry.names}


def _without(entry: Machine, released: set[str]) -> Iterator[Machine]:
    """Yield an entry whole, or if some of its machines are released, the others one by one."""
    if released.isdisjoint(entry.names):
        yield entry
        return
    for name in entry.names:
        if name not in released:
            yield entry.model_copy(update={"name": name, "count": None})


def _vocabulary(entry: Machine | InstanceType) -> set[tuple[str, str]]:
    """Return the resources, provider keys and type that an entry lets a workload name."""
    words = {("resource", key) for key in entry.allocatable or () if key not in BUILT_IN_KEYS}
    words.update(("spec", key) for key in entry.provider_spec)
    if type_name := entry.instance_type if isinstance(entry, Machine) else entry.name:
        words.add(("type", type_name))
    return words


def _placeholders(fleet: Fleet, machines: Sequence[Machine]) -> Iterator[Machine]:
    """Yield entries of no machines, so that the fleet may go on naming what only released machines had."""
    known = set().union(*map(_vocabulary, machines), *map(_vocabulary, fleet.instance_types))
    for entry in fleet.machines:
        words = _vocabulary(entry)
        if not words <= known:
            known |= words
            yield entry.model_copy(update={"name": f"{entry.name} (released)", "count": 0})


def reserved_types(fleet: Fleet, deals: Sequence[Commitment]) -> Iterator[Machine]:
    """Yield entries of no machines, so that reservations may go on naming types that the fleet has dropped."""
    known = {kind.name for kind in fleet.instance_types} | {entry.instance_type for entry in fleet.machines}
    for name in sorted({deal.instance_type for deal in deals if isinstance(deal, Reservation)} - known):
        yield Machine(name=f"{name} (reserved)", count=0, instance_type=name, allocatable={})


def _as_withdrawn(order: Bought, kind: InstanceType) -> dict[str, Any]:
    """Return all that a type which the fleet has dropped said of a machine."""
    fields = {name: getattr(kind, name) for name in Hardware.model_fields if name in kind.model_fields_set}
    local = kind.zone_prices.get(order.zone or "", ZonePrice())
    if order.market == "spot":
        fields |= {"price": kind.spot_price if local.spot_price is None else local.spot_price, "price_per_month": None}
    elif local.price is not None:
        fields |= {"price": local.price, "price_per_month": None}
    if local.region:
        fields["region"] = local.region
    if order.market == "spot" and kind.spot_labels:
        fields["labels"] = kind.labels | kind.spot_labels
    return fields


def _from_pool(order: Bought, kind: InstanceType) -> dict[str, Any]:
    """Return the labels and taints of a machine whose pool added to those of its type."""
    fields: dict[str, Any] = {}
    if order.labels:
        fields["labels"] = kind.labels | (kind.spot_labels if order.market == "spot" else {}) | order.labels
    if order.taints:
        fields["taints"] = tuple(dict.fromkeys(kind.taints + order.taints))
    return fields


def _bought_machines(fleet: Fleet, state: State) -> Iterator[Machine]:
    """Yield the purchases as machines. One whose type or pool the fleet has dropped keeps what that gave it."""
    declared = {kind.name: kind for kind in fleet.instance_types}
    recorded = {kind.name: kind for kind in state.instance_types}
    pools = {pool.name for pool in fleet.pools}
    for order in state.bought:
        fields: dict[str, Any] = {}
        if kind := declared.get(order.instance_type):
            fields = _from_pool(order, kind)
        elif kind := recorded.get(order.instance_type):
            fields = _as_withdrawn(order, kind) | _from_pool(order, kind)
        unsaid = {"labels", "taints"} if order.pool in pools else {"labels", "taints", "pool"}
        yield Machine.model_validate(fields | order.model_dump(exclude_none=True, exclude=unsaid))


def machines_with(fleet: Fleet, state: State) -> tuple[Machine, ...]:
    """Return the declared machines that are not released, then the bought ones that the fleet does not declare."""
    released = set(state.released)
    machines = [machine for entry in fleet.machines for machine in _without(entry, released)]
    declared = {name for entry in machines for name in entry.names}
    machines += [machine for machine in _bought_machines(fleet, state) if machine.name not in declared]
    placeholders = tuple(_placeholders(fleet, machines)) if released else ()
    return (*machines, *placeholders)


def _less_bought(kind: InstanceType, bought: int) -> InstanceType:
    if not kind.max_count or not bought:
        return kind
    return kind.model_copy(update={"max_count": max(0, kind.max_count - bought)})


def types_with(fleet: Fleet, state: State) -> tuple[InstanceType, ...]:
    """Return the offers. What was bought counts against `max_count` for as long as it is kept."""
    bought = Counter(order.instance_type for order in state.bought)
    return tuple(_less_bought(kind, bought[kind.name]) for kind in fleet.instance_types)
