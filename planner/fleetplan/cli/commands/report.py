"""`fleetplan report`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import open_sources, plugin_rules
from fleetplan.cli.options import (
    Env,
    Goals,
    Json,
    MaxMoves,
    NoState,
    Plugins,
    Seed,
    TimeLimit,
    Workers,
    parse_goals,
    writable,
)
from fleetplan.cli.output import print_json, tell
from fleetplan.cli.plans import plan_status, rescue_plan, save_files
from fleetplan.cli.saved_plans import refuse_if_broken
from fleetplan.cli.search import SearchFlags
from fleetplan.cli.status import Status
from fleetplan.cli.sweeps import forecast_status, open_journal, sweep_status, watched_forecast
from fleetplan_models.errors import Diagnostic, InputError

if TYPE_CHECKING:
    from fleetplan.cli.sources import SourceKind
    from fleetplan.operations.load import Sources
    from fleetplan.solve.options import SearchOptions
    from fleetplan_models.comparison import Comparison
    from fleetplan_models.fleet import Fleet
    from fleetplan_models.forecast import Forecast
    from fleetplan_models.plan import Plan

# What writing a page takes, and the most of the time limit that is kept back for it.
_SECONDS_A_PAGE = 0.3
_SECONDS_A_ROW = 8e-5
_MOST_KEPT_BACK = 1 / 3

Source = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="A fleet, a scenario or forecast file, or a saved sweep or forecast.")
]
SavedPlan = Annotated[
    Path | None, typer.Argument(metavar="[PLAN]", help="A saved plan of that fleet. Without one, it is planned now.")
]
Page = Annotated[
    Path, typer.Option("--out", metavar="FILE", callback=writable, help="The page. Markdown if it ends in .md.")
]
Title = Annotated[str | None, typer.Option("--title", metavar="TEXT", help="The page's heading.")]


def _refuse(given: Mapping[str, object], reason: str) -> None:
    if errors := [Diagnostic(field=name, message=reason) for name, value in given.items() if value is not None]:
        raise InputError(*errors)


def _saved_plan(sources: "Sources", path: Path, as_json: bool) -> "Plan":
    """Return a plan that still holds or, if it is under way, what is left of it."""
    from fleetplan.cli.sources import read_saved_plan
    from fleetplan.operations.apply.progress import progress_of
    from fleetplan_models.plan import Note

    progress = progress_of(sources, read_saved_plan(path), allow_partial=True)
    refuse_if_broken(progress, as_json)
    if not progress.is_under_way:
        return progress.plan.with_fleet(progress.fleet)
    message = "This plan is under way. The changes and waves are what is left; the figures are those of the whole plan."
    notes = (Note(kind="under_way", message=message), *progress.rest.notes)
    return progress.rest.model_copy(update={"notes": notes}).with_fleet(progress.fleet)


def _search_seconds(fleet: "Fleet", time_limit: float | None) -> float:
    """The limit bounds the whole command, so keep back what the page will take."""
    from fleetplan.fleet.resolve.fleet import resolve_fleet
    from fleetplan.solve.clock import DEFAULT_SECONDS

    resolved = resolve_fleet(fleet)
    rows = len(resolved.machines) + sum(workload.low for workload in resolved.workloads)
    seconds = DEFAULT_SECONDS if time_limit is None else time_limit
    return seconds - min(seconds * _MOST_KEPT_BACK, _SECONDS_A_PAGE + _SECONDS_A_ROW * rows)


def _deliver(subject: "Plan | Comparison | Forecast", out: Path, title: str | None, as_json: bool) -> bool:
    from fleetplan.views.html.page import heading, write_report

    summary = heading(subject, title)[1]
    tell(f"{summary.word}. {summary.sentence}")
    saved = save_files({out: lambda path: write_report(subject, path, title)})
    if as_json:
        print_json({"report": str(out) if saved else None, "status": summary.word.lower()})
    return saved


def _many_plans(
    source: Path, kind: "SourceKind", search: "SearchOptions", no_state: bool, plugins: list[str] | None
) -> "tuple[Comparison | Forecast, Status]":
    """Return a sweep or a forecast, read or run now, with its exit status."""
    from fleetplan.cli.sources import read_forecast, read_sweep

    if kind == "sweep":
        comparison = read_sweep(source)
        return comparison, sweep_status(comparison)
    if kind == "forecast":
        found = read_forecast(source)
        return found, forecast_status(found)

    from fleetplan.operations.forecast.outlook import read_outlook
    from fleetplan.operations.whatif.options import SweepOptions
    from fleetplan.operations.whatif.study import read_study
    from fleetplan.operations.whatif.sweep import run_study

    options, journal, rules = SweepOptions(search), open_journal(source, fresh=False), plugin_rules(plugins)
    if kind == "scenarios":
        comparison = run_study(read_study(source, state=not no_state, rules=rules), options, journal)
        return comparison, sweep_status(comparison)
    found = watched_forecast(read_outlook(source, state=not no_state, rules=rules), options, journal)
    return found, forecast_status(found)


def command(
    source: Source,
    plan_path: SavedPlan = None,
    out: Page = Path("report.html"),
    title: Title = None,
    goals: Goals = None,
    max_moves: MaxMoves = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    workers: Workers = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Write a plan, a sweep or a forecast as one self-contained HTML page."""
    from fleetplan.cli.sources import source_kind
    from fleetplan.solve.options import SearchOptions

    if out.suffix.lower() in (".json", ".toml", ".csv"):
        raise InputError(Diagnostic(file=str(out), message="a report is HTML or Markdown; end --out in .html or .md"))
    kind = source_kind(source)
    planning = {"--goals": goals, "--max-moves": max_moves}
    searching = {"--time-limit": time_limit, "--seed": seed or None, "--workers": workers}
    if kind != "fleet":
        _refuse(planning | {"PLAN": plan_path, "--env": env}, f"goes with a fleet, and {source} is not one")
        if kind in ("sweep", "forecast"):
            loading = {"--no-state": no_state or None, "--plugin": plugins}
            _refuse(searching | loading, f"has no effect on a saved {kind}")
        search = SearchOptions(started=started(), time_limit=time_limit, workers=workers, seed=seed)
        subject, status = _many_plans(source, kind, search, no_state, plugins)
        saved = _deliver(subject, out, title or subject.title or source.stem, as_json)
        raise typer.Exit(status if saved else Status.BAD_INPUT)

    ranked, sources = parse_goals(goals), open_sources(source, env, no_state, plugins)
    fleet = sources.fleet
    if plan_path:
        _refuse(planning | searching, "has no effect on a saved plan")
        found = _saved_plan(sources, plan_path, as_json)
    else:
        from fleetplan.operations.plan.plan import plan

        seconds = _search_seconds(fleet, time_limit)
        with SearchFlags(max_moves=max_moves, time_limit=seconds, seed=seed, workers=workers).watched() as keywords:
            found = plan(fleet, goals=ranked, **keywords)
    saved = _deliver(found, out, title or f"Plan for {source.resolve().name}", as_json)
    if not (saved or plan_path):
        rescue_plan(found)
    raise typer.Exit(plan_status(found) if saved else Status.BAD_INPUT)
