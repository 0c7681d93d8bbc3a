"""`fleetplan verify`."""

from typing import Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, PlanPath, Plugins
from fleetplan.cli.output import answer
from fleetplan.cli.status import Status

Partial = Annotated[bool, typer.Option("--partial", help="Accept what a partial plan says that it leaves out.")]


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    partial: Partial = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Check a plan and its waves against every rule."""
    from fleetplan.fleet.documents.plans import read_plan
    from fleetplan.verifier import broken_rules, verify
    from fleetplan.views.terminal.violations import violations_view

    fleet = open_fleet(fleet_path, env, no_state, plugins)
    plan = read_plan(plan_path)
    violations = broken_rules(fleet, plan) if partial and plan.status == "partial" else verify(fleet, plan)
    answer({"violations": violations}, lambda: violations_view(plan, violations, fleet), as_json=as_json)
    raise typer.Exit(Status.NO if violations else Status.DONE)
