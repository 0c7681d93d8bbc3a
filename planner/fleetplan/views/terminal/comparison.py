"""A sweep as one table against the base."""

from collections.abc import Iterator
from decimal import Decimal

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.views.terminal.drill import timeline_view
from fleetplan.views.terminal.widgets import Part, line, paragraphs, section, table
from fleetplan_models.comparison import Comparison, ScenarioResult
from fleetplan_models.text import amount_of_money, percent
from fleetplan_models.words import counted

_COLOURS = {"optimal": "green", "feasible": "green", "infeasible": "red", "blocked": "red", "error": "red"}


def _money(amount: float) -> str:
    return amount_of_money(Decimal(str(amount)), 4)


def _change(amount: float | None, written: str) -> Part:
    return (f"{'+' if amount > 0 else '-'}{written}", "yellow" if amount > 0 else "green") if amount else ""


def _count(value: int | None, change: int | None) -> list[Part]:
    return ["" if value is None else f"{value:,}", _change(change, f"{abs(change or 0):,}")]


def _gap(row: ScenarioResult) -> Part:
    if row.gap_goal is None:
        return "0%" if row.succeeded else ""
    return f"{'no bound' if row.gap is None else percent(row.gap)} ({row.gap_goal})", "yellow"


def _cells(row: ScenarioResult) -> list[Part]:
    return [
        (row.name, "bold"),
        (row.status, _COLOURS.get(row.status, "yellow")),
        "" if row.cost is None else _money(row.cost),
        _change(row.cost_change, _money(abs(row.cost_change or 0))),
        *_count(row.machines, row.machines_change),
        *_count(row.moves, row.moves_change),
        _gap(row),
        "" if row.met is None else ("met", "green") if row.met else ("BROKEN", "bold red"),
    ]


def _verdict(comparison: Comparison) -> Iterator[Text]:
    rows = comparison.rows
    if resumed := sum(row.resumed for row in rows):
        yield line(f"Resumed: {counted(resumed, 'answer')} came from a sweep that had not ended.", style="dim")
    if unanswered := sum(not row.answered for row in rows):
        yield line(f"No answer for {unanswered:,} of {counted(len(rows), 'row')}.", style="bold yellow")
    checked = sum(row.met is not None for row in rows)
    if broken := sum(bool(row.unmet) for row in rows):
        yield line(f"Expectations are broken in {broken:,} of {counted(checked, 'row')}.", style="bold red")
    elif checked:
        yield line(f"Expectations are met in {counted(checked, 'row')}.", style="bold green")


def comparison_view(comparison: Comparison) -> RenderableType:
    rows = comparison.rows
    headers = ["scenario", "status", "an hour", "", "machines", "", "moves", "", "gap", "expected"]
    cells = [_cells(row) for row in rows]
    used = [column for column in range(len(headers)) if column < 2 or any(each[column] for each in cells)]
    grid = table(
        [headers[column] for column in used],
        ([each[column] for column in used] for each in cells),
        "".join("llrlrlrlrl"[column] for column in used),
    )
    causes = [line((f"{row.name}: ", "bold"), row.cause) for row in rows if row.cause]
    unmet = [line((f"{row.name}: ", "bold"), sentence) for row in rows for sentence in row.unmet]
    verdict = list(_verdict(comparison))
    return paragraphs(
        section(comparison.title or "What if", grid),
        *(section(f"Failures of {row.name}", timeline_view(row.timeline)) for row in rows if row.timeline),
        section("Causes", *causes) if causes else None,
        section("Broken expectations", *unmet) if unmet else None,
        Group(*verdict) if verdict else None,
    )
