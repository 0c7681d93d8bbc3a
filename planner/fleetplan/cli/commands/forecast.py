"""`fleetplan forecast`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import plugin_rules
from fleetplan.cli.options import Json, NoState, Plugins, Repeatable, Seed
from fleetplan.cli.output import answer, print_diagnostics
from fleetplan.cli.plans import save_files
from fleetplan.cli.status import Status
from fleetplan.cli.sweeps import (
    WARNINGS_SHOWN,
    Csv,
    Fresh,
    Processes,
    Saved,
    Scheduler,
    Threads,
    WholeLimit,
    forecast_status,
    open_journal,
    watched_forecast,
)
from fleetplan_models.errors import InputError

ForecastPath = Annotated[Path, typer.Argument(metavar="FILE", help="A forecast file, in TOML or JSON.")]


def command(
    path: ForecastPath,
    time_limit: WholeLimit = None,
    processes: Processes = None,
    workers: Threads = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    repeatable: Repeatable = False,
    fresh: Fresh = False,
    out: Saved = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Plan month by month: the cost, what to order, and what to commit to. A month with no plan exits 1."""
    from fleetplan.fleet.formats.write import write_atomically
    from fleetplan.operations.forecast.outlook import read_outlook
    from fleetplan.operations.whatif.options import SweepOptions
    from fleetplan.solve.options import SearchOptions
    from fleetplan.views.terminal.forecast import forecast_view

    if as_csv and as_json:
        raise InputError("both --csv and --json are given; keep one, and save the other with --out")
    search = SearchOptions(started=started(), time_limit=time_limit, workers=workers, seed=seed, repeatable=repeatable)
    options = SweepOptions(search, processes=processes, scheduler=scheduler)
    outlook = read_outlook(path, state=not no_state, rules=plugin_rules(plugins))
    print_diagnostics("warning", outlook.warnings, WARNINGS_SHOWN)
    found = watched_forecast(outlook, options, open_journal(path, fresh))

    def write(file: Path) -> None:
        write_atomically(file, found.table().to_csv() if file.suffix.lower() == ".csv" else found.to_json() + "\n")

    saved = save_files({out: write})
    if as_csv:
        typer.echo(found.table().to_csv(), nl=False)
    else:
        answer(found, lambda: forecast_view(found), as_json=as_json)
    raise typer.Exit(forecast_status(found) if saved else Status.BAD_INPUT)
