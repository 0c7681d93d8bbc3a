"""`down` and `drain`: machines that take no replica, whatever it tolerates."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Filter, MachineTest, Mismatch, Source
from fleetplan_models.resolved import ResolvedMachine

DOWN = Source("down", "machines", "", "down")
DRAIN = Source("drain", "drain", "", "")


@dataclass(frozen=True)
class Elsewhere(MachineTest):
    """Passes every machine but those named. `reason` says why those are closed."""

    machines: frozenset[str]
    reason: str
    view = "name"

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.name

    def mismatch(self, seen: str) -> Mismatch | None:
        return Mismatch(self.reason, "another machine", seen) if seen in self.machines else None

    def describe(self) -> str:
        return f"not on [{','.join(sorted(self.machines))}]"


@dataclass(frozen=True)
class IsUp(MachineTest):
    """The machine is not marked `down`."""

    view = "down"

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.down

    def mismatch(self, seen: bool) -> Mismatch | None:
        return Mismatch("it is down", "up", "down") if seen else None

    def describe(self) -> str:
        return "a machine that is up"


def compile_down(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Keep every workload, daemons too, off the machines that are down."""
    if any(machine.down for machine in fleet.machines):
        test = IsUp()
        yield from (Filter(DOWN, index, test) for index in range(len(fleet.workloads)))


def compile_drain(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Keep all but daemons off the machines that are being drained."""
    if fleet.drained:
        test = Elsewhere(fleet.drained, "it is being drained")
        yield from (Filter(DRAIN, index, test) for index, each in enumerate(fleet.workloads) if not each.daemon)
