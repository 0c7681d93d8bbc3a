"""Turn yah workloads into ours. A `local` requirement becomes a co-location, so its group shares a machine."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from fleetplan.importers.findings import Findings, inside
from fleetplan.importers.yah.infra import MachineConfig
from fleetplan.importers.yah.required import RequiredSpec
from fleetplan.importers.yah.specs import PLACEMENT_ANNOTATIONS, Requirement, WorkloadConfig, WorkloadSpec
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Origin
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Archetype, Preference, Workload

_ALWAYS_ON = Preference(
    match=(Expression(key="availability", operator="NotIn", values=("ephemeral",)),), admit_first=True
)


@dataclass(eq=False)
class Member:
    """A yah workload, linked to the partners that it needs on its machine."""

    name: str
    spec: WorkloadSpec
    origin: Origin
    service: str | None
    replicas: int
    env: str | None = None
    # Whether it is supplied inline, on the machine of the workload that requires it.
    comes_along: bool = False
    prefers_always_on: bool = False
    partners: list["Member"] = field(default_factory=list, repr=False)
    movable: bool = True

    def group(self) -> list["Member"]:
        """Itself, then whatever it needs on its machine, breadth first."""
        order, seen = [self], {self}
        for member in order:
            fresh = [partner for partner in member.partners if partner not in seen]
            order += fresh
            seen.update(fresh)
        return order

    def group_requirement(self) -> RequiredSpec:
        """What the whole group asks of a machine."""
        specs = [member.spec for member in self.group()]
        asked = [spec.required() for spec in specs]
        archetypes = {spec.effective_archetype() for spec in specs}
        return RequiredSpec(
            nodes=next((part.nodes for part in asked if part.nodes), ()),
            mesh_tags=tuple(dict.fromkeys(tag for part in asked for tag in part.mesh_tags)),
            tolerates=tuple(f"no-{kind}" for kind in get_args(Archetype) if kind not in archetypes),
            requires_taint=next((part.requires_taint for part in asked if part.requires_taint), None),
            memory_mb=min(sum(part.memory_mb for part in asked), 2**32 - 1),
            cpu_millis=min(sum(part.cpu_millis for part in asked), 2**32 - 1),
        )

    def to_workload(self) -> Workload:
        spec = self.spec
        ports = spec.expose.mesh.ports if spec.annotation("yah.network") == "host" else ()
        is_lost_with_its_disk = spec.effective_archetype() == "appliance" and not spec.floats
        return spec.required().to_workload(
            self.name,
            service=self.service,
            archetype=spec.effective_archetype(),
            replicas=self.replicas,
            colocate_with=[partner.name for partner in self.partners] or None,
            host_ports=[f"tcp/{port}" for port in dict.fromkeys(ports) if port] or None,
            movable=None if self.movable else False,
            on_failure="drop" if is_lost_with_its_disk else None,
            prefer=[_ALWAYS_ON] if self.prefers_always_on else None,
        )


def _report_unread(member: Member, findings: Findings) -> None:
    spec = member.spec
    for key, meant in spec.misspelt_keys():
        findings.lose(inside(member.origin, key), f"is not a key that yah reads; did you mean {meant!r}?")
    for key in spec.annotations:
        if key.startswith(("yah.node-selector", "yah.placement")) and key not in PLACEMENT_ANNOTATIONS:
            message = f"is not a known placement annotation{did_you_mean(key, PLACEMENT_ANNOTATIONS)}"
            findings.lose(inside(member.origin, f"annotations.{key}"), message)
    if spec.capabilities:
        findings.lose(inside(member.origin, "capabilities"), "are not matched; ask for a machine's `cap:` tag instead")


def _checked(member: Member, findings: Findings) -> Member:
    if member.spec.effective_archetype() == "appliance" and member.replicas > 1:
        message = f"{member.name!r} is an appliance, so it has 1 replica and not {member.replicas}"
        findings.lose(inside(member.origin, "replicas"), message)
        member.replicas = 1
    _report_unread(member, findings)
    return member


def _pin_down_stateful(members: Sequence[Member]) -> None:
    """Whatever holds data stays where it is, and so does whatever needs it on the same machine."""
    needed_by = defaultdict(list)
    for member in members:
        for partner in member.partners:
            needed_by[partner].append(member)
    pending = [
        member
        for member in members
        if member.spec.effective_archetype() == "appliance" or any(volume.holds_data for volume in member.spec.volumes)
    ]
    while pending:
        member = pending.pop()
        if member.movable:
            member.movable = False
            pending += needed_by[member]


class _Directory:
    """Finds a requirement's provider by mesh identity, else by name, and first in the requirer's environment."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.names = {member.name for member in members}
        self._by_ident: dict[str, list[Member]] = defaultdict(list)
        for member in members:
            if identity := member.spec.expose.mesh.identity:
                self._by_ident[identity].append(member)
        for member in members:
            self._by_ident[member.spec.name].append(member)

    def add(self, ident: str, member: Member) -> None:
        self.names.add(member.name)
        self._by_ident[ident].append(member)

    def find(self, ident: str, env: str | None) -> Member | None:
        return min(self._by_ident[ident], key=lambda member: member.env != env, default=None)


def _supplied(requirer: Member, need: Requirement, spec: WorkloadSpec, where: Origin, taken: Container[str]) -> Member:
    is_local = need.locality == "local"
    return Member(
        name=f"{requirer.name}/{spec.name}" if spec.name in taken else spec.name,
        spec=spec,
        origin=inside(where, "provides"),
        service=requirer.service,
        replicas=requirer.replicas if is_local else spec.replicas,
        env=requirer.env,
        comes_along=is_local,
    )


def _tie(member: Member, need: Requirement, partner: Member | None, where: Origin, findings: Findings) -> None:
    if need.locality == "anywhere" or partner is member or partner in member.partners:
        return
    if need.locality == "prefer-local":
        findings.lose(where, f"prefer-local is not weighed: {need.ident!r} may be on any machine")
    elif partner is None:
        findings.lose(where, f"no workload is {need.ident!r}, so {member.name!r} is placed without it")
    else:
        member.partners.append(partner)
        if partner.replicas < member.replicas:
            findings.note(
                where,
                f"each of the {member.replicas} replicas needs {partner.name!r} on its machine, "
                f"but that has only {partner.replicas}; no plan exists until the counts agree",
            )


def link(declared: Mapping[str, WorkloadConfig], machines: Sequence[MachineConfig], findings: Findings) -> list[Member]:
    """Return the workloads, then those that they supply inline, each tied to its `local` partners.

    Args:
        declared: The workloads, by their names in the fleet.
        machines: The workspace's machines.
        findings: Where to report what is left out.
    """
    members = [
        _checked(Member(name, entry.spec, entry.spec.at(), entry.service, entry.spec.replicas, entry.env), findings)
        for name, entry in declared.items()
    ]
    directory = _Directory(members)
    some_are_ephemeral = any(machine.ephemeral for machine in machines)
    for member in members:
        member.prefers_always_on = some_are_ephemeral
        for index, need in enumerate(member.spec.requires):
            where = inside(member.origin, f"requires[{index}]")
            partner = directory.find(need.ident, member.env)
            if need.provides:
                partner = _checked(_supplied(member, need, need.provides, where, directory.names), findings)
                members.append(partner)
                directory.add(need.ident, partner)
            _tie(member, need, partner, where, findings)
    _pin_down_stateful(members)
    return members
