"""The rows of a table, and the cells that a workbook merges down its columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Stands in a cell whose formula was never worked out, in the manner of a spreadsheet's own errors.
UNSAVED_FORMULA = "#UNSAVED!"
FORMULA_ERROR = re.compile(rf"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)|{UNSAVED_FORMULA}")


class Row(NamedTuple):
    """The cells of one row, and the line on which it starts."""

    line: int
    cells: list[str]


class Merge(NamedTuple):
    """Cells of one column that show one value, which only the first of them holds. `position` counts from 0."""

    first_line: int
    last_line: int
    position: int


def refuse_failed_formula(text: str) -> None:
    """Raise ValueError if a cell holds no value because its formula gave none."""
    if text == UNSAVED_FORMULA:
        raise ValueError("holds a formula with no saved value; open the file in a spreadsheet program, and save it")
    if FORMULA_ERROR.fullmatch(text):
        raise ValueError(f"{text!r} is the error of a formula; mend that, or write the value")


def unmerged(rows: Iterable[Row], merges: Iterable[Merge]) -> Iterator[Row]:
    """Give each row the value of every merged cell that it lies beside."""
    starting = defaultdict(list)
    for merge in merges:
        starting[merge.first_line].append(merge)
    shown: dict[Merge, str] = {}
    for row in rows:
        shown = {merge: text for merge, text in shown.items() if row.line <= merge.last_line}
        shown |= {
            each: row.cells[each.position] for each in starting.get(row.line, ()) if each.position < len(row.cells)
        }
        cells = list(row.cells)
        for merge, text in shown.items():
            cells += [""] * (merge.position + 1 - len(cells))
            cells[merge.position] = text
        yield Row(row.line, cells)
