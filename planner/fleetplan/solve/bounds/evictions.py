"""Replicas that fit nowhere until others move: the fewest moves that this takes, and on which machines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import sum_by
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.construct.first_layout import bulk
from fleetplan.solve.presolve.anchors import anchors, machine_caps
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.sizes import sizes

_MOST_WORKLOADS = 40


class Crowded(NamedTuple):
    workload: int
    # It needs this many machines at the least, besides those that it runs on.
    machines: int
    # The machines that could take a replica, and how many others each would have to give up for it.
    candidates: Ints
    evictions: Ints


def _crowded(problem: Problem) -> Iterator[Crowded]:
    size, found, caps = sizes(problem), anchors(problem), machine_caps(problem)
    machine_indices, demand = problem.running_machine[found.held], size.demand[problem.running_workload[found.held]]
    free = size.room[: problem.declared] - sum_by(machine_indices, demand, problem.declared)
    # By resource: what giving up each machine's largest replicas frees, as one ascending sum over all machines.
    freed = [np.append(0, np.cumsum(column[np.lexsort((-column, machine_indices))])) for column in demand.T]
    first = np.searchsorted(np.sort(machine_indices), np.arange(problem.declared))
    kept = problem.running_workload[found.viable]
    missing, offers = problem.low - np.bincount(kept, minlength=len(problem.low)), useful_offers(problem)
    for workload in [each for each in np.argsort(-bulk(problem)).tolist() if missing[each] > 0][:_MOST_WORKLOADS]:
        need = size.demand[workload]
        fits = (problem.access[problem.profile[workload]] == OPEN) & (size.room >= need).all(axis=1) & size.usable
        homes = np.unique(problem.running_machine[found.viable][kept == workload])
        machines = -(-int(problem.low[workload]) // max(1, int(caps[workload]))) - len(homes)
        if fits[offers].any():
            continue
        candidates = np.flatnonzero(fits[: problem.declared])
        # A further replica may join one that runs, unless the cap forbids it.
        candidates = np.setdiff1d(candidates, homes) if machines > 0 else candidates
        lacking = (need - free[candidates]).clip(0)
        counts = [
            np.searchsorted(sums, sums[first[candidates]] + lack) - first[candidates]
            for sums, lack in zip(freed, lacking.T, strict=True)
        ]
        evictions = np.max([np.zeros_like(candidates), *counts], axis=0)
        if np.sort(evictions)[: max(1, machines)].any():
            yield Crowded(workload, max(1, machines), candidates, evictions)


@per_object
def crowded(problem: Problem) -> list[Crowded]:
    """Return the largest workloads that cannot reach their minimum while everything else stays."""
    return list(_crowded(problem)) if len(problem.running_machine) else []


def least_moves(problem: Problem) -> int:
    """Workloads may share the room that is made, so only the neediest one counts."""
    needs = (int(np.sort(each.evictions)[: each.machines].sum()) for each in crowded(problem))
    return anchors(problem).forced_moves + max(needs, default=0)
