"""Edits of machines, and of what may be bought."""

from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from typing import ClassVar, Self

from pydantic import StrictBool, model_validator

from fleetplan_models.base import Name, Number
from fleetplan_models.edits.base import AnyFleet, Change, Match, NoMatchError, Patterns, Rewrite
from fleetplan_models.edits.offers import HOURS, Offer, money, offers_of, reprice, withdraw
from fleetplan_models.edits.stock import (
    MachineMatch,
    declared_facts,
    facts_of,
    own_price,
    rewrite,
    types_of,
    with_own_prices,
)
from fleetplan_models.machine import InstanceType, Machine
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Preference, Required, Workload

DRAINED = "what-if/drained"
# The lists of a workload that have an entry for each replica that runs.
_BY_REPLICA = ("running", "running_devices", "replica_names")


def _with_shrunk_pools(fleet: AnyFleet, names: Collection[str], offers: Collection[Offer]) -> AnyFleet:
    """A pool that has lost machines and can buy none need keep only those that it has left."""
    facts = declared_facts(fleet)
    left = Counter(machine["pool"] for name, machine in facts.items() if name not in names)
    hit = {facts[name]["pool"] for name in names} | {offer.pool for offer in offers}
    closed = hit - {offer.pool for offer in offers_of(fleet) if offer not in offers}
    pools = [pool.replace(min=min(pool.min, left[pool.name])) if pool.name in closed else pool for pool in fleet.pools]
    return fleet.replace(pools=pools)


def _without_offers(fleet: AnyFleet, offers: Collection[Offer]) -> AnyFleet:
    if not offers:
        return fleet
    machines = with_own_prices(fleet.machines, types_of(fleet), {offer.kind for offer in offers})
    return fleet.replace(machines=machines, **withdraw(fleet, offers))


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
    parallel = {key: values for key in _BY_REPLICA if (values := getattr(workload, key))}
    return workload.replace(
        **{key: [values[position] for position in kept] for key, values in parallel.items()},
        unready=[name for name in workload.unready if name not in lost],
        outdated=[replica for replica in workload.outdated if replica.machine not in lost],
        required=_not_naming(workload.required, lost),
        prefer=[_not_naming(wish, lost) for wish in workload.prefer],
    )


class _OfStock(MachineMatch, Change):
    """An edit of declared machines, and of the offers like them."""

    # Whether the edit also applies to the instance types on offer that match.
    offers: StrictBool = True

    def _take_away(self, fleet: AnyFleet) -> tuple[AnyFleet, set[str]]:
        """Return the fleet with the like of the chosen machines off sale, and the names of those machines."""
        self.require_criteria()
        names, offers = self.pick(fleet, offers=self.offers)
        if self.offers and fleet.pools:
            fleet = _with_shrunk_pools(fleet, names, offers)
        return _without_offers(fleet, offers), names


class Lose(_OfStock):
    """Removes machines with their replicas."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        fleet, names = self._take_away(fleet)
        # An entry of no machines still declares its resources, provider keys and type, which the fleet may name.
        machines = rewrite(fleet, names, lambda entry: entry.replace(count=0))
        workloads = [_bereft(workload, names) for workload in fleet.workloads]
        return fleet.replace(machines=machines, workloads=workloads)


class Drain(_OfStock):
    """Has machines emptied of all but daemons, by a taint."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        fleet, names = self._take_away(fleet)
        types = types_of(fleet)

        def tainted(entry: Machine) -> Machine:
            taints = facts_of(entry, types.get(entry.instance_type))["taints"]
            return entry.replace(taints=list(dict.fromkeys((*taints, DRAINED))))

        def staying(daemon: Workload) -> Workload:
            tolerates = list(dict.fromkeys((*daemon.required.tolerates, DRAINED)))
            return daemon.replace(required=daemon.required.replace(tolerates=tolerates))

        return fleet.replace(
            taints={**fleet.taints, DRAINED: "repels"},
            machines=rewrite(fleet, names, tainted),
            workloads=[staying(each) if each.declared_replicas == "every" else each for each in fleet.workloads],
        )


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

    def _new(self, price: Decimal, hours: int) -> Decimal:
        return money(price * self.by if self.by is not None else (self.to or Decimal(0)) * hours)

    def _repriced(self, entry: Machine, kind: InstanceType | None) -> Machine:
        if self.to is not None:
            return entry.replace(price=self.to, price_per_month=None)
        return entry.replace(**{key: self._new(price, HOURS[key]) for key, price in own_price(entry, kind).items()})

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        names, offers = self.pick(fleet, offers=self.offers)
        types = types_of(fleet)
        chosen = (entry for entry in fleet.machines if not names.isdisjoint(entry.names))
        priced = any(own_price(entry, types.get(entry.instance_type)) for entry in chosen)
        if self.by is not None and not priced and not offers:
            raise NoMatchError("matches nothing: none of these machines has a price to multiply")
        machines = rewrite(fleet, names, lambda entry: self._repriced(entry, types.get(entry.instance_type)))
        return fleet.replace(
            machines=with_own_prices(machines, types, {offer.kind for offer in offers}),
            instance_types=reprice(fleet, offers, self._new),
        )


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
