"""`fleetplan show`."""

from typing import Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, PlanPath, Plugins
from fleetplan.cli.output import answer
from fleetplan.cli.plans import plan_status
from fleetplan.cli.status import Status


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    full: Annotated[bool, typer.Option("--full", help="List every change and action, however many.")] = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Show a saved plan again, if it still holds."""
    from fleetplan.fleet.documents.plans import read_plan
    from fleetplan.operations.plan.assemble import violations_of
    from fleetplan.views.terminal.plan import plan_view
    from fleetplan.views.terminal.violations import violations_view

    fleet = open_fleet(fleet_path, env, no_state, plugins)
    plan = read_plan(plan_path)
    if plan.placement and (violations := violations_of(fleet, plan)):
        answer({"violations": violations}, lambda: violations_view(plan, violations, fleet), as_json=as_json)
        raise typer.Exit(Status.NO)
    answer(plan, lambda: plan_view(fleet, plan, full=full), as_json=as_json)
    raise typer.Exit(plan_status(plan))
