"""Turn yah workloads into ours. A `local` requirement becomes a co-location, so its group shares a machine."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from fleetplan.importers.findings import Findings, inside
from fleetplan.importers.yah.infra import MachineConfig
from fleetplan.importers.yah.required import RequiredSpec
from fleetplan.importers.yah.specs import PLACEMENT_ANNOTATIONS, WorkloadConfig, WorkloadSpec
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Origin
from fleetplan_models.workload import Archetype, Workload


@dataclass(eq=False)
class Member:
    """A yah workload, linked to the partners that it needs on its machine."""

    name: str
    spec: WorkloadSpec
    origin: Origin
    service: str | None
    replicas: int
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
        return spec.required().to_workload(
            self.name,
            service=self.service,
            archetype=spec.effective_archetype(),
            replicas=self.replicas,
            colocate_with=[partner.name for partner in self.partners] or None,
            host_ports=[f"tcp/{port}" for port in dict.fromkeys(ports) if port] or None,
            movable=None if self.movable else False,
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


def _member(name: str, spec: WorkloadSpec, at: Origin, service: str | None, count: int, findings: Findings) -> Member:
    if spec.effective_archetype() == "appliance" and count > 1:
        findings.lose(inside(at, "replicas"), f"{name!r} is an appliance, so it has 1 replica and not {count}")
        count = 1
    member = Member(name, spec, at, service, count)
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


def link(declared: Iterable[WorkloadConfig], findings: Findings) -> list[Member]:
    """Return the workloads, then those that they supply inline, each tied to its `local` partners."""
    members = [
        _member(entry.name, entry.spec, entry.spec.at(), entry.service, entry.spec.replicas, findings)
        for entry in declared
    ]
    by_ident = {member.name: member for member in reversed(members)}
    taken = set(by_ident)
    by_ident |= {
        member.spec.expose.mesh.identity: member for member in reversed(members) if member.spec.expose.mesh.identity
    }
    for member in members:
        for index, need in enumerate(member.spec.requires):
            where = inside(member.origin, f"requires[{index}]")
            partner = by_ident.get(need.ident)
            if spec := need.provides:
                name = f"{member.name}/{spec.name}" if spec.name in taken else spec.name
                count = member.replicas if need.locality == "local" else spec.replicas
                partner = _member(name, spec, inside(where, "provides"), member.service, count, findings)
                members.append(partner)
                taken.add(name)
                by_ident.setdefault(need.ident, partner)
            if need.locality == "anywhere" or partner is member or partner in member.partners:
                continue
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
    _pin_down_stateful(members)
    return members


def ephemeral_last(machines: Iterable[MachineConfig]) -> list[MachineConfig]:
    """The order in which yah offers machines to a workload."""
    return sorted(machines, key=lambda machine: machine.ephemeral)
