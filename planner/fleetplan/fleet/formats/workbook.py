"""The sheets of an Excel workbook, as rows of text."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from openpyxl import load_workbook
from openpyxl.utils.exceptions import InvalidFileException

from fleetplan.fleet.formats.numbers import currency_in
from fleetplan.fleet.formats.read import FilePath, file_error, read_bytes
from fleetplan.fleet.formats.rows import UNSAVED_FORMULA, Merge, Row
from fleetplan.fleet.formats.workbook_parts import TOO_MANY_CELLS, survey_parts
from fleetplan_models.errors import InputError
from fleetplan_models.limits import MAX_CELLS, MAX_ROWS

# What a damaged workbook raises, from the archive up to the library's own models.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    InvalidFileException,
    ParseError,
    LookupError,
    TypeError,
    ValueError,
    OSError,
    RuntimeError,
)
# In a number format, `[$€-407]` is a currency sign with a locale, and `[$-409]` is a locale alone.
_LOCALE = re.compile(r"\[\$([^-\]]*)[^\]]*\]")
# Excel's own last row. Rows that are only formatted may go on that far.
_LAST_ROW = 2**20


class Worksheet(NamedTuple):
    """A sheet's name, the rows that hold anything, and its cells that are merged down a column."""

    name: str
    rows: Iterator[Row]
    merges: list[Merge]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    # Excel shows 15 digits. With a fourth decimal, 1.024 cannot be taken for a thousand.
    text = f"{value:.15g}"
    text = text + "0" if re.fullmatch(r"\d{1,3}\.\d{3}", text) else text
    currency = currency_in(_LOCALE.sub(r"\1", cell.number_format or ""))
    return f"{currency} {text}" if currency else text


def _cells(path: FilePath, sheet: Any) -> Iterator[Sequence[Any]]:
    # Some programs state a wrong size, and rows would be cut or padded to it.
    sheet.reset_dimensions()
    count = 0
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        if line > _LAST_ROW:
            raise file_error(path, f"has more rows than the limit of {MAX_ROWS:,}")
        # The library makes up the cells before a row's last, so the survey has not counted these.
        count += len(cells)
        if count > MAX_CELLS:
            raise file_error(path, TOO_MANY_CELLS)
        yield cells


def _saved_text(saved: Any, written: Any) -> str:
    """A program that writes a workbook saves no value for a formula. That must not pass for an empty cell."""
    if written.data_type == "f" and saved.value is None and saved.data_type == "n":
        return UNSAVED_FORMULA
    return _text(saved)


def _rows(path: FilePath, sheet: Any, with_formulas: Any | None) -> Iterator[Row]:
    if with_formulas is None:
        rows = (list(map(_text, cells)) for cells in _cells(path, sheet))
    else:
        pairs = zip(_cells(path, sheet), _cells(path, with_formulas), strict=True)
        rows = (list(map(_saved_text, saved, written)) for saved, written in pairs)
    for line, texts in enumerate(rows, start=1):
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield Row(line, texts)


def _sheets(path: FilePath, data: bytes, opened: ExitStack) -> Iterator[Worksheet]:
    @cache
    def book(*, values: bool) -> Any:
        return opened.enter_context(closing(load_workbook(io.BytesIO(data), read_only=True, data_only=values)))

    surveys = survey_parts(path, zipfile.ZipFile(io.BytesIO(data)))
    for sheet in book(values=True).worksheets:
        if sheet.sheet_state == "visible":
            # The library has no public name for a sheet's part.
            survey = surveys[sheet._worksheet_path]
            with_formulas = book(values=False)[sheet.title] if survey.has_unsaved_formulas else None
            yield Worksheet(sheet.title, _rows(path, sheet, with_formulas), survey.merges)


@contextmanager
def open_sheets(path: FilePath) -> Iterator[list[Worksheet]]:
    """Yield the visible sheets. A formula gives its saved value."""
    data = read_bytes(path)
    try:
        # The library warns of styles and extensions that it drops, and we read neither.
        with warnings.catch_warnings(action="ignore"), ExitStack() as opened:
            yield list(_sheets(path, data, opened))
    except InputError:
        raise
    except _DAMAGE as error:
        raise file_error(
            path, f"is not a workbook that can be read ({error}); save it again, with no password"
        ) from None
