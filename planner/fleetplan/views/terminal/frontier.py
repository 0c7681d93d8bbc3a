"""Cost against moves, as a short table."""

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.views.terminal.widgets import line, paragraphs, section, table
from fleetplan_models.frontier import Frontier
from fleetplan_models.text import amount_of_money, percent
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
        return line(f"It takes {most} to save {amount_of_money(last.saving)} a month.", style="bold")
    verb = "saves" if knee.moves == 1 else "save"
    return line(
        f"{counted(knee.moves, 'move')} {verb} {percent(knee.share)} of what {last.moves:,} would.", style="bold"
    )


def frontier_view(frontier: Frontier) -> RenderableType:
    """Lay out a frontier that has rows."""
    rows = [
        (
            (f"{row.moves:,}", "bold"),
            amount_of_money(row.hourly, 4),
            amount_of_money(row.monthly),
            amount_of_money(row.saving),
            line(f"{percent(row.share):>5} ", ("#" * round(_BAR * row.share), "green")),
            ("proved", "green") if row.proved else (percent(row.plan.gaps.get("cost", 1)), "yellow"),
        )
        for row in frontier.rows
    ]
    grid = table(["moves", "an hour", "a month", "saves", "share", "gap"], rows, "rrrrlr")
    untried = "The search ended before every cap on moves was tried. A longer --time-limit may add rows."
    return paragraphs(
        section("Cost against moves", grid),
        Group(_headline(frontier), *([] if frontier.complete else [line(untried, style="yellow")])),
    )
