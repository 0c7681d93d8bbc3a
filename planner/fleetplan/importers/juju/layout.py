"""Say in a fleet's terms which units share a machine, and which have one to themselves.

A machine is *fixed* if the bundle decides what is on it. Units are held to a fixed machine by name if the fleet
declares it, and otherwise by co-location with a workload that stands for it. Other units are *free*.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fleetplan.importers.fields import non_empty
from fleetplan.importers.juju.affinities import APPLICATION
from fleetplan.importers.juju.needs import DEFAULT_MEMORY, Needs, written
from fleetplan.importers.juju.units import JujuMachine, Unit
from fleetplan_models.machine import Machine
from fleetplan_models.workload import Workload

# On every workload: "machine" if it stands for a whole machine, else "unit".
ROLE = "juju"
MACHINE_ID = "juju-machine"
WHOLE_MACHINES = {"selector": {"labels": {ROLE: "machine"}}}
UNOCCUPIED = {"key": MACHINE_ID, "operator": "DoesNotExist"}
_EVERYTHING = {"selector": {"match": [{"key": ROLE, "operator": "Exists"}]}}


def _take_zone(machine: JujuMachine, zones: Sequence[str], units_in: Counter[tuple[str, str]]) -> str | None:
    """Return the zone with the fewest units of a machine's applications, and count its units there."""
    applications = {unit.application for unit in machine.units}
    zone = min(zones, key=lambda zone: sum(units_in[name, zone] for name in applications), default=None)
    if zone is not None:
        units_in.update((unit.application, zone) for unit in machine.units)
    return zone


