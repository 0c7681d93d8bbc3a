"""`fleetplan room`."""

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import (
    Constraints,
    Env,
    FleetPath,
    Json,
    NoState,
    Plugins,
    ProviderConstraints,
    Seed,
    TimeLimit,
    Workers,
    WorkloadName,
)
from fleetplan.cli.output import answer


def command(
    fleet_path: FleetPath,
    workload: WorkloadName,
    constraints: Constraints = None,
    provider_constraints: ProviderConstraints = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    workers: Workers = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Count how many more replicas of a workload fit."""
    from fleetplan.operations.room.room import room
    from fleetplan.views.terminal.room import room_view

    found = room(
        open_fleet(fleet_path, env, no_state, plugins),
        workload,
        constraints=constraints,
        provider_constraints=provider_constraints,
        time_limit=time_limit,
        seed=seed,
        workers=workers,
        started=started(),
    )
    answer(found, lambda: room_view(found), as_json=as_json)
