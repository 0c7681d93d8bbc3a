"""One live line about the search, on standard error, and only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, TypeVar

from fleetplan.cli.clock import started

if TYPE_CHECKING:
    from rich.text import Text

    from fleetplan_models.plan import Progress

Step = TypeVar("Step")


@contextmanager
def live_line(describe: "Callable[[Step | None, float], Text]") -> Iterator[Callable[[Step], None] | None]:
    """Yield a function to tell each step to, or None where nobody is watching.

    Args:
        describe: Makes the line from the latest step, if there is one, and the seconds so far.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich.live import Live
    from rich.spinner import Spinner

    from fleetplan.views.terminal.widgets import Printer

    began, spinner = started(), Spinner("line", style="cyan")
    latest: Step | None = None

    def record(step: Step) -> None:
        nonlocal latest
        latest = step

    def frame() -> Spinner:
        spinner.update(text=describe(latest, time.monotonic() - began))
        return spinner

    with Live(console=Printer(sys.stderr).console, get_renderable=frame, transient=True, redirect_stdout=False):
        yield record


def _search_line(progress: "Progress | None", seconds: float) -> "Text":
    from fleetplan.views.terminal.progress import progress_line

    return progress_line(progress, seconds)


def live_progress() -> "AbstractContextManager[Callable[[Progress], None] | None]":
    """Give a search its `on_progress`, or None where nobody is watching."""
    return live_line(_search_line)
