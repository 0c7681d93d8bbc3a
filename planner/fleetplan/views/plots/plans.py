"""A plan's cost, rollout and search, and cost against moves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fleetplan.views.plots.style import AFTER, AMBER, BEFORE, GREEN, PURPLE, figures, finish, name_rows, nothing
from fleetplan.views.tables import costs
from fleetplan.views.tables.costs import Split, priced
from fleetplan.views.tables.end_state import has_end_state
from fleetplan.views.tables.rollouts import ACTIONS
from fleetplan.views.tables.series import cost_parts, searches, wave_spans
from fleetplan_models.frontier import Frontier
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan

_MOST_PARTS = 12
_MOST_COLUMNS = 120


def _why_empty(plan: Plan, otherwise: str) -> str:
    return otherwise if has_end_state(plan) else f"no plan ({plan.status})"


def cost(plan: Plan, ax: Axes, by: Split) -> None:
    """Draw the largest parts of the monthly bill, before and after."""
    title = f"Cost by {by}"
    parts = cost_parts(plan, by, _MOST_PARTS)
    if not parts:
        nothing(ax, title, _why_empty(plan, "nothing has a price" if plan.cost else "the plan has no cost report"))
        return
    rows = np.arange(len(parts))
    ax.barh(rows - 0.2, [part.before for part in parts], 0.4, color=BEFORE, label="before")
    ax.barh(rows + 0.2, [part.after for part in parts], 0.4, color=AFTER, label="after")
    name_rows(ax, [part.name for part in parts])
    figures(ax, "x")
    finish(ax, title, x=priced("cost a month", plan.currency))


def waves(plan: Plan, ax: Axes) -> None:
    """Draw each wave's actions, stacked by kind."""
    spans = wave_spans(plan, _MOST_COLUMNS)
    if not spans:
        nothing(ax, "Rollout", _why_empty(plan, "no waves"))
        return
    middles = [(span.first + span.last) / 2 for span in spans]
    run = spans[0].last
    counts = np.array([span.counts for span in spans])
    for at, (kind, colour) in enumerate(zip(ACTIONS, (GREEN, AFTER, AMBER, PURPLE, BEFORE), strict=True)):
        bars = ax.bar(middles, counts[:, at], 0.8 * run, counts[:, :at].sum(axis=1), color=colour, label=kind)
        for bar in bars:
            bar.sticky_edges.y[:] = [0]
    figures(ax, "x", whole=True)
    figures(ax, "y", whole=True)
    finish(ax, "Rollout", x="wave", y="actions" if run == 1 else f"actions in {run} waves")


def progress(plan: Plan, ax: Axes, goal: Goal | None = None) -> None:
    """Draw the best plan against the proved bound, on `goal` or on the one that took longest."""
    searched = searches(plan)
    goal = goal or next(iter(searched), None)
    if goal is None or goal not in searched:
        nothing(ax, "Search", _why_empty(plan, f"no search on {goal or 'any goal'} was recorded"))
        return
    steps = searched[goal]
    seconds = [step.seconds for step in steps]
    values, bounds = np.array([(step.value, step.bound) for step in steps], dtype=float).T
    ax.step(seconds, values, ".-", where="post", color=AFTER, label="best plan")
    ax.step(seconds, bounds, ".-", where="post", color=AMBER, label="proved bound")
    ax.fill_between(seconds, values, bounds, step="post", color=AFTER, alpha=0.08, linewidth=0)
    ax.set_xlim(left=0)
    figures(ax, "y", whole=goal in ("moves", "machines"))
    finish(
        ax, f"The search on {goal}", x="seconds", y=priced("cost an hour", plan.currency) if goal == "cost" else goal
    )


def _points(rows: Sequence[Mapping[str, Any]]) -> tuple[list[int], list[float]]:
    return [row["moves"] for row in rows], [row["monthly"] for row in rows]


def frontier(found: Frontier, ax: Axes) -> None:
    """Draw cost against moves."""
    title = "Cost against moves"
    if not found.rows:
        nothing(ax, title, f"no plan ({found.failure.status})" if found.failure else "no plan")
        return
    rows = list(costs.frontier(found))
    ax.step(*_points(rows), where="post", color=BEFORE)
    for proved, name, face in ((True, "proved cheapest", AFTER), (False, "best found", "white")):
        if marked := [row for row in rows if row["proved"] == proved]:
            ax.plot(*_points(marked), "o", color=AFTER, markerfacecolor=face, label=name)
    figures(ax, "x", whole=True)
    figures(ax, "y")
    finish(ax, title, x="moves", y=priced("cost a month", found.currency))
    ax.legend(frameon=False, loc="upper right")
