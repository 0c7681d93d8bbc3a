"""The sheets of an Excel workbook, as rows of text."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from xml.etree.ElementTree import ParseError

from openpyxl import load_workbook
from openpyxl.utils.exceptions import InvalidFileException

from fleetplan.fleet.formats.numbers import currency_in
from fleetplan.fleet.formats.read import FilePath, file_error, read_bytes
from fleetplan_models.errors import InputError
from fleetplan_models.limits import MAX_ROWS, MAX_WORKBOOK_BYTES

Rows = Iterator[tuple[int, list[str]]]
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


def _rows(path: FilePath, sheet: Any) -> Rows:
    # Some programs state a wrong size, and rows would be cut or padded to it.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        if line > _LAST_ROW:
            raise file_error(path, f"has more rows than the limit of {MAX_ROWS:,}")
        texts = list(map(_text, cells))
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield line, texts


@contextmanager
def open_sheets(path: FilePath) -> Iterator[list[tuple[str, Rows]]]:
    """Yield each visible sheet's name with its rows and their numbers. A formula gives its saved value."""
    data = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) > MAX_WORKBOOK_BYTES:
            raise file_error(path, f"unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB")
        # The library warns of styles and extensions that it drops, and we read neither.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(data, read_only=True, data_only=True)) as book,
        ):
            yield [(sheet.title, _rows(path, sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except InputError:
        raise
    except _DAMAGE as error:
        raise file_error(
            path, f"is not a workbook that can be read ({error}); save it again, with no password"
        ) from None
