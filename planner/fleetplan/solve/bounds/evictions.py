"""Replicas that fit nowhere until others leave: how many must be displaced, and from which machines."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import sum_by
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.primitives import Gang, Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.problem.staying import anchors
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.sizes import sizes

_MOST_WORKLOADS = 40


class Crowded(NamedTuple):
    """A workload that cannot reach its minimum while everything else stays.

    Attributes:
        workload: The workload.
        machines: The fewest machines that must take a new replica of it.
        candidates: The machines that could.
        evictions: How many replicas each of those would have to give up, at the least.
    """

    workload: int
    machines: int
    candidates: Ints
    evictions: Ints

    @property
    def least_evictions(self) -> int:
        """How many replicas must leave if it goes where that is fewest."""
        return int(np.sort(self.evictions)[: self.machines].sum())


class _Residents:
    """The anchored replicas on each machine, sorted by each resource in turn.

    Counting the largest first bounds what any choice of victims needs, where a greedy choice only finds one.
    """

    def __init__(self, problem: Problem) -> None:
        size, anchored = sizes(problem), anchors(problem).anchored
        machines = problem.running_machine[anchored]
        demand = size.demand[problem.running_workload[anchored]]
        self._free = size.room[: problem.declared] - sum_by(machines, demand, problem.declared)
        # By resource: one running sum over all machines, each machine's largest replicas first.
        self._freed = [np.append(0, np.cumsum(amounts[np.lexsort((-amounts, machines))])) for amounts in demand.T]
        self._first = np.searchsorted(np.sort(machines), np.arange(problem.declared))

    def least_evictions(self, machines: Ints, demand: Ints) -> Ints:
        """Return how many replicas each of these machines must give up for a demand to fit."""
        first = self._first[machines]
        shortfall = (demand - self._free[machines]).clip(0)
        evictions = np.zeros_like(machines)
        for freed, lacking in zip(self._freed, shortfall.T, strict=True):
            evictions = np.maximum(evictions, np.searchsorted(freed, freed[first] + lacking) - first)
        return evictions


def _crowding(problem: Problem, residents: _Residents, workload: int) -> Crowded | None:
    size = sizes(problem)
    demand = size.demand[workload]
    fits = (problem.access[problem.profile[workload]] == OPEN) & (size.room >= demand).all(axis=1) & size.usable
    if fits[useful_offers(problem)].any():
        return None
    candidates = np.flatnonzero(fits[: problem.declared])
    homes = np.unique(problem.running_machine[anchors(problem).viable & (problem.running_workload == workload)])
    cap = max(1, int(machine_caps(problem)[workload]))
    new_homes = -(-int(problem.low[workload]) // cap) - len(homes)
    # A further replica may join one that runs, unless the cap forbids it.
    if new_homes > 0:
        candidates = np.setdiff1d(candidates, homes)
    found = Crowded(workload, max(1, new_homes), candidates, residents.least_evictions(candidates, demand))
    return found if found.least_evictions else None


@per_object
def crowded(problem: Problem) -> list[Crowded]:
    """Return the largest workloads that cannot reach their minimum while everything else stays."""
    if not len(problem.running_machine):
        return []
    is_short = problem.totals(problem.running_workload[anchors(problem).viable]) < problem.low
    largest_first = np.argsort(-bulk(problem))
    workloads = largest_first[is_short[largest_first]][:_MOST_WORKLOADS].tolist()
    residents = _Residents(problem)
    return [found for workload in workloads if (found := _crowding(problem, residents, workload))]


def _to_gather_gangs(problem: Problem) -> int:
    """Return how many of the replicas that could stay must leave, since a gang keeps only those of one domain."""
    viable, leaving = anchors(problem).viable, {}
    for gang in problem.all(Gang):
        own = slice(*np.searchsorted(problem.running_workload, [gang.workload, gang.workload + 1]))
        homes = problem.running_machine[own][viable[own]]
        domains = problem.tallies.scope(gang.over).buckets(np.arange(problem.declared))[homes]
        together = max(Counter(domains.tolist()).values(), default=0)
        leaving[gang.workload] = max(0, min(len(homes), int(problem.keepable[gang.workload])) - together)
    return sum(leaving.values())


def least_displaced(problem: Problem) -> int:
    """Return how many running replicas every layout displaces. A goal says what so many cost, in its own terms.

    Workloads may share the room that is made, so only the neediest one counts.
    """
    evictions = max((each.least_evictions for each in crowded(problem)), default=0)
    return anchors(problem).forced_moves + max(evictions, _to_gather_gangs(problem))
