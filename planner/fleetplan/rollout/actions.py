"""A route's waves as the named actions of a plan."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from fleetplan.problem.devices import UNASSIGNED, to_devices
from fleetplan.problem.problem import Problem
from fleetplan.problem.running import declared_replicas
from fleetplan.rollout.order import Route
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan_models.rollout import UNNAMED, Action, Detour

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
            *({"action": "maintain", "machine": names[machine]} for machine in sorted(wave.maintains)),
        ]
        for wave in route.waves
    ]
    return TypeAdapter(Waves).validate_python(waves)
