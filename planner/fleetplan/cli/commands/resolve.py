"""`fleetplan resolve`."""

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Constraints, Env, FleetPath, Json, NoState, ProviderConstraints, WorkloadName
from fleetplan.cli.output import answer


def command(
    fleet_path: FleetPath,
    workload: WorkloadName,
    constraints: Constraints = None,
    provider_constraints: ProviderConstraints = None,
    env: Env = None,
    no_state: NoState = False,
    as_json: Json = False,
) -> None:
    """Fold a workload's constraint layers."""
    from fleetplan.solve.admission.compatibility import resolve
    from fleetplan.views.terminal.layers import compatibility_view

    fleet = open_fleet(fleet_path, env, no_state)
    found = resolve(fleet, workload, constraints=constraints, provider_constraints=provider_constraints)
    answer(found, lambda: compatibility_view(found), as_json=as_json)
