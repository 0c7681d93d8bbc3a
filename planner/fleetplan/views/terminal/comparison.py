"""A sweep as one table against the base."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.views.tables.costs import priced
from fleetplan.views.tables.sweeps import scenarios
from fleetplan.views.terminal.drill import timeline_view
from fleetplan.views.terminal.widgets import Part, line, more, paragraphs, section, table
from fleetplan_models.comparison import Comparison
from fleetplan_models.text import HOURLY_PLACES, amount_of_money, percent, with_currency
from fleetplan_models.words import counted, listed

_NAMES_SHOWN = 3
_MOST_NOTES = 8
_COLOURS = {"optimal": "green", "feasible": "green", "infeasible": "red", "blocked": "red", "error": "red"}
_EXPECTATIONS = {None: "", "met": ("met", "green"), "broken": ("BROKEN", "bold red")}

# One row of the `scenarios` table.
Row = Mapping[str, Any]


def _money(amount: float | None) -> str:
    return "" if amount is None else amount_of_money(Decimal(str(amount)), HOURLY_PLACES)


def _count(value: float | None) -> str:
    return "" if value is None else f"{value:,}"


def _change(amount: float | None, write: Callable[[float], str]) -> Part:
    if not amount:
        return ""
    if amount > 0:
        return f"+{write(amount)}", "yellow"
    return f"-{write(-amount)}", "green"


def _gap(row: Row) -> Part:
    if row["gap_goal"] is None:
        return "0%" if row["status"] in ("optimal", "feasible") else ""
    size = "no bound" if row["gap"] is None else percent(row["gap"])
    return f"{size} ({row['gap_goal']})", "yellow"


class _Column(NamedTuple):
    """How one column is drawn. `side` is `l` or `r`."""

    header: str
    side: str
    cell: Callable[[Row], Part]


_COLUMNS = (
    _Column("scenario", "l", lambda row: (row["scenario"], "bold")),
    _Column("status", "l", lambda row: (row["status"], _COLOURS.get(row["status"], "yellow"))),
    _Column("an hour", "r", lambda row: _money(row["cost"])),
    _Column("", "l", lambda row: _change(row["cost_change"], _money)),
    _Column("machines", "r", lambda row: _count(row["machines"])),
    _Column("", "l", lambda row: _change(row["machines_change"], _count)),
    _Column("moves", "r", lambda row: _count(row["moves"])),
    _Column("", "l", lambda row: _change(row["moves_change"], _count)),
    _Column("gap", "r", _gap),
    _Column("expected", "l", lambda row: _EXPECTATIONS[row["expectations"]]),
)


def _grid(comparison: Comparison) -> RenderableType:
    rows = list(scenarios(comparison))
    used = [column for column in _COLUMNS if any(map(column.cell, rows))]
    return table(
        [column.header for column in used],
        ([column.cell(row) for column in used] for row in rows),
        "".join(column.side for column in used),
    )


def _terms(comparison: Comparison) -> Iterator[Text]:
    """Say what the figures are to be read against."""
    if comparison.cost_today is not None:
        yield line(f"Today's bill is {with_currency(_money(comparison.cost_today), comparison.currency)} an hour.")
    if comparison.goals:
        yield line(f"Goals, in order: {', '.join(comparison.goals)}.")
    others = defaultdict(list)
    for row in comparison.rows:
        if row.goals:
            others[row.goals].append(row.name)
    for goals, names in others.items():
        yield line(f"For {listed(names, _NAMES_SHOWN)}: {', '.join(goals)}.")


def _notes(comparison: Comparison) -> Iterator[RenderableType]:
    """Say what holds back a saving. Rows with the same note share a line."""
    rows_of = defaultdict(list)
    for row in comparison.rows:
        for note in row.notes:
            rows_of[note.message].append(row.name)
    found = [line((f"{listed(names, _NAMES_SHOWN)}: ", "bold"), message) for message, names in rows_of.items()]
    if found:
        yield section("Notes", *found[:_MOST_NOTES], *more(len(found) - _MOST_NOTES, "note"))


def _details(comparison: Comparison) -> Iterator[RenderableType]:
    causes = []
    unmet = []
    for row in comparison.rows:
        name = (f"{row.name}: ", "bold")
        if row.timeline:
            yield section(f"Failures of {row.name}", timeline_view(row.timeline))
        if row.cause:
            causes.append(line(name, row.cause))
        unmet += [line(name, sentence) for sentence in row.unmet]
    if causes:
        yield section("Causes", *causes)
    if unmet:
        yield section("Broken expectations", *unmet)


def _verdict(comparison: Comparison) -> Iterator[Text]:
    rows = comparison.rows
    if resumed := [row for row in rows if row.resumed]:
        yield line(f"Resumed: {counted(len(resumed), 'answer')} came from a sweep that had not ended.", style="dim")
    if unanswered := [row for row in rows if not row.answered]:
        yield line(f"No answer for {len(unanswered):,} of {counted(len(rows), 'row')}.", style="bold yellow")
    checked = [row for row in rows if row.met is not None]
    if broken := [row for row in rows if row.unmet]:
        yield line(f"Expectations are broken in {len(broken):,} of {counted(len(checked), 'row')}.", style="bold red")
    elif checked:
        yield line(f"Expectations are met in {counted(len(checked), 'row')}.", style="bold green")


def comparison_view(comparison: Comparison) -> RenderableType:
    """Lay out the scenarios, what went wrong in any, and the verdict."""
    terms, verdict = list(_terms(comparison)), list(_verdict(comparison))
    return paragraphs(
        section(priced(comparison.title or "What if", comparison.currency), _grid(comparison)),
        Group(*terms) if terms else None,
        *_notes(comparison),
        *_details(comparison),
        Group(*verdict) if verdict else None,
    )
