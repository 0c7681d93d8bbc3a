"""Expand counts, fill machines from their instance types, and list what is on offer."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from fleetplan_models.machine import HOURS_PER_MONTH, Hardware, InstanceType, Machine
from fleetplan_models.quantities import amounts
from fleetplan_models.resolved import ResolvedMachine


def _hourly(hardware: Hardware) -> Fraction | None:
    if hardware.price_per_month is not None:
        return Fraction(hardware.price_per_month) / HOURS_PER_MONTH
    return None if hardware.price is None else Fraction(hardware.price)


def _describe(machine: Machine, kind: InstanceType | None) -> ResolvedMachine:
    fields = vars(machine)
    if kind is not None:
        fields = vars(kind) | {name: fields[name] for name in machine.model_fields_set if fields[name] is not None}
    price = _hourly(machine)
    if price is None and kind is not None:
        price = Fraction(kind.spot_price) if machine.market == "spot" and kind.spot_price is not None else _hourly(kind)
    allocatable = None if fields["allocatable"] is None else amounts(fields["allocatable"], math.floor)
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
        nominal=(allocatable or {}) | amounts(fields["nominal"], math.floor),
        committed=amounts(fields["committed"]),
        gpu_count=gpus.count if gpus else 0,
        gpu_model=gpus.model if gpus else None,
        price=price,
        market=machine.market,
        keep=machine.keep,
    )


def resolve_machines(entry: Machine, types: Mapping[str, InstanceType]) -> list[ResolvedMachine]:
    machine = _describe(entry, types.get(entry.instance_type or ""))
    return [machine] if entry.count is None else [replace(machine, name=name) for name in entry.names]


def resolve_offers(kind: InstanceType) -> Iterator[ResolvedMachine]:
    """Yield one offer per zone and market. A type is on offer only in the markets where it has a price."""
    template = _describe(Machine(name=kind.name, instance_type=kind.name), kind)
    for zone in dict.fromkeys(kind.zones) or (kind.zone,):
        if template.price is not None:
            yield replace(template, name="", entry=None, zone=zone)
        if kind.spot_price is not None:
            yield replace(template, name="", entry=None, zone=zone, market="spot", price=Fraction(kind.spot_price))
