"""A route's waves as the named actions of a plan."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from fleetplan.problem.devices import UNASSIGNED, to_devices
from fleetplan.problem.problem import Problem
from fleetplan.problem.running import declared_replicas
from fleetplan.rollout.health import Health
from fleetplan.rollout.order import Route
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan_models.rollout import UNNAMED, Action, Detour, Downtime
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
    stops = Counter((replica.workload, replica.machine) for wave in route.waves for replica in wave.stops)
    before = problem.totals(route.origin.workload)
    health = Health(problem, route.origin, stops, (problem.totals(route.target.workload) - before).tolist())
    live: list[int] = before.tolist()
    down_since: dict[int, _Moment] = {}
    downtimes = []
    for number, wave in enumerate(route.waves, start=1):
        for replica in wave.stops:
            live[replica.workload] -= 1
            if health.stop(replica) and live[replica.workload] == health.not_up[replica.workload]:
                down_since[replica.workload] = _Moment(number, names[replica.machine])
        for replica in wave.starts:
            live[replica.workload] += 1
            health.start(replica)
        health.close()
        for replica in wave.starts if down_since else ():
            if replica.workload in down_since and live[replica.workload] > health.not_up[replica.workload]:
                stop, start = down_since.pop(replica.workload), _Moment(number, names[replica.machine])
                downtimes.append(_downtime(problem.workloads[replica.workload].spec, stop, start))
    return tuple(downtimes)


class _Named(NamedTuple):
    """A running replica's name and devices."""

    name: str
    devices: int


class _ReplicaNames:
    """The names of the replicas that ran before the plan. On each machine, the outdated ones are listed first."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._left: dict[int, dict[tuple[int, bool], list[_Named]]] = {}

    def _listed(self, workload: int) -> dict[tuple[int, bool], list[_Named]]:
        """Return the name and devices of a workload's replicas, by machine and by whether they are outdated."""
        fleet, spec = self._problem.fleet, self._problem.workloads[workload].spec
        outdated = Counter(fleet.machine_index[old.machine] for old in spec.outdated)
        listed = defaultdict(list)
        for name, (machine, devices) in zip(
            spec.replica_names, declared_replicas(fleet).by_workload[workload], strict=True
        ):
            listed[machine, outdated[machine] > 0].append(_Named(name, devices))
            outdated[machine] -= 1
        return listed

    def take(self, stop: RolloutReplica) -> str | None:
        """Return the name of the replica that a stop ends, if it has one."""
        if not self._problem.workloads[stop.workload].spec.replica_names:
            return None
        if stop.workload not in self._left:
            self._left[stop.workload] = self._listed(stop.workload)
        left = self._left[stop.workload][stop.machine, stop.old != CURRENT]
        found = next((each for each in left if each.devices in (stop.devices, UNASSIGNED)), None)
        if found is None:
            return None
        left.remove(found)
        return None if found.name == UNNAMED else found.name


def actions_of(problem: Problem, names: Sequence[str], route: Route) -> Waves:
    """Name every action. A stop names its devices only where they are known, and not merely assumed.

    Args:
        problem: What the route was ordered for.
        names: The name of each machine of the route's end state.
        route: The rollout.
    """
    workloads, replica_names = problem.workloads, _ReplicaNames(problem)
    started: Counter[RolloutReplica] = Counter()

    def act(action: str, replica: RolloutReplica) -> dict[str, object]:
        workload = workloads[replica.workload]
        fields: dict[str, object] = {"action": action, "machine": names[replica.machine], "workload": workload.name}
        if action == "stop" and (name := replica_names.take(replica)):
            fields["replica"] = name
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
