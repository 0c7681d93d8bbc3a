"""Which plots each kind of value has."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_args

from matplotlib import pyplot
from matplotlib.axes import Axes

from fleetplan.views.plots import explanations, fill, forecasts, plans, sweeps
from fleetplan.views.plots.style import RED
from fleetplan.views.tables.catalog import choose
from fleetplan.views.tables.costs import SPLITS
from fleetplan_models.admission import Admission
from fleetplan_models.comparison import Comparison
from fleetplan_models.drill import Drill
from fleetplan_models.explanation import Explanation
from fleetplan_models.fleet import Fleet
from fleetplan_models.forecast import Forecast
from fleetplan_models.frontier import Frontier
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan

# The first of each is the main one.
PLOTS: Mapping[type, Mapping[str, Callable[[Any, Axes], None]]] = {
    Fleet: {"fill": fill.of_fleet},
    Plan: {
        "fill": fill.of_plan,
        "cost": partial(plans.cost, by="service"),
        **{f"cost_by_{by}": partial(plans.cost, by=by) for by in SPLITS},
        "waves": plans.waves,
        "progress": plans.progress,
        **{f"progress_on_{goal}": partial(plans.progress, goal=goal) for goal in get_args(Goal)},
    },
    Explanation: {"rules": explanations.rules},
    Admission: {"rules": explanations.rules},
    Frontier: {"frontier": plans.frontier},
    Comparison: {"cost": sweeps.cost, "cost_against_moves": sweeps.cost_against_moves},
    Forecast: {"cost": forecasts.cost, "cover": forecasts.cover, "sensitivity": forecasts.sensitivity},
    Drill: {"losses": sweeps.losses},
}


def draw(value: object, kind: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a value's plot of that kind, or its main one, on `ax` or on a new figure."""
    plot = choose(PLOTS, value, kind, "plot")
    if ax is None:
        _, ax = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
    plot(value, ax)
    if isinstance(value, Plan) and value.status == "partial":
        ax.set_title(f"{ax.get_title('left')} (a PARTIAL plan)", loc="left", color=RED)
    return ax
