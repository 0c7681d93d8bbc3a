"""Machines and providers."""

from collections.abc import Iterable
from typing import Literal

from fleetplan.importers.fields import non_empty
from fleetplan.importers.yah.documents import Document, Table, Unsigned
from fleetplan_models.base import Model, Name
from fleetplan_models.machine import Machine
from fleetplan_models.policy import BUILT_IN_TAINTS, TaintEffect


class Allocatable(Table):
    """What a machine offers to workloads."""

    memory_mb: Unsigned
    cpu_millis: Unsigned


class Committed(Model):
    """What is taken on a machine by things outside the workspace."""

    memory_mb: Unsigned = 0
    cpu_millis: Unsigned = 0


class MachineConfig(Document):
    """A file under `infra/machines/`."""

    name: Name
    provider: Name
    mesh_tags: tuple[Name, ...]
    region: Name | None = None
    zone: Name | None = None
    arch: Name | None = None
    server_type: Name | None = None
    allocatable: Allocatable | None = None
    # Ours: yah passes over the key.
    committed: Committed = Committed()
    taints: tuple[Name, ...] = ()
    sovereign_group: Name | None = None
    sovereign_role: Literal["voter", "non-voter"] | None = None
    sovereign_participation: Literal["in", "out"] = "in"
    availability: Literal["always-on", "ephemeral"] = "always-on"
    host_machine: Name | None = None

    @property
    def ephemeral(self) -> bool:
        return self.availability == "ephemeral"

    @property
    def participates(self) -> bool:
        return self.sovereign_group is not None and self.sovereign_participation == "in"

    @property
    def inert_taints(self) -> list[str]:
        """The taints that yah loads, though they neither repel nor attract."""
        return [taint for taint in self.taints if taint not in BUILT_IN_TAINTS]

    def to_machine(self) -> Machine:
        role = self.sovereign_role or ("voter" if self.participates else "non-voter")
        labels = {"availability": self.ephemeral and self.availability, "host_machine": self.host_machine}
        fields = {
            "name": self.name,
            "provider": self.provider,
            "region": self.region,
            "zone": self.zone,
            "arch": self.arch,
            "instance_type": self.server_type,
            "mesh_tags": self.mesh_tags,
            "taints": self.taints,
            "labels": non_empty(**labels),
            "sovereign_group": self.sovereign_group,
            "sovereign_role": self.sovereign_group and role,
            "allocatable": self.allocatable and self.allocatable.model_dump(include={"memory_mb", "cpu_millis"}),
            "committed": self.committed.model_dump(exclude_defaults=True),
        }
        return Machine.model_validate(non_empty(**fields))


def inert_vocabulary(machines: Iterable[MachineConfig]) -> dict[str, TaintEffect]:
    """Class the inert taints for a fleet: they repel nothing, and a workload may still require one."""
    return {taint: "attracts" for machine in machines for taint in machine.inert_taints}


class ProviderConfig(Document):
    """A file under `infra/providers/`: an account or a place that slots may use."""

    id: Name
    kind: Name
