"""A plan's goals: before, after, and how far from the proved bound."""

from rich.console import RenderableType

from fleetplan.views.terminal.widgets import Part, section, table
from fleetplan_models.plan import Plan
from fleetplan_models.policy import Goal
from fleetplan_models.text import number, percent


def _value(goal: Goal, value: float | None) -> str:
    if value is None:
        return "-"
    return percent(value) if goal == "balance" else number(value)


def _gap(plan: Plan, goal: Goal) -> Part:
    gap = plan.gaps.get(goal)
    if gap is None:
        return ("-", "dim")
    return (percent(gap), "yellow") if gap else ("proved", "green")


def goals_view(plan: Plan) -> RenderableType | None:
    rows = [
        (
            "cost an hour" if goal == "cost" else goal,
            "-" if goal == "moves" else _value(goal, plan.goals_before.get(goal)),
            (_value(goal, value), "bold"),
            _value(goal, plan.bounds.get(goal)),
            _gap(plan, goal),
        )
        for goal, value in plan.goals.items()
    ]
    grid = table(["goal", "before", "after", "bound", "gap"], rows, "lrrrr")
    return section("Goals, in rank order", grid) if rows else None
