"""A plan's pools, commitments, risks, warnings, standing faults and notes."""

from collections import Counter
from collections.abc import Sequence

from rich.console import RenderableType

from fleetplan.views.tables.findings import pool_rows
from fleetplan.views.terminal.widgets import Part, first, line, listing, more, paragraphs, section, table
from fleetplan_models.plan import Plan
from fleetplan_models.text import repeated

_SHOWN = 10
_MOST_POOL_ROWS = 30


def _lines(title: Part, texts: Sequence[str], noun: str, full: bool) -> RenderableType | None:
    distinct = [repeated(text, times) for text, times in Counter(texts).items()]
    shown = first(distinct, _SHOWN, full)
    return section(title, *map(line, shown), *more(len(distinct) - len(shown), noun)) if distinct else None


def _standing(plan: Plan, full: bool) -> RenderableType | None:
    shown = first(plan.standing, _SHOWN, full)
    if not shown:
        return None
    rows = [((cause.rule, "bold yellow"), cause.message) for cause in shown]
    return section("Broken before, and not mended", listing(rows), *more(len(plan.standing) - len(shown), "fault"))


def pools_view(plan: Plan, full: bool = False) -> RenderableType | None:
    """Lay out each pool's size, and the zones in which it changes."""
    rows = [row for row in pool_rows(plan) if row.zone is None or row.before != row.after or full]
    shown = first(rows, _MOST_POOL_ROWS, full)
    cells = [
        [(f"  {row.zone}", "dim") if row.zone else row.pool, f"{row.before:,}", (f"{row.after:,}", "bold")]
        for row in shown
    ]
    grid = table(["pool", "before", "after"], cells, "lrr")
    return section("Pools", grid, *more(len(rows) - len(shown), "row")) if rows else None


def commitments_view(plan: Plan) -> RenderableType | None:
    """List every commitment that the plan makes."""
    return _lines("Commitments to make", [each.message for each in plan.new_commitments], "commitment", full=True)


def findings_view(plan: Plan, full: bool = False) -> RenderableType | None:
    """Lay out what to know before carrying the plan out, the gravest last."""
    views = [
        _lines("Notes", [note.message for note in plan.notes], "note", full=True),
        _standing(plan, full),
        _lines(("Warnings", "yellow"), list(map(str, plan.warnings)), "warning", full),
        _lines(("Risks", "red"), [risk.message for risk in plan.risks], "risk", full),
    ]
    return paragraphs(*views) if any(views) else None
