"""What a forecast's charts draw, for matplotlib and for the page alike."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from fleetplan_models.forecast import Forecast, Month
from fleetplan_models.machine import HOURS_PER_MONTH


class Cover(NamedTuple):
    """A month's mean hour at on-demand list prices: what commitments cover, and what they leave."""

    month: int
    covered: float
    uncovered: float


def _hourly(monthly: Decimal | None) -> float:
    return float(monthly or 0) / HOURS_PER_MONTH


def planned(months: Sequence[Month]) -> list[Month]:
    """Return the months that have a cost."""
    return [month for month in months if month.cost is not None]


def unplanned(months: Sequence[Month]) -> list[int]:
    """Return the numbers of the months that have none, which a chart must not show as free."""
    return [month.month for month in months if month.cost is None]


def cover(forecast: Forecast) -> list[Cover]:
    """Return demand against cover, for each month that has a plan."""
    return [
        Cover(month.month, _hourly(month.covered), _hourly(month.on_demand) - _hourly(month.covered))
        for month in planned(forecast.months)
    ]
