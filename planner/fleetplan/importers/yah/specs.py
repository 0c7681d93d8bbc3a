"""Workloads as yah declares them."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictInt, StrictStr, field_validator, model_validator

from fleetplan.importers.yah.documents import Document, Table, Unsigned
from fleetplan.importers.yah.required import RequiredSpec
from fleetplan_models.base import Name
from fleetplan_models.workload import Archetype

MESH_TAGS = "yah.node-selector.mesh-tags"
NODE = "yah.node-selector.node"
REQUIRES_TAINT = "yah.placement.requires-taint"
MEMORY_REQUEST = "yah.placement.memory-request-mb"
TRUST = "yah.trust"
PLACEMENT_ANNOTATIONS = (MESH_TAGS, NODE, REQUIRES_TAINT, MEMORY_REQUEST)
_EXEC_TAGS = {"native": "cap:native-exec", "microvm": "cap:microvm"}


class Resources(Table):
    """A workload's ceilings, and the memory that it requests if that is less."""

    memory_mb: Unsigned
    cpu_millis: Unsigned
    memory_request_mb: Unsigned | None = None


def _port_number(entry: Any) -> Any:
    if isinstance(entry, dict):
        return entry.get("port")
    return None if isinstance(entry, str) else entry


class Mesh(Table):
    """The name and ports by which a workload is reached on the mesh."""

    identity: Name | None = None
    # None is a port that has only a name, and gets its number when it starts.
    ports: tuple[Annotated[Annotated[StrictInt, Field(ge=0, lt=2**16)] | None, BeforeValidator(_port_number)], ...] = ()


class Expose(Table):
    """How a workload is reached."""

    mesh: Mesh = Mesh()


class Volume(Table):
    """A mount, which ties a workload to its machine if it holds data."""

    source: Any

    @property
    def holds_data(self) -> bool:
        return self.source != "tmpfs" and not (isinstance(self.source, dict) and "tmpfs" in self.source)


class Requirement(Table):
    """Another workload that this one needs, how near, and who starts it."""

    ident: Name
    locality: Literal["anywhere", "prefer-local", "local"] = "anywhere"
    supply: Literal["wait", "self"] = "wait"
    provides: "WorkloadSpec | None" = None

    @model_validator(mode="after")
    def _supplied_once(self) -> Self:
        if (self.supply == "self") != (self.provides is not None):
            raise ValueError('`provides` and supply = "self" go together: give both or neither')
        if self.provides and any(need.provides for need in self.provides.requires):
            raise ValueError("a workload under `provides` cannot provide another")
        return self


class WorkloadSpec(Document):
    """The fields of a yah workload that bear on placement."""

    name: Name
    resources: Resources
    replicas: Annotated[StrictInt, Field(ge=0, le=100)] = 1
    archetype: Archetype | None = None
    restart_policy: Any = "always"
    volumes: tuple[Volume, ...] = ()
    requires: tuple[Requirement, ...] = ()
    expose: Expose = Expose()
    annotations: dict[str, StrictStr] = Field(default_factory=dict)
    capabilities: tuple[Any, ...] = ()

    @field_validator("annotations")
    @classmethod
    def _request_is_a_number(cls, annotations: dict[str, str]) -> dict[str, str]:
        text = annotations.get(MEMORY_REQUEST, "0").strip()
        if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) >= 2**32:
            raise ValueError(f"{MEMORY_REQUEST} should be a whole number of MiB, not {text!r}")
        return annotations

    def annotation(self, key: str) -> str:
        return self.annotations.get(key, "").strip()

    def effective_archetype(self) -> Archetype:
        if self.archetype:
            return self.archetype
        if self.volumes:
            return "appliance"
        return "job" if self.restart_policy == "never" else "server"

    @property
    def floats(self) -> bool:
        """Whether it follows its cluster to another member when its machine is lost."""
        return self.annotation("yah.float") == "cluster"

    def memory_request_mb(self) -> int:
        """What placement counts: the request in either spelling, else the ceiling."""
        annotated = self.annotation(MEMORY_REQUEST)
        return self.resources.memory_request_mb or (int(annotated) if annotated else self.resources.memory_mb)

    def required(self) -> RequiredSpec:
        """What this one workload asks of a machine, its archetype aside."""
        tags = [tag.strip() for tag in self.annotation(MESH_TAGS).split(",")]
        tags.append(_EXEC_TAGS.get(self.annotation("yah.exec"), ""))
        return RequiredSpec(
            mesh_tags=tuple(dict.fromkeys(filter(None, tags))),
            nodes=(self.annotation(NODE),) if self.annotation(NODE) else (),
            requires_taint=self.annotation(REQUIRES_TAINT) or None,
            memory_mb=self.memory_request_mb(),
            cpu_millis=self.resources.cpu_millis,
        )


@dataclass(frozen=True, eq=False)
class WorkloadConfig:
    """A declared workload. One from a service's component exists only in one environment."""

    spec: WorkloadSpec
    service: str | None = None
    env: str | None = None

    @property
    def name(self) -> str:
        return self.spec.name
