"""Why there is no whole plan: the conflict, its remedies, and what a partial plan leaves out."""

from collections.abc import Sequence

from rich.console import RenderableType

from fleetplan.views.tables.plans import UNPROVED_TITLES, left_out_rows
from fleetplan.views.terminal.widgets import Part, first, line, listing, more, section
from fleetplan_models.conflict import Cause
from fleetplan_models.plan import Plan
from fleetplan_models.words import counted

_SHOWN = 20


def cause_rows(causes: Sequence[Cause]) -> list[tuple[Part, Part]]:
    """Return a row for each cause, and under it one for where it is written."""
    rows: list[tuple[Part, Part]] = []
    for cause in causes:
        rows.append(((cause.rule, "bold red"), cause.message))
        if where := ": ".join(filter(None, (cause.file, cause.field))):
            rows.append(("", (where, "dim")))
    return rows


def conflict_view(plan: Plan, full: bool = False) -> RenderableType | None:
    """Lay out the plan's conflict, if it has one."""
    if not plan.conflict:
        return None
    shown = first(plan.conflict, _SHOWN, full)
    body = [listing(cause_rows(shown)), *more(len(plan.conflict) - len(shown), "rule")]
    if plan.conflict_minimal is False:
        body.append(line("There was no time to narrow these down fully, so some may play no part.", style="yellow"))
    if plan.status in UNPROVED_TITLES:
        return section(UNPROVED_TITLES[plan.status], *body)
    return section("This cannot hold" if len(plan.conflict) == 1 else "These cannot hold together", *body)


def remedies_view(plan: Plan) -> RenderableType | None:
    """Number the plan's remedies, if it has any."""
    rows = [((f"{position}.", "dim"), remedy.message) for position, remedy in enumerate(plan.remedies, start=1)]
    result = "lets the rollout through" if plan.status == "blocked" else "lets every rule hold"
    return section(f"Any one of these {result}", listing(rows)) if rows else None


def left_out_view(plan: Plan, full: bool = False) -> RenderableType | None:
    """List what a partial plan leaves out."""
    if not plan.left_out:
        return None
    shown = first(left_out_rows(plan), _SHOWN, full)
    rows = [((name, "bold"), (f"{counted(count, 'replica')} short", "red")) for name, count in shown]
    return section(
        ("Left out of this partial plan", "red"), listing(rows), *more(len(plan.left_out) - len(shown), "workload")
    )
