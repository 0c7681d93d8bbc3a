"""The replicas that a rollout starts from, and how they differ from an end state."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fleetplan.problem.devices import UNASSIGNED, charge, pack_or_overload, to_mask
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.running import declared_replicas
from fleetplan.problem.staying import match_running
from fleetplan_models.quantities import amounts

CURRENT = -1


class RolloutReplica(NamedTuple):
    """A replica. `old` is its position in the workload's `outdated`, or CURRENT."""

    workload: int
    machine: int
    devices: int = 0
    old: int = CURRENT


class Snapshot(NamedTuple):
    """Every replica at one moment, daemons too, with a column for each field of RolloutReplica."""

    workload: Ints
    machine: Ints
    devices: Ints
    old: Ints

    @classmethod
    def of(cls, layout: Layout) -> "Snapshot":
        """Return the replicas of an end state, none of which is outdated."""
        return cls(layout.workload, layout.machine, layout.devices, np.full_like(layout.machine, CURRENT))

    def rows(self, chosen: Bools) -> "Snapshot":
        """Return a snapshot of only the chosen replicas."""
        return Snapshot(self.workload[chosen], self.machine[chosen], self.devices[chosen], self.old[chosen])

    def replicas(self, rows: Ints) -> Iterator[RolloutReplica]:
        """Yield the replicas in these rows."""
        return map(RolloutReplica, *(column[rows].tolist() for column in self))


def requests_of(problem: Problem, replica: RolloutReplica) -> Mapping[str, int]:
    """Return what a replica takes: an outdated one may have requests of its own."""
    workload = problem.workloads[replica.workload]
    if replica.old != CURRENT and "requests" in (old := workload.spec.outdated[replica.old]).model_fields_set:
        return amounts(old.requests)
    return workload.requests


def _mark_outdated(problem: Problem, devices: Ints) -> Ints:
    """Find each outdated replica among the running ones, and give it its own devices."""
    old = np.full_like(devices, CURRENT)
    declared = declared_replicas(problem.fleet)
    firsts = np.searchsorted(declared.workload, np.arange(len(problem.workloads)))
    for index, workload in enumerate(problem.workloads):
        if not workload.spec.outdated:
            continue
        rows = defaultdict(list)
        for row, (machine, _) in enumerate(declared.by_workload[index], start=int(firsts[index])):
            rows[machine].append(row)
        for position, entry in sorted(enumerate(workload.spec.outdated), key=lambda each: not each[1].devices):
            machine, mask = problem.fleet.machine_index[entry.machine], to_mask(entry.devices)
            row = next((row for row in rows[machine] if devices[row] == mask), rows[machine][-1])
            rows[machine].remove(row)
            uses_gpu = requests_of(problem, RolloutReplica(index, machine, mask, position)).get("gpu")
            old[row], devices[row] = position, mask or (UNASSIGNED if uses_gpu else 0)
    return old


class _GpuUser(NamedTuple):
    """A row of a snapshot that takes some of a machine's devices."""

    row: int
    devices: int
    need: int


def _assume_on_machine(loads: list[int], users: list[_GpuUser], devices: Ints) -> None:
    """Write into `devices` a choice for each of one machine's users whose devices are not known."""
    unknown: dict[int, int] = {}
    for user in users:
        if user.devices == UNASSIGNED:
            unknown[user.row] = user.need
        else:
            charge(loads, user.need, user.devices)
    devices[list(unknown)] = pack_or_overload(loads, list(unknown.values()))


def _assume_devices(problem: Problem, candidates: Ints, snapshot: Snapshot) -> None:
    """Fit the replicas whose devices are not known around the rest, overloading a device where nothing fits."""
    unsettled = snapshot.machine[snapshot.devices == UNASSIGNED]
    rows = np.flatnonzero(np.isin(snapshot.machine, unsettled) & (snapshot.devices != 0))
    users_by_machine = defaultdict(list)
    for row, replica in zip(rows.tolist(), snapshot.replicas(rows), strict=True):
        need = requests_of(problem, replica).get("gpu", 0)
        users_by_machine[replica.machine].append(_GpuUser(row, replica.devices, need))
    for machine, users in users_by_machine.items():
        _assume_on_machine(problem.device_loads(candidates[machine]), users, snapshot.devices)


