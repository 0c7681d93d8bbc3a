"""`fleetplan drain`."""

from typing import Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.machines import Labels, Pools, Zones, parse_labels, parse_names
from fleetplan.cli.options import Env, FleetPath, Goals, Json, NoState, Out, Plugins, parse_goals
from fleetplan.cli.plans import deliver_plan
from fleetplan.cli.search import SearchFlags


def command(
    fleet_path: FleetPath,
    machines: Annotated[list[str] | None, typer.Argument(metavar="[MACHINE...]", help="The machines to empty.")] = None,
    pool: Pools = None,
    zone: Zones = None,
    label: Labels = None,
    keep: Annotated[bool, typer.Option("--keep", help="Do not release them, even if they have a price.")] = False,
    goals: Goals = None,
    *,
    search: SearchFlags,
    out: Out = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Plan the fewest moves that empty some machines."""
    from fleetplan.operations.drain import drain

    ranked = parse_goals(goals)
    pools, zones, labels = parse_names(pool, "--pool"), parse_names(zone, "--zone"), parse_labels(label)
    fleet = open_fleet(fleet_path, env, no_state, plugins)
    with search.watched() as keywords:
        found = drain(
            fleet, machines or (), pools=pools, zones=zones, labels=labels, keep=keep, goals=ranked, **keywords
        )
    raise typer.Exit(deliver_plan(fleet, found, as_json=as_json, out=out))
