"""CSV as spreadsheets save it."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from fleetplan.fleet.formats.read import FilePath, file_error, read_text
from fleetplan_models.limits import MAX_COLUMNS, MAX_ROWS

_SEPARATORS = ",;\t|"
# The header is looked for this far into the file.
_PREAMBLE_ROWS = 50
_PREAMBLE_CHARACTERS = 2**17


class Row(NamedTuple):
    """The cells of one row, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A header and the rows below it, as text."""

    file: str
    separator: str
    header: list[str]
    rows: list[Row]


def _rows(text: str, separator: str, strict: bool) -> Iterator[Row]:
    """Yield the rows that hold anything. Raise csv.Error with the line where a broken row starts."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(line, str(error)) from None


def read_table(path: FilePath, is_heading: Callable[[str], bool]) -> Table:
    """Read a table. Its header and its separator are those that give the most cells that pass `is_heading`."""
    text = read_text(path)
    try:
        candidates = [
            (sum(map(is_heading, set(row.cells[:MAX_COLUMNS]))), separator, row)
            for separator in _SEPARATORS
            for row in islice(_rows(text[:_PREAMBLE_CHARACTERS], separator, strict=False), _PREAMBLE_ROWS)
        ]
        if not candidates:
            raise file_error(path, "is empty")
        _, separator, header = max(candidates, key=lambda candidate: candidate[0])
        rows = []
        for row in _rows(text, separator, strict=True):
            if len(row.cells) > MAX_COLUMNS:
                raise file_error(path, f"has more columns than the limit of {MAX_COLUMNS:,}", f"line {row.line}")
            # Joined exports repeat their header.
            if row.line > header.line and row.cells != header.cells:
                rows.append(row)
            if len(rows) > MAX_ROWS:
                raise file_error(path, f"has more rows than the limit of {MAX_ROWS:,}")
    except csv.Error as error:
        line, reason = error.args
        raise file_error(path, f"is not valid CSV ({reason}); check its quotes", f"line {line}") from None
    return Table(str(path), separator, header.cells, rows)
