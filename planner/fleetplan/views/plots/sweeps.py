"""A sweep's costs and moves, and a drill's losses."""

import numpy as np
from matplotlib.axes import Axes

from fleetplan.views.plots.style import AFTER, AMBER, BEFORE, RED, figures, finish, label, name_rows, nothing
from fleetplan.views.tables.costs import monthly, priced
from fleetplan.views.tables.drills import FATES, aftermath_row
from fleetplan_models.comparison import Comparison, ScenarioResult
from fleetplan_models.drill import Drill, Loss
from fleetplan_models.tabular.columns import money
from fleetplan_models.words import counted

_MOST_BARS = 30


def _colour(comparison: Comparison, row: ScenarioResult) -> str:
    if row.unmet or not row.succeeded:
        return RED
    return BEFORE if row is comparison.base else AFTER


def _monthly_cost(row: ScenarioResult) -> float:
    return monthly(row.cost or 0) if row.succeeded else 0


def _note(row: ScenarioResult) -> str:
    if not row.succeeded:
        return row.status
    amount = money(_monthly_cost(row))
    return f"{amount}, expectation broken" if row.unmet else amount


def _first(shown: int, total: int) -> str:
    return f", the first {shown} of {total:,}" if shown < total else ""


def cost(comparison: Comparison, ax: Axes) -> None:
    """Draw the monthly cost of the first scenarios."""
    rows = comparison.rows[:_MOST_BARS]
    costs = list(map(_monthly_cost, rows))
    bars = ax.barh(range(len(rows)), costs, color=[_colour(comparison, row) for row in rows])
    notes = list(map(_note, rows))
    for note, row in zip(ax.bar_label(bars, notes, padding=3, fontsize="small"), rows, strict=True):
        if not row.succeeded:
            note.set_color(RED)
    if comparison.base.succeeded:
        ax.axvline(costs[0], color=BEFORE, linewidth=1, zorder=0)
    name_rows(ax, [row.name for row in rows])
    ax.set_xlim(0, 1.2 * max(costs) or 1)
    figures(ax, "x")
    finish(
        ax, "Cost by scenario" + _first(len(rows), len(comparison.rows)), x=priced("cost a month", comparison.currency)
    )


def cost_against_moves(comparison: Comparison, ax: Axes) -> None:
    """Draw each scenario that has a plan as a point."""
    title = "Cost against moves"
    points: dict[tuple[int, float], list[ScenarioResult]] = {}
    for row in comparison.rows:
        if row.succeeded:
            points.setdefault((row.moves or 0, _monthly_cost(row)), []).append(row)
    if not points:
        nothing(ax, title, "no scenario has a plan")
        return
    for point, (row, *alike) in points.items():
        ax.plot(*point, "o", color=_colour(comparison, row))
        if len(points) <= _MOST_BARS:
            name = label(row.name) + (f" and {len(alike):,} more" if alike else "")
            ax.annotate(name, point, (5, 3), textcoords="offset points", fontsize="small", parse_math=False)
    figures(ax, "x", whole=True)
    figures(ax, "y")
    if failed := len(comparison.rows) - sum(map(len, points.values())):
        title += f" ({counted(failed, 'scenario')} with no plan)"
    finish(ax, title, x="moves", y=priced("cost a month", comparison.currency))


def _severity(loss: Loss) -> tuple[bool, int, int, int]:
    row = aftermath_row(loss)
    return row.survived, -row.lost, -row.degraded, -row.replaced


def losses(drill: Drill, ax: Axes) -> None:
    """Draw the workloads that the worst losses touch, stacked by fate."""
    title = f"The loss of each {drill.lose}"
    if not drill.losses:
        nothing(ax, title, "no loss was tried")
        return
    worst = sorted(drill.losses, key=_severity)
    shown = worst[:_MOST_BARS]
    stacks = np.array([(row.replaced, row.degraded, row.lost) for row in map(aftermath_row, shown)])
    for at, (fate, colour) in enumerate(zip(FATES, (BEFORE, AMBER, RED), strict=True)):
        bars = ax.barh(range(len(shown)), stacks[:, at], left=stacks[:, :at].sum(axis=1), color=colour, label=fate)
    ax.bar_label(bars, ["" if loss.survived else "fails" for loss in shown], padding=3, fontsize="small", color=RED)
    name_rows(ax, [loss.domain for loss in shown])
    ax.set_xlim(0, 1.1 * stacks.sum(axis=1).max() or 1)
    figures(ax, "x", whole=True)
    untried = f" ({len(drill.untried):,} not tried)" if drill.untried else ""
    finish(ax, f"{title}, worst first{_first(len(shown), len(worst))}{untried}", x="workloads")
