"""The replicas that run before the plan, as arrays."""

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


@per_object
def running_replicas(fleet: ResolvedFleet) -> Running:
    """Return what runs in a fleet. Every variant of its problem shares the result."""
    by_workload = tuple(_replicas(fleet, workload) for workload in fleet.workloads)
    counts = np.array(list(map(len, by_workload)), dtype=np.int64)
    flat = [replica for replicas in by_workload for replica in replicas]
    machine, devices = read_only(np.array(flat, dtype=np.int64).reshape(-1, 2).T.copy())
    workload = np.repeat(np.arange(len(counts)), counts)
    return Running(by_workload, read_only(counts), read_only(workload), machine, devices)
