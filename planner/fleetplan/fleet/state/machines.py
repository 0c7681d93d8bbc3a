"""A fleet's machines, offers and reservations once its state is taken into account."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from fleetplan_models.commitments import Commitment, Reservation
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Hardware, InstanceType, Machine
from fleetplan_models.plan import Purchase
from fleetplan_models.quantities import BUILT_IN_KEYS
from fleetplan_models.state import State
from fleetplan_models.workload import Range


def reservation_key(reservation: Reservation) -> str:
    """Return the key under which the state keeps a reservation's chosen count."""
    return f"{reservation.instance_type}/{reservation.zone or ''}/{reservation.price.normalize():f}"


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


def _bought_machine(order: Purchase, withdrawn: InstanceType | None) -> Machine:
    """Return a purchase as a machine. If its type is no longer on offer, it keeps all that the type said."""
    fields: dict[str, object] = {}
    if withdrawn:
        fields = {
            name: getattr(withdrawn, name) for name in Hardware.model_fields if name in withdrawn.model_fields_set
        }
        if order.market == "spot":
            fields |= {"price": withdrawn.spot_price, "price_per_month": None}
    return Machine.model_validate(fields | order.model_dump(exclude_none=True))


def machines_with(fleet: Fleet, state: State) -> tuple[Machine, ...]:
    """Return the declared machines that are not released, then the bought ones that the fleet does not declare."""
    released = set(state.released)
    machines = [machine for entry in fleet.machines for machine in _without(entry, released)]
    declared = {name for entry in machines for name in entry.names}
    on_offer = {kind.name for kind in fleet.instance_types}
    withdrawn = {kind.name: kind for kind in state.instance_types if kind.name not in on_offer}
    for order in state.bought:
        if order.name not in declared:
            machines.append(_bought_machine(order, withdrawn.get(order.instance_type)))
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


def _at_least_chosen(commitment: Commitment, chosen: Mapping[str, list[int]]) -> Commitment:
    """Raise a range's minimum to the next count that was chosen for it, which is then used up."""
    if not isinstance(commitment, Reservation) or not isinstance(commitment.count, Range):
        return commitment
    counts = chosen.get(reservation_key(commitment))
    if not counts:
        return commitment
    span = commitment.count
    least = min(span.max, max(span.min, counts.pop(0)))
    return commitment.model_copy(update={"count": Range(min=least, max=span.max)})


def commitments_with(fleet: Fleet, state: State) -> tuple[Commitment, ...]:
    """Return the commitments. A count that was chosen within a range cannot be taken back."""
    chosen = {key: list(counts) for key, counts in state.commit.items()}
    return tuple(_at_least_chosen(commitment, chosen) for commitment in fleet.commitments)
