"""A CSV of demand by month: a row for each month and workload or service, or a column for each workload."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.formats.numbers import decimal_marks, split_figure
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.table import Row, Table, read_table
from fleetplan_models.edits.workloads import WorkloadMatch
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_MONTHS, MAX_REPLICAS

_MATCHES = {"workload": "name", "service": "service", "category": "category"}
_FIGURES = ("replicas", "factor")
_HEADINGS = ("month", *_MATCHES, *_FIGURES)


class DemandStep(NamedTuple):
    """From one month until its next step, a workload has a count of replicas, or a factor on its count."""

    month: int
    workload: str
    replicas: int | None
    factor: Decimal | None


class _Cell(NamedTuple):
    """One figure of the table, with what it is about."""

    key: str
    name: str
    figure: str
    text: str


def _cells(table: Table, row: Row) -> Iterator[_Cell]:
    headings = [heading.lower() for heading in table.header]
    if any(row.cells[len(headings) :]):
        raise ValueError(f"has more cells than the header's {len(headings)}")
    cells = dict(zip(headings, row.cells, strict=False))
    if not _MATCHES.keys() & set(headings):
        for name, text in zip(table.header, row.cells, strict=False):
            if text and name.lower() != "month":
                yield _Cell("name", name, "replicas", text)
        return
    keys, figures = ([heading for heading in kind if cells.get(heading)] for kind in (_MATCHES, _FIGURES))
    if not keys or len(figures) != 1:
        raise ValueError(f"needs a {' or '.join(_MATCHES)}, and either {' or '.join(_FIGURES)}")
    yield _Cell(_MATCHES[keys[0]], cells[keys[0]], figures[0], cells[figures[0]])


def _number(text: str, mark: str | None, most: int, *, whole: bool) -> Decimal:
    figure = split_figure(text)
    number = figure.value(mark)
    if figure.unit == "%" and not whole:
        number /= 100
    elif figure.unit or figure.currency:
        raise ValueError(f"{text!r} should be a plain number")
    if number > most or (whole and number != int(number)):
        raise ValueError(f"{text!r} should be a {'whole ' if whole else ''}number up to {most:,}")
    return number


def _month(table: Table, row: Row) -> int:
    cells = dict(zip(map(str.lower, table.header), row.cells, strict=False))
    text = cells.get("month", "")
    if not (text.isascii() and text.isdigit() and len(text) <= len(str(MAX_MONTHS)) and 1 <= int(text) <= MAX_MONTHS):
        raise ValueError(f"the month {text!r} should be a whole number from 1 to {MAX_MONTHS}, counted from the first")
    return int(text)


class _Reader:
    """Reads the rows of one table into steps."""

    def __init__(self, table: Table, fleet: Fleet) -> None:
        self._table, self._fleet = table, fleet
        marks = decimal_marks(cell for row in table.rows for cell in row.cells)
        self._mark = marks.pop() if len(marks) == 1 else None
        self._chosen: dict[tuple[str, str], list[str]] = {}
        self._lines: dict[tuple[int, str], int] = {}

    def _workloads(self, cell: _Cell) -> list[str]:
        if (cell.key, cell.name) not in self._chosen:
            positions = WorkloadMatch.model_validate({cell.key: cell.name}).pick_scalable(self._fleet)
            self._chosen[cell.key, cell.name] = [self._fleet.workloads[position].name for position in positions]
        return self._chosen[cell.key, cell.name]

    def steps(self, row: Row) -> Iterator[DemandStep]:
        month = _month(self._table, row)
        for cell in _cells(self._table, row):
            is_count = cell.figure == "replicas"
            number = _number(cell.text, self._mark, MAX_REPLICAS, whole=is_count)
            for workload in self._workloads(cell):
                if (month, workload) in self._lines:
                    raise ValueError(f"month {month} of {workload} is also on line {self._lines[month, workload]}")
                self._lines[month, workload] = row.line
                yield DemandStep(month, workload, int(number) if is_count else None, None if is_count else number)


def read_demand(path: Path, fleet: Fleet) -> list[DemandStep]:
    """Return the steps of a table in order of month, or raise InputError with every mistake."""
    table = read_table(path, lambda text: text.lower() in _HEADINGS)
    if "month" not in map(str.lower, table.header):
        raise file_error(path, f"has no column 'month'. Its header reads: {', '.join(table.header)[:200]}")
    reader, steps, errors = _Reader(table, fleet), list[DemandStep](), list[Diagnostic]()
    for row in table.rows:
        try:
            steps += reader.steps(row)
        except ValueError as error:
            errors.append(Diagnostic(file=str(path), field=f"line {row.line}", message=str(error)))
    if errors:
        raise InputError(*errors)
    if not steps:
        raise file_error(path, "has no demand below its header")
    return sorted(steps, key=lambda step: step.month)
