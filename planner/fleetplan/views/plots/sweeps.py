"""A sweep's costs and moves, and a drill's losses."""

import numpy as np
from matplotlib.axes import Axes

from fleetplan.views.plots.style import AFTER, AMBER, BEFORE, RED, figures, finish, label, name_rows, nothing
from fleetplan.views.tables.costs import monthly
from fleetplan.views.tables.sweeps import FATES
from fleetplan_models.comparison import Comparison, ScenarioResult
from fleetplan_models.drill import Drill
from fleetplan_models.tabular.columns import money
from fleetplan_models.words import counted

_MOST_BARS = 30


def _colour(comparison: Comparison, row: ScenarioResult) -> str:
    return RED if row.unmet or not row.succeeded else BEFORE if row is comparison.base else AFTER


def _first(shown: int, total: int) -> str:
    return f", the first {shown} of {total:,}" if shown < total else ""


def cost(comparison: Comparison, ax: Axes) -> None:
    rows = comparison.rows[:_MOST_BARS]
    costs = [monthly(row.cost or 0) if row.succeeded else 0 for row in rows]
    bars = ax.barh(range(len(rows)), costs, color=[_colour(comparison, row) for row in rows])
    notes = [
        money(amount) + (", expectation broken" if row.unmet else "") if row.succeeded else row.status
        for row, amount in zip(rows, costs, strict=True)
    ]
    for note, row in zip(ax.bar_label(bars, notes, padding=3, fontsize="small"), rows, strict=True):
        if not row.succeeded:
            note.set_color(RED)
    if comparison.base.succeeded:
        ax.axvline(costs[0], color=BEFORE, linewidth=1, zorder=0)
    name_rows(ax, [row.name for row in rows])
    ax.set_xlim(0, 1.2 * max(costs) or 1)
    figures(ax, "x")
    finish(ax, "Cost by scenario" + _first(len(rows), len(comparison.rows)), x="cost a month")


def cost_against_moves(comparison: Comparison, ax: Axes) -> None:
    title, points = "Cost against moves", dict[tuple[int, float], list[ScenarioResult]]()
    for row in comparison.rows:
        if row.succeeded:
            points.setdefault((row.moves or 0, monthly(row.cost or 0)), []).append(row)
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
    failed = sum(not row.succeeded for row in comparison.rows)
    finish(ax, title + (f" ({counted(failed, 'scenario')} with no plan)" if failed else ""), "moves", "cost a month")


def losses(drill: Drill, ax: Axes) -> None:
    title = f"The loss of each {drill.lose}"
    if not drill.losses:
        nothing(ax, title, "no loss was tried")
        return
    counts = {loss.domain: [len(loss.workloads(fate)) for fate in FATES] for loss in drill.losses}
    worst = sorted(drill.losses, key=lambda loss: (not loss.survived, counts[loss.domain][::-1]), reverse=True)
    shown = worst[:_MOST_BARS]
    stacks = np.array([counts[loss.domain] for loss in shown])
    for at, (fate, colour) in enumerate(zip(FATES, (BEFORE, AMBER, RED), strict=True)):
        bars = ax.barh(range(len(shown)), stacks[:, at], left=stacks[:, :at].sum(axis=1), color=colour, label=fate)
    ax.bar_label(bars, ["" if loss.survived else "fails" for loss in shown], padding=3, fontsize="small", color=RED)
    name_rows(ax, [loss.domain for loss in shown])
    ax.set_xlim(0, 1.1 * stacks.sum(axis=1).max() or 1)
    figures(ax, "x", whole=True)
    untried = f" ({len(drill.untried):,} not tried)" if drill.untried else ""
    finish(ax, f"{title}, worst first{_first(len(shown), len(worst))}{untried}", x="workloads")
