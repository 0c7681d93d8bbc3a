"""An RVTools export of vSphere: its vHost sheet as machines, and its vInfo sheet as workloads."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.fleet.formats.hardware_columns import given
from fleetplan.fleet.formats.headings import parse_heading, synonyms
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.record import Record
from fleetplan.fleet.formats.sheet import Sheet
from fleetplan.fleet.formats.table import Table
from fleetplan.importers.csv.sheets import Inventory, Rows, validated
from fleetplan_models.errors import Diagnostic
from fleetplan_models.words import counted, listed

_HOSTS = synonyms(
    host="",
    cluster="",
    datacenter="",
    cpu="# cores",
    memory="# memory",
    hyperthreads="ht active",
    maintenance="in maintenance mode",
    fault_domain="vsan fault domain name",
)
_VMS = synonyms(
    vm="",
    powerstate="",
    template="",
    placeholder="srm placeholder",
    cpu="cpus",
    memory="",
    host="",
    rules="cluster rule(s)",
)
_TAB = re.compile(r"(?i:rvtools_tab)?(d?v[A-Z]\w*)")
_READ_TABS = ("vHost", "vInfo")
_MAINTENANCE = "maintenance"


def _stems(table: Table) -> set[str]:
    return {parse_heading(title).stem for title in table.header}


def _is_hosts(table: Table) -> bool:
    return {"host", "#cores", "#memory"} <= _stems(table)


def _is_vms(table: Table) -> bool:
    return {"vm", "powerstate", "cpus", "memory"} <= _stems(table)


def is_rvtools(table: Table) -> bool:
    """Whether a table is one of the two that are read."""
    return _is_hosts(table) or _is_vms(table)


def is_other_tab(name: str) -> bool:
    """Whether a sheet or a file, by its name, is another of an export's many tabs."""
    tab = _TAB.fullmatch(Path(name).stem)
    return tab is not None and tab[1] not in _READ_TABS


class _Host(NamedTuple):
    """A row of vHost, and the cores and threads that it gives."""

    record: Record
    name: str
    cluster: str | None
    cores: int
    threads: int


def _mebibytes(record: Record) -> int | float | None:
    return record.number("memory", whole=True, units=("Mi",))


def _hosts(sheets: Sequence[Sheet]) -> dict[str, _Host]:
    hosts = {}
    for record in (Record(sheet, row) for sheet in sheets for row in sheet.rows()):
        name, cores = record.text("host"), int(record.number("cpu", whole=True) or 0)
        if name is None or not cores or name in hosts:
            record.refuse(None, "needs a host's own name and its cores")
            continue
        cluster = record.text("cluster")
        # Clusters of one name in two data centres are two clusters.
        where = "/".join(filter(None, (record.text("datacenter"), cluster))) if cluster else None
        hosts[name] = _Host(record, name, where, cores, cores * 2 if record.flag("hyperthreads") else cores)
    return hosts


def _workload(record: Record, name: str, host: _Host) -> dict[str, Any]:
    requests = given(cpu=record.number("cpu", whole=True), memory_mb=_mebibytes(record))
    fields: dict[str, Any] = {"name": name, "requests": requests, "running": [host.name]}
    if host.cluster is None:
        return fields | {"movable": False, "pinned_by": "its host is in no cluster"}
    fields["required"] = {"labels": {"cluster": host.cluster}}
    return fields | ({"movable": False, "pinned_by": "a cluster rule"} if record.text("rules") else {})


def _read_vms(sheet: Sheet, hosts: dict[str, _Host], seen: Counter[str]) -> tuple[Inventory, Rows]:
    rows: Rows = []
    idle = []
    for record in (Record(sheet, row) for row in sheet.rows()):
        name, host = record.text("vm") or "", hosts.get(record.text("host") or "")
        if (
            (record.text("powerstate") or "").lower() != "poweredon"
            or record.flag("template")
            or record.flag("placeholder")
        ):
            idle.append(name)
        elif host is None:
            record.refuse(None, f"{name!r} runs on {record.text('host')!r}, which vHost does not list")
        else:
            seen[name] += 1
            rows.append((record.row, _workload(record, name if seen[name] == 1 else f"{name}#{seen[name]}", host)))
    inventory = Inventory("workloads", validated(rows, "workloads", sheet))
    if idle:
        message = f"leaves out {counted(len(idle), 'VM')} that are off, or are templates: {listed(idle, 3)}"
        inventory.notes.append(Diagnostic(file=sheet.table.file, message=message))
    if ruled := [fields["name"] for _, fields in rows if fields.get("pinned_by") == "a cluster rule"]:
        message = (
            f"does not say what its cluster rules ask, so {counted(len(ruled), 'VM')} stay put: {listed(ruled, 3)}"
        )
        inventory.not_carried.append(Diagnostic(file=sheet.table.file, message=message))
    return inventory, rows


def _machine(host: _Host, vcpus_a_core: float) -> dict[str, Any]:
    record, memory = host.record, given(memory_mb=_mebibytes(host.record))
    return given(
        name=host.name,
        zone=record.text("fault_domain"),
        labels=given(cluster=host.cluster, datacenter=record.text("datacenter")),
        taints=[_MAINTENANCE] if record.flag("maintenance") else None,
        nominal={"cpu": host.threads} | memory,
        allocatable={"cpu": max(host.threads, math.ceil(round(host.cores * vcpus_a_core, 6)))} | memory,
    )


def _read_hosts(sheet: Sheet, hosts: dict[str, _Host], vcpus: Counter[str]) -> Inventory:
    """vSphere overcommits CPUs. A cluster's hosts may hold as many vCPUs for each core as its fullest does today."""
    ratios: dict[str | None, float] = {}
    for host in hosts.values():
        ratios[host.cluster or host.name] = max(ratios.get(host.cluster or host.name, 1), vcpus[host.name] / host.cores)
    own = (host for host in hosts.values() if host.record.sheet is sheet)
    rows = [(host.record.row, _machine(host, ratios[host.cluster or host.name])) for host in own]
    inventory = Inventory("machines", validated(rows, "machines", sheet))
    if (most := max(ratios.values(), default=1)) > 1:
        message = f"hosts may hold as many vCPUs for each core as the fullest of their cluster does, at most {most:.1f}"
        inventory.notes.append(Diagnostic(file=sheet.table.file, message=message))
    return inventory


def read_rvtools(tables: Sequence[Table]) -> list[Inventory]:
    """Read the vHost and vInfo tables of one or more exports, or raise InputError."""
    of_hosts = [Sheet(table, _HOSTS) for table in tables if _is_hosts(table)]
    of_vms = [Sheet(table, _VMS) for table in tables if _is_vms(table)]
    if not of_hosts or not of_vms:
        raise file_error(tables[0].file, "is from RVTools; give both its vHost and its vInfo sheet")
    hosts, seen, vcpus = _hosts(of_hosts), Counter[str](), Counter[str]()
    inventories = []
    for sheet in of_vms:
        inventory, rows = _read_vms(sheet, hosts, seen)
        inventories.append(inventory)
        for _, fields in rows:
            vcpus[fields["running"][0]] += fields["requests"].get("cpu", 0)
    inventories += [_read_hosts(sheet, hosts, vcpus) for sheet in of_hosts]
    for sheet in (*of_hosts, *of_vms):
        sheet.finish()
    return inventories
