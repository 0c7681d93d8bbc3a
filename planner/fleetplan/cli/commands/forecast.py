"""`fleetplan forecast`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import WARNINGS_SHOWN, plugin_rules
from fleetplan.cli.options import Json, NoState, Plugins, Repeatable, Seed
from fleetplan.cli.output import print_diagnostics
from fleetplan.cli.status import Status
from fleetplan.cli.sweeps import (
    Csv,
    Fresh,
    Processes,
    Saved,
    Scheduler,
    Threads,
    WholeLimit,
    deliver,
    forecast_status,
    open_journal,
    refuse_two_formats,
    watched_forecast,
)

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
    from fleetplan.operations.forecast.outlook import read_outlook
    from fleetplan.operations.whatif.options import SweepOptions
    from fleetplan.solve.options import SearchOptions
    from fleetplan.views.terminal.forecast import forecast_view

    refuse_two_formats(as_csv, as_json)
    search = SearchOptions(started=started(), time_limit=time_limit, workers=workers, seed=seed, repeatable=repeatable)
    options = SweepOptions(search, processes=processes, scheduler=scheduler)
    outlook = read_outlook(path, state=not no_state, rules=plugin_rules(plugins))
    print_diagnostics("warning", outlook.warnings, WARNINGS_SHOWN)
    found = watched_forecast(outlook, options, open_journal(path, fresh))
    saved = deliver(found, lambda: forecast_view(found), out, as_csv, as_json)
    raise typer.Exit(forecast_status(found) if saved else Status.BAD_INPUT)
