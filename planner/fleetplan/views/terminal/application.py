"""What `apply` did, for people."""

from rich.console import RenderableType

from fleetplan.views.terminal.widgets import line, listing, more, paragraphs
from fleetplan_models.state import Application
from fleetplan_models.words import counted

_SHOWN = 20


def application_view(done: Application) -> RenderableType:
    if done.status == "refused":
        rows = [((each.rule, "bold red"), each.message) for each in done.violations[:_SHOWN]]
        verdict = line(("Refused: ", "bold red"), f"{done.reason}. Nothing was recorded.")
        return paragraphs(
            listing(rows) if rows else None, *more(len(done.violations) - len(rows), "violation"), verdict
        )
    first = done.done_before + 1
    span = f"wave {first}" if first == done.done else f"waves {first} to {done.done}"
    recorded = f"recorded {f'{span} of {done.waves}' if done.waves else 'the fleet as it stands'} in {done.state_file}."
    if done.status == "applied":
        return line(("Applied: ", "bold green"), recorded)
    return line(("Partly applied: ", "bold yellow"), recorded, f" {counted(done.waves - done.done, 'wave')} to go.")
