"""What several checks need to know of a fleet, worked out once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fleetplan_models.errors import Diagnostic
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_MACHINES
from fleetplan_models.machine import Hardware, InstanceType, Machine
from fleetplan_models.quantities import resource_of
from fleetplan_models.workload import Workload

FIELD_DOMAINS = ("zone", "region", "provider")


def entry_keys(names: Iterable[str]) -> Iterator[str]:
    """Yield the key under which each entry is located: its name, and `name#2` for a second of that name."""
    seen: dict[str, int] = {}
    for name in names:
        key = name
        while key in seen:
            seen[name] += 1
            key = f"{name}#{seen[name]}"
        seen[key] = 1
        yield key


@dataclass
class Gaps:
    """What was left out of a fleet because it was malformed. Checks that would need it keep quiet."""

    _places: set[tuple[str, str | None, str]] = field(default_factory=set)

    def add(self, section: str = "", key: str = "", field: str = "") -> None:
        """Note a field of an entry (`gpus`, `labels.rack`), an entry, a section, or with no arguments a whole file."""
        self._places |= {(section, key, field), (section, None, field)}

    def touch(self, section: str, *fields: str, key: str | None = None) -> bool:
        """Whether any of the fields may be missing from one entry of a section, or with no key from any entry."""
        if key is None and ("", None, "") in self._places:
            return True
        return any((section, key, name) in self._places for name in ("", *fields))

    def touch_hardware(self, *fields: str) -> bool:
        return self.touch("machines", *fields) or self.touch("instance_types", *fields)


@dataclass(frozen=True)
class Survey:
    """A fleet's entries by the keys that locate them, for the checks to share."""

    fleet: Fleet
    gaps: Gaps = field(default_factory=Gaps)

    def at(self, section: str, key: str, field: str, message: str) -> Diagnostic:
        origin = self.fleet.locate(section, key, field)
        return Diagnostic(file=origin.file, field=origin.field or None, message=message)

    @cached_property
    def machines(self) -> dict[str, Machine]:
        return dict(zip(entry_keys(entry.name for entry in self.fleet.machines), self.fleet.machines, strict=True))

    @cached_property
    def types(self) -> dict[str, InstanceType]:
        types = self.fleet.instance_types
        return dict(zip(entry_keys(entry.name for entry in types), types, strict=True))

    @cached_property
    def workloads(self) -> dict[str, Workload]:
        return dict(zip(entry_keys(entry.name for entry in self.fleet.workloads), self.fleet.workloads, strict=True))

    @cached_property
    def hardware(self) -> list[tuple[str, str, Hardware]]:
        """The section, key and entry of every machine entry and instance type."""
        return [
            *(("machines", key, entry) for key, entry in self.machines.items()),
            *(("instance_types", key, entry) for key, entry in self.types.items()),
        ]

    @cached_property
    def machine_total(self) -> int:
        return sum(1 if entry.count is None else entry.count for entry in self.fleet.machines)

    @cached_property
    def declared_by(self) -> dict[str, str]:
        """The key of the first entry that declares each machine. Empty past the limit, where nothing is expanded."""
        if self.machine_total > MAX_MACHINES:
            return {}
        return {name: key for key, entry in reversed(self.machines.items()) for name in entry.names}

    @cached_property
    def resources(self) -> set[str]:
        """What workloads may ask for."""
        listed = {key for _, _, entry in self.hardware for key in entry.allocatable or entry.nominal}
        return {"cpu", "memory", "disk", "gpu", *map(resource_of, listed)}

    def described(self, entry: Hardware, name: str) -> Any:
        """Return a field of an entry, which a machine that does not give it takes from its instance type."""
        value = getattr(entry, name)
        kind = self.types.get(vars(entry).get("instance_type") or "") if self.types else None
        return value if kind is None or (value is not None and name in entry.model_fields_set) else getattr(kind, name)

    def size(self, entry: Hardware) -> Any:
        """Return what an entry has for replicas, as it is written, or None if it is unsized."""
        allocatable = self.described(entry, "allocatable")
        return self.described(entry, "nominal") or None if allocatable is None else allocatable

    @cached_property
    def pool_labels(self) -> set[tuple[str, str]]:
        """Every label that a machine gains by being bought into some pool."""
        return {label for pool in self.fleet.pools for label in (*pool.labels.items(), *pool.spot_labels.items())}

    def in_doubt(self, section: str, key: str, *fields: str) -> bool:
        """Whether `described` may be wrong because something malformed was left out."""
        if self.gaps.touch(section, *fields, "instance_type", key=key):
            return True
        inherits = section == "machines" and self.machines[key].instance_type is not None
        return inherits and (self.gaps.touch("instance_types", *fields, "name") or self.gaps.touch("catalogs"))

    def domains(self, entry: Hardware, over: str) -> tuple[str, ...]:
        """Return the domains that an entry's machines lie in. Over `machine`, its name stands for them."""
        if over == "machine":
            return (entry.name,)
        if over == "zone" and isinstance(entry, InstanceType):
            return entry.sold_in
        if over == "region" and isinstance(entry, InstanceType) and entry.zone_prices:
            regions = (entry.region, *(zone.region for zone in entry.zone_prices.values()))
            return tuple(dict.fromkeys(filter(None, regions)))
        value = self.described(entry, over) if over in FIELD_DOMAINS else self.described(entry, "labels").get(over)
        return () if value is None else (value,)


def markets(kind: InstanceType) -> int:
    """Return the number of markets in which a type is on offer."""
    local = kind.zone_prices.values()
    on_demand = (kind.price, kind.price_per_month, *(zone.price for zone in local))
    spot = (kind.spot_price, *(zone.spot_price for zone in local))
    priced = [prices for prices in (on_demand, spot) if any(price is not None for price in prices)]
    return len(priced) if kind.on_offer else 0
