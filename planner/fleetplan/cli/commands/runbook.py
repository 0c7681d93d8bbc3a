"""`fleetplan runbook`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, PlanPath, Plugins, writable
from fleetplan.cli.output import answer, print_json
from fleetplan.cli.plans import plan_status, save_files
from fleetplan.cli.status import Status


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", callback=writable, help="Save it, and print nothing.")
    ] = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Write a saved plan as a checklist in Markdown, if it still holds."""
    from fleetplan.fleet.documents.plans import read_plan
    from fleetplan.fleet.formats.write import write_atomically
    from fleetplan.verifier import verify
    from fleetplan.views.runbook import runbook
    from fleetplan.views.terminal.violations import violations_view

    fleet, plan = open_fleet(fleet_path, env, no_state, plugins), read_plan(plan_path)
    if plan.succeeded and (violations := verify(fleet, plan)):
        answer({"violations": violations}, lambda: violations_view(plan, violations, fleet), as_json=as_json)
        raise typer.Exit(Status.NO)
    text = runbook(fleet, plan)
    saved = save_files({out: lambda path: write_atomically(path, text)})
    if as_json:
        print_json({"runbook": text})
    elif out is None:
        typer.echo(text.encode(), nl=False)
    raise typer.Exit(plan_status(plan) if saved else Status.BAD_INPUT)
