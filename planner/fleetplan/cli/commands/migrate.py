"""`fleetplan migrate`."""

from typing import Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, Out, Plugins, WorkloadName
from fleetplan.cli.plans import deliver_plan
from fleetplan.cli.search import SearchFlags


def command(
    fleet_path: FleetPath,
    workload: WorkloadName,
    to: Annotated[str, typer.Option("--to", metavar="GROUP", help="The sovereign group to move it into.")],
    *,
    search: SearchFlags,
    out: Out = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Plan the fewest moves that take a workload into a sovereign group."""
    from fleetplan.operations.migrate import migrate

    fleet = open_fleet(fleet_path, env, no_state, plugins)
    with search.watched() as keywords:
        found = migrate(fleet, workload, to, **keywords)
    raise typer.Exit(deliver_plan(fleet, found, as_json=as_json, out=out))
