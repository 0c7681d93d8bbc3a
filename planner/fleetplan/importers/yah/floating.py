"""`yah.float = "cluster"`: a workload that stays within the participating machines of one sovereign group."""

from collections.abc import Sequence

from fleetplan.importers.yah.groups import Member
from fleetplan.importers.yah.infra import MachineConfig
from fleetplan.importers.yah.selecting import ask
from fleetplan_models.workload import Workload


def one_of_each(member: Member) -> list[Workload]:
    """Return one replica of each workload in a member's group, the member first."""
    return [each.to_workload().replace(replicas=1, service=None) for each in member.group()]


def cluster_of(member: Member, machines: Sequence[MachineConfig]) -> list[MachineConfig]:
    """Return the participants in the group of the first one that admits it; all participants if none does."""
    participants = [machine for machine in machines if machine.participates]
    chosen = ask(participants, one_of_each(member)).machines
    if not chosen:
        return participants
    groups = {machine.sovereign_group for machine in participants if machine.name in chosen}
    return [machine for machine in participants if machine.sovereign_group in groups]