def _adopt_target_devices(problem: Problem, target: Layout, devices: Ints, unknown: Bools) -> None:
    """Take it that a replica which stays on its machine has the devices that the end state gives it."""
    position = match_running(problem, target.workload, target.machine, target.devices)
    kept = defaultdict(list)
    for row in np.flatnonzero((position >= 0) & (target.devices > 0)).tolist():
        kept[int(target.workload[row]), int(target.machine[row])].append(int(target.devices[row]))
    declared = declared_replicas(problem.fleet)
    for row in np.flatnonzero(unknown).tolist():
        masks = kept.get((int(declared.workload[row]), int(declared.machine[row])))
        if masks:
            devices[row] = masks.pop()


def _released_daemons(problem: Problem, target: Layout) -> Iterator[Snapshot]:
    """Yield each daemon's replicas on the machines that the end state releases."""
    for daemon, reach in problem.daemons.items():
        machines = np.flatnonzero(~target.on & reach[target.candidates])
        yield Snapshot(
            workload=np.full_like(machines, daemon),
            machine=machines,
            devices=np.full_like(machines, UNASSIGNED if problem.gpu_need[daemon] else 0),
            old=np.full_like(machines, CURRENT),
        )


def joined(*parts: Snapshot) -> Snapshot:
    """Return the replicas of several snapshots."""
    return Snapshot(*map(np.concatenate, zip(*parts, strict=True)))


def standing(problem: Problem, target: Layout) -> Snapshot:
    """Return what runs now, with the daemons of every machine.

    Args:
        problem: The fleet, with its running replicas.
        target: The end state. Devices that are not known are read so that the most replicas stay as it has them.
    """
    declared = declared_replicas(problem.fleet)
    devices = declared.devices.copy()
    old = _mark_outdated(problem, devices)
    unknown = (devices == UNASSIGNED) & (old == CURRENT)
    if unknown.any():
        _adopt_target_devices(problem, target, devices, unknown)
    running = Snapshot(declared.workload, declared.machine, devices, old)
    staying_daemons = Snapshot.of(target).rows(problem.is_daemon[target.workload])
    snapshot = joined(running, staying_daemons, *_released_daemons(problem, target))
    _assume_devices(problem, target.candidates, snapshot)
    return snapshot


def difference(problem: Problem, origin: Snapshot, target: Layout) -> dict[RolloutReplica, int]:
    """Return how many of each replica run beyond the end state (above 0) or are missing from it (below 0)."""
    both = joined(origin, Snapshot.of(target))
    if not len(both.machine):
        return {}
    order = np.lexsort((both.old, both.devices, both.workload * len(target.candidates) + both.machine))
    changes = np.any([column[order][1:] != column[order][:-1] for column in both], axis=0)
    firsts = np.flatnonzero(np.concatenate([[True], changes]))
    excess = np.add.reduceat(np.where(order < len(origin.machine), 1, -1), firsts)
    differs = (excess != 0) & ~problem.is_daemon[both.workload[order[firsts]]]
    found = dict(zip(both.replicas(order[firsts[differs]]), excess[differs].tolist(), strict=True))
    return _with_old_left_alone(found) if problem.fleet.job else found


def _with_old_left_alone(excess: dict[RolloutReplica, int]) -> dict[RolloutReplica, int]:
    """A job does not replace an outdated replica that stays where it is. Of several, the last listed stay."""
    for old in sorted((replica for replica in excess if replica.old != CURRENT), reverse=True):
        new = old._replace(old=CURRENT)
        if excess.get(new, 0) < 0:
            excess[new] += 1
            excess[old] -= 1
    return {replica: count for replica, count in excess.items() if count}
