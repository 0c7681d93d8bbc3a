"""Edits of machines, and of what may be bought."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any, ClassVar, Self

from pydantic import StrictBool, model_validator

from fleetplan_models.base import Name, Number
from fleetplan_models.edits.base import AnyFleet, Change, Match, Patterns, Rewrite
from fleetplan_models.edits.stock import (
    MachineMatch,
    Offer,
    facts_of,
    offers_of,
    own_price,
    rewrite,
    types_of,
    with_own_prices,
)
from fleetplan_models.errors import InputError
from fleetplan_models.machine import InstanceType, Machine
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Preference, Required, Workload

DRAINED = "what-if/drained"
_PRICE_KEYS = {"on-demand": ("price", "price_per_month"), "spot": ("spot_price",)}
_MONEY = Decimal("1e-12")


def _withdrawn(kind: InstanceType, offers: Collection[Offer]) -> InstanceType:
    left = [offer for offer in offers_of(kind) if offer not in offers]
    zones = dict.fromkeys(offer.zone for offer in left)
    markets = {offer.market for offer in left}
    if len(left) < len(zones) * len(markets):
        raise InputError(f"{kind.name} cannot leave one market in only some of its zones; add offers = false")
    changes: dict[str, Any] = {key: None for market in _PRICE_KEYS.keys() - markets for key in _PRICE_KEYS[market]}
    return kind.replace(**changes, zones=tuple(zones) if kind.zones and left else kind.zones)


def _without_offers(fleet: AnyFleet, offers: Collection[Offer]) -> AnyFleet:
    kinds = {offer.kind for offer in offers}
    return fleet.replace(
        machines=with_own_prices(fleet.machines, types_of(fleet), kinds),
        instance_types=[_withdrawn(kind, offers) if kind.name in kinds else kind for kind in fleet.instance_types],
    )


def _not_naming(selector: Required | Preference, lost: Collection[str]) -> Required | Preference:
    left = [name for name in selector.nodes if name not in lost]
    if len(left) == len(selector.nodes):
        return selector
    # An empty list would ask nothing, and so free a workload that was tied to the lost machines.
    tied = () if left else (Expression(key="machine", values=selector.nodes),)
    return selector.replace(nodes=left, match=(*selector.match, *tied))


def _bereft(workload: Workload, lost: set[str]) -> Workload:
    named = (*workload.running, *workload.required.nodes, *(name for wish in workload.prefer for name in wish.nodes))
    if lost.isdisjoint(named):
        return workload
    kept = [position for position, name in enumerate(workload.running) if name not in lost]
    return workload.replace(
        running=[workload.running[position] for position in kept],
        running_devices=workload.running_devices and [workload.running_devices[position] for position in kept],
        outdated=[replica for replica in workload.outdated if replica.machine not in lost],
        required=_not_naming(workload.required, lost),
        prefer=[_not_naming(wish, lost) for wish in workload.prefer],
    )


class _OfStock(MachineMatch, Change):
    """An edit of declared machines, and of the offers like them."""

    # Whether the edit also applies to the instance types on offer that match.
    offers: StrictBool = True


class Lose(_OfStock):
    """Removes machines with their replicas."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        self.require_criteria()
        names, offers = self.pick(fleet, offers=self.offers)
        # An entry of no machines still declares its resources, provider keys and type, which the fleet may name.
        machines = rewrite(fleet, names, lambda entry: entry.replace(count=0))
        workloads = [_bereft(workload, names) for workload in fleet.workloads]
        return _without_offers(fleet.replace(machines=machines, workloads=workloads), offers)


class Drain(_OfStock):
    """Has machines emptied of all but daemons, by a taint."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        self.require_criteria()
        names, offers = self.pick(fleet, offers=self.offers)
        types = types_of(fleet)

        def tainted(entry: Machine) -> Machine:
            taints = facts_of(entry, types.get(entry.instance_type))["taints"]
            return entry.replace(taints=list(dict.fromkeys((*taints, DRAINED))))

        def staying(daemon: Workload) -> Workload:
            tolerates = list(dict.fromkeys((*daemon.required.tolerates, DRAINED)))
            return daemon.replace(required=daemon.required.replace(tolerates=tolerates))

        drained = fleet.replace(
            taints={**fleet.taints, DRAINED: "repels"},
            machines=rewrite(fleet, names, tainted),
            workloads=[staying(each) if each.declared_replicas == "every" else each for each in fleet.workloads],
        )
        return _without_offers(drained, offers)


class Reprice(_OfStock):
    """Multiplies prices, or sets an hourly one."""

    # A factor, or a new price per hour.
    by: Number | None = None
    to: Number | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.by is None) == (self.to is None):
            raise ValueError("needs either by, a factor, or to, a price per hour")
        return self

    def _new(self, prices: dict[str, Any], hourly: str = "price") -> dict[str, Any]:
        if self.by is None:
            return {**dict.fromkeys(prices), hourly: self.to}
        return {key: (price * self.by).quantize(_MONEY).normalize() for key, price in prices.items() if price}

    def _repriced(self, kind: InstanceType, offers: Collection[Offer]) -> InstanceType:
        changes: dict[str, Any] = {}
        for market, keys in _PRICE_KEYS.items():
            chosen = [offer in offers for offer in offers_of(kind) if offer.market == market]
            if any(chosen) and not all(chosen):
                raise InputError(f"{kind.name} has one price in all its zones; choose them all, or add offers = false")
            if any(chosen):
                changes |= self._new({key: getattr(kind, key) for key in keys}, keys[0])
        return kind.replace(**changes)

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        names, offers = self.pick(fleet, offers=self.offers)
        types, kinds = types_of(fleet), {offer.kind for offer in offers}
        priced = False

        def repriced(entry: Machine) -> Machine:
            nonlocal priced
            prices = own_price(entry, types.get(entry.instance_type))
            priced |= bool(prices)
            return entry.replace(**self._new(prices))

        machines = with_own_prices(rewrite(fleet, names, repriced), types, kinds)
        if self.by is not None and not priced and not offers:
            raise InputError("matches nothing: none of these machines has a price to multiply")
        kinds_after = [self._repriced(kind, offers) if kind.name in kinds else kind for kind in fleet.instance_types]
        return fleet.replace(machines=machines, instance_types=kinds_after)


class ChangeMachines(MachineMatch, Rewrite):
    """Sets or unsets fields of declared machines."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        names, _ = self.pick(fleet, offers=False)
        return fleet.replace(machines=rewrite(fleet, names, self.rewritten))


class AddMachines(Machine, Change):
    """Declares one more entry of machines."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        return fleet.replace(machines=(*fleet.machines, Machine(**self.given)))


class AddInstanceType(InstanceType, Change):
    """Puts one more type on offer."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        kind = InstanceType(**self.given)
        return fleet.replace(instance_types=(*fleet.instance_types, kind))


class ChangeInstanceTypes(Match, Rewrite):
    """The declared machines of a type follow it, in every field that they do not give themselves."""

    name: Patterns | None = None
    provider: Patterns | None = None
    region: Patterns | None = None
    arch: Patterns | None = None
    labels: dict[Name, Patterns] | None = None

    noun: ClassVar[str] = "instance type"
    criteria: ClassVar[tuple[str, ...]] = ("name", "provider", "region", "arch", "labels")

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        kinds = list(types_of(fleet).values())
        for position in self.choose([dict(kind) for kind in kinds]):
            kinds[position] = self.rewritten(kinds[position])
        return fleet.replace(instance_types=kinds)
