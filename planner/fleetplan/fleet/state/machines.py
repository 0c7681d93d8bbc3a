"""A fleet's machines, offers and reservations once its state is taken into account."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Hardware, InstanceType, Machine
from fleetplan_models.policy import Commitment, Reservation
from fleetplan_models.quantities import BUILT_IN_KEYS
from fleetplan_models.state import State
from fleetplan_models.workload import Range


def reservation_key(deal: Reservation) -> str:
    return f"{deal.instance_type}/{deal.zone or ''}/{deal.price.normalize():f}"


def declared_names(fleet: Fleet) -> set[str]:
    return {name for entry in fleet.machines for name in entry.names}


def _without(entry: Machine, released: Collection[str]) -> Iterator[Machine]:
    names = entry.names
    if not any(name in released for name in names):
        yield entry
    else:
        yield from (entry.model_copy(update={"name": name, "count": None}) for name in names if name not in released)


def _vocabulary(entry: Hardware) -> set[tuple[str, str]]:
    kind = entry.instance_type if isinstance(entry, Machine) else entry.name
    keys = {("resource", key) for key in entry.allocatable or () if key not in BUILT_IN_KEYS}
    return keys | {("spec", key) for key in entry.provider_spec} | ({("type", kind)} if kind else set())


def _mementos(fleet: Fleet, machines: Sequence[Machine]) -> Iterator[Machine]:
    """Yield entries of no machines, so that the fleet may go on naming what only released machines had."""
    known = set().union(*map(_vocabulary, (*machines, *fleet.instance_types)))
    for entry in fleet.machines:
        if not (words := _vocabulary(entry)) <= known:
            known |= words
            yield entry.model_copy(update={"name": f"{entry.name} (released)", "count": 0})


def machines_with(fleet: Fleet, state: State) -> tuple[Machine, ...]:
    """Return the declared machines that are not released, then the bought ones that the fleet does not declare."""
    released = set(state.released)
    machines = [machine for entry in fleet.machines for machine in _without(entry, released)]
    declared = {name for entry in machines for name in entry.names}
    on_offer = {kind.name for kind in fleet.instance_types}
    withdrawn = {kind.name: kind for kind in state.instance_types if kind.name not in on_offer}
    for order in state.bought:
        fields: dict[str, object] = {}
        if kind := withdrawn.get(order.instance_type):
            fields = {name: getattr(kind, name) for name in Hardware.model_fields if name in kind.model_fields_set}
            if order.market == "spot":
                fields |= {"price": kind.spot_price, "price_per_month": None}
        if order.name not in declared:
            machines.append(Machine.model_validate(fields | order.model_dump(exclude_none=True)))
    return (*machines, *(_mementos(fleet, machines) if released else ()))


def types_with(fleet: Fleet, state: State) -> tuple[InstanceType, ...]:
    """What was bought counts against `max_count` for as long as it is kept."""
    bought = Counter(order.instance_type for order in state.bought)
    return tuple(
        kind.model_copy(update={"max_count": max(0, kind.max_count - bought[kind.name])})
        if kind.max_count and kind.name in bought
        else kind
        for kind in fleet.instance_types
    )


def commitments_with(fleet: Fleet, state: State) -> tuple[Commitment, ...]:
    """A count that was chosen within a range cannot be taken back."""
    chosen = {key: list(counts) for key, counts in state.commit.items()}
    deals = []
    for deal in fleet.commitments:
        if isinstance(deal, Reservation) and isinstance(deal.count, Range) and chosen.get(key := reservation_key(deal)):
            least = min(deal.count.max, max(deal.count.min, chosen[key].pop(0)))
            deal = deal.model_copy(update={"count": Range(min=least, max=deal.count.max)})
        deals.append(deal)
    return tuple(deals)
