"""What a forecast comes to."""

from collections.abc import Iterator

from fleetplan.views.html.summary import Figure, Summary, summarise, tables_of
from fleetplan.views.tables.costs import priced
from fleetplan.views.tables.forecasts import orders_ahead, verdict
from fleetplan_models.forecast import Forecast
from fleetplan_models.tabular.columns import TONES
from fleetplan_models.text import amount_of_money, percent
from fleetplan_models.words import counted


def _figures(forecast: Forecast) -> Iterator[Figure]:
    total, uncommitted = forecast.total, forecast.uncommitted_total
    if forecast.shortfall:
        yield Figure("First shortfall", f"month {forecast.shortfall.month}", forecast.shortfall.period, "bad")
    if total is not None:
        span = counted(len(forecast.months), "month")
        yield Figure(priced("Total", forecast.currency), amount_of_money(total), span)
    if total is not None and uncommitted and uncommitted > total:
        saved = uncommitted - total
        yield Figure("New commitments save", amount_of_money(saved), percent(float(saved / uncommitted)), "good")
    if planned := [month for month in forecast.months if month.machines is not None]:
        peak = max(planned, key=lambda month: month.machines or 0)
        yield Figure("Most machines", f"{peak.machines:,}", f"in month {peak.month}")
    if slow := orders_ahead(forecast):
        first = min(slow, key=lambda order: order.order_by)
        yield Figure("First order", f"by month {first.order_by}", first.instance_type, "warn")
    if forecast.gap is not None:
        yield Figure("Gap to the bound", percent(forecast.gap))


@summarise.register
def summarise_forecast(forecast: Forecast) -> Summary:
    """Return a forecast's verdict, with the steps to take before the months."""
    futures = ["futures"] if len(forecast.futures) > 1 else []
    tables = tables_of(forecast, "shortfall", "commit", "months", "outcomes", *futures, "orders")
    word = forecast.status.capitalize()
    return Summary(word, verdict(forecast), tables, list(_figures(forecast)), TONES[forecast.status])
