"""One live line about the search, on standard error, and only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fleetplan.cli.clock import started

if TYPE_CHECKING:
    from fleetplan_models.plan import Progress


@contextmanager
def live_progress() -> "Iterator[Callable[[Progress], None] | None]":
    """Yield a search's `on_progress`, or None where nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.live import Live
    from rich.spinner import Spinner

    from fleetplan.views.terminal.progress import progress_line
    from fleetplan.views.terminal.widgets import Printer

    began, spinner = started(), Spinner("line", style="cyan")
    latest: Progress | None = None

    def record(progress: "Progress") -> None:
        nonlocal latest
        latest = progress

    def frame() -> Spinner:
        spinner.update(text=progress_line(latest, time.monotonic() - began))
        return spinner

    with Live(console=Printer(sys.stderr).console, get_renderable=frame, transient=True, redirect_stdout=False):
        yield record
