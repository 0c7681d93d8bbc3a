"""The replicas that run, as a plan's starts and stops change them, and as the state keeps them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.state.overlay import is_current, size_of
from fleetplan.problem.devices import to_devices
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout.snapshot import CURRENT, standing
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action
from fleetplan_models.state import Batch, Deployed
from fleetplan_models.workload import Workload


class _Replica(NamedTuple):
    """A replica of some workload. `old` is its position in the workload's `outdated`, or CURRENT."""

    machine: str
    devices: tuple[int, ...]
    old: int = CURRENT

    @property
    def outdated(self) -> bool:
        return self.old != CURRENT


def _in_order(devices: Sequence[int] | None) -> tuple[int, ...]:
    return tuple(sorted(devices or ()))


def _empty_batch(workload: Workload, replica: _Replica) -> Batch:
    """Return a batch of a replica's size and revision."""
    if not replica.outdated:
        return Batch(machines=(), requests=size_of(workload), revision=workload.revision)
    old = workload.outdated[replica.old]
    requests = old.requests if "requests" in old.model_fields_set else size_of(workload)
    batch = Batch(machines=(), requests=requests, revision=old.revision)
    return batch.replace(outdated=True) if is_current(batch, workload) else batch


def _filled(batch: Batch, members: Sequence[_Replica]) -> Batch:
    machines = tuple(member.machine for member in members)
    devices = tuple(member.devices for member in members)
    return batch.model_copy(update={"machines": machines, "devices": devices if any(devices) else None})


def _batches(workload: Workload, replicas: Counter[_Replica]) -> tuple[Batch, ...]:
    """Group replicas by size and revision, the outdated ones first."""
    outdated: dict[str, list[_Replica]] = defaultdict(list)
    current = []
    for replica in sorted(replicas.elements()):
        if replica.outdated:
            batch = _empty_batch(workload, replica)
            outdated[repr((batch.requests, batch.revision))].append(replica)
        else:
            current.append(replica)
    groups = filter(None, [*outdated.values(), current])
    return tuple(_filled(_empty_batch(workload, members[0]), members) for members in groups)


class RunningReplicas:
    """Every replica but the daemons', by workload.

    Args:
        fleet: The fleet as it stands.
        plan: The plan whose actions follow. Devices that the fleet does not give are read as it reads them.
    """

    def __init__(self, fleet: Fleet, plan: Plan) -> None:
        self._fleet = fleet
        self._plan = plan
        problem = compile_fleet(fleet)
        self._replicas = {each.name: Counter[_Replica]() for each in problem.workloads if not each.daemon}
        # After a partial apply, some of the plan's purchases are declared machines.
        to_buy = tuple(order for order in plan.buy if order.name not in problem.fleet.machine_index)
        origin = standing(problem, layout_of(problem, plan.model_copy(update={"buy": to_buy})))
        for found in origin.replicas(np.flatnonzero(~problem.is_daemon[origin.workload])):
            replica = _Replica(problem.candidates[found.machine].name, to_devices(found.devices), found.old)
            self._replicas[problem.workloads[found.workload].name][replica] += 1

    def start(self, action: Action) -> None:
        """Add the replica that an action starts."""
        self._replicas[str(action.workload)][_Replica(action.machine, _in_order(action.devices))] += 1

    def stop(self, action: Action) -> None:
        """Remove the replica that an action stops."""
        self._replicas[str(action.workload)][self._stopped_by(action)] -= 1

    def _stopped_by(self, action: Action) -> _Replica:
        """Return the replica on a stop's devices, or else one that the end state has no use for."""
        name = str(action.workload)
        replicas = self._replicas[name]
        exact = _Replica(action.machine, _in_order(action.devices))
        if not action.outdated and replicas[exact]:
            return exact
        final_devices = map(_in_order, self._plan.gpu_devices.get(name, ()))
        final = Counter(map(_Replica, self._plan.placement.get(name, ()), final_devices))
        alike = (
            each for each in +replicas if each.machine == action.machine and each.outdated == bool(action.outdated)
        )
        return min(alike, key=lambda each: (each.devices != exact.devices, final[each] - replicas[each]))

    def deployed(self) -> dict[str, Deployed]:
        """Return each workload's entry in the state."""
        return {each.name: self._deployed(each) for each in self._fleet.workloads if each.name in self._replicas}

    def _deployed(self, workload: Workload) -> Deployed:
        batches = _batches(workload, self._replicas[workload.name])
        if not batches:
            return Deployed()
        return Deployed(
            replicas=batches, host_ports=workload.host_ports, category=workload.category, labels=workload.labels
        )
