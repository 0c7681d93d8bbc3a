"""A forecast."""

from rich.console import RenderableType
from rich.text import Text

from fleetplan.operations.forecast.sizing import Stage
from fleetplan.views.tables import forecasts
from fleetplan.views.terminal.conflict import cause_rows
from fleetplan.views.terminal.widgets import first, line, listing, more, paragraphs, section, table
from fleetplan_models.forecast import Forecast, Shortfall
from fleetplan_models.tabular.table import Table

_MOST_ORDERS = 15


def stage_line(stage: Stage | None, seconds: float) -> Text:
    """Return how far a forecast has come after so many seconds."""
    doing = f"month {stage.month} of {stage.months}, {stage.terms}" if stage else "checking every period"
    return line((f"{seconds:.0f}s  ", "dim"), doing)


def _grid(rows: Table, limit: int | None = None) -> RenderableType | None:
    if not rows:
        return None
    heads, cells = rows.for_people(limit)
    texts = [[head.read(value) for head, value in zip(heads, row, strict=True)] for row in cells]
    align = "".join("r" if head.numeric else "l" for head in heads)
    return section(
        rows.title, table([head.heading for head in heads], texts, align), *more(len(rows) - len(cells), "row")
    )


def _shortfall(shortfall: Shortfall | None) -> RenderableType | None:
    if shortfall is None:
        return None
    body = [listing(cause_rows(first(shortfall.conflict, _MOST_ORDERS, full=False)))] if shortfall.conflict else []
    body += [line(("would help: ", "dim"), remedy.message) for remedy in shortfall.remedies]
    return section(f"Why month {shortfall.month} has no plan", *body)


def forecast_view(forecast: Forecast) -> RenderableType:
    """Lay out the months, the steps to take, and the verdict."""
    word = forecast.status.capitalize()
    return paragraphs(
        _grid(forecasts.months(forecast)),
        _grid(forecasts.orders(forecast), _MOST_ORDERS),
        _grid(forecasts.commit(forecast)),
        _grid(forecasts.outcomes(forecast)),
        _grid(forecasts.futures(forecast)) if len(forecast.futures) > 1 else None,
        _shortfall(forecast.shortfall),
        line((f"{word}. ", "bold green" if forecast.succeeded else "bold red"), forecasts.verdict(forecast)),
    )
