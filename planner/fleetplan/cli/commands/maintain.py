"""`fleetplan maintain`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.machines import Labels, Pools, Zones, parse_labels, parse_names
from fleetplan.cli.options import Env, FleetPath, Group, Json, MaxParallel, NoState, Plugins, Seed, TimeLimit, writable
from fleetplan.cli.output import answer
from fleetplan.cli.plans import save_plan
from fleetplan.cli.status import Status

Machines = Annotated[
    list[str] | None, typer.Argument(metavar="[MACHINE...]", help="The machines to take. By default, all.")
]
MaxDown = Annotated[
    str, typer.Option("--max-down", metavar="N|P%", help="The most machines in a round: a count, or a percentage.")
]
Replace = Annotated[bool, typer.Option("--replace", help="In each round, buy like machines and release the old ones.")]
Schedule = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", callback=writable, help="Save the schedule as a plan.")
]


def command(
    fleet_path: FleetPath,
    machines: Machines = None,
    group: Group = None,
    pool: Pools = None,
    zone: Zones = None,
    label: Labels = None,
    max_down: MaxDown = "25%",
    replace: Replace = False,
    max_parallel: MaxParallel = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    out: Schedule = None,
    full: Annotated[bool, typer.Option("--full", help="List every machine and action, however many.")] = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Take machines down once each, or replace them, in the fewest rounds."""
    from fleetplan.operations.maintain.maintain import maintain
    from fleetplan.views.terminal.maintenance import maintenance_view
    from fleetplan_models.plan import Plan

    pools, zones, labels = parse_names(pool, "--pool"), parse_names(zone, "--zone"), parse_labels(label)
    fleet = open_fleet(fleet_path, env, no_state, plugins)
    found = maintain(
        fleet,
        machines or (),
        group=group,
        pools=pools,
        zones=zones,
        labels=labels,
        max_down=max_down,
        replace=replace,
        max_parallel=max_parallel,
        time_limit=time_limit,
        seed=seed,
        started=started(),
    )
    # With no schedule the file is written all the same, lest an earlier one be taken for it.
    refusal = Plan(status="unknown" if found.status == "unknown" else "blocked", conflict=found.conflict)
    saved = save_plan(found.plan or refusal, out)
    answer(found, lambda: maintenance_view(found, full=full), as_json=as_json)
    if not saved:
        raise typer.Exit(Status.BAD_INPUT)
    if found.status == "unknown":
        raise typer.Exit(Status.OUT_OF_TIME)
    raise typer.Exit(Status.DONE if found.succeeded else Status.NO)
