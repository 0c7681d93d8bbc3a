"""Which rules block the most machines."""

from matplotlib.axes import Axes

from fleetplan.views.plots.style import AFTER, BEFORE, figures, finish, name_rows, nothing
from fleetplan.views.tables import explanations
from fleetplan_models.admission import Admission
from fleetplan_models.explanation import Explanation


def rules(answer: Explanation | Admission, ax: Axes) -> None:
    """Draw how many machines each rule blocks."""
    title, rows = f"What blocks {answer.workload}", explanations.rules(answer).rows
    if not rows:
        nothing(ax, title, "no rule blocks a machine")
        return
    names, blocked, alone = zip(*rows, strict=True)
    ax.barh(range(len(rows)), blocked, color=BEFORE, label="with other rules")
    ax.barh(range(len(rows)), alone, color=AFTER, label="by it alone")
    name_rows(ax, names)
    figures(ax, "x", whole=True)
    finish(ax, title, x="machines blocked")
