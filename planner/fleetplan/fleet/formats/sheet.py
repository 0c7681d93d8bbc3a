"""A table whose columns are recognised by their headings, with every mistake found in it."""

import re
from collections.abc import Iterator, Mapping

from fleetplan.fleet.formats.headings import Heading, is_unit, parse_heading
from fleetplan.fleet.formats.numbers import decimal_marks, one_currency
from fleetplan.fleet.formats.rows import FORMULA_ERROR, Row
from fleetplan.fleet.formats.table import Table
from fleetplan_models.errors import Diagnostic, InputError

_FIGURES = re.compile("cpu|memory|disk|price|spot|gpus?$")
_TOTALS = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)


def is_comment_or_total(row: Row) -> bool:
    """Whether a row that holds anything is no data. A rank such as `#1` starts no comment, nor does `#REF!`."""
    first = next(filter(None, row.cells))
    is_comment = row.cells[0].startswith(("#", "```")) and not (first[1:].isdigit() or FORMULA_ERROR.fullmatch(first))
    return is_comment or bool(_TOTALS.fullmatch(first))


class Sheet:
    """A table read against a vocabulary of headings. It collects the mistakes of all its rows."""

    def __init__(
        self, table: Table, vocabulary: Mapping[str, str], renamed: Mapping[int, Heading] | None = None
    ) -> None:
        """Find the columns.

        Args:
            table: The table.
            vocabulary: The column that each heading's stem stands for.
            renamed: By position, headings that take the place of the table's own.
        """
        self.table = table
        self.errors: list[Diagnostic] = []
        self.skipped: list[Diagnostic] = []
        self.headings = [(renamed or {}).get(at) or parse_heading(text) for at, text in enumerate(table.header)]
        self._rows = table.rows
        if table.rows and not table.rows[0].cells[0] and all(map(is_unit, table.rows[0].cells)):
            self._rows = table.rows[1:]
            for position, (heading, unit) in enumerate(zip(self.headings, table.rows[0].cells, strict=False)):
                self.headings[position] = Heading(heading.stem, heading.units or parse_heading(unit).units)
        # The positions of each known column. A price may have one for each period.
        self.columns: dict[str, list[int]] = {}
        for position, heading in enumerate(self.headings):
            if column := vocabulary.get(heading.stem):
                self.columns.setdefault(column, []).append(position)
        # Other columns prove nothing: a version 22.04 or a list 1,2 is not a number.
        self._figure_columns = [at for name, places in self.columns.items() if _FIGURES.search(name) for at in places]
        self.currencies: dict[str, None] = {}
        self._marks: dict[int, str | None] = {}

    def fault(self, row: Row | None, position: int | None, message: str) -> Diagnostic:
        place = [f"line {row.line}"] if row else []
        place += [] if position is None else [f"column {self.table.header[position]!r}"]
        return Diagnostic(file=self.table.file, field=", ".join(place) or None, message=message)

    def rows(self) -> Iterator[Row]:
        """Yield the rows, less comments and totals."""
        width = len(self.table.header)
        for row in self._rows:
            if is_comment_or_total(row):
                first = next(filter(None, row.cells))
                self.skipped.append(
                    self.fault(row, None, f"{first[:60]!r} is taken for a comment or a total, and left out")
                )
            elif any(row.cells[width:]):
                message = f"has more cells than the header's {width}; put quotes around a cell that holds a separator"
                self.errors.append(self.fault(row, None, message))
            else:
                yield row

    def _proved_marks(self, position: int) -> set[str]:
        return decimal_marks(row.cells[position] for row in self._rows if position < len(row.cells))

    def decimal_mark(self, position: int) -> str | None:
        """Return the mark that the column's own cells prove, or else the table's; None if it is in doubt."""
        if position not in self._marks:
            proved = self._proved_marks(position) or set().union(*map(self._proved_marks, self._figure_columns))
            self._marks[position] = proved.pop() if len(proved) == 1 else None
        return self._marks[position]

    def finish(self) -> None:
        """Raise InputError with every mistake found so far, if there is one."""
        try:
            one_currency(self.currencies)
        except ValueError as error:
            self.errors.append(self.fault(None, None, str(error)))
        if self.errors:
            raise InputError(*dict.fromkeys(self.errors))
