"""`fleetplan verify`."""

import typer

from fleetplan.cli.fleets import open_sources
from fleetplan.cli.options import AllowPartial, Env, FleetPath, Json, NoState, PlanPath, Plugins
from fleetplan.cli.output import answer
from fleetplan.cli.saved_plans import as_violations, open_plan
from fleetplan.cli.status import Status


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    partial: AllowPartial = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Check a plan and its waves against every rule. Of one that is under way, check what is left."""
    from fleetplan.verifier import broken_rules, unfinished, verify
    from fleetplan.views.terminal.violations import violations_view

    progress = open_plan(open_sources(fleet_path, env, no_state, plugins), plan_path)
    fleet, plan = progress.fleet, progress.plan
    accepts_partial = partial and plan.status == "partial"
    if progress.is_under_way:
        violations = [*(() if accepts_partial else unfinished(plan)), *as_violations(progress.check_rest())]
    else:
        violations = broken_rules(fleet, plan) if accepts_partial else verify(fleet, plan)
    checked = progress.rest if progress.is_under_way else plan
    answer({"violations": violations}, lambda: violations_view(checked, violations, fleet), as_json=as_json)
    raise typer.Exit(Status.NO if violations else Status.DONE)
