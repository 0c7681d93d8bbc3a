"""A loaded yah workspace, with yah's own look-ups and placement questions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.components import component_workloads
from fleetplan.importers.yah.documents import read_folders
from fleetplan.importers.yah.domains import DomainConfig, check_routes, read_domains
from fleetplan.importers.yah.floating import cluster_of, one_of_each
from fleetplan.importers.yah.groups import link
from fleetplan.importers.yah.infra import MachineConfig, ProviderConfig
from fleetplan.importers.yah.legacy import (
    LegacyMirrorConfig,
    LegacyServiceConfig,
    TopologyConfig,
    read_legacy_mirrors,
    read_topology,
)
from fleetplan.importers.yah.refusals import offered_roles, refusals
from fleetplan.importers.yah.required import RequiredSpec
from fleetplan.importers.yah.roots import MAIN_ROOT
from fleetplan.importers.yah.selecting import PlacementError, select
from fleetplan.importers.yah.services import ServiceWithMirrors, check_uses, read_services
from fleetplan.importers.yah.sources import Infra, InfraOrigin
from fleetplan.importers.yah.specs import WorkloadConfig, WorkloadSpec
from fleetplan.importers.yah.voters import with_voters
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean

_DECLARED = "declared machines"


@dataclass(frozen=True)
class CloudConfig:
    """Everything that one config root declares or borrows. Its names and methods follow yah's own."""

    workspace_root: Path
    machines: tuple[MachineConfig, ...] = ()
    providers: tuple[ProviderConfig, ...] = ()
    # Only what is borrowed has an origin.
    machine_origins: Mapping[str, InfraOrigin] = field(default_factory=dict)
    provider_origins: Mapping[str, InfraOrigin] = field(default_factory=dict)
    services: Mapping[str, ServiceWithMirrors] = field(default_factory=dict)
    domains: Mapping[str, DomainConfig] = field(default_factory=dict)
    legacy_mirrors: tuple[LegacyMirrorConfig, ...] = ()
    workloads: tuple[WorkloadConfig, ...] = ()
    topology: TopologyConfig = field(default_factory=TopologyConfig)
    legacy_services: tuple[LegacyServiceConfig, ...] = ()
    # As in `Imported`, for what loading alone finds.
    not_carried: tuple[Diagnostic, ...] = ()
    notes: tuple[Diagnostic, ...] = ()

    @classmethod
    def load(cls, workspace_root: str | Path) -> Self:
        """Load a workspace, with its sources and its legacy tree.

        Args:
            workspace_root: The parent of `.yah/`.

        Raises:
            InputError: With every mistake in it.
        """
        return cls._load(Path(workspace_root) / MAIN_ROOT, Path(workspace_root), main=True)

    @classmethod
    def load_from_config_dir(cls, config_dir: str | Path, workspace_root: str | Path | None = None) -> Self:
        """Load one config root. It gets no sources, legacy files or workload files.

        Args:
            config_dir: A folder such as `.noisetable/`.
            workspace_root: The workspace that holds it; by default its parent.
        """
        return cls._load(Path(config_dir), Path(workspace_root or Path(config_dir).parent), main=False)

    @classmethod
    def _load(cls, home: Path, root: Path, *, main: bool) -> Self:
        if not home.is_dir():
            raise InputError(Diagnostic(file=str(home), message="no such folder, so this is not a yah workspace"))
        findings, infra, cloud = Findings(), home / "infra", home / "cloud"
        trees = [infra, cloud] if main else [infra]
        available = Infra(
            read_folders(MachineConfig, [tree / "machines" for tree in trees], "name", findings),
            read_folders(ProviderConfig, [infra / "providers"], "id", findings),
        )
        services, domains = read_services(home / "services", findings), read_domains(home / "domains", findings)
        config = cls(root, services=services, domains=domains)
        if main:
            with findings.collecting():
                available.overlay(root, findings)
            specs = read_folders(WorkloadSpec, [tree / "workloads" for tree in trees], "name", findings)
            config = replace(
                config,
                workloads=tuple(map(WorkloadConfig, specs.values())),
                legacy_mirrors=tuple(read_legacy_mirrors(cloud, findings)),
                topology=read_topology(cloud, findings),
                legacy_services=tuple(
                    read_folders(LegacyServiceConfig, [cloud / "services"], "name", findings).values()
                ),
            )
        for machine in available.machines.values():
            machine.report_misspelt_keys(findings)
        check_uses(services, available, findings)
        check_routes(domains, services, findings)
        machines = with_voters(available.machines, infra / "sovereign-groups", findings)
        workloads = (*component_workloads(services, findings), *config.workloads)
        findings.raise_errors()
        return replace(
            config,
            machines=tuple(machines),
            providers=tuple(available.providers.values()),
            machine_origins=available.machine_origins,
            provider_origins=available.provider_origins,
            workloads=workloads,
            not_carried=tuple(findings.not_carried),
            notes=tuple(findings.notes),
        )

    def domain(self, name: str) -> DomainConfig | None:
        """Return the domain whose file has this name, if there is one."""
        return self.domains.get(name)

    def machine(self, name: str) -> MachineConfig | None:
        """Return the machine of this name, whether declared or borrowed."""
        return next((machine for machine in self.machines if machine.name == name), None)

    def provider(self, id: str) -> ProviderConfig | None:
        """Return the provider with this id, whether declared or borrowed."""
        return next((provider for provider in self.providers if provider.id == id), None)

    def service(self, name: str) -> ServiceWithMirrors | None:
        """Return the service of this name, with its mirrors."""
        return self.services.get(name)

    def legacy_mirror(self, camp: str) -> LegacyMirrorConfig | None:
        """Return the legacy mirror of a camp, if there is one."""
        return next((mirror for mirror in self.legacy_mirrors if mirror.camp == camp), None)

    def workload(self, name: str) -> WorkloadConfig | None:
        """Return the workload of this name: production's, if several environments have one."""
        return next((workload for workload in self.workloads if workload.name == name), None)

    def machines_in_group(self, group: str) -> list[MachineConfig]:
        """Return the machines of a sovereign group, in declaration order."""
        return [machine for machine in self.machines if machine.sovereign_group == group]

    def declared_sovereign_groups(self) -> list[str]:
        """Return the groups that some machine names, sorted."""
        return sorted({machine.sovereign_group for machine in self.machines if machine.sovereign_group})

    def resolve_machine(self, req: RequiredSpec) -> MachineConfig:
        """Return the first machine that matches, or raise PlacementError."""
        return self.resolve_machines(req.replace(replicas=1))[0]

    def resolve_machines(self, req: RequiredSpec) -> list[MachineConfig]:
        """Return the first `replica_count()` machines that match. Fewer is a PlacementError."""
        return select(self.machines, [req.to_workload("required")], req.describe(), _DECLARED)

    def resolve_machine_by_mesh_tags(self, required: Iterable[str]) -> MachineConfig | None:
        """Return the first machine that has all these tags, or None."""
        tags = (required,) if isinstance(required, str) else tuple(required)
        try:
            return self.resolve_machine(RequiredSpec(mesh_tags=tags))
        except PlacementError:
            return None

    def admit_workload(self, ws: WorkloadSpec | WorkloadConfig | str) -> MachineConfig:
        """Return the first machine that takes one replica and its `local` group.

        Args:
            ws: A workload, or the name of a declared one.

        Raises:
            PlacementError: No machine does.
        """
        return self._admit(ws, self.machines, _DECLARED)

    def admit_workload_in_group(self, ws: WorkloadSpec | WorkloadConfig | str, group: str) -> MachineConfig:
        """As `admit_workload`, among the machines of one sovereign group.

        Args:
            ws: A workload, or the name of a declared one.
            group: The group's name.
        """
        members = self.machines_in_group(group)
        if not members:
            declared = ", ".join(self.declared_sovereign_groups()) or "none"
            raise PlacementError(f"no machine is in the sovereign group {group!r}; declared groups: {declared}")
        return self._admit(ws, members, f"machines in the sovereign group {group!r}")

    def _admit(
        self, ws: WorkloadSpec | WorkloadConfig | str, pool: Sequence[MachineConfig], label: str
    ) -> MachineConfig:
        if isinstance(ws, WorkloadSpec):
            ws = WorkloadConfig(ws)
        asked = self.workload(ws) if isinstance(ws, str) else ws
        if asked is None:
            names = [workload.name for workload in self.workloads]
            raise InputError(f"no workload is named {ws!r}{did_you_mean(str(ws), names)}")
        known = {asked.name: asked}
        for workload in sorted(self.workloads, key=lambda workload: workload.env != asked.env):
            known.setdefault(workload.name, workload)
        member = link(known, self.machines, Findings())[0]
        if reasons := [reason for _, reason in refusals(member, offered_roles(self.machines))]:
            raise PlacementError("; ".join(reasons))
        if member.spec.floats:
            pool, label = cluster_of(member, pool), f"participating {label}"
        return select(pool, one_of_each(member), member.group_requirement().describe(), label)[0]
