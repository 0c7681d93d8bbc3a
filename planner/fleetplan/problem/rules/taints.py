"""`taints` and `requires_taint`."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Filter, MachineTest, Mismatch, Source
from fleetplan_models.resolved import ResolvedMachine

RULE = "taints"


@dataclass(frozen=True)
class Untainted(MachineTest):
    """The machine has none of the taints that repel the workload."""

    repelling: frozenset[str]
    view = "taints"

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.taints

    def mismatch(self, seen: tuple[str, ...]) -> Mismatch | None:
        found = ", ".join(taint for taint in seen if taint in self.repelling)
        return Mismatch(f"its taint {found} is not tolerated", "no repelling taint", found) if found else None

    def describe(self) -> str:
        return f"repelled by [{','.join(sorted(self.repelling))}]"


@dataclass(frozen=True)
class Carries(MachineTest):
    """The key is among the machine's taints or mesh tags."""

    key: str
    view = "taints and tags"

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.taints + machine.mesh_tags

    def mismatch(self, seen: tuple[str, ...]) -> Mismatch | None:
        if self.key in seen:
            return None
        return Mismatch(f"it has no taint or tag {self.key}", self.key, ", ".join(seen) or "none")

    def describe(self) -> str:
        return f"requires_taint={self.key}"


def compile_taints(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Yield filters for the taints that each workload does not tolerate, and for the one that it requires."""
    present = {taint for candidate in fleet.candidates for taint in candidate.taints}
    repelling = [
        (frozenset(taint for taint in present if fleet.taint_effects[taint] == effect), effect == "repels-new")
        for effect in ("repels", "repels-new")
    ]
    for index, workload in enumerate(fleet.workloads):
        for taints, starts_only in repelling:
            if untolerated := taints - workload.tolerates:
                yield Filter(
                    Source.of(RULE, workload, "required.tolerates"), index, Untainted(untolerated), starts_only
                )
        if key := workload.spec.required.requires_taint:
            yield Filter(Source.of("requires_taint", workload, "required.requires_taint"), index, Carries(key))
