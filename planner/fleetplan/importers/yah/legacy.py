"""The older tree under `.yah/cloud/`: mirrors, services and the topology."""

from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field, StrictInt

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.documents import Document, Table, entries, read_documents
from fleetplan_models.base import Name


class LegacyMirrorConfig(Document):
    """A set of legacy services that are assigned to machines together."""

    camp: Name = Field(validation_alias=AliasChoices("camp", "rig"))
    regions: tuple[Name, ...] = ()
    workloads: tuple[Name, ...] = Field(default=(), validation_alias=AliasChoices("workloads", "services"))

    @property
    def id(self) -> str:
        path = Path(str(self.at().file))
        return path.parent.name if path.name == "mirror.toml" and path.parent.name != "mirrors" else path.stem


class PortMapping(Table):
    """A port that a legacy service binds on its machine."""

    host: Annotated[StrictInt, Field(ge=0, lt=2**16)]


class LegacyServiceConfig(Document):
    """A file under `cloud/services/`."""

    name: Name
    ports: tuple[PortMapping, ...] = ()


class Assignment(Table):
    """One mirror on one machine."""

    mirror: Name
    machine: Name


class TopologyConfig(Document):
    """`cloud/topology.toml`: which mirror runs on which machine."""

    assignments: tuple[Assignment, ...] = ()
    buckets: tuple[Table, ...] = ()


def read_legacy_mirrors(cloud: Path, findings: Findings) -> list[LegacyMirrorConfig]:
    paths = []
    for path in entries(cloud / "mirrors"):
        if path / "mirror.toml" in entries(path):
            paths.append(path / "mirror.toml")
        elif path.suffix == ".toml":
            paths.append(path)
    return read_documents(LegacyMirrorConfig, paths, findings)


def read_topology(cloud: Path, findings: Findings) -> TopologyConfig:
    paths = [path for path in entries(cloud) if path.name == "topology.toml"]
    return next(iter(read_documents(TopologyConfig, paths, findings)), TopologyConfig())
