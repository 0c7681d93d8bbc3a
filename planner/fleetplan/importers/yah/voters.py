"""The voter lists of sovereign groups, which the newer format keeps apart from the machines."""

from collections.abc import Mapping
from pathlib import Path

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.documents import Document, Table, read_folders
from fleetplan.importers.yah.infra import MachineConfig
from fleetplan_models.base import Name
from fleetplan_models.errors import did_you_mean


class Voter(Table):
    """A machine's seat in its group's Raft cluster."""

    machine: Name
    raft_node_id: int | None = None


class SovereignGroup(Document):
    """A file under `infra/sovereign-groups/`."""

    name: Name
    voters: tuple[Voter, ...] = ()


def _check(group: SovereignGroup, machines: Mapping[str, MachineConfig], findings: Findings) -> None:
    hosts: dict[str, str] = {}
    seats: set[int | None] = set()
    for index, voter in enumerate(group.voters):
        where, machine = group.at(f"voters[{index}]"), machines.get(voter.machine)
        if machine is None:
            findings.error(where, f"no machine is named {voter.machine!r}{did_you_mean(voter.machine, machines)}")
            continue
        host = machine.host_machine or machine.name
        if host in hosts:
            findings.error(where, f"{machine.name!r} and {hosts[host]!r} are two voters on one host, {host!r}")
        elif voter.raft_node_id is not None and voter.raft_node_id in seats:
            findings.error(where, f"raft_node_id {voter.raft_node_id} is given twice")
        elif machine.sovereign_group != group.name:
            findings.lose(where, f"{machine.name!r} does not declare sovereign_group = {group.name!r}, so has no vote")
        hosts[host] = machine.name
        seats.add(voter.raft_node_id)


def with_voters(machines: Mapping[str, MachineConfig], folder: Path, findings: Findings) -> list[MachineConfig]:
    """Return the machines, with `sovereign_role` filled in wherever their group has a list of voters."""
    voters: dict[str | None, set[str]] = {}
    for name, group in read_folders(SovereignGroup, [folder], "name", findings).items():
        group.report_misspelt_keys(findings)
        _check(group, machines, findings)
        voters[name] = {voter.machine for voter in group.voters}
    return [
        machine.model_copy(
            update={"sovereign_role": "voter" if name in voters[machine.sovereign_group] else "non-voter"}
        )
        if machine.sovereign_group in voters
        else machine
        for name, machine in machines.items()
    ]
