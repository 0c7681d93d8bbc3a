"""A service's mirror: where it runs in one environment."""

from typing import Any, Self

from pydantic import Field, model_validator

from fleetplan.importers.yah.documents import Document, Table
from fleetplan.importers.yah.required import RequiredSpec
from fleetplan_models.base import Name

_RENAMED = {"local": "dev", "local-sim": "pond", "sim": "pond", "prod": "cloud"}


def canonical_env(name: str) -> str:
    return _RENAMED.get(name, name)


def is_production(env: str | None) -> bool:
    return env in ("prod", "cloud")


class Slot(Table):
    """One role of a service in an environment: who provides it, and on which machines."""

    use: Name | None = None
    kind: Name | None = None
    machine: Name | None = None
    machines: tuple[Name, ...] = ()
    required: RequiredSpec | None = None

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        for key, meant in self.misspelt_keys():
            if meant in ("required", "machine", "machines"):
                raise ValueError(f"{key!r} would be ignored, and the placement with it; did you mean {meant!r}?")
        if self.use is None and self.kind is None:
            raise ValueError('needs use = "<provider id>" or a kind')
        return self

    @property
    def places(self) -> bool:
        return bool(self.machine or self.machines or self.required)


class Edge(Table):
    """An ingress: a front door for some slots, or for all."""

    provider: Name
    use: Name | None = None
    machines: tuple[Name, ...] = ()
    slots: tuple[Name, ...] = ()


class MirrorConfig(Document):
    """A file under a service's `mirrors/`."""

    shape: Name | None = None
    providers: dict[Name, Slot] = Field(default_factory=dict)
    ingress: tuple[Edge, ...] = ()
    ingress_machines: tuple[Name, ...] = ()
    # By component: what this environment adds to the component's workload.
    workload: dict[Name, dict[str, Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _ingress_as_edges(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        ingress = data.get("ingress", "none")
        if isinstance(ingress, str):
            return data | {"ingress": [] if ingress == "none" else [{"provider": ingress}]}
        if ingress and data.get("ingress_machines"):
            raise ValueError("has both [[ingress]] tables and ingress_machines; give each table its own `machines`")
        return data

    def slot_for(self, role: str, component: str) -> str | None:
        """Return the key of the slot that serves a component in a role."""
        return next((key for key in (f"{role}:{component}", role) if key in self.providers), None)

    def fronts(self, key: str) -> bool:
        return any(not edge.slots or key in edge.slots for edge in self.ingress)
