"""A fleet's machines and offers, one by one, and how an edit chooses among them."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, StrictBool, StrictInt

from fleetplan_models.base import Months, Name, Number
from fleetplan_models.edits.base import Facts, Match, NoMatchError, Patterns
from fleetplan_models.edits.offers import Offer, Price, listed_price, offers_of
from fleetplan_models.errors import InputError
from fleetplan_models.limits import MAX_MACHINES
from fleetplan_models.machine import Gpus, Hardware, InstanceType, Machine
from fleetplan_models.quantities import Capacity, Demand, amounts

if TYPE_CHECKING:
    from fleetplan_models.fleet import Fleet

_SIZES = ("allocatable", "nominal", "committed", "soft_limit")


def types_of(fleet: "Fleet") -> dict[str | None, InstanceType]:
    if fleet.catalogs:
        raise InputError("the fleet's price lists are not read yet; open it with `load` before you edit its machines")
    return {kind.name: kind for kind in fleet.instance_types}


def own_price(machine: Machine, kind: InstanceType | None) -> Price:
    """Return the field that prices a machine, be it its own or its type's; nothing if it has no price."""
    for key in ("price", "price_per_month"):
        if (price := getattr(machine, key)) is not None:
            return {key: price}
    if kind is None:
        return {}
    zone = machine.zone or kind.zone
    return listed_price(kind, zone, machine.market) or listed_price(kind, zone, "on-demand")


def _inherited(machine: Machine, kind: InstanceType) -> dict[str, Any]:
    fields = {key: getattr(kind, key) for key in Hardware.model_fields}
    if (local := kind.zone_prices.get(machine.zone or kind.zone or "")) and local.region:
        fields["region"] = local.region
    if machine.market == "spot":
        fields["labels"] = kind.labels | kind.spot_labels
    return fields


def facts_of(machine: Machine, kind: InstanceType | None) -> dict[str, Any]:
    """Return a machine's fields, filled in from its type."""
    facts = dict(machine)
    if kind is not None:
        given = {key: facts[key] for key in machine.model_fields_set if facts[key] is not None}
        facts |= _inherited(machine, kind) | given
    facts |= {key: amounts(facts[key] or {}, math.floor) for key in _SIZES}
    facts["allocatable"] = facts["allocatable"] or facts["nominal"]
    facts["nominal"] = facts["allocatable"] | facts["nominal"]
    facts |= {"price": None, "price_per_month": None, **own_price(machine, kind)}
    return facts | {"gpus": dict(facts["gpus"] or ())}


def declared_facts(fleet: "Fleet") -> dict[str, Facts]:
    """Return each machine's facts. It answers to its own name and to its entry's."""
    if sum(1 if entry.count is None else entry.count for entry in fleet.machines) > MAX_MACHINES:
        raise InputError(f"the fleet is past the limit of {MAX_MACHINES:,} machines")
    types = types_of(fleet)
    entries = ((entry, facts_of(entry, types.get(entry.instance_type))) for entry in fleet.machines)
    return {name: facts | {"name": (name, entry.name)} for entry, facts in entries for name in entry.names}


def offer_facts(fleet: "Fleet") -> dict[Offer, Facts]:
    """Return the facts of the machine that each offer would give. It has no name."""
    types, pools = types_of(fleet), {pool.name: pool for pool in fleet.pools}
    found: dict[Offer, Facts] = {}
    for offer in offers_of(fleet):
        machine = Machine(name=offer.kind, instance_type=offer.kind, zone=offer.zone, market=offer.market)
        facts: dict[str, Any] = facts_of(machine, types[offer.kind]) | {"name": None, "pool": offer.pool}
        if pool := pools.get(offer.pool or ""):
            facts["labels"] = facts["labels"] | pool.labels | (pool.spot_labels if offer.market == "spot" else {})
            facts["taints"] += pool.taints
        found[offer] = facts
    return found


class MachineMatch(Match):
    """Chooses machines and offers by any field, be it their own or their type's."""

    name: Patterns | None = None
    provider: Patterns | None = None
    region: Patterns | None = None
    zone: Patterns | None = None
    arch: Patterns | None = None
    instance_type: Patterns | None = None
    market: Patterns | None = None
    pool: Patterns | None = None
    mesh_tags: Patterns | None = None
    taints: Patterns | None = None
    sovereign_group: Patterns | None = None
    sovereign_role: Patterns | None = None
    labels: dict[Name, Patterns] | None = None
    provider_spec: dict[Name, Patterns | StrictInt | float] | None = None
    allocatable: Capacity | None = None
    nominal: Capacity | None = None
    committed: Demand | None = None
    soft_limit: Capacity | None = None
    gpus: Gpus | dict[Name, Name] | None = None
    performance: Number | None = None
    price: Number | None = None
    price_per_month: Number | None = None
    keep: StrictBool | None = None
    down: StrictBool | None = None
    retires_after_month: Months | None = None
    # Only the first so many that match, in declaration order, and no offer.
    first: Annotated[StrictInt, Field(ge=1)] | None = None

    noun: ClassVar[str] = "machine"
    criteria: ClassVar[tuple[str, ...]] = (
        *("name", "provider", "region", "zone", "arch", "instance_type", "market", "pool", "mesh_tags", "taints"),
        *("sovereign_group", "sovereign_role", "labels", "provider_spec", *_SIZES, "gpus", "performance"),
        *("price", "price_per_month", "keep", "down", "retires_after_month"),
    )

    def wanted(self) -> dict[str, Any]:
        wanted = super().wanted()
        wanted |= {key: amounts(wanted[key], math.floor) for key in _SIZES if key in wanted}
        if isinstance(self.gpus, Gpus):
            wanted["gpus"] = self.gpus.model_dump(exclude_none=True)
        return wanted

    def pick(self, fleet: "Fleet", *, offers: bool) -> tuple[set[str], set[Offer]]:
        """Return the machines that match, and the offers if asked. Raise NoMatchError if there are none."""
        machines = declared_facts(fleet)
        on_offer = offer_facts(fleet) if offers and self.first is None else {}
        keys: list[str | Offer] = [*machines, *on_offer]
        chosen = [keys[position] for position in self.choose([*machines.values(), *on_offer.values()])]
        if self.first is not None and len(chosen) < self.first:
            message = f"asks for the first {self.first} machines, but only {len(chosen)} match"
            raise NoMatchError(message, rest={"first": len(chosen)})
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
