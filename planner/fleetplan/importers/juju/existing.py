"""The machines and units of a status, as a fleet's machines and running workloads."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fleetplan.importers.fields import non_empty
from fleetplan.importers.juju.constraints import Constraints, parse_constraints
from fleetplan.importers.juju.layout import MACHINE_ID, ROLE, UNOCCUPIED, WHOLE_MACHINES
from fleetplan.importers.juju.needs import DEFAULT_MEMORY, MILLICORES, Cloud, written
from fleetplan.importers.juju.status import MachineStatus, Status, UnitStatus
from fleetplan.importers.juju.units import JujuMachine
from fleetplan_models.fleet import Origin
from fleetplan_models.machine import Machine
from fleetplan_models.workload import Workload

_HARDWARE_KEYS = ("arch", "cores", "cpu-cores", "mem", "root-disk", "tags")
_ZONE = "availability-zone"


def _pairs(text: str) -> dict[str, str]:
    return {key: value.strip('"') for key, _, value in (word.partition("=") for word in text.split())}


@dataclass
class Existing:
    """What a model has. Juju cannot move a unit, so every one of them stays where it is."""

    status: Status
    file: str
    cloud: Cloud

    @cached_property
    def _units_on(self) -> Counter[str]:
        return Counter(unit.host for entry in self.status.applications.values() for unit in entry.units.values())

    def unit_count(self, application: str) -> int:
        entry = self.status.applications.get(application)
        return len(entry.units) if entry else 0

    def _hardware(self, pairs: Mapping[str, str], where: Origin) -> Constraints:
        try:
            return parse_constraints(" ".join(f"{key}={pairs[key]}" for key in _HARDWARE_KEYS if key in pairs))
        except ValueError as error:
            self.cloud.findings.error(where, str(error))
            return Constraints({})

    def _priced_type(self, machine: MachineStatus, where: Origin) -> str | None:
        """Only a machine that was asked for by type says which type it is."""
        name = _pairs(machine.constraints).get("instance-type")
        if not self.cloud.offers or any(name == offer.instance_type for offer in self.cloud.offers):
            return name
        cause = f"the catalog has no {name!r}" if name else "it names no instance-type"
        self.cloud.findings.note(where, f"{cause}, so the machine is not priced and is never released")
        return None

    def _machine(self, number: str, machine: MachineStatus, where: Origin) -> Machine:
        # Until a machine has started, what was asked for is all that is known of it.
        pairs = _pairs(machine.hardware or f"mem={DEFAULT_MEMORY} {machine.constraints}")
        hardware = self._hardware(pairs, where)
        sizes = {
            "cpu": MILLICORES * hardware.amount("cores"),
            "memory": hardware.amount("mem"),
            "disk": hardware.amount("root-disk"),
        }
        in_other_use = bool(machine.controller or machine.containers)
        fields = non_empty(
            name=JujuMachine(number).name,
            region=self.status.model.region,
            zone=pairs.get(_ZONE),
            arch=hardware.text("arch"),
            instance_type=self._priced_type(machine, where),
            mesh_tags=[tag for tag in hardware.items("tags") if not tag.startswith("^")],
            labels={MACHINE_ID: number} if self._units_on[number] or in_other_use else {},
            allocatable=written(sizes),
            keep=in_other_use,
            down=machine.agent.current == "down",
        )
        return Machine(**fields)

    def machines(self) -> Iterator[tuple[Machine, Origin]]:
        """Yield each machine with its place in the status. Containers count as their host."""
        for number, machine in self.status.machines.items():
            where = Origin(self.file, f"machines.{number}")
            yield self._machine(number, machine, where), where

    def _running(self, units: Mapping[str, UnitStatus]) -> dict[str, Any]:
        names = {name: JujuMachine(unit.host).name for name, unit in units.items()}
        is_alone = all(self._units_on[unit.host] == 1 for unit in units.values())
        most = max(Counter(names.values()).values(), default=1)
        return non_empty(
            labels={ROLE: "machine" if is_alone else "unit"},
            separate_from=[WHOLE_MACHINES],
            max_per_machine=most > 1 and most,
            running=list(names.values()),
            replica_names=list(names),
            unready=[names[name] for name, unit in units.items() if not unit.serves],
        )

    def workloads(self) -> Iterator[tuple[Workload, Origin]]:
        """Yield each application with its place in the status. A unit with no machine yet is still to be placed."""
        for name, entry in self.status.applications.items():
            where = Origin(self.file, f"applications.{name}")
            placed = {unit_name: unit for unit_name, unit in entry.units.items() if unit.host}
            for unit_name, unit in placed.items():
                if unit.host not in self.status.machines:
                    self.cloud.findings.error(where, f"{unit_name} is on machine {unit.host}, which is not listed")
            fields = self._running(placed)
            fields |= {"required": {"match": [UNOCCUPIED], "starts_only": True}}
            fields |= {"movable": False, "pinned_by": "Juju cannot move a unit"}
            yield Workload(name=name, replicas=len(entry.units), **fields), where
