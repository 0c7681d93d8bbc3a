"""The pieces that terminal views are built from. Text put through them never becomes markup or control codes."""

from collections.abc import Iterable, Sequence
from typing import IO, TypeVar

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fleetplan_models.text import plain
from fleetplan_models.words import counted

# A piece of a line: anything printable, a (text, style) pair, or a line already built.
Part = object
Item = TypeVar("Item")

# Wide enough that nothing sent to a pipe or a file is wrapped, so that grep finds whole lines.
_UNWRAPPED = 10_000
_MOST_TABLE_ROWS = 200


def line(*parts: Part, style: str = "") -> Text:
    """Join parts into one line, as in `line(("+ ", "green"), name)`."""
    joined = Text(style=style, overflow="fold")
    for part in parts:
        if isinstance(part, Text):
            joined.append_text(part)
        elif isinstance(part, tuple):
            joined.append(plain(part[0]), part[1])
        else:
            joined.append(plain(part))
    return joined


def table(headers: Sequence[str], rows: Iterable[Sequence[Part]], align: str = "") -> Table:
    """Lay out rows without borders. `align` has an `l` or `r` per column; empty headers draw no header row."""
    grid = Table(box=None, pad_edge=False, show_header=any(headers), header_style="dim")
    for header, side in zip(headers, align.ljust(len(headers), "l"), strict=True):
        grid.add_column(line(header), justify="right" if side == "r" else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(line, row))
    return grid


def listing(rows: Sequence[Sequence[Part]]) -> RenderableType:
    """Line up rows under no header. A long listing skips the table's layout, which costs a millisecond a row."""
    if len(rows) <= _MOST_TABLE_ROWS:
        return table([""] * len(rows[0]), rows)
    cells = [[line(part) for part in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        for cell, width in zip(row[:-1], widths, strict=False):
            cell.pad_right(width + 2 - cell.cell_len)
    return Group(*(line(*row) for row in cells))


def first(items: Sequence[Item], most: int, full: bool) -> Sequence[Item]:
    """Return the start of a list, or all of it if `full`."""
    return items if full else items[:most]


def more(hidden: int, noun: str) -> list[Text]:
    """Return the line that ends a shortened list, or none if nothing was left off."""
    return [line(f"... and {counted(hidden, f'more {noun}')}", style="dim")] if hidden > 0 else []


def indented(*views: RenderableType) -> RenderableType:
    """Stack views, two columns in."""
    return Padding(Group(*views), (0, 0, 0, 2), expand=False)


def section(title: Part, *body: RenderableType) -> RenderableType:
    """Put views under a bold title."""
    return Group(line(title, style="bold"), indented(*body))


def paragraphs(*views: RenderableType | None) -> RenderableType:
    """Stack the views that are not None, with an empty line between them."""
    spaced = [piece for view in views if view is not None for piece in (Text(), view)]
    return Group(*spaced[1:])


class Printer:
    """Draws views on a stream: no colour in a pipe or under NO_COLOR, and no padding at the ends of lines."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self.console = Console(
            file=stream, width=None if stream.isatty() else _UNWRAPPED, markup=False, emoji=False, highlight=False
        )

    def print(self, view: RenderableType) -> None:
        """Write a view, escaping what the stream's encoding lacks."""
        with self.console.capture() as captured:
            self.console.print(view)
        text = "".join(row.rstrip(" ") + "\n" for row in captured.get().split("\n")[:-1])
        encoding = self.console.encoding
        self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        self._stream.flush()
