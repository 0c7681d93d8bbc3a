"""The replicas that run before the plan, as arrays."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.devices import UNASSIGNED, to_mask
from fleetplan.problem.immutable import read_only
from fleetplan.problem.primitives import Ints
from fleetplan_models.resolved import ResolvedWorkload


class Running(NamedTuple):
    """What runs, grouped by workload and flat."""

    # For each workload: its replicas as machine and devices, and how many they are.
    by_workload: tuple[tuple[tuple[int, int], ...], ...]
    counts: Ints
    # For each replica.
    workload: Ints
    machine: Ints
    devices: Ints


def _replicas(fleet: ResolvedFleet, workload: ResolvedWorkload) -> tuple[tuple[int, int], ...]:
    machines = map(fleet.machine_index.__getitem__, workload.spec.running)
    if workload.spec.running_devices is not None:
        return tuple(zip(machines, map(to_mask, workload.spec.running_devices), strict=True))
    devices = UNASSIGNED if workload.requests.get("gpu") else 0
    return tuple((machine, devices) for machine in machines)


def _flattened(by_workload: tuple[tuple[tuple[int, int], ...], ...]) -> Running:
    counts = np.array(list(map(len, by_workload)), dtype=np.int64)
    flat = [replica for replicas in by_workload for replica in replicas]
    machine, devices = read_only(np.array(flat, dtype=np.int64).reshape(-1, 2).T.copy())
    workload = np.repeat(np.arange(len(counts)), counts)
    return Running(by_workload, read_only(counts), read_only(workload), machine, devices)


@per_object
def declared_replicas(fleet: ResolvedFleet) -> Running:
    """Return every replica in a fleet's `running` lists, in their order, those on machines that are down too."""
    return _flattened(tuple(_replicas(fleet, workload) for workload in fleet.workloads))


def _abandoned(fleet: ResolvedFleet) -> set[int]:
    """Return the machines that are down. A job leaves alone what is on those that it is not about."""
    down = {index for index, machine in enumerate(fleet.machines) if machine.down}
    return down if fleet.job is None else down.intersection(map(fleet.machine_index.get, fleet.job.machines))


def _on_machines(fleet: ResolvedFleet, *, down: bool) -> Running:
    abandoned = _abandoned(fleet)

    def chosen(replicas: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
        return tuple((machine, devices) for machine, devices in replicas if (machine in abandoned) == down)

    return _flattened(tuple(map(chosen, declared_replicas(fleet).by_workload)))


@per_object
def running_replicas(fleet: ResolvedFleet) -> Running:
    """Return the replicas on machines that are up. Every variant of a fleet's problem shares the result."""
    if not any(machine.down for machine in fleet.machines):
        return declared_replicas(fleet)
    return _on_machines(fleet, down=False)


@per_object
def stranded_replicas(fleet: ResolvedFleet) -> Running:
    """Return the replicas on machines that are down. To replace one is no move, but a rollout still stops it."""
    return _on_machines(fleet, down=True)


@per_object
def holders(fleet: ResolvedFleet) -> Mapping[int, Mapping[int, int]]:
    """Count, by machine and workload, the replicas that hold their transient resources whether they stay or not.

    An outdated replica gives them up when it stops, and is not among them.
    """
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for index, workload in enumerate(fleet.workloads):
        current = Counter(workload.spec.running) - Counter(old.machine for old in workload.spec.outdated)
        for name, count in current.items():
            found[fleet.machine_index[name]][index] = count
    return dict(found)
