"""`fleetplan show`."""

from typing import Annotated

import typer

from fleetplan.cli.fleets import open_sources
from fleetplan.cli.options import Env, FleetPath, Json, NoState, PlanPath, Plugins
from fleetplan.cli.output import answer
from fleetplan.cli.plans import plan_status
from fleetplan.cli.saved_plans import open_plan, refuse_if_broken


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    full: Annotated[bool, typer.Option("--full", help="List every change and action, however many.")] = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Show a saved plan again, or what is left of it, if it still holds."""
    from fleetplan.views.terminal.application import progress_view

    progress = open_plan(open_sources(fleet_path, env, no_state, plugins), plan_path)
    refuse_if_broken(progress, as_json)
    answer(progress.plan, lambda: progress_view(progress, full=full), as_json=as_json)
    raise typer.Exit(plan_status(progress.plan))
