"""The tables of an import: from files, folders, the sheets of workbooks, and data frames."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Union

from fleetplan.fleet.formats.headings import parse_heading
from fleetplan.fleet.formats.read import FilePath, files_in
from fleetplan.fleet.formats.rows import Row
from fleetplan.fleet.formats.table import WORKBOOK_SUFFIXES, Table, known_headings, read_tables, table_of
from fleetplan.importers.csv import machines, workloads
from fleetplan.importers.csv.kinds import is_heading
from fleetplan.importers.csv.rvtools import is_other_tab, is_rvtools
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.native import is_frame

if TYPE_CHECKING:
    from pandas import DataFrame

Source = Union[FilePath, "DataFrame"]
_OF_PRICES = re.compile(r"price|pricing|catalog|rates", re.IGNORECASE)
_FEWEST_HEADINGS = 2


def each_source(sources: Source | Iterable[Source]) -> Iterator[Source]:
    """Yield each file and frame. A folder stands for its tables, less the lock files of an open workbook."""
    for source in [sources] if isinstance(sources, str | PathLike) or is_frame(sources) else sources:
        if isinstance(source, str | PathLike):
            files = files_in(Path(source), (".csv", ".tsv", *WORKBOOK_SUFFIXES))
            exported = (
                file for file in files if not (file.name.lower().startswith("rvtools") and is_other_tab(file.name))
            )
            yield from (file for file in exported if not file.name.startswith("~$"))
        else:
            yield source  # type: ignore[misc]


def _of_frame(frame: "DataFrame", number: int) -> Table:
    text = frame.to_csv(index=frame.index.name is not None, float_format="%.15g")
    rows = (Row(line, cells) for line, cells in enumerate(csv.reader(io.StringIO(text)), start=1) if any(cells))
    if (table := table_of(f"frame {number}", rows, is_heading)) is None:
        raise InputError(Diagnostic(file=f"frame {number}", message="is empty"))
    return table


def _is_inventory(table: Table) -> bool:
    columns = {
        vocabulary.get(parse_heading(title).stem)
        for title in table.header
        for vocabulary in (machines.COLUMNS, workloads.COLUMNS)
    }
    named = (
        columns & {*machines.NAMES, *workloads.NAMES} and known_headings(table.header, is_heading) >= _FEWEST_HEADINGS
    )
    return is_rvtools(table) or bool(named and not _OF_PRICES.search(table.sheet or ""))


def tables_in(source: Source, number: int) -> tuple[list[Table], list[Diagnostic]]:
    """Return the inventories in one source, and a line for each sheet that is not one."""
    if not isinstance(source, str | PathLike):
        return [_of_frame(source, number)], []
    tables = read_tables(source, is_heading, wanted=lambda name: not is_other_tab(name))
    if not tables:
        raise InputError(Diagnostic(file=str(source), message="is empty"))
    inventories = list(filter(_is_inventory, tables)) or tables[:1]
    message = "is not a list of machines or workloads, and is left out"
    return inventories, [Diagnostic(file=table.file, message=message) for table in tables if table not in inventories]
