"""How full the machines are."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fleetplan.views.plots.style import AFTER, BEFORE, figures, finish, name_rows, nothing
from fleetplan.views.tables.end_state import fleet_of, has_end_state
from fleetplan.views.tables.fill import Load, loads_now, plan_fill
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

_MOST_NAMED = 24
_TITLE, _MEASURE = "Machine fill", "fill of the fullest resource"
# Each state's load of every machine, or None where the machine is not on.
States = Mapping[str, Sequence[Load | None]]


def _colour(state: str) -> str:
    return BEFORE if state == "before" else AFTER


def _bar_length(load: Load | None) -> float:
    if load is None:
        return 0
    return load.fill or 0


def _why_no_bar(state: str, load: Load | None) -> str:
    if load is None:
        return "not yet bought" if state == "before" else "released"
    return "no size" if load.fill is None else ""


def _known_fills(loads: Sequence[Load | None]) -> list[float]:
    return [share for load in filter(None, loads) if (share := load.fill) is not None]


def _bars(ax: Axes, names: Sequence[str], states: States) -> None:
    height = 0.8 / len(states)
    for position, (state, loads) in enumerate(states.items()):
        rows = [row - 0.4 + height * (position + 0.5) for row in range(len(names))]
        shares = list(map(_bar_length, loads))
        bars = ax.barh(rows, shares, height, color=_colour(state), label=state)
        notes = [_why_no_bar(state, load) for load in loads]
        ax.bar_label(bars, notes, padding=3, fontsize="x-small", color="grey")
    name_rows(ax, names)
    ax.set_xlim(0, max(1, ax.get_xlim()[1]))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    finish(ax, _TITLE, x=_MEASURE)


def _profile(ax: Axes, states: States) -> None:
    for state, loads in states.items():
        shares = sorted(_known_fills(loads), reverse=True)
        if shares:
            ax.stairs(shares, fill=state == "before", color=_colour(state), linewidth=2, label=state)
    ax.set_ylim(0, max(1.02, ax.get_ylim()[1]))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    figures(ax, "x", whole=True)
    finish(ax, _TITLE, x="machines that are on, the fullest first", y=_MEASURE)


def _draw(ax: Axes, names: Sequence[str], states: States) -> None:
    if not any(map(_known_fills, states.values())):
        nothing(ax, _TITLE, "no machine states a size")
    elif len(names) <= _MOST_NAMED:
        _bars(ax, names, states)
    else:
        _profile(ax, states)


def of_fleet(fleet: Fleet, ax: Axes) -> None:
    """Draw each machine's fill as things stand."""
    loads = loads_now(fleet)
    _draw(ax, list(loads), {"now": list(loads.values())})


def of_plan(plan: Plan, ax: Axes) -> None:
    """Draw each machine's fill, before and after."""
    if not has_end_state(plan):
        nothing(ax, _TITLE, f"no plan ({plan.status})")
        return
    fills = plan_fill(fleet_of(plan), plan)
    states = {"before": [fill.before for fill in fills], "after": [fill.after for fill in fills]}
    _draw(ax, [fill.machine.name for fill in fills], states)
