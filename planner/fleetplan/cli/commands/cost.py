"""`fleetplan cost`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, Plugins
from fleetplan.cli.output import answer
from fleetplan_models.errors import InputError

OptionalPlan = Annotated[
    Path | None, typer.Argument(metavar="[PLAN]", help="Price the end state of this plan instead.")
]
By = Annotated[str, typer.Option("--by", metavar="KEY", help="service, workload, zone, pool, market or label:NAME.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")]


def command(
    fleet_path: FleetPath,
    plan_path: OptionalPlan = None,
    by: By = "service",
    as_csv: Csv = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Share the bill out by service, team, zone or pool, with idle capacity apart."""
    from fleetplan.fleet.documents.plans import read_plan
    from fleetplan.operations.cost.chargeback import cost
    from fleetplan.views.terminal.cost import chargeback_view

    if as_csv and as_json:
        raise InputError("both --csv and --json are given; keep one")
    fleet = open_fleet(fleet_path, env, no_state, plugins)
    found = cost(fleet, read_plan(plan_path) if plan_path else None, by=by)
    if as_csv:
        typer.echo(found.table().to_csv(), nl=False)
    else:
        answer(found, lambda: chargeback_view(found), as_json=as_json)
