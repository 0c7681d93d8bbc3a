"""`fleetplan apply`."""

from typing import Annotated

import typer

from fleetplan.cli.fleets import plugin_rules
from fleetplan.cli.options import AllowPartial, Env, FleetPath, Json, PlanPath, Plugins
from fleetplan.cli.output import answer
from fleetplan.cli.status import Status


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    through_wave: Annotated[
        int | None, typer.Option("--through-wave", metavar="N", min=1, help="Record only as far as wave N.")
    ] = None,
    allow_partial: AllowPartial = False,
    env: Env = None,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Record a plan's waves in the state file. No real machine is changed."""
    from fleetplan.operations.apply.apply import apply
    from fleetplan.views.terminal.application import application_view

    rules = plugin_rules(plugins)
    done = apply(fleet_path, plan_path, through_wave=through_wave, allow_partial=allow_partial, env=env, rules=rules)
    answer(done, lambda: application_view(done), as_json=as_json)
    raise typer.Exit(Status.NO if done.status == "refused" else Status.DONE)