@dataclass
class Layout:
    """Turns Juju's machines and their units into a fleet's machines and workloads."""

    machines: Sequence[JujuMachine]
    # By application, in the bundle's order, and by the id of a declared machine.
    applications: Mapping[str, Needs]
    declared: Mapping[str, Needs]
    pack: bool
    buying: bool
    # The node labels that each application of a Kubernetes bundle asks for; None for any other bundle.
    node_labels: Mapping[str, dict[str, str]] | None = None
    # Whether the machines to buy lie in several zones.
    zoned: bool = False
    # Whether the model has machines already. New units take an empty one, or a new one.
    existing: bool = False

    @cached_property
    def _machines_of(self) -> dict[str, dict[Unit, JujuMachine]]:
        found: dict[str, dict[Unit, JujuMachine]] = defaultdict(dict)
        for machine in self.machines:
            for unit in machine.units:
                found[unit.application][unit] = machine
        return found

    @cached_property
    def _placed(self) -> set[str]:
        return {unit.application for machine in self.machines if machine.shared for unit in machine.units}

    def _fixed(self, machine: JujuMachine) -> bool:
        return machine.founder is None or machine.founder.application in self._placed

    def _needs(self, machine: JujuMachine) -> Needs:
        return self.applications[machine.founder.application] if machine.founder else self.declared[machine.id]

    def _requested(self, machine: JujuMachine) -> Counter[str]:
        """Return what the units on a machine request between them."""
        total: Counter[str] = Counter()
        if self.pack:
            for unit in machine.units:
                total.update(self.applications[unit.application].sizes)
        return total

    def fleet_machines(self) -> Iterator[Machine]:
        """Yield the machines that Juju would create, each as large as is asked of it."""
        units_in: Counter[tuple[str, str]] = Counter()
        for machine in self.machines:
            needs = self._needs(machine)
            sizes = Counter(needs.sizes) | self._requested(machine)
            labels = {test.key: test.values[0] for test in needs.affinities.nodes if test.operator == "In"}
            if self.node_labels and machine.founder:
                labels |= self.node_labels[machine.founder.application]
            yield Machine(
                **non_empty(
                    name=machine.name,
                    zone=_take_zone(machine, needs.zones, units_in),
                    arch=needs.arch,
                    instance_type=needs.instance_type,
                    mesh_tags=needs.tags,
                    labels={MACHINE_ID: machine.id} if self._fixed(machine) else labels,
                    allocatable=written(dict(sizes)) or written({"memory": DEFAULT_MEMORY}),
                )
            )

    def workloads(self) -> Iterator[tuple[Workload, str]]:
        """Yield each workload, with the application or the machine id that it comes from."""
        for name in self.applications:
            for fields in self._placed_units(name) if name in self._placed else [self._free_units(name)]:
                yield Workload(**fields), name
        if self.buying:
            for machine in filter(self._fixed, self.machines):
                yield (
                    Workload(**self._stand_in(machine)),
                    machine.founder.application if machine.founder else machine.id,
                )

    def _whole_machine(self, needs: Needs, *, alone: bool) -> dict[str, Any]:
        return non_empty(
            **needs.layer(with_sizes=True),
            labels={ROLE: "machine"},
            # The provider's language has no word for a disk's size.
            requests=needs.instance_type and written(needs.sizes),
            required=non_empty(zones=needs.zones, mesh_tags=needs.tags),
            separate_from=[_EVERYTHING if alone else WHOLE_MACHINES],
        )

    def _stand_in(self, machine: JujuMachine) -> dict[str, Any]:
        needs = self._needs(machine)
        fields = self._whole_machine(needs, alone=False)
        if self.pack:
            # It keeps the rest of its size from the units that are packed in beside it.
            rest = written(dict(Counter(needs.sizes) - self._requested(machine)))
            fields = non_empty(**fields | {"requests": rest})
        return fields | {"name": machine.name, "labels": {ROLE: "machine", MACHINE_ID: machine.id}}

    def _free_units(self, name: str) -> dict[str, Any]:
        needs, count = self.applications[name], len(self._machines_of[name])
        if not count:
            return {"name": name, "replicas": 0, **needs.layer(with_sizes=True)}
        if self.pack and not needs.instance_type:
            fields = non_empty(
                **needs.layer(with_sizes=False),
                labels={ROLE: "unit"},
                requests=written(needs.sizes),
                max_per_machine=self.node_labels is not None and "any",
            )
        else:
            # A type has no size to request, so even with `pack` its unit takes the whole machine.
            fields = self._whole_machine(needs, alone=self.pack)
        required = non_empty(
            zones=needs.zones, mesh_tags=needs.tags, labels=self.node_labels and self.node_labels[name]
        )
        # Free units keep off the fixed machines.
        some_are_fixed = self.existing or (not self.buying and bool(self._placed or self.declared))
        required |= non_empty(match=[*needs.affinities.nodes, *([UNOCCUPIED] if some_are_fixed else [])])
        if self.node_labels is None:
            fields |= self._spread(count, soft=self.existing)
        else:
            fields["labels"] |= {APPLICATION: name}
            fields |= non_empty(
                colocate_with=needs.affinities.colocate_with, separate_from=needs.affinities.separate_from
            )
        return {"name": name, "replicas": count, **fields, **non_empty(required=required)}

    def _spread(self, count: int, *, soft: bool) -> dict[str, Any]:
        """Juju starts each machine in the zone that has the fewest of its application's units."""
        return {"spread": [non_empty(over="zone", max_skew=1, soft=soft)]} if self.zoned and count > 1 else {}

    def _placed_units(self, name: str) -> Iterator[dict[str, Any]]:
        """One workload says where the units go only if each of their machines has equally many."""
        machines = self._machines_of[name]
        shares = Counter(machines.values())
        common = non_empty(labels={ROLE: "unit"}, requests=self.pack and written(self.applications[name].sizes))
        if len(set(shares.values())) == 1:
            each = len(machines) // len(shares)
            # Applications that share machines cannot always all be even.
            limit = non_empty(max_per_machine=each > 1 and each) | self._spread(len(shares), soft=True)
            yield {"name": name, "replicas": len(machines), **common, **limit, **self._held_to(list(shares))}
        else:
            for unit in sorted(machines):
                yield {"name": str(unit), "service": name, **common, **self._held_to([machines[unit]])}

    def _held_to(self, machines: list[JujuMachine]) -> dict[str, Any]:
        if not self.buying:
            return {"required": {"nodes": [machine.name for machine in machines]}}
        if len(machines) == 1:
            return {"colocate_with": [machines[0].name]}
        one_of = {"key": MACHINE_ID, "values": [machine.id for machine in machines]}
        return {"colocate_with": [{"selector": {"match": [one_of]}}]}
