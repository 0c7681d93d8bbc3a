"""A forecast's cost by month, its demand against cover, and its total against the size of a commitment."""

from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fleetplan.views.plots.style import AFTER, AMBER, BEFORE, GREEN, PURPLE, RED, figures, finish, label, nothing
from fleetplan.views.tables import forecast_series as series
from fleetplan.views.tables.costs import priced
from fleetplan.views.tables.forecasts import SENSITIVITY_TITLE
from fleetplan_models.forecast import Forecast
from fleetplan_models.text import number

_COLOURS = (AFTER, AMBER, GREEN, PURPLE)
_MOST_LINES = 8


def _by_month(forecast: Forecast, ax: Axes, title: str, y: str) -> None:
    for position, month in enumerate(series.unplanned(forecast.months)):
        ax.axvspan(month - 0.5, month + 0.5, color=RED, alpha=0.12, linewidth=0, label="" if position else "no plan")
    ax.set_xlim(0.5, len(forecast.months) + 0.5)
    ax.set_ylim(bottom=0)
    figures(ax, "x", whole=True)
    figures(ax, "y")
    finish(ax, title, x="month", y=priced(y, forecast.currency))


def cost(forecast: Forecast, ax: Axes) -> None:
    """Draw each month's bill, and with several futures a line for each."""
    months, several = series.planned(forecast.months), len(forecast.futures) > 1
    bills = [float(month.cost or 0) for month in months]
    colour, name = (BEFORE, "weighted mean") if several else (AFTER, "cost")
    ax.bar([month.month for month in months], bills, color=colour, label=name)
    for future, colour in zip(forecast.futures[:_MOST_LINES] if several else (), cycle(_COLOURS)):
        own = series.planned(future.months)
        costs = [float(month.cost or 0) for month in own]
        ax.plot([month.month for month in own], costs, ".-", color=colour, label=f"future: {label(future.name)}")
    _by_month(forecast, ax, "Cost by month", "cost a month")


def cover(forecast: Forecast, ax: Axes) -> None:
    """Draw each month's on-demand machines at list prices, split by whether a commitment covers them."""
    rows = series.cover(forecast)
    months, covered = [row.month for row in rows], [row.covered for row in rows]
    ax.bar(months, covered, color=AFTER, label="covered")
    for bar in ax.bar(months, [row.uncovered for row in rows], bottom=covered, color=AMBER, label="on demand"):
        bar.sticky_edges.y[:] = [0]
    _by_month(forecast, ax, "Demand against cover", "list prices an hour")


def sensitivity(forecast: Forecast, ax: Axes) -> None:
    """Draw the total against each commitment's size. Several have unlike units, so each is a share of its largest."""
    curves = forecast.sensitivities[:_MOST_LINES]
    if not curves:
        reason = "no commitment was sized" if forecast.succeeded else f"no total ({forecast.status})"
        nothing(ax, SENSITIVITY_TITLE, reason)
        return
    several = len(curves) > 1
    for curve, colour in zip(curves, cycle(_COLOURS)):
        largest = curve.amounts[-1]
        scale = largest if several and largest else 1
        name = f"{label(curve.name)}\n{curve.unit}: {number(curve.chosen)} of {number(largest)}"
        ax.plot([amount / scale for amount in curve.amounts], curve.totals, ".-", color=colour, label=name)
        ax.plot(curve.chosen / scale, curve.total, "o", color=colour, markersize=9)
    figures(ax, "y")
    if several:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    across = "share of the largest size" if several else f"{curves[0].unit} in month 1"
    title = SENSITIVITY_TITLE if several else f"Total against {label(curves[0].name)}"
    finish(ax, title, x=f"{across}; a large dot is the choice", y=priced("total", forecast.currency))
