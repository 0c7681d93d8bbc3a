"""The search at one moment, in one line."""

from rich.text import Text

from fleetplan.views.terminal.widgets import line
from fleetplan_models.plan import Progress
from fleetplan_models.text import number, percent


def progress_line(progress: Progress | None, seconds: float) -> Text:
    """Return the best value and its bound after so many seconds."""
    elapsed = (f"{seconds:.0f}s  ", "dim")
    if progress is None or progress.value is None:
        return line(elapsed, "looking for a first plan")
    text = line(elapsed, f"{progress.goal} ", (number(progress.value), "bold"))
    if progress.bound is not None:
        larger = max(abs(progress.value), abs(progress.bound))
        gap = abs(progress.value - progress.bound) / larger if larger else 0
        text = line(text, f"  bound {number(progress.bound)}  gap {percent(gap)}")
    return line(text, ("  Ctrl-C takes the best so far", "dim"))
