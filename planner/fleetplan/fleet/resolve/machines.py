"""Expand counts, and fill machines in from their instance types."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import HOURS_PER_MONTH, Hardware, InstanceType, Machine, Market, ZonePrice
from fleetplan_models.quantities import CORES, WHOLE_CPU, amounts, resource_of
from fleetplan_models.resolved import ResolvedMachine

_AS_ELSEWHERE = ZonePrice()


def _hourly(hardware: Hardware) -> Fraction | None:
    if hardware.price_per_month is not None:
        return Fraction(hardware.price_per_month) / HOURS_PER_MONTH
    return None if hardware.price is None else Fraction(hardware.price)


def _local(kind: InstanceType, zone: str | None, region: str | None) -> ZonePrice:
    """Return what differs for a type in a zone, or else in the first zone of that region."""
    if zone in kind.zone_prices:
        return kind.zone_prices[zone]
    return next((local for local in kind.zone_prices.values() if region and local.region == region), _AS_ELSEWHERE)


def list_price(kind: InstanceType, zone: str | None, market: Market, region: str | None = None) -> Fraction | None:
    """Return what a type costs an hour in one place and market, if it has a price there."""
    local = _local(kind, zone, region)
    if market == "spot":
        price = kind.spot_price if local.spot_price is None else local.spot_price
        return None if price is None else Fraction(price)
    return _hourly(kind) if local.price is None else Fraction(local.price)


def region_of(kind: InstanceType, zone: str | None) -> str | None:
    """Return the region of a type's machines in one zone."""
    return _local(kind, zone, None).region or kind.region


def family_of(name: str, kind: InstanceType | None) -> str:
    """Return the family of the type of that name, which need not be declared."""
    return kind.family if kind and kind.family else name.partition(".")[0]


def _price(machine: Machine, kind: InstanceType | None, zone: str | None) -> Fraction | None:
    own = _hourly(machine)
    if own is not None or kind is None:
        return own
    listed = list_price(kind, zone, machine.market, machine.region)
    return list_price(kind, zone, "on-demand", machine.region) if listed is None else listed


def _fields(machine: Machine, kind: InstanceType | None) -> dict[str, Any]:
    """Return a machine's descriptive fields, with those that it leaves out taken from its type."""
    own = vars(machine)
    if kind is None:
        return own
    inherited = vars(kind) | {"region": region_of(kind, machine.zone or kind.zone)}
    if machine.market == "spot":
        inherited["labels"] = kind.labels | kind.spot_labels
    return inherited | {name: own[name] for name in machine.model_fields_set if own[name] is not None}


def _dedicates_cores(fleet: Fleet) -> bool:
    demands = [entry.committed for entry in (*fleet.machines, *fleet.instance_types)]
    for workload in fleet.workloads:
        demands += [workload.requests, *(old.requests for old in workload.outdated)]
    return any(CORES in demand for demand in demands)


class MachineResolver:
    """Describes the machines of one fleet, whose catalogs are expanded."""

    def __init__(self, fleet: Fleet) -> None:
        self._types = {kind.name: kind for kind in fleet.instance_types}
        self._soft_shares = {resource_of(key): Fraction(share) for key, share in fleet.policy.soft_limit.items()}
        self._counts_cores = _dedicates_cores(fleet)

    def machines(self, entry: Machine) -> list[ResolvedMachine]:
        """Return the machines that one entry declares."""
        machine = self.describe(entry)
        return [machine] if entry.count is None else [replace(machine, name=name) for name in entry.names]

    def describe(self, machine: Machine) -> ResolvedMachine:
        """Return one machine of an entry, under the entry's name."""
        kind = self._types.get(machine.instance_type or "")
        fields = _fields(machine, kind)
        nominal = amounts(fields["nominal"], math.floor)
        size = nominal or None if fields["allocatable"] is None else amounts(fields["allocatable"], math.floor)
        allocatable = None if size is None else self._usable(size, fields["performance"])
        gpus = fields["gpus"]
        return ResolvedMachine(
            name=machine.name,
            entry=machine.name,
            provider=fields["provider"],
            region=fields["region"],
            zone=fields["zone"],
            arch=fields["arch"],
            instance_type=machine.instance_type,
            mesh_tags=fields["mesh_tags"],
            taints=fields["taints"],
            labels=fields["labels"],
            provider_spec=fields["provider_spec"],
            sovereign_group=fields["sovereign_group"],
            sovereign_role=fields["sovereign_role"],
            allocatable=allocatable,
            nominal=(size or {}) | nominal,
            committed=amounts(fields["committed"]),
            gpu_count=gpus.count if gpus else 0,
            gpu_model=gpus.model if gpus else None,
            price=_price(machine, kind, fields["zone"]),
            market=machine.market,
            keep=machine.keep,
            pool=machine.pool,
            down=machine.down,
            family=family_of(machine.instance_type, kind) if machine.instance_type else None,
            soft_limit=self._soft_limit(allocatable, fields["soft_limit"]),
        )

    def _usable(self, size: Mapping[str, int], performance: Any) -> dict[str, int]:
        """Return a size in the terms of requests."""
        usable = dict(size)
        listed_cores = usable.pop(CORES, size.get("cpu", 0) // WHOLE_CPU)
        if self._counts_cores:
            usable[CORES] = listed_cores
        if performance is not None and "cpu" in size:
            usable["cpu"] = math.floor(size["cpu"] * Fraction(performance))
        return usable

    def _soft_limit(self, allocatable: Mapping[str, int] | None, own: Mapping[str, Any]) -> dict[str, Fraction]:
        limits = {}
        if allocatable is not None:
            limits = {resource: share * allocatable.get(resource, 0) for resource, share in self._soft_shares.items()}
        stated = amounts(own, math.floor)
        stated.pop(CORES, None)
        return limits | {resource: Fraction(amount) for resource, amount in stated.items()}
