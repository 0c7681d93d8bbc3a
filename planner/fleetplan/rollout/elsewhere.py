"""A test that keeps replicas off some machines."""

from collections.abc import Hashable
from dataclasses import dataclass

from fleetplan.problem.primitives import MachineTest, Mismatch
from fleetplan_models.resolved import ResolvedMachine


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
