"""A plan's goals: before, after, and how far from the proved bound."""

from rich.console import RenderableType

from fleetplan.views.tables.plans import GoalRow, RankRow, goal_rows, weighted_rank_rows
from fleetplan.views.tables.verdicts import is_unused
from fleetplan.views.terminal.widgets import Part, line, paragraphs, section, table
from fleetplan_models.plan import Plan
from fleetplan_models.text import number, percent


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


def _rank_cells(row: RankRow) -> list[Part]:
    return [row.rank, (number(row.value), "bold"), "-" if row.bound is None else number(row.bound), _gap(row.gap)]


def goals_view(plan: Plan) -> RenderableType | None:
    """Lay out the goals, if the plan has any, and the ranks that weigh several."""
    rows = [row for row in goal_rows(plan) if not is_unused(plan, row.goal)]
    if not rows:
        return None
    grids = [table(["goal", "before", "after", "bound", "gap"], map(_cells, rows), "lrrrr")]
    if weighted := weighted_rank_rows(plan):
        grids.append(table(["weighted rank", "value", "bound", "gap"], map(_rank_cells, weighted), "lrrr"))
    title = line("Goals, in rank order", (": each bound takes the goals above it as given", "not bold dim"))
    return section(title, paragraphs(*grids))
