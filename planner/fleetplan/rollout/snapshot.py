"""The replicas that a rollout starts from, and how they differ from an end state."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fleetplan.problem.devices import UNASSIGNED, best_fit, charge, pack, to_mask
from fleetplan.problem.goals.values import match_running
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import WHOLE_GPU, amounts

CURRENT = -1


class RolloutReplica(NamedTuple):
    """A replica. `old` is its position in the workload's `outdated`, or CURRENT."""

    workload: int
    machine: int
    devices: int = 0
    old: int = CURRENT


class Snapshot(NamedTuple):
    """The columns of every replica's RolloutReplica, daemons too."""

    workload: Ints
    machine: Ints
    devices: Ints
    old: Ints

    @classmethod
    def of(cls, layout: Layout) -> "Snapshot":
        return cls(layout.workload, layout.machine, layout.devices, np.full_like(layout.machine, CURRENT))

    def pieces(self, rows: Ints) -> Iterator[RolloutReplica]:
        return map(RolloutReplica, *(column[rows].tolist() for column in self))


def requests_of(problem: Problem, piece: RolloutReplica) -> Mapping[str, int]:
    workload = problem.workloads[piece.workload]
    if piece.old != CURRENT and "requests" in (old := workload.spec.outdated[piece.old]).model_fields_set:
        return amounts(old.requests)
    return workload.requests


def _mark_outdated(problem: Problem, devices: Ints) -> Ints:
    """Find each outdated replica among the running ones, and give it its own devices."""
    old = np.full_like(devices, CURRENT)
    firsts = np.searchsorted(problem.running_workload, np.arange(len(problem.workloads)))
    for index, workload in enumerate(problem.workloads):
        if not workload.spec.outdated:
            continue
        rows = defaultdict(list)
        for row, (machine, _) in enumerate(problem.running[index], start=int(firsts[index])):
            rows[machine].append(row)
        for position, entry in sorted(enumerate(workload.spec.outdated), key=lambda each: not each[1].devices):
            machine, mask = problem.fleet.machine_index[entry.machine], to_mask(entry.devices)
            row = next((row for row in rows[machine] if devices[row] == mask), rows[machine][-1])
            rows[machine].remove(row)
            uses_gpu = requests_of(problem, RolloutReplica(index, machine, mask, position)).get("gpu")
            old[row], devices[row] = position, mask or (UNASSIGNED if uses_gpu else 0)
    return old


def _assume_devices(problem: Problem, candidates: Ints, found: Snapshot) -> None:
    """Fit the replicas whose devices are not known around the rest, overloading a device where nothing fits."""
    rows = np.flatnonzero(np.isin(found.machine, found.machine[found.devices == UNASSIGNED]) & (found.devices != 0))
    guests = defaultdict(list)
    for row, piece in zip(rows.tolist(), found.pieces(rows), strict=True):
        guests[piece.machine].append((row, piece.devices, requests_of(problem, piece).get("gpu", 0)))
    for machine, users in guests.items():
        loads = problem.device_loads(candidates[machine])
        for _, mask, need in users:
            charge(loads, need, max(0, mask))
        floating = {row: need for row, mask, need in users if mask == UNASSIGNED}
        if (masks := pack(loads, list(floating.values()))) is not None:
            found.devices[list(floating)] = masks
            continue
        for row, need in floating.items():
            mask = best_fit(loads, need) or to_mask(range(min(len(loads), -(-need // WHOLE_GPU))))
            found.devices[row] = mask
            charge(loads, need, mask)


def standing(problem: Problem, target: Layout) -> Snapshot:
    """Return what runs now, with the daemons of every machine. Unknown devices are read so that the most replicas stay."""
    devices = problem.running_devices.copy()
    old = _mark_outdated(problem, devices)
    if (floating := (devices == UNASSIGNED) & (old == CURRENT)).any():
        position = match_running(problem, target.workload, target.machine, target.devices)
        kept = defaultdict(list)
        for row in np.flatnonzero((position >= 0) & (target.devices > 0)).tolist():
            kept[int(target.workload[row]), int(target.machine[row])].append(int(target.devices[row]))
        for row in np.flatnonzero(floating).tolist():
            if masks := kept.get((int(problem.running_workload[row]), int(problem.running_machine[row]))):
                devices[row] = masks.pop()
    staying = problem.is_daemon[target.workload]
    parts = [
        (problem.running_workload, problem.running_machine, devices, old),
        tuple(column[staying] for column in Snapshot.of(target)),
    ]
    for daemon, reach in problem.daemons.items():
        machines = np.flatnonzero(~target.on & reach[target.candidates])
        unknown = UNASSIGNED if problem.gpu_need[daemon] else 0
        parts.append(
            (np.full_like(machines, daemon), machines, np.full_like(machines, unknown), np.full_like(machines, CURRENT))
        )
    found = Snapshot(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    _assume_devices(problem, target.candidates, found)
    return found


def difference(problem: Problem, origin: Snapshot, target: Layout) -> dict[RolloutReplica, int]:
    """Return how many of each piece run beyond the end state (above 0) or are missing from it (below 0)."""
    both = Snapshot(*(np.concatenate(pair) for pair in zip(origin, Snapshot.of(target), strict=True)))
    if not len(both.machine):
        return {}
    order = np.lexsort((both.old, both.devices, both.workload * len(target.candidates) + both.machine))
    changes = np.any([column[order][1:] != column[order][:-1] for column in both], axis=0)
    firsts = np.flatnonzero(np.concatenate([[True], changes]))
    excess = np.add.reduceat(np.where(order < len(origin.machine), 1, -1), firsts)
    differs = (excess != 0) & ~problem.is_daemon[both.workload[order[firsts]]]
    return dict(zip(both.pieces(order[firsts[differs]]), excess[differs].tolist(), strict=True))


Piece = RolloutReplica
