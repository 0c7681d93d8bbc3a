"""The views that `fleetplan_models.display` calls."""

from typing import TYPE_CHECKING

from fleetplan.views.html import plan_summary, sweep_summary  # noqa: F401  (they register their summaries)
from fleetplan.views.html.markup import render
from fleetplan.views.html.summary import summarise
from fleetplan.views.tables.catalog import table
from fleetplan.views.tables.table import Table
from fleetplan.views.text import plain
from fleetplan_models.extras import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["html", "plot", "table", "text"]

_ROWS_IN_SUMMARY = 15
_ROWS_ALONE = 200


def html(value: object) -> str:
    if isinstance(value, Table):
        return render("cell.html", summary=None, tables={"": value}, limit=_ROWS_ALONE)
    summary = summarise(value)
    return render("cell.html", summary=summary, tables=summary.tables, limit=_ROWS_IN_SUMMARY)


def text(value: object) -> str:
    if isinstance(value, Table):
        return repr(value)
    summary = summarise(value)
    return plain(f"<{summary.word}: {summary.sentence}>")


def plot(value: object, kind: str | None, ax: "Axes | None") -> "Axes":
    require_extra("matplotlib", "notebook")
    from fleetplan.views.plots.catalog import draw

    return draw(value, kind, ax)
