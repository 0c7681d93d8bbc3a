"""A fleet's machines and offers, one by one, and how an edit chooses among them."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from pydantic import Field, StrictBool, StrictInt

from fleetplan_models.base import Name, Number
from fleetplan_models.edits.base import Facts, Match, Patterns
from fleetplan_models.errors import InputError
from fleetplan_models.limits import MAX_MACHINES
from fleetplan_models.machine import Gpus, Hardware, InstanceType, Machine, Market
from fleetplan_models.quantities import Capacity, Demand, amounts

if TYPE_CHECKING:
    from fleetplan_models.fleet import Fleet

_SIZES = ("allocatable", "nominal", "committed")


def types_of(fleet: "Fleet") -> dict[str | None, InstanceType]:
    if fleet.catalogs:
        raise InputError("the fleet's price lists are not read yet; open it with `load` before you edit its machines")
    return {kind.name: kind for kind in fleet.instance_types}


def own_price(machine: Machine, kind: InstanceType | None) -> dict[str, Decimal]:
    """Return the field that prices a machine, be it its own or its type's; nothing if it has no price."""
    for source in filter(None, (machine, kind)):
        if isinstance(source, InstanceType) and machine.market == "spot" and source.spot_price is not None:
            return {"price": source.spot_price}
        for key in ("price", "price_per_month"):
            if getattr(source, key) is not None:
                return {key: getattr(source, key)}
    return {}


def facts_of(machine: Machine, kind: InstanceType | None) -> dict[str, Any]:
    """Return a machine's fields, filled in from its type."""
    facts = dict(machine)
    if kind is not None:
        given = {key for key in machine.model_fields_set if facts[key] is not None}
        facts |= {key: getattr(kind, key) for key in Hardware.model_fields.keys() - given}
    facts |= {key: amounts(facts[key] or {}, math.floor) for key in _SIZES}
    facts["nominal"] = facts["allocatable"] | facts["nominal"]
    facts |= {"price": None, "price_per_month": None, **own_price(machine, kind)}
    return facts | {"gpus": dict(facts["gpus"] or ())}


class Offer(NamedTuple):
    """One instance type, on sale in one zone and market."""

    kind: str
    zone: str | None
    market: Market


def offers_of(kind: InstanceType) -> Iterator[Offer]:
    for zone in dict.fromkeys(kind.zones) or (kind.zone,):
        if kind.price is not None or kind.price_per_month is not None:
            yield Offer(kind.name, zone, "on-demand")
        if kind.spot_price is not None:
            yield Offer(kind.name, zone, "spot")


def declared_facts(fleet: "Fleet") -> dict[str, Facts]:
    """Return each machine's facts. It answers to its own name and to its entry's."""
    if sum(1 if entry.count is None else entry.count for entry in fleet.machines) > MAX_MACHINES:
        raise InputError(f"the fleet is past the limit of {MAX_MACHINES:,} machines")
    types = types_of(fleet)
    entries = ((entry, facts_of(entry, types.get(entry.instance_type))) for entry in fleet.machines)
    return {name: facts | {"name": (name, entry.name)} for entry, facts in entries for name in entry.names}


def offer_facts(fleet: "Fleet") -> dict[Offer, Facts]:
    return {
        offer: facts_of(Machine(name=kind.name, instance_type=kind.name, zone=offer.zone, market=offer.market), kind)
        | {"name": None}
        for kind in types_of(fleet).values()
        for offer in offers_of(kind)
    }


class MachineMatch(Match):
    """Chooses machines and offers by any field, be it their own or their type's."""

    name: Patterns | None = None
    provider: Patterns | None = None
    region: Patterns | None = None
    zone: Patterns | None = None
    arch: Patterns | None = None
    instance_type: Patterns | None = None
    market: Patterns | None = None
    mesh_tags: Patterns | None = None
    taints: Patterns | None = None
    sovereign_group: Patterns | None = None
    sovereign_role: Patterns | None = None
    labels: dict[Name, Patterns] | None = None
    provider_spec: dict[Name, Patterns | StrictInt | float] | None = None
    allocatable: Capacity | None = None
    nominal: Capacity | None = None
    committed: Demand | None = None
    gpus: Gpus | dict[Name, Name] | None = None
    price: Number | None = None
    price_per_month: Number | None = None
    keep: StrictBool | None = None
    # Only the first so many that match, in declaration order, and no offer.
    first: Annotated[StrictInt, Field(ge=1)] | None = None

    noun: ClassVar[str] = "machine"
    criteria: ClassVar[tuple[str, ...]] = tuple(key for key in Machine.model_fields if key != "count")

    def wanted(self) -> dict[str, Any]:
        wanted = super().wanted()
        wanted |= {key: amounts(wanted[key], math.floor) for key in _SIZES if key in wanted}
        if isinstance(self.gpus, Gpus):
            wanted["gpus"] = self.gpus.model_dump(exclude_none=True)
        return wanted

    def pick(self, fleet: "Fleet", *, offers: bool) -> tuple[set[str], set[Offer]]:
        """Return the machines that match, and the offers if asked. Raise InputError if there are none."""
        machines = declared_facts(fleet)
        on_offer = offer_facts(fleet) if offers and self.first is None else {}
        keys: list[str | Offer] = [*machines, *on_offer]
        chosen = [keys[position] for position in self.choose([*machines.values(), *on_offer.values()])]
        if self.first is not None and len(chosen) < self.first:
            raise InputError(f"asks for the first {self.first} machines, but only {len(chosen)} match")
        chosen = chosen[: self.first]
        return {key for key in chosen if isinstance(key, str)}, {key for key in chosen if isinstance(key, Offer)}


def rewrite(fleet: "Fleet", names: Collection[str], change: Callable[[Machine], Machine]) -> list[Machine]:
    """Return the entries with these machines changed. An entry of which only some are named is split."""
    entries: list[Machine] = []
    for entry in fleet.machines:
        named = [name in names for name in entry.names]
        if all(named) or not any(named):
            entries.append(change(entry) if any(named) else entry)
        else:
            singles = (entry.replace(name=name, count=None) for name in entry.names)
            entries += (change(single) if single.name in names else single for single in singles)
    return entries


def with_own_prices(
    machines: Collection[Machine], types: Mapping[str | None, InstanceType], kinds: Collection[str]
) -> list[Machine]:
    """Write their prices on the machines of these types, so that a change to a type leaves them as they are."""
    return [
        entry.replace(**own_price(entry, types[entry.instance_type])) if entry.instance_type in kinds else entry
        for entry in machines
    ]
