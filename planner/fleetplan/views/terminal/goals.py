"""A plan's goals: before, after, and how far from the proved bound."""

from rich.console import RenderableType

from fleetplan.views.tables.plans import GoalRow, goal_rows
from fleetplan.views.terminal.widgets import Part, section, table
from fleetplan_models.plan import Plan
from fleetplan_models.text import percent


def _gap(gap: float | None) -> Part:
    if gap is None:
        return "-", "dim"
    if gap == 0:
        return "proved", "green"
    return percent(gap), "yellow"


def _cells(row: GoalRow) -> list[Part]:
    return [
        "cost an hour" if row.goal == "cost" else row.goal,
        row.read(row.before),
        (row.read(row.after), "bold"),
        row.read(row.bound),
        _gap(row.gap),
    ]


def goals_view(plan: Plan) -> RenderableType | None:
    """Lay out the goals, if the plan has any."""
    rows = goal_rows(plan)
    if not rows:
        return None
    grid = table(["goal", "before", "after", "bound", "gap"], map(_cells, rows), "lrrrr")
    return section("Goals, in rank order", grid)
