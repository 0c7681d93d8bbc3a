"""`fleetplan plan`."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Goals, Json, NoState, Out, Plugins, parse_goals, writable
from fleetplan.cli.plans import deliver_plan, save_files
from fleetplan.cli.search import SearchFlags
from fleetplan.cli.status import Status
from fleetplan_models.errors import Diagnostic, InputError

_SHARE = re.compile(r"(?P<number>\d{0,3}[.,]?\d{1,12})\s*(?P<percent>%?)")


def _parse_share(text: str) -> float:
    """Read `25%` or `0.25`. A bare `25` could as well be money."""
    written = _SHARE.fullmatch(text.strip())
    share = Decimal(written["number"].replace(",", ".")) if written else Decimal(0)
    if written and written["percent"]:
        share = share.scaleb(-2)
    if not 0 < share < 1:
        message = f"{text!r} should be a share of the bill between 0% and 100%, as in 25%"
        raise InputError(Diagnostic(field="--save", message=message))
    return float(share)


def command(
    fleet_path: FleetPath,
    goals: Goals = None,
    *,
    search: SearchFlags,
    partial: Annotated[
        bool, typer.Option("--partial", help="If not everything fits, show the most that does. Exits 1.")
    ] = False,
    save: Annotated[
        str | None,
        typer.Option("--save", metavar="PERCENT", help="Save this much of the bill, as in 25%, in the fewest moves."),
    ] = None,
    out: Out = None,
    runbook_path: Annotated[
        Path | None,
        typer.Option("--runbook", metavar="FILE", callback=writable, help="Save the rollout as a Markdown checklist."),
    ] = None,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit 4, not 0, if the plan has changes.")
    ] = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Plan the whole fleet, and show what would change."""
    from fleetplan.fleet.formats.write import write_atomically
    from fleetplan.operations.plan.plan import plan

    ranked, share = parse_goals(goals), None if save is None else _parse_share(save)
    fleet = open_fleet(fleet_path, env, no_state, plugins)
    with search.watched() as keywords:
        found = plan(fleet, goals=ranked, partial=partial, save=share, **keywords)

    def write_runbook(path: Path) -> None:
        from fleetplan.views.runbook import runbook

        write_atomically(path, runbook(fleet, found))

    saved = save_files({runbook_path: write_runbook})
    status = deliver_plan(fleet, found, as_json=as_json, out=out)
    if detailed_exitcode and status == Status.DONE and found.has_changes:
        status = Status.CHANGES
    raise typer.Exit(status if saved else Status.BAD_INPUT)
