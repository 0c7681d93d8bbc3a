"""What one month hands to the next: the machines that were bought and released, and where each replica runs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.tariffs import Tariff
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import InstanceType, Machine
from fleetplan_models.plan import Plan, Purchase
from fleetplan_models.workload import Workload

# These describe the replicas that ran at the start, and say nothing of later ones.
_OF_THE_START = {"unready": (), "outdated": (), "replica_names": ()}
# A machine that states no more than this is like any that is bought.
_OF_AN_OFFER = {"name", "count", "instance_type", "zone", "market", "price"}


def _as_machine(fleet: Fleet, purchase: Purchase, name: str, keep: bool) -> Machine:
    """Return a purchase as a declared machine. Its price and size stay its type's, so that edits reach them."""
    key = (purchase.instance_type, purchase.zone, purchase.market, purchase.pool)
    offer = next(
        one for one in resolve_fleet(fleet).offers if (one.instance_type, one.zone, one.market, one.pool) == key
    )
    fields = purchase.model_dump(exclude_none=True) | {"name": name, "keep": keep}
    return Machine.model_validate(fields | ({"labels": offer.labels, "taints": offer.taints} if offer.pool else {}))


def _gone_once_released(fleet: Fleet) -> set[str]:
    """Return the machines that are down, or whose like can be bought at any time. Any other is only switched off."""
    resolved = resolve_fleet(fleet)
    plentiful = {kind.name for kind in fleet.instance_types if kind.max_count is None and not kind.lead_time_months}
    on_sale = {(one.pool, Tariff.of(one)) for one in resolved.offers if one.instance_type in plentiful}
    plain = {
        name for entry in fleet.machines if entry.pool or entry.model_fields_set <= _OF_AN_OFFER for name in entry.names
    }
    return {
        machine.name
        for machine in resolved.machines
        if machine.down or (machine.name in plain and (machine.pool, Tariff.of(machine)) in on_sale)
    }


@dataclass(frozen=True)
class Holdings:
    """How a fleet has come to differ from the one that was declared.

    Attributes:
        bought: The machines that were bought, and are still on.
        released: The declared machines that are gone.
        placement: Where each workload runs; None before the first plan.
        devices: The GPU devices of those replicas.
    """

    bought: tuple[Machine, ...] = ()
    released: frozenset[str] = frozenset()
    placement: Mapping[str, tuple[str, ...]] | None = None
    devices: Mapping[str, tuple[tuple[int, ...], ...]] | None = None

    def _names_for(self, fleet: Fleet, purchases: Iterable[Purchase]) -> dict[str, str]:
        """A plan may give a new machine the name of a declared one that is gone."""
        taken = {*self.released, *resolve_fleet(fleet).machine_index, *(machine.name for machine in self.bought)}
        taken |= {name for entry in fleet.machines for name in (entry.name, *entry.names)}
        names = {}
        for purchase in purchases:
            others = (f"{purchase.name}.{number}" for number in count(2))
            names[purchase.name] = purchase.name
            while names[purchase.name] in taken:
                names[purchase.name] = next(others)
            taken.add(names[purchase.name])
        return names

    def with_orders(self, fleet: Fleet, purchases: list[Purchase]) -> "Holdings":
        """Return the holdings with machines that took months to arrive, and so are kept."""
        names = self._names_for(fleet, purchases)
        arrived = (_as_machine(fleet, purchase, names[purchase.name], keep=True) for purchase in purchases)
        return replace(self, bought=(*self.bought, *arrived))

    def after(self, fleet: Fleet, plan: Plan) -> "Holdings":
        """Return the holdings once a plan of that fleet is carried out."""
        names, gone = self._names_for(fleet, plan.buy), set(plan.release)
        kept = [machine for machine in self.bought if machine.name not in gone]
        new = [_as_machine(fleet, purchase, names[purchase.name], keep=False) for purchase in plan.buy]
        declared = gone - {machine.name for machine in self.bought}
        return Holdings(
            bought=(*kept, *new),
            released=self.released | (declared & _gone_once_released(fleet)),
            placement={name: tuple(names.get(each, each) for each in homes) for name, homes in plan.placement.items()},
            devices=plan.gpu_devices,
        )

    def on_sale(self, kind: InstanceType, may_arrive: bool) -> InstanceType:
        """Return a type as it is on offer: less what is already held, and not at all if it cannot arrive."""
        if kind.lead_time_months and not may_arrive:
            return kind.replace(on_offer=False)
        if kind.max_count is None:
            return kind
        held = Counter(machine.instance_type for machine in self.bought)[kind.name]
        return kind.replace(max_count=max(0, kind.max_count - held)) if held else kind

    def running(self, workload: Workload, machines: set[str]) -> Workload:
        """Return a workload with the replicas that the last plan left on the machines that still exist."""
        if self.placement is None or workload.declared_replicas == "every":
            return workload
        homes = self.placement.get(workload.name, ())
        stay = [position for position, name in enumerate(homes) if name in machines]
        devices = (self.devices or {}).get(workload.name) if "gpu" in workload.requests else None
        running = {
            "running": tuple(homes[position] for position in stay),
            "running_devices": tuple(devices[position] for position in stay) if devices else None,
        }
        return workload.model_copy(update=_OF_THE_START | running)
