"""Rows under named columns."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from typing import TYPE_CHECKING, Any

from fleetplan_models.display import Shown
from fleetplan_models.extras import require_extra
from fleetplan_models.tabular.columns import Column
from fleetplan_models.tabular.escaping import csv_cell, markdown_text
from fleetplan_models.words import counted

if TYPE_CHECKING:
    from pandas import DataFrame

_DTYPES = {"text": "string", "state": "string", "flag": "boolean", "count": "Int64"}


class Table(Shown):
    """Iterating gives one dict a row. A value that is not known is None."""

    def __init__(self, title: str, columns: Sequence[Column], rows: Iterable[Sequence[Any]]) -> None:
        self.title = title
        self.columns = tuple(columns)
        self.rows = tuple(map(tuple, rows))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        names = [column.name for column in self.columns]
        return (dict(zip(names, row, strict=True)) for row in self.rows)

    def __repr__(self) -> str:
        return f"<Table {self.title}: {counted(len(self), 'row')}>"

    def _worth_showing(self, position: int) -> bool:
        if self.columns[position].detail:
            return False
        return not self.rows or any(row[position] is not None for row in self.rows)

    def for_people(self, limit: int | None = None) -> tuple[list[Column], list[list[Any]]]:
        """Return the first rows, without the details and the columns that are empty throughout.

        Args:
            limit: How many rows; all by default.
        """
        kept = [at for at in range(len(self.columns)) if self._worth_showing(at)]
        return [self.columns[at] for at in kept], [[row[at] for at in kept] for row in self.rows[:limit]]

    def to_pandas(self) -> "DataFrame":
        """Return a DataFrame, whose column types do not depend on the rows."""
        pandas = require_extra("pandas", "notebook")
        frame: DataFrame = pandas.DataFrame(
            {
                column.name: pandas.Series([row[at] for row in self.rows], dtype=_DTYPES.get(column.kind, "float64"))
                for at, column in enumerate(self.columns)
            }
        )
        return frame

    def to_csv(self) -> str:
        """Return CSV in which no name can run as a formula."""
        stream = StringIO()
        lines = [[column.name for column in self.columns], *self.rows]
        csv.writer(stream, lineterminator="\n").writerows(map(csv_cell, row) for row in lines)
        return stream.getvalue()

    def to_markdown(self, limit: int | None = None) -> str:
        """Return a Markdown table in which every name stays text.

        Args:
            limit: How many rows to show; all by default.
        """
        columns, rows = self.for_people(limit)
        lines = [
            [markdown_text(column.heading) for column in columns],
            ["---:" if column.numeric else "---" for column in columns],
            *([markdown_text(column.read(value)) for column, value in zip(columns, row, strict=True)] for row in rows),
        ]
        rest = f"\nAnd {counted(len(self) - len(rows), 'more row')}.\n" if len(rows) < len(self) else ""
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + rest
