"""Which running replicas stay in a layout, which of them could, and which must."""

from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import lookup
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.layout import Layout
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import BARRED, Problem


def rank_within(keys: Ints) -> Ints:
    """Number the entries that share a key 0, 1, 2 and so on, in their order."""
    order = np.argsort(keys, kind="stable")
    numbers = np.empty_like(keys)
    numbers[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return numbers


def match_running(problem: Problem, workload: Ints, machines: Ints, devices: Ints) -> Ints:
    """Pair replicas with running ones on the same machine and devices.

    Args:
        problem: Has the running replicas.
        workload: Each replica's workload.
        machines: Each replica's machine.
        devices: Each replica's devices. They count only where the fleet says which devices a workload runs on.

    Returns:
        Each replica's position among the running ones, or -1.
    """
    matched = np.full(len(workload), -1)
    # No daemon is among the running replicas, and daemons may be nearly all of a layout.
    rows = np.flatnonzero(~problem.is_daemon[workload])
    matched[rows] = _match(problem, workload[rows], machines[rows], devices[rows])
    return matched


def _match(problem: Problem, workload: Ints, machines: Ints, devices: Ints) -> Ints:
    any_device = np.zeros(len(problem.workloads), dtype=np.bool_)
    any_device[problem.running_workload[problem.running_devices == UNASSIGNED]] = True
    masks = np.concatenate([problem.running_devices, np.where(any_device[workload], UNASSIGNED, devices)])
    distinct_masks, mask_number = np.unique(masks, return_inverse=True)

    width = max(problem.declared, int(machines.max(initial=0))) + 1
    pairs = np.concatenate([problem.running_workload * width + problem.running_machine, workload * width + machines])
    _, keys = np.unique(pairs * len(distinct_masks) + mask_number, return_inverse=True)

    # Replicas with one key are numbered, so that each running replica is matched at most once.
    running_keys, placed_keys = np.split(keys, [len(problem.running_machine)])
    before = running_keys * len(keys) + rank_within(running_keys)
    after = placed_keys * len(keys) + rank_within(placed_keys)
    order = np.argsort(before)
    return lookup(before[order], order + 1, after) - 1


def moves_by_workload(problem: Problem, layout: Layout) -> Ints:
    """Return how many running replicas of each workload a layout displaces, of those that its count lets it keep."""
    if not len(problem.running_machine):
        return np.zeros_like(problem.keepable)
    staying = match_running(problem, layout.workload, layout.machine, layout.devices) >= 0
    return problem.keepable - problem.totals(layout.workload[staying])


class Anchors(NamedTuple):
    """What the rules alone say of the running replicas.

    Attributes:
        forced_moves: Every layout displaces at least this many.
        viable: Those that could stay.
        anchored: Those that stay in every layout with only the forced moves.
    """

    forced_moves: int
    viable: Bools
    anchored: Bools


@per_object
def anchors(problem: Problem) -> Anchors:
    """Hold each running replica, by itself, against its machine's filters, room and limits."""
    workload, machines = problem.running_workload, problem.running_machine
    viable = problem.access[problem.profile[workload], machines] != BARRED
    viable &= (problem.demand[workload] <= net_room(problem)[machines]).all(axis=1)
    surplus = viable & (rank_within(workload * problem.declared + machines) >= machine_caps(problem)[workload])
    viable &= ~surplus

    may_stay = problem.totals(workload[viable])
    has_choice = may_stay > problem.keepable
    # Replicas that crowd one machine differ by their devices, so which of them stay is open.
    has_choice[workload[surplus & (problem.running_devices > 0)]] = True
    forced_moves = int(np.maximum(0, problem.keepable - may_stay).sum())
    return Anchors(forced_moves, viable, viable & ~has_choice[workload])


class Staying(NamedTuple):
    """What a limit on displaced replicas leaves in place.

    Attributes:
        replicas: Over the running replicas: those that stay in every layout within the limit.
        spare_moves: How many may be displaced beyond the forced moves, or None if there is no limit.
    """

    replicas: Bools
    spare_moves: int | None


def staying_within(problem: Problem, most_displaced: int | None) -> Staying:
    """Return what must stay.

    Args:
        problem: The problem, whose pins always hold.
        most_displaced: The most running replicas that may leave their machines, or None.
    """
    found = anchors(problem)
    spare_moves = None if most_displaced is None else max(0, most_displaced - found.forced_moves)
    if spare_moves == 0:
        return Staying(found.anchored, spare_moves)
    return Staying(found.anchored & problem.pinned[problem.running_workload], spare_moves)
