"""`fleetplan verify`."""

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, PlanPath, Plugins
from fleetplan.cli.output import answer
from fleetplan.cli.status import Status


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Check a plan and its waves against every rule."""
    from fleetplan.fleet.documents.plans import read_plan
    from fleetplan.verifier import verify
    from fleetplan.views.terminal.violations import violations_view

    fleet = open_fleet(fleet_path, env, no_state, plugins)
    plan = read_plan(plan_path)
    violations = verify(fleet, plan)
    answer({"violations": violations}, lambda: violations_view(plan, violations, fleet), as_json=as_json)
    raise typer.Exit(Status.NO if violations else Status.DONE)
