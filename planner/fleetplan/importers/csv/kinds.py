"""Tell an inventory of machines from one of workloads."""

import re
from pathlib import Path
from typing import Literal

from fleetplan.fleet.formats.headings import parse_heading
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.table import Table
from fleetplan.importers.csv import machines, workloads

Kind = Literal["machines", "workloads"]
_FILE_NAMES: dict[Kind, str] = {"machines": "machine|host|node|server", "workloads": "workload|app|service|job"}


def is_heading(text: str) -> bool:
    stem = parse_heading(text).stem
    return stem in machines.COLUMNS or stem in workloads.COLUMNS


def kind_of(table: Table) -> Kind:
    """Go by the surest sign first: a telling heading, the leftmost column, a majority of columns, the file's name."""
    stems = [parse_heading(title).stem for title in table.header if is_heading(title)]
    if not stems:
        header = ", ".join(title[:40] for title in table.header[:30])
        raise file_error(
            table.file, f"has no header with columns such as machine, workload or cpu. It starts: {header}"
        )
    if {"workload", "replicas"} & set(stems) or workloads.COLUMNS.get(stems[0]) == "workload":
        return "workloads"
    if machines.COLUMNS.get(stems[0]) == "machine":
        return "machines"
    of_machines = [stem for stem in stems if stem in machines.COLUMNS]
    of_workloads = [stem for stem in stems if stem in workloads.COLUMNS]
    if len(of_machines) != len(of_workloads):
        return "machines" if len(of_machines) > len(of_workloads) else "workloads"
    named = [kind for kind, words in _FILE_NAMES.items() if re.search(words, Path(table.file).stem.lower())]
    if len(named) == 1:
        return named[0]
    if {"zone", "region", "provider"} & set(stems):
        return "machines"
    raise file_error(table.file, "could list machines or workloads; head the column of names 'machine' or 'workload'")
