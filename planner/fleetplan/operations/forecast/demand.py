"""A CSV of demand by month: a row for each month and workload or service, or a column for each workload."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.formats.numbers import decimal_marks, split_figure
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.rows import Row, refuse_failed_formula
from fleetplan.fleet.formats.sheet import is_comment_or_total
from fleetplan.fleet.formats.table import Table, read_table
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
    refuse_failed_formula(text)
    figure = split_figure(text)
    number = figure.value(mark or (figure.mark_as_a_count if whole else None))
    if figure.unit == "%" and not whole:
        number /= 100
    elif figure.unit or figure.currency:
        raise ValueError(f"{text!r} should be a plain number")
    if number > most or (whole and number != int(number)):
        raise ValueError(f"{text!r} should be a {'whole ' if whole else ''}number up to {most:,}")
    return number


def _month(table: Table, row: Row) -> int | None:
    """Return a row's month, or None for a comment or a row of totals."""
    text = dict(zip(map(str.lower, table.header), row.cells, strict=False)).get("month", "")
    with suppress(ValueError):
        if month := int(_number(text, None, MAX_MONTHS, whole=True)):
            return month
    if is_comment_or_total(row):
        return None
    refuse_failed_formula(text)
    raise ValueError(f"the month {text!r} should be a whole number from 1 to {MAX_MONTHS}, counted from the first")


def _check_header(table: Table, path: Path) -> None:
    headings = [heading.lower() for heading in table.header]
    if "month" not in headings:
        raise file_error(path, f"has no column 'month'. Its header reads: {', '.join(table.header)[:200]}")
    for heading in _HEADINGS:
        if headings.count(heading) > 1:
            raise file_error(path, f"has two columns {heading!r}; keep one")
    if _MATCHES.keys() & set(headings) and not set(_FIGURES) & set(headings):
        raise file_error(path, f"has no column {' or '.join(map(repr, _FIGURES))}")
    if set(_FIGURES) & set(headings) and not _MATCHES.keys() & set(headings):
        raise file_error(path, f"has no column {' or '.join(map(repr, _MATCHES))}")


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

    def _mark_of(self, text: str) -> str | None:
        """Where no cell proves a mark, a point is one, unless semicolons show that the file is from elsewhere."""
        return "." if self._mark is None and "." in text and self._table.separator != ";" else self._mark

    def steps(self, row: Row) -> Iterator[DemandStep]:
        month = _month(self._table, row)
        if month is None:
            return
        for cell in _cells(self._table, row):
            workloads, is_count = self._workloads(cell), cell.figure == "replicas"
            number = _number(cell.text, self._mark_of(cell.text), MAX_REPLICAS, whole=is_count)
            for workload in workloads:
                if (month, workload) in self._lines:
                    raise ValueError(f"month {month} of {workload} is also on line {self._lines[month, workload]}")
                self._lines[month, workload] = row.line
                yield DemandStep(month, workload, int(number) if is_count else None, None if is_count else number)


def read_demand(path: Path, fleet: Fleet) -> list[DemandStep]:
    """Return the steps of a table in order of month, or raise InputError with every mistake."""
    table = read_table(path, lambda text: text.lower() in _HEADINGS)
    _check_header(table, path)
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
