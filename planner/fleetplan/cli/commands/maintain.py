"""`fleetplan maintain`."""

from typing import Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Group, Json, MaxParallel, NoState, Plugins, Seed, TimeLimit
from fleetplan.cli.output import answer
from fleetplan.cli.status import Status


def command(
    fleet_path: FleetPath,
    group: Group = None,
    max_parallel: MaxParallel = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    full: Annotated[bool, typer.Option("--full", help="List every machine and action, however many.")] = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Take every machine down once, in the fewest rounds."""
    from fleetplan.operations.maintain.maintain import maintain
    from fleetplan.views.terminal.maintenance import maintenance_view

    fleet = open_fleet(fleet_path, env, no_state, plugins)
    found = maintain(fleet, group=group, max_parallel=max_parallel, time_limit=time_limit, seed=seed, started=started())
    answer(found, lambda: maintenance_view(found, full=full), as_json=as_json)
    if found.status == "unknown":
        raise typer.Exit(Status.OUT_OF_TIME)
    raise typer.Exit(Status.DONE if found.succeeded else Status.NO)
