"""How full the machines are."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fleetplan.views.plots.style import AFTER, BEFORE, figures, finish, name_rows, nothing
from fleetplan.views.tables.fill import Load, loads_now, plan_fill
from fleetplan.views.tables.plans import fleet_of, has_end_state
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

_MOST_NAMED = 24
_TITLE, _MEASURE = "Machine fill", "fill of the fullest resource"
# Each state's load of every machine, or None where the machine is not on.
States = Mapping[str, Sequence[Load | None]]


def _colour(state: str) -> str:
    return BEFORE if state == "before" else AFTER


def _bars(ax: Axes, names: Sequence[str], states: States) -> None:
    height = 0.8 / len(states)
    for position, (state, loads) in enumerate(states.items()):
        rows = [row - 0.4 + height * (position + 0.5) for row in range(len(names))]
        shares = [(load.fill or 0) if load else 0 for load in loads]
        bars = ax.barh(rows, shares, height, color=_colour(state), label=state)
        absent = "not yet bought" if state == "before" else "released"
        notes = [absent if load is None else "no size" if load.fill is None else "" for load in loads]
        ax.bar_label(bars, notes, padding=3, fontsize="x-small", color="grey")
    name_rows(ax, names)
    ax.set_xlim(0, max(1, ax.get_xlim()[1]))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    finish(ax, _TITLE, x=_MEASURE)


def _profile(ax: Axes, states: States) -> None:
    for state, loads in states.items():
        shares = sorted((share for load in loads if load and (share := load.fill) is not None), reverse=True)
        if shares:
            ax.stairs(shares, fill=state == "before", color=_colour(state), linewidth=2, label=state)
    ax.set_ylim(0, max(1.02, ax.get_ylim()[1]))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    figures(ax, "x", whole=True)
    finish(ax, _TITLE, x="machines that are on, the fullest first", y=_MEASURE)


def _draw(ax: Axes, names: Sequence[str], states: States) -> None:
    if not any(load and load.fill is not None for loads in states.values() for load in loads):
        nothing(ax, _TITLE, "no machine states a size")
    elif len(names) <= _MOST_NAMED:
        _bars(ax, names, states)
    else:
        _profile(ax, states)


def of_fleet(fleet: Fleet, ax: Axes) -> None:
    loads = loads_now(fleet)
    _draw(ax, list(loads), {"now": list(loads.values())})


def of_plan(plan: Plan, ax: Axes) -> None:
    if not has_end_state(plan):
        nothing(ax, _TITLE, f"no plan ({plan.status})")
        return
    fills = plan_fill(fleet_of(plan), plan)
    states = {"before": [fill.before for fill in fills], "after": [fill.after for fill in fills]}
    _draw(ax, [fill.machine.name for fill in fills], states)
