"""What the commands that plan many fleets share: flags, the journal, and exit statuses."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetplan.cli.options import writable
from fleetplan.cli.output import answer, print_diagnostics, tell
from fleetplan.cli.plans import save_files
from fleetplan.cli.progress import live_line
from fleetplan.cli.status import Status
from fleetplan_models.errors import Diagnostic, InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from rich.console import RenderableType

    from fleetplan.operations.forecast.outlook import Outlook
    from fleetplan.operations.whatif.journal import Journal
    from fleetplan.operations.whatif.options import SweepOptions
    from fleetplan_models.comparison import Comparison
    from fleetplan_models.forecast import Forecast

WholeLimit = Annotated[float | None, typer.Option("--time-limit", metavar="SECONDS", help="Bound the whole command.")]
Processes = Annotated[
    int | None, typer.Option("--processes", metavar="N", min=1, help="Solve at most N fleets at once.")
]
Threads = Annotated[
    int | None, typer.Option("--workers", metavar="N", min=1, max=1024, help="Search each fleet on N threads.")
]
Scheduler = Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Forget the answers of a run that was interrupted.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")]
Saved = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", callback=writable, help="Save it: as CSV if FILE ends in .csv, else JSON."),
]


def refuse_two_formats(as_csv: bool, as_json: bool) -> None:
    """Standard output can hold only one."""
    if as_csv and as_json:
        raise InputError("both --csv and --json are given; keep one, and save the other with --out")


def deliver(
    found: "Comparison | Forecast", view: "Callable[[], RenderableType]", out: Path | None, as_csv: bool, as_json: bool
) -> bool:
    """Save an answer if that is asked, and print it. Return False if it could not be saved."""
    from fleetplan.fleet.formats.write import write_atomically

    def write(file: Path) -> None:
        write_atomically(file, found.table().to_csv() if file.suffix.lower() == ".csv" else found.to_json() + "\n")

    saved = save_files({out: write})
    if as_csv:
        typer.echo(found.table().to_csv(), nl=False)
    else:
        answer(found, view, as_json=as_json)
    return saved


def open_journal(path: Path, fresh: bool) -> "Journal":
    """Return the journal of a scenario or forecast file, emptied if the user asks to start afresh."""
    from fleetplan.operations.whatif.journal import Journal

    journal = Journal(path, lambda message: print_diagnostics("warning", [Diagnostic(message=message)]))
    if fresh:
        journal.clear()
    return journal


def watched_forecast(outlook: "Outlook", options: "SweepOptions", journal: "Journal") -> "Forecast":
    """Run a forecast with its progress on the terminal, and say so if it can be resumed."""
    from fleetplan.operations.forecast.forecast import run_forecast
    from fleetplan.views.terminal.forecast import stage_line

    try:
        with live_line(stage_line) as on_stage:
            return run_forecast(outlook, options, journal, on_stage)
    finally:
        if journal.folder.is_dir():
            tell("The forecast was cut short, and its plans so far are kept. Run the same command again to resume.")


def forecast_status(forecast: "Forecast") -> Status:
    """A month with no plan is a no, whatever else time ran out on."""
    if forecast.first_shortfall is not None:
        return Status.NO
    return Status.DONE if forecast.succeeded else Status.OUT_OF_TIME


def sweep_status(comparison: "Comparison") -> Status:
    """An expectation says no only where its scenario has an answer."""
    statuses = {row.status for row in comparison.rows}
    if "pending" in statuses:
        return Status.INTERRUPTED
    if any(row.unmet and row.answered for row in comparison.rows):
        return Status.NO
    if "error" in statuses:
        return Status.CRASHED
    return Status.OUT_OF_TIME if "unknown" in statuses else Status.DONE
