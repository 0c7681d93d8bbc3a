"""Tables as spreadsheets save them: CSV with any separator, and the sheets of a workbook."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.formats.outputs import refuse_if_output
from fleetplan.fleet.formats.read import FilePath, file_error
from fleetplan.fleet.formats.rows import Merge, Row, unmerged
from fleetplan_models.errors import did_you_mean
from fleetplan_models.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_PRICE_LIST_BYTES, MAX_ROWS

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_SEPARATORS = ",;\t|"
# The header is looked for this far into the file, and the encoding this far.
_PREAMBLE_ROWS = 50
_PREAMBLE_LINES = 200
_ENCODING_BYTES = 2**23
_LONGEST_LINE = 2**22


@dataclass(frozen=True)
class Table:
    """A header and the rows below it, as text. `sheet` is its name, if it is from a workbook."""

    file: str
    separator: str
    header: list[str]
    rows: list[Row]
    sheet: str | None = None


class RowChoice(NamedTuple):
    """Which rows to keep, of a table that may be too large to hold.

    Attributes:
        keeps: Tells by a row's cells, which are not yet trimmed.
        needle: Text that is in the line of every such row. It spares the parsing of most others.
    """

    keeps: Callable[[list[str]], bool]
    needle: str = ""


IsHeading = Callable[[str], bool]
# Given the header, says which rows to keep; None keeps all.
Chooser = Callable[[list[str]], RowChoice | None]


def known_headings(cells: list[str], is_heading: IsHeading) -> int:
    """Return how many different cells of a row are headings."""
    return sum(map(is_heading, {cell.strip() for cell in cells[:MAX_COLUMNS]}))


def _parsed(lines: Iterable[str], separator: str, strict: bool) -> Iterator[Row]:
    """Yield the rows that hold anything. Raise csv.Error with the line where a broken row starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(line, str(error)) from None


def _trimmed(row: Row) -> Row:
    return Row(row.line, [cell.strip() for cell in row.cells])


def _body(file: str, header: Row, rows: Iterable[Row], choice: RowChoice | None) -> list[Row]:
    kept = []
    for row in rows:
        if len(row.cells) > MAX_COLUMNS:
            raise file_error(file, f"has more columns than the limit of {MAX_COLUMNS:,}", f"line {row.line}")
        if row.line <= header.line or (choice and not choice.keeps(row.cells)):
            continue
        trimmed = _trimmed(row)
        # Joined exports repeat their header.
        if any(trimmed.cells) and trimmed.cells != header.cells:
            kept.append(trimmed)
        if len(kept) > MAX_ROWS:
            raise file_error(file, f"has more rows than the limit of {MAX_ROWS:,}")
    return kept


def table_of(
    file: str,
    rows: Iterator[Row],
    is_heading: IsHeading,
    choose: Chooser | None = None,
    sheet: str | None = None,
    merges: Iterable[Merge] = (),
) -> Table | None:
    """Return rows whose cells are already apart as a table, or None if there are none."""
    preamble = list(islice(rows, _PREAMBLE_ROWS))
    if not preamble:
        return None
    header = _trimmed(max(preamble, key=lambda row: known_headings(row.cells, is_heading)))
    choice = choose(header.cells) if choose else None
    # A heading that is merged with the row of units below it is no value.
    filled = unmerged(chain(preamble, rows), (merge for merge in merges if merge.first_line > header.line))
    return Table(file, ",", header.cells, _body(file, header, filled, choice), sheet)


