"""A route's waves as the named actions of a plan."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from fleetplan.problem.devices import to_devices
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan_models.rollout import Action, Detour, Downtime
from fleetplan_models.workload import Workload

Waves = tuple[tuple[Action, ...], ...]


def detours_of(problem: Problem, names: Sequence[str], route: Route) -> tuple[Detour, ...]:
    """Return each stay that both begins and ends within the rollout.

    Args:
        problem: What the route was ordered for.
        names: The name of each machine of the route's end state.
        route: The rollout.
    """
    if not any(wave.stops for wave in route.waves):
        return ()
    started: Counter[RolloutReplica] = Counter()
    detours = []
    for wave in route.waves:
        for replica in wave.stops:
            if started.get(replica):
                started[replica] -= 1
                workload = problem.workloads[replica.workload]
                detours.append(Detour(workload=workload.name, machine=names[replica.machine]))
        started.update(wave.starts)
    return tuple(detours)


class _Moment(NamedTuple):
    """When and where a workload's last replica stopped, or its first started."""

    wave: int
    machine: str


def _downtime(spec: Workload, stop: _Moment, start: _Moment) -> Downtime:
    downtime = Downtime(workload=spec.name, stops_in_wave=stop.wave, starts_in_wave=start.wave)
    if spec.archetype == "appliance" and stop.machine != start.machine:
        return downtime.replace(copy_from=stop.machine, copy_to=start.machine)
    return downtime


def downtime_of(problem: Problem, names: Sequence[str], route: Route) -> tuple[Downtime, ...]:
    """Return each time at which a workload that ran before, and runs after, may have no replica up.

    Args:
        problem: What the route was ordered for.
        names: The name of each machine of the route's end state.
        route: The rollout.
    """
    live = [len(workload.spec.running) for workload in problem.workloads]
    down_since: dict[int, _Moment] = {}
    downtimes = []
    for number, wave in enumerate(route.waves, start=1):
        for replica in wave.stops:
            live[replica.workload] -= 1
            if not live[replica.workload]:
                down_since[replica.workload] = _Moment(number, names[replica.machine])
        for replica in wave.starts:
            live[replica.workload] += 1
            if replica.workload in down_since:
                stop = down_since.pop(replica.workload)
                start = _Moment(number, names[replica.machine])
                downtimes.append(_downtime(problem.workloads[replica.workload].spec, stop, start))
    return tuple(downtimes)


def actions_of(problem: Problem, names: Sequence[str], route: Route) -> Waves:
    """Name every action. A stop names its devices only where they are known, and not merely assumed.

    Args:
        problem: What the route was ordered for.
        names: The name of each machine of the route's end state.
        route: The rollout.
    """
    workloads = problem.workloads
    started: Counter[RolloutReplica] = Counter()

    def act(action: str, replica: RolloutReplica) -> dict[str, object]:
        workload = workloads[replica.workload]
        fields: dict[str, object] = {"action": action, "machine": names[replica.machine], "workload": workload.name}
        if replica.old != CURRENT:
            fields |= {"outdated": True, "devices": workload.spec.outdated[replica.old].devices or None}
        elif replica.devices:
            if action == "start" or started[replica] > 0 or workload.spec.running_devices is not None:
                fields["devices"] = to_devices(replica.devices)
            started[replica] = max(0, started[replica] + (1 if action == "start" else -1))
        return fields

    waves = [
        [
            *({"action": "buy", "machine": names[machine]} for machine in sorted(wave.buys)),
            *(act("start", replica) for replica in sorted(wave.starts)),
            *(act("stop", replica) for replica in sorted(wave.stops)),
            *({"action": "release", "machine": names[machine]} for machine in sorted(wave.releases)),
        ]
        for wave in route.waves
    ]
    return TypeAdapter(Waves).validate_python(waves)
