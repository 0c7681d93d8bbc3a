"""What a forecast's page draws."""

from fleetplan.views.html.charts import curve_chart, stacks
from fleetplan.views.tables import forecast_series as series
from fleetplan.views.tables import forecasts
from fleetplan_models.forecast import Forecast


def forecast_content(forecast: Forecast) -> dict[str, object]:
    """Return the values of the template `forecast.html`."""
    costs = {month.month: [float(month.cost or 0)] for month in series.planned(forecast.months)}
    covers = {row.month: [row.covered, row.uncovered] for row in series.cover(forecast)}
    return {
        "forecast": forecast,
        "costs": stacks(["after"], costs),
        "covers": stacks(["after", "bound"], covers),
        "curves": [
            (curve, curve_chart(list(zip(curve.amounts, curve.totals, strict=True)), (curve.chosen, curve.total)))
            for curve in forecast.sensitivities
        ],
        "periods": forecasts.periods(forecast),
    }
