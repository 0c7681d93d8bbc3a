"""`fleetplan runbook`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.fleets import open_sources
from fleetplan.cli.options import Env, FleetPath, Json, NoState, PlanPath, Plugins, writable
from fleetplan.cli.output import print_json
from fleetplan.cli.plans import plan_status, save_files
from fleetplan.cli.saved_plans import as_violations, open_plan, refuse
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
    """Write a saved plan as a checklist in Markdown, if `apply` would take it."""
    from fleetplan.fleet.formats.write import write_atomically
    from fleetplan.operations.apply.progress import ALREADY_APPLIED
    from fleetplan.views.runbook import runbook

    progress = open_plan(open_sources(fleet_path, env, no_state, plugins), plan_path)
    plan = progress.plan
    if plan.waves is not None and (refusal := ALREADY_APPLIED if progress.finished else progress.refusal):
        refuse(progress, as_violations(refusal), as_json)
    text = runbook(progress.fleet, plan, progress=progress)
    saved = save_files({out: lambda path: write_atomically(path, text)})
    if as_json:
        print_json({"runbook": text})
    elif out is None:
        typer.echo(text.encode(), nl=False)
    raise typer.Exit(plan_status(plan) if saved else Status.BAD_INPUT)
