"""A quick look at a workbook's XML, for its size and for what the library's streaming reader does not tell."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from zipfile import ZipFile

from openpyxl.utils import column_index_from_string

from fleetplan.fleet.formats.read import FilePath, file_error
from fleetplan.fleet.formats.rows import Merge
from fleetplan_models.limits import MAX_CELLS, MAX_ROWS, MAX_WORKBOOK_BYTES

_BLOCK_BYTES = 2**22
_CELL_STARTS = (b"<c ", b"<c>", b"<c/")
# Rows that are only formatted do not count: they may go on to Excel's last.
_END_OF_FILLED_ROW = re.compile(rb"</c>(?:<c [^>]*/>)*+</row>")
_UNSAVED_FORMULA = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_MERGED_DOWN = re.compile(rb'<mergeCell ref="([A-Z]{1,3})(\d{1,7}):\1(\d{1,7})"')
TOO_MANY_CELLS = f"has more cells than the limit of {MAX_CELLS:,}; delete unused columns, or save one sheet as CSV"


class Survey(NamedTuple):
    """What the XML of a sheet shows before it is parsed."""

    cells: int
    has_unsaved_formulas: bool
    merges: list[Merge]


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """Yield a part in blocks, each cut after a row, or else before a tag."""
    rest = b""
    with archive.open(part) as stream:
        while more := stream.read(_BLOCK_BYTES):
            rows, end, tail = (rest + more).rpartition(b"</row>")
            if end:
                yield rows + end
                rest = tail
            else:
                tags, start, last = tail.rpartition(b"<")
                yield tags
                rest = (start + last)[:_BLOCK_BYTES]
    yield rest


def _survey(path: FilePath, archive: ZipFile, part: str) -> Survey:
    rows, cells, unsaved, merges = 0, 0, False, []
    for block in _blocks(archive, part):
        rows += len(_END_OF_FILLED_ROW.findall(block))
        cells += sum(map(block.count, _CELL_STARTS))
        if rows > MAX_ROWS:
            raise file_error(path, f"has a sheet with more rows than the limit of {MAX_ROWS:,}")
        if cells > MAX_CELLS:
            raise file_error(path, TOO_MANY_CELLS)
        unsaved = unsaved or bool(_UNSAVED_FORMULA.search(block))
        for column, first, last in _MERGED_DOWN.findall(block):
            merges.append(Merge(int(first), int(last), column_index_from_string(column.decode()) - 1))
    return Survey(cells, unsaved, merges)


def survey_parts(path: FilePath, archive: ZipFile) -> dict[str, Survey]:
    """Survey each part by its name, and refuse a workbook past a limit before the slow parsing of its cells."""
    if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise file_error(path, f"unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB")
    # The chain of formulas to calculate names its entries as a sheet names its cells.
    parts = [part for part in archive.namelist() if not part.endswith("calcChain.xml")]
    surveys = {part: _survey(path, archive, part) for part in parts}
    if sum(survey.cells for survey in surveys.values()) > MAX_CELLS:
        raise file_error(path, TOO_MANY_CELLS)
    return surveys
