"""What may be bought: each type in each of its zones and markets, and into each pool that takes it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import get_args

from fleetplan.fleet.resolve.machines import MachineResolver, list_price, region_of
from fleetplan_models.base import matches
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_OFFERS
from fleetplan_models.machine import InstanceType, Machine, Market
from fleetplan_models.pool import Pool
from fleetplan_models.resolved import ResolvedMachine


def _offers_of(kind: InstanceType, resolver: MachineResolver) -> Iterator[ResolvedMachine]:
    """Yield one offer for each zone and market in which a type has a price."""
    template = replace(resolver.describe(Machine(name=kind.name, instance_type=kind.name)), name="", entry=None)
    labels = {"on-demand": kind.labels, "spot": kind.labels | kind.spot_labels}
    for zone, market in product(kind.sold_in or (None,), get_args(Market)):
        if (price := list_price(kind, zone, market)) is not None:
            region = region_of(kind, zone)
            yield replace(template, zone=zone, region=region, market=market, price=price, labels=labels[market])


def _takes(pool: Pool, offer: ResolvedMachine) -> bool:
    in_zone = pool.zones is None or matches(offer.zone or "", pool.zones)
    return in_zone and (pool.markets is None or offer.market in pool.markets)


def joined_to(pool: Pool, machine: ResolvedMachine) -> ResolvedMachine:
    """Return a machine as it is once bought into a pool."""
    labels = {**machine.labels, **pool.labels}
    if machine.market == "spot":
        labels |= pool.spot_labels
    return replace(machine, pool=pool.name, labels=labels, taints=tuple(dict.fromkeys(machine.taints + pool.taints)))


def _pool_offers(pool: Pool, by_type: dict[str, list[ResolvedMachine]]) -> Iterator[ResolvedMachine]:
    # An importer lists hundreds of types by name, and these need no matching.
    named = {name for name in pool.types or () if name in by_type}
    patterns = ("*",) if pool.types is None else [name for name in pool.types if name not in named]
    for name, offers in by_type.items():
        if name in named or matches(name, patterns):
            yield from (joined_to(pool, offer) for offer in offers if _takes(pool, offer))


def resolve_offers(fleet: Fleet, resolver: MachineResolver) -> tuple[ResolvedMachine, ...]:
    """Return every offer of a fleet. Once it declares a pool, each offer belongs to one."""
    by_type = {kind.name: list(_offers_of(kind, resolver)) for kind in fleet.instance_types if kind.on_offer}
    if not fleet.pools:
        return tuple(offer for offers in by_type.values() for offer in offers)
    every = (offer for pool in fleet.pools for offer in _pool_offers(pool, by_type))
    offers = tuple(islice(every, MAX_OFFERS + 1))
    if len(offers) > MAX_OFFERS:
        file, field = fleet.locate("pools")
        message = f"their offers (pools times types times zones times markets) are past the limit of {MAX_OFFERS:,}"
        raise InputError(Diagnostic(file=file, field=field, message=f"{message}; narrow each with `types`"))
    return offers
