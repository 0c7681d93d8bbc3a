"""A value as a notebook's cell shows it."""

from fleetplan.views.html import forecast_summary, plan_summary, sweep_summary  # noqa: F401  (they register their summaries)
from fleetplan.views.html.markup import render
from fleetplan.views.html.summary import summarise
from fleetplan_models.tabular.table import Table
from fleetplan_models.text import plain

_ROWS_IN_SUMMARY = 15
_ROWS_ALONE = 200


def html(value: object) -> str:
    """Return a table, or a value's verdict with its main tables."""
    if isinstance(value, Table):
        return render("cell.html", summary=None, tables={"": value}, limit=_ROWS_ALONE)
    summary = summarise(value)
    return render("cell.html", summary=summary, tables=summary.tables, limit=_ROWS_IN_SUMMARY)


def text(value: object) -> str:
    """Return the one line that stands in where HTML cannot be shown."""
    if isinstance(value, Table):
        return repr(value)
    summary = summarise(value)
    return plain(f"<{summary.word}: {summary.sentence}>")
