"""What yah refuses whatever the machines: too little isolation for a workload's trust, and a wrong role."""

from collections.abc import Iterator, Sequence

from fleetplan.importers.findings import inside
from fleetplan.importers.yah.groups import Member
from fleetplan.importers.yah.infra import MachineConfig
from fleetplan.importers.yah.specs import MESH_TAGS, TRUST
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Origin

_TRUST_LEVELS = ("trusted", "untrusted")
_BEST_EFFORT = "role:best-effort"
# A workspace in which no machine has one of these is of a version that knows no roles.
_ROLES = frozenset({"role:public-uptime", _BEST_EFFORT, "role:dev-cluster"})


def _roles(tags: Sequence[str]) -> list[str]:
    return [tag for tag in tags if tag.startswith("role:")]


def offered_roles(machines: Sequence[MachineConfig]) -> frozenset[str]:
    """Return the roles that a workload may name, which are none unless the workspace uses roles."""
    tagged = frozenset(role for machine in machines for role in _roles(machine.mesh_tags))
    return tagged | _ROLES if tagged & _ROLES else frozenset()


def _trust_faults(member: Member) -> Iterator[str]:
    trust = member.spec.annotations.get(TRUST, "trusted").strip()
    if trust not in _TRUST_LEVELS:
        yield f"the trust should be trusted or untrusted, not {trust!r}{did_you_mean(trust, _TRUST_LEVELS)}"
    elif trust == "untrusted" and member.spec.annotation("yah.exec") != "microvm":
        yield f'{member.name!r} is untrusted, so it may not share a kernel; give it "yah.exec" = "microvm"'


def _role_faults(member: Member, offered: frozenset[str]) -> Iterator[str]:
    named = _roles(member.group_requirement().mesh_tags)
    if offered and not named:
        yield f"{member.name!r} names no role, so yah places it nowhere; add one of {', '.join(sorted(offered))}"
    for role in named:
        if offered and role not in offered:
            yield f"{role!r} is not a role{did_you_mean(role, offered)}"
    singles = [each.name for each in member.group() if each.replicas == 1]
    if _BEST_EFFORT in named and singles:
        yield f"a {_BEST_EFFORT} machine hosts no singleton, and {singles[0]!r} has one replica"


def refusals(member: Member, offered: frozenset[str]) -> Iterator[tuple[Origin, str]]:
    """Yield each reason why yah admits a workload and its `local` group nowhere, with the field at fault.

    Args:
        member: The workload.
        offered: What `offered_roles` gives for the workspace.
    """
    for each in member.group():
        for fault in _trust_faults(each):
            yield inside(each.origin, f"annotations.{TRUST}"), fault
    if not member.comes_along:
        for fault in _role_faults(member, offered):
            yield inside(member.origin, f"annotations.{MESH_TAGS}"), fault
