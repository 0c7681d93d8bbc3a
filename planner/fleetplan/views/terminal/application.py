"""What `apply` did, and how far a plan has come, for people."""

from rich.console import RenderableType

from fleetplan.operations.apply.progress import PlanProgress
from fleetplan.views.terminal.plan import plan_view
from fleetplan.views.terminal.widgets import line, listing, more, paragraphs
from fleetplan_models.state import Application
from fleetplan_models.words import counted

_SHOWN = 20


def _refusal(done: Application) -> RenderableType:
    rows = [((each.rule, "bold red"), each.message) for each in done.violations[:_SHOWN]]
    return paragraphs(
        listing(rows) if rows else None,
        *more(len(done.violations) - len(rows), "violation"),
        line(("Refused: ", "bold red"), f"{done.reason}. Nothing was recorded."),
    )


def _what_was_recorded(done: Application) -> str:
    if not done.waves:
        return "the fleet as it stands"
    first = done.done_before + 1
    if first == done.done:
        return f"wave {first} of {done.waves}"
    return f"waves {first} to {done.done} of {done.waves}"


def application_view(done: Application) -> RenderableType:
    """Say which waves were recorded, or why none was."""
    if done.status == "refused":
        return _refusal(done)
    recorded = f"recorded {_what_was_recorded(done)} in {done.state_file}."
    if done.status == "applied":
        return line(("Applied: ", "bold green"), recorded)
    return line(("Partly applied: ", "bold yellow"), recorded, f" {counted(done.waves - done.done, 'wave')} to go.")


def progress_view(progress: PlanProgress, *, full: bool = False) -> RenderableType:
    """Lay out a plan or, if it is under way, what is left of it."""
    if not progress.is_under_way:
        return plan_view(progress.fleet, progress.plan, full=full)
    done, left = len(progress.done()), len(progress.left())
    recorded = f"{progress.waves_done} of {counted(len(progress.plan.waves or ()), 'wave')}"
    said = f"{recorded} and {done:,} of {counted(done + left, 'action')} are recorded."
    scope = " The changes and waves above are what is left; the figures are those of the whole plan."
    return paragraphs(
        plan_view(progress.fleet, progress.rest, full=full), line(("Under way: ", "bold yellow"), said, scope)
    )
