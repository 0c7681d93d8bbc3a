"""A route's waves as the named actions of a plan."""

from collections import Counter
from collections.abc import Sequence

from pydantic import TypeAdapter

from fleetplan.problem.devices import to_devices
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan_models.rollout import Action, Detour, Downtime

Waves = tuple[tuple[Action, ...], ...]


def detours_of(problem: Problem, names: Sequence[str], route: Route) -> tuple[Detour, ...]:
    """Return each stay that both begins and ends within the rollout."""
    started: Counter[RolloutReplica] = Counter()
    found = []
    for wave in route.waves if any(wave.stops for wave in route.waves) else ():
        for piece in wave.stops:
            if started.get(piece):
                started[piece] -= 1
                found.append(Detour(workload=problem.workloads[piece.workload].name, machine=names[piece.machine]))
        started.update(wave.starts)
    return tuple(found)


def downtime_of(problem: Problem, names: Sequence[str], route: Route) -> tuple[Downtime, ...]:
    """Return each time at which a workload that ran before, and runs after, may have no replica up."""
    live = [len(replicas) for replicas in problem.running]
    since: dict[int, tuple[int, int]] = {}
    found = []
    for number, wave in enumerate(route.waves, start=1):
        for workload, machine, _, _ in wave.stops:
            live[workload] -= 1
            if not live[workload]:
                since[workload] = number, machine
        for workload, machine, _, _ in wave.starts:
            live[workload] += 1
            if workload in since:
                (stopped, home), spec = since.pop(workload), problem.workloads[workload].spec
                outage = Downtime(workload=spec.name, stops_in_wave=stopped, starts_in_wave=number)
                copies = spec.archetype == "appliance" and home != machine
                found.append(outage.replace(copy_from=names[home], copy_to=names[machine]) if copies else outage)
    return tuple(found)


def actions_of(problem: Problem, names: Sequence[str], route: Route) -> Waves:
    """Name every action. A stop names its devices only where they are known, and not merely assumed."""
    workloads = problem.workloads
    started: Counter[RolloutReplica] = Counter()

    def act(action: str, piece: RolloutReplica) -> dict[str, object]:
        workload = workloads[piece.workload]
        fields: dict[str, object] = {"action": action, "machine": names[piece.machine], "workload": workload.name}
        if piece.old != CURRENT:
            fields |= {"outdated": True, "devices": workload.spec.outdated[piece.old].devices or None}
        elif piece.devices:
            if action == "start" or started[piece] > 0 or workload.spec.running_devices is not None:
                fields["devices"] = to_devices(piece.devices)
            started[piece] = max(0, started[piece] + (1 if action == "start" else -1))
        return fields

    waves = [
        [
            *({"action": "buy", "machine": names[machine]} for machine in sorted(wave.buys)),
            *(act("start", piece) for piece in sorted(wave.starts)),
            *(act("stop", piece) for piece in sorted(wave.stops)),
            *({"action": "release", "machine": names[machine]} for machine in sorted(wave.releases)),
        ]
        for wave in route.waves
    ]
    return TypeAdapter(Waves).validate_python(waves)
