"""`fleetplan whatif`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import WARNINGS_SHOWN, plugin_rules
from fleetplan.cli.options import Goals, Json, NoState, Plugins, Repeatable, Seed, parse_goals
from fleetplan.cli.output import print_diagnostics, tell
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
    open_journal,
    refuse_two_formats,
    sweep_status,
)

if TYPE_CHECKING:
    from fleetplan_models.comparison import ScenarioResult

ScenarioPath = Annotated[Path, typer.Argument(metavar="FILE", help="A scenario file, in TOML or JSON.")]
Only = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="NAME", help="Run the base and this scenario. May repeat or hold *."),
]
SecondsEach = Annotated[
    float | None, typer.Option("--seconds-each", metavar="SECONDS", help="Bound each scenario.  [default: 30]")
]


def _announce(row: "ScenarioResult") -> None:
    tell(f"{row.name}: {row.status}" + (" (resumed)" if row.resumed else f" in {row.seconds:.1f} s"))


def command(
    path: ScenarioPath,
    only: Only = None,
    goals: Goals = None,
    time_limit: WholeLimit = None,
    seconds_each: SecondsEach = None,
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
    """Plan each scenario of a file, and compare them with the base. A broken expectation exits 1."""
    from fleetplan.operations.whatif.options import SweepOptions
    from fleetplan.operations.whatif.study import read_study
    from fleetplan.operations.whatif.sweep import run_study
    from fleetplan.solve.options import SearchOptions
    from fleetplan.views.terminal.comparison import comparison_view

    refuse_two_formats(as_csv, as_json)
    ranks = parse_goals(goals)
    search = SearchOptions(
        started=started(), time_limit=time_limit, workers=workers, seed=seed, repeatable=repeatable, goals=ranks
    )
    options = SweepOptions(search, seconds_each, processes, scheduler)
    study = read_study(
        path, only=only or (), state=not no_state, rules=plugin_rules(plugins), deadline=options.deadline
    )
    print_diagnostics("warning", study.warnings, WARNINGS_SHOWN)
    journal = open_journal(path, fresh)
    comparison = run_study(study, options, journal, _announce if sys.stderr.isatty() else None)
    saved = deliver(comparison, lambda: comparison_view(comparison), out, as_csv, as_json)
    if journal.folder.is_dir():
        tell("The answers so far are kept. Run the same command again to resume.")
    raise typer.Exit(sweep_status(comparison) if saved else Status.BAD_INPUT)