class _Text:
    """The lines of a file, within a limit on its size that the header may raise."""

    def __init__(self, path: FilePath, stream: io.TextIOBase) -> None:
        self._path, self._stream = path, stream
        self.most_bytes = MAX_PRICE_LIST_BYTES

    def limit(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._check(Path(self._path).stat().st_size)

    def _check(self, size: int) -> None:
        if size > self.most_bytes:
            raise file_error(self._path, f"is larger than the limit of {self.most_bytes // 2**20:,} MiB")

    def lines(self) -> Iterator[str]:
        # A pipe has no size, so what is read is counted too.
        size = 0
        while line := self._stream.readline(_LONGEST_LINE):
            size += len(line)
            self._check(size)
            if len(line) == _LONGEST_LINE:
                raise file_error(self._path, f"has a line past the limit of {_LONGEST_LINE:,} characters")
            yield line.removeprefix("\ufeff")


@contextmanager
def _opened(path: FilePath) -> Iterator[_Text]:
    # Imported late: most commands read no table.
    from bs4.dammit import UnicodeDammit

    refuse_if_output(path)
    try:
        with Path(path).open("rb", buffering=_ENCODING_BYTES) as stream:
            head = stream.peek()  # type: ignore[attr-defined]
            whole_lines = head if len(head) < _ENCODING_BYTES else head[: head.rfind(b"\n")]
            encoding = UnicodeDammit(whole_lines, user_encodings=["utf-8", "windows-1252"]).original_encoding
            yield _Text(path, io.TextIOWrapper(stream, encoding or "utf-8"))
    except UnicodeDecodeError as error:
        raise file_error(path, f"is not {error.encoding} text throughout; save it with the encoding UTF-8") from None
    except OSError as error:
        raise file_error(path, f"cannot be read: {error.strerror or error}") from None
    except csv.Error as error:
        line, reason = error.args
        raise file_error(path, f"is not valid CSV ({reason}); check its quotes", f"line {line}") from None


def _read_csv(path: FilePath, is_heading: IsHeading, choose: Chooser | None) -> Table:
    with _opened(path) as text:
        lines = text.lines()
        preamble = list(islice(lines, _PREAMBLE_LINES))
        candidates = [
            (known_headings(row.cells, is_heading), separator, _trimmed(row))
            for separator in _SEPARATORS
            for row in islice(_parsed(preamble, separator, strict=False), _PREAMBLE_ROWS)
            if "".join(row.cells).strip()
        ]
        if not candidates:
            raise file_error(path, "is empty")
        _, separator, header = max(candidates, key=lambda candidate: candidate[0])
        choice = choose(header.cells) if choose else None
        text.limit(MAX_PRICE_LIST_BYTES if choice else MAX_FILE_BYTES)
        if choice and choice.needle:
            lines = (line if choice.needle in line else "" for line in lines)
        rows = _parsed(chain(preamble, lines), separator, strict=True)
        return Table(str(path), separator, header.cells, _body(str(path), header, rows, choice))


def read_tables(
    path: FilePath, is_heading: IsHeading, choose: Chooser | None = None, *, wanted: Callable[[str], bool] = bool
) -> list[Table]:
    """Read a CSV file, or each sheet of a workbook that holds anything.

    Args:
        path: The file.
        is_heading: The header and the separator are those that give the most cells that pass this.
        choose: Says which rows to keep.
        wanted: Says by its name whether a sheet is to be read.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise file_error(path, f"is a {suffix} file, which cannot be read; save it as .xlsx or as CSV")
    if suffix not in WORKBOOK_SUFFIXES:
        return [_read_csv(path, is_heading, choose)]
    # Imported late: the library is slow to load.
    from fleetplan.fleet.formats.workbook import open_sheets

    with open_sheets(path) as sheets:
        tables = [
            table_of(f"{path}[{name}]", rows, is_heading, choose, name, merges)
            for name, rows, merges in sheets
            if wanted(name)
        ]
    return list(filter(None, tables))


def read_table(
    path: FilePath, is_heading: IsHeading, choose: Chooser | None = None, *, sheet: str | None = None
) -> Table:
    """As `read_tables`, but of a workbook only the sheet of that name, or else the one with the most headings."""
    names: list[str] = []

    def wanted(name: str) -> bool:
        names.append(name)
        return sheet is None or name.lower() == sheet.lower()

    tables = read_tables(path, is_heading, choose, wanted=wanted)
    if not tables:
        raise file_error(path, f"has no sheet {sheet!r} with rows{did_you_mean(sheet, names)}" if sheet else "is empty")
    scores = [known_headings(table.header, is_heading) for table in tables]
    best = [table for table, score in zip(tables, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        raise file_error(
            path,
            f"has the sheets {best[0].sheet!r} and {best[1].sheet!r}; name one as `sheet`, or keep one",
        )
    return best[0]
