"""`fleetplan drill`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, Plugins
from fleetplan.cli.output import answer
from fleetplan.cli.status import Status

Lose = Annotated[
    str, typer.Option("--lose", metavar="KEY", help="What is lost: machine, zone, region, provider, pool or a label.")
]
OfPlan = Annotated[
    Path | None, typer.Option("--plan", metavar="FILE", help="Drill this plan's end state, not what is running.")
]
Everything = Annotated[bool, typer.Option("--all", help="Show every loss in full, not only the worst.")]
Limit = Annotated[float | None, typer.Option("--time-limit", metavar="SECONDS", help="Bound the whole command.")]


def command(
    fleet_path: FleetPath,
    lose: Lose = "machine",
    plan_path: OfPlan = None,
    everything: Everything = False,
    time_limit: Limit = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Lose each machine, zone or other domain in turn. Exits 1 if some loss is not survived."""
    from fleetplan.fleet.documents.plans import read_plan
    from fleetplan.operations.whatif.drill import drill
    from fleetplan.views.terminal.drill import drill_view

    fleet = open_fleet(fleet_path, env, no_state, plugins)
    plan = None if plan_path is None else read_plan(plan_path)
    result = drill(fleet, lose, plan=plan, time_limit=time_limit, started=started())
    answer(result, lambda: drill_view(result, everything=everything), as_json=as_json)
    if result.interrupted:
        raise typer.Exit(Status.INTERRUPTED)
    if result.failed:
        raise typer.Exit(Status.NO)
    raise typer.Exit(Status.OUT_OF_TIME if result.untried else Status.DONE)
