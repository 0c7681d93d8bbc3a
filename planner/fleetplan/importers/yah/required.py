"""What a placement asks of a machine."""

from typing import Annotated, Any

from pydantic import Field

from fleetplan.importers.yah.documents import Unsigned
from fleetplan.importers.yah.infra import MachineConfig
from fleetplan.importers.yah.selecting import ask
from fleetplan_models.base import Count, Model, Name
from fleetplan_models.workload import Required, Workload

_NARROWING_LISTS = ("nodes", "regions", "zones", "providers", "mesh_tags")
_LISTS = (*_NARROWING_LISTS, "tolerates")
_SIZES = ("memory_mb", "cpu_millis")


class RequiredSpec(Model):
    """Hard axes, all of which must hold. An empty list or a zero asks nothing."""

    regions: tuple[Name, ...] = ()
    zones: tuple[Name, ...] = ()
    providers: tuple[Name, ...] = ()
    mesh_tags: tuple[Name, ...] = ()
    nodes: tuple[Name, ...] = ()
    memory_mb: Unsigned = 0
    cpu_millis: Unsigned = 0
    tolerates: tuple[Name, ...] = ()
    requires_taint: Name | None = None
    replicas: Annotated[Count, Field(ge=1)] | None = None

    def replica_count(self) -> int:
        """How many machines it places onto."""
        return self.replicas or 1

    def is_unconstrained(self) -> bool:
        """Whether it narrows nothing. Neither a toleration nor a count narrows."""
        return not self._given(*_NARROWING_LISTS, *_SIZES, "requires_taint")

    def matches(self, machine: MachineConfig) -> bool:
        """Whether the machine passes every axis, carries no untolerated taint, and has the room."""
        return ask([machine], [self.to_workload("required", replicas=1)]).admitted

    def describe(self) -> str:
        parts = [f"required.{axis}=[{','.join(values)}]" for axis, values in self._given(*_LISTS).items()]
        parts += [f"{axis}>={size}" for axis, size in self._given(*_SIZES).items()]
        if self.requires_taint:
            parts.append(f"requires_taint={self.requires_taint}")
        return " + ".join(parts) or "no constraints"

    def to_workload(self, name: str, **fields: Any) -> Workload:
        """Return the workload that asks the same, with any further `fields` that are not None."""
        required = self._given(*_LISTS, "requires_taint")
        fields = {
            "name": name,
            "replicas": self.replicas,
            "requests": self._given(*_SIZES) or None,
            "required": Required(**required) if required else None,
            **fields,
        }
        return Workload(**{key: value for key, value in fields.items() if value is not None})

    def _given(self, *axes: str) -> dict[str, Any]:
        return {axis: getattr(self, axis) for axis in axes if getattr(self, axis)}
