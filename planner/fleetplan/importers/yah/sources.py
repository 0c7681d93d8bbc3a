"""Machines and providers borrowed from other workspaces through `infra/sources.toml`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import StrictStr, model_validator

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.documents import D, Document, Table, entries, read_document, read_documents, toml_files
from fleetplan.importers.yah.infra import MachineConfig, ProviderConfig
from fleetplan.importers.yah.roots import MAIN_ROOT
from fleetplan_models.base import Model, Name
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Origin


class InfraOrigin(Model):
    """The source that lent a machine or a provider."""

    owner: str
    source: str
    mode: str


class Source(Table):
    """Another workspace that lends its machines and providers."""

    owner: Name
    kind: Literal["path", "git"]
    path: StrictStr | None = None
    repo: Name | None = None
    ref: Name = "main"
    subdir: StrictStr = ""
    mode: Literal["read-only", "manage"] = "read-only"
    select: tuple[Name, ...] = ()

    @model_validator(mode="after")
    def _has_address(self) -> Self:
        needed = "path" if self.kind == "path" else "repo"
        if getattr(self, needed) is None:
            raise ValueError(f"a {self.kind} source needs `{needed}`")
        return self

    @property
    def origin(self) -> InfraOrigin:
        address = f"path:{self.path}" if self.kind == "path" else f"git:{self.repo}@{self.ref}"
        return InfraOrigin(owner=self.owner, source=address, mode=self.mode)

    def infra(self, root: Path) -> Path:
        if self.kind == "path":
            return root / str(self.path) / MAIN_ROOT / "infra"
        return root / MAIN_ROOT / "cache" / "infra" / self.owner / self.subdir


class Sources(Document):
    """`infra/sources.toml`, in order of precedence."""

    source: tuple[Source, ...] = ()


def _read_foreign(kind: type[D], folder: Path, findings: Findings) -> list[D]:
    """Read another workspace's files. A mistake in one is not ours to mend, so it only costs that file."""
    theirs = Findings()
    documents = read_documents(kind, toml_files(folder), theirs)
    for error in theirs.errors:
        findings.lose(Origin(error.file, error.field or ""), f"{error.message}; this borrowed file is skipped")
    return documents


@dataclass
class Infra:
    """A workspace's machines and providers, with the origin of each that is borrowed."""

    machines: dict[str, MachineConfig]
    providers: dict[str, ProviderConfig]
    machine_origins: dict[str, InfraOrigin] = field(default_factory=dict)
    provider_origins: dict[str, InfraOrigin] = field(default_factory=dict)

    def overlay(self, root: Path, findings: Findings) -> None:
        """Add what each source lends under a name that is still free. A source's own sources are not followed."""
        path = root / MAIN_ROOT / "infra" / "sources.toml"
        if not path.exists():
            return
        sources = read_document(Sources, path)
        sources.report_misspelt_keys(findings)
        for index, source in enumerate(sources.source):
            where = sources.at(f"source[{index}]")
            for key, meant in source.misspelt_keys():
                findings.lose(where, f"{key!r} is not a key that yah reads; did you mean {meant!r}?")
            try:
                if entries(source.infra(root)):
                    self._borrow(source, source.infra(root), where, findings)
                else:
                    findings.lose(where, f"{source.owner!r} lends nothing: {source.infra(root)} is missing or empty")
            except InputError as error:
                findings.error(where, str(error))

    def _borrow(self, source: Source, infra: Path, where: Origin, findings: Findings) -> None:
        wanted, origin = set(source.select), source.origin
        unused = set(wanted)
        for machine in _read_foreign(MachineConfig, infra / "machines", findings):
            handles = {machine.name, *machine.mesh_tags}
            unused -= handles
            if wanted and not wanted & handles:
                continue
            holder = self.machines.setdefault(machine.name, machine)
            if holder is machine:
                self.machine_origins[machine.name] = origin
            else:
                findings.note(where, f"its machine {machine.name!r} gives way to the one in {holder.at().file}")
        for entry in sorted(unused):
            findings.note(where, f"select entry {entry!r} equals no machine's name or tag; patterns are not expanded")
        for provider in _read_foreign(ProviderConfig, infra / "providers", findings):
            if self.providers.setdefault(provider.id, provider) is provider:
                self.provider_origins[provider.id] = origin
