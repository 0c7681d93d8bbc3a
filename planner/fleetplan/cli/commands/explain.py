"""`fleetplan explain`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Constraints, Env, FleetPath, Json, NoState, Plugins, ProviderConstraints, TimeLimit
from fleetplan.cli.output import answer
from fleetplan_models.errors import InputError


def command(
    fleet_path: FleetPath,
    workload: Annotated[
        str | None, typer.Argument(metavar="WORKLOAD", help="The name of a workload. Optional with --plan.")
    ] = None,
    machine: Annotated[str | None, typer.Option("--machine", metavar="NAME", help="Ask about one machine.")] = None,
    plan_path: Annotated[
        Path | None, typer.Option("--plan", metavar="FILE", help="Say why this plan moves replicas and keeps machines.")
    ] = None,
    constraints: Constraints = None,
    provider_constraints: ProviderConstraints = None,
    full: Annotated[bool, typer.Option("--full", help="List every machine and reason, however many.")] = False,
    time_limit: TimeLimit = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Say what blocks a workload on each machine."""
    from fleetplan.views.terminal.explanation import explanation_view, plan_explanation_view

    if plan_path is not None:
        from fleetplan.explainer.explain_plan import explain_plan
        from fleetplan.fleet.documents.plans import read_plan

        if constraints is not None or provider_constraints is not None:
            raise InputError("a plan is explained under the constraints that it was made with; leave the layer out")
        fleet, plan = open_fleet(fleet_path, env, no_state, plugins), read_plan(plan_path)
        reasons = explain_plan(fleet, plan, workload, machine=machine, time_limit=time_limit, started=started())
        return answer(reasons, lambda: plan_explanation_view(reasons, full=full), as_json=as_json)
    if workload is None:
        raise InputError("name a WORKLOAD to explain, or give a plan with --plan FILE")
    from fleetplan.explainer.explain import explain

    fleet = open_fleet(fleet_path, env, no_state, plugins)
    found = explain(
        fleet, workload, machine=machine, constraints=constraints, provider_constraints=provider_constraints
    )
    return answer(found, lambda: explanation_view(found, full=full), as_json=as_json)
