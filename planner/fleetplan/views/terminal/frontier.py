"""Cost against moves, as a short table."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.views.tables import costs
from fleetplan.views.terminal.widgets import Part, line, paragraphs, section, table
from fleetplan_models.frontier import Frontier
from fleetplan_models.tabular.columns import money
from fleetplan_models.text import HOURLY_PLACES, amount_of_money, percent, with_currency
from fleetplan_models.words import counted

_BAR = 20


def _headline(frontier: Frontier) -> Text:
    *cheaper, last = frontier.rows
    most = counted(last.moves, "move")
    if not cheaper:
        verdict = "No plan costs less" if frontier.proved else "No plan was found that costs less"
        return line(f"{verdict} than the one with the fewest moves.", style="bold")
    # The knee: the row whose share of the saving is furthest ahead of its share of the moves.
    knee = max(cheaper, key=lambda row: (row.moves > 0 and row.share > 0, row.share - row.moves / last.moves))
    if not knee.moves or knee.share <= knee.moves / last.moves:
        saving = with_currency(amount_of_money(last.saving), frontier.currency)
        return line(f"It takes {most} to save {saving} a month.", style="bold")
    verb = "saves" if knee.moves == 1 else "save"
    return line(
        f"{counted(knee.moves, 'move')} {verb} {percent(knee.share)} of what {last.moves:,} would.", style="bold"
    )


def _gap(row: Mapping[str, Any]) -> Part:
    if row["proved"]:
        return "proved", "green"
    # With no bound, nothing at all is proved.
    return percent(1 if row["gap"] is None else row["gap"]), "yellow"


def _cells(row: Mapping[str, Any]) -> list[Part]:
    return [
        (f"{row['moves']:,}", "bold"),
        amount_of_money(Decimal(str(row["hourly"])), HOURLY_PLACES),
        money(row["monthly"]),
        money(row["saving"]),
        line(f"{percent(row['share']):>5} ", ("#" * round(_BAR * row["share"]), "green")),
        _gap(row),
    ]


def frontier_view(frontier: Frontier) -> RenderableType:
    """Lay out a frontier that has rows."""
    rows = costs.frontier(frontier)
    grid = table(["moves", "an hour", "a month", "saves", "share", "gap"], map(_cells, rows), "rrrrlr")
    verdict = [_headline(frontier)]
    if not frontier.complete:
        untried = "The search ended before every cap on moves was tried. A longer --time-limit may add rows."
        verdict.append(line(untried, style="yellow"))
    return paragraphs(section(rows.title, grid), Group(*verdict))
