"""The replicas that run, as a plan's starts and stops change them, and as the state keeps them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.state.versions import TRAITS, is_current, size_of
from fleetplan.problem.devices import to_devices
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout.snapshot import CURRENT, standing
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import UNNAMED, Action
from fleetplan_models.state import Batch, Deployed
from fleetplan_models.workload import Workload


class Replica(NamedTuple):
    """A replica of some workload. `old` is its position in the workload's `outdated`, or CURRENT."""

    machine: str
    devices: tuple[int, ...]
    old: int = CURRENT
    name: str | None = None
    unready: bool = False

    @property
    def outdated(self) -> bool:
        """Whether it is to be replaced."""
        return self.old != CURRENT


def _in_order(devices: Sequence[int] | None) -> tuple[int, ...]:
    return tuple(sorted(devices or ()))


def _entry(workload: Workload) -> Deployed:
    return Deployed(**{trait: getattr(workload, trait) for trait in TRAITS})


def _empty_batch(workload: Workload, position: int) -> Batch:
    """Return a batch that is like one of a workload's outdated replicas, or like the CURRENT ones."""
    if position == CURRENT:
        return Batch(machines=(), requests=size_of(workload), revision=workload.revision)
    old = workload.outdated[position]
    requests = old.requests if "requests" in old.model_fields_set else size_of(workload)
    traits = {trait: getattr(old, trait) for trait in TRAITS}
    batch = Batch(machines=(), requests=requests, revision=old.revision, **traits)
    return batch.replace(outdated=True) if is_current(batch, _entry(workload), workload) else batch


def _filled(batch: Batch, members: Sequence[Replica]) -> Batch:
    devices = tuple(member.devices for member in members)
    has_names = any(member.name for member in members)
    return batch.model_copy(
        update={
            "machines": tuple(member.machine for member in members),
            "devices": devices if any(devices) else None,
            "names": tuple(member.name or UNNAMED for member in members) if has_names else None,
        }
    )


def _batches(workload: Workload, replicas: Sequence[Replica]) -> tuple[Batch, ...]:
    """Group the replicas that were started alike, the outdated ones first."""
    outdated: dict[str, list[Replica]] = defaultdict(list)
    current = []
    for replica in sorted(replicas, key=lambda each: (each.machine, not each.unready, each.devices, each.old)):
        if replica.outdated:
            old = workload.outdated[replica.old]
            outdated[old.model_dump_json(exclude={"machine", "devices"}, exclude_unset=True)].append(replica)
        else:
            current.append(replica)
    groups = filter(None, [*outdated.values(), current])
    return tuple(_filled(_empty_batch(workload, members[0].old), members) for members in groups)


class RunningReplicas:
    """Every replica but the daemons', by workload and machine, the oldest first.

    Args:
        fleet: The fleet as it stands.
        plan: What is left of the plan whose actions follow. Devices that the fleet does not give are read as it does.
    """

    def __init__(self, fleet: Fleet, plan: Plan) -> None:
        self._plan = plan
        problem = compile_fleet(fleet)
        self.workloads = {each.name: each.spec for each in problem.workloads if not each.daemon}
        self._on: dict[str, dict[str, list[Replica]]] = {name: defaultdict(list) for name in self.workloads}
        origin = standing(problem, layout_of(problem, plan))
        # The snapshot has the replicas in the order of the `running` lists.
        rows = origin.replicas(np.flatnonzero(~problem.is_daemon[origin.workload]))
        for name, workload in self.workloads.items():
            unready = Counter(workload.unready)
            own_names = chain(workload.replica_names, repeat(UNNAMED))
            for machine, own_name, row in zip(workload.running, own_names, rows, strict=False):
                known_name = None if own_name == UNNAMED else own_name
                replica = Replica(machine, to_devices(row.devices), row.old, known_name, unready[machine] > 0)
                unready[machine] -= 1
                self._on[name][machine].append(replica)

    def of(self, workload: str) -> list[Replica]:
        """Return a workload's replicas."""
        return list(chain.from_iterable(self._on[workload].values()))

    def start(self, action: Action, *, unready: bool) -> None:
        """Add the replica that an action starts."""
        replica = Replica(action.machine, _in_order(action.devices), CURRENT, action.replica, unready)
        self._on[str(action.workload)][action.machine].append(replica)

    def stop(self, action: Action) -> None:
        """Remove the replica that an action stops. Of a machine's like replicas, an unready one goes first."""
        replicas = self._on[str(action.workload)][action.machine]
        stopped = replicas.pop(self._stopped_by(action, replicas))
        unready = next((position for position, each in enumerate(replicas) if each.unready), None)
        if unready is not None and not (stopped.unready or stopped.outdated):
            replicas[unready] = replicas[unready]._replace(unready=False)

    def _stopped_by(self, action: Action, replicas: list[Replica]) -> int:
        """Find the replica with a stop's devices and name, or else one that the end state has no use for."""
        name, devices = str(action.workload), _in_order(action.devices)
        surplus = Counter(each.devices for each in replicas if not each.outdated)
        final = zip(self._plan.placement.get(name, ()), self._plan.gpu_devices.get(name, ()), strict=False)
        surplus.subtract(_in_order(held) for machine, held in final if machine == action.machine)

        def misfit(position: int) -> tuple[bool, int, bool]:
            replica = replicas[position]
            needed = replica.old if replica.outdated else -surplus[replica.devices]
            return replica.devices != devices, needed, replica.name != action.replica

        return min((at for at, each in enumerate(replicas) if each.outdated == bool(action.outdated)), key=misfit)

    def deployed(self, name: str) -> Deployed:
        """Return a workload's entry in the state."""
        workload, replicas = self.workloads[name], self.of(name)
        if not replicas:
            return Deployed()
        unready = tuple(sorted(replica.machine for replica in replicas if replica.unready))
        return _entry(workload).model_copy(update={"replicas": _batches(workload, replicas), "unready": unready})
