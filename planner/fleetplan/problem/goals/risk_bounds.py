"""The risk that no valid layout avoids, workload by workload."""

from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.exposure import Breadth, breadths_at_stake, unsized
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.net_room import NetSizes, net_sizes
from fleetplan.problem.primitives import Bools, Gang, Ints
from fleetplan.problem.problem import BARRED, OPEN, Problem
from fleetplan.problem.staying import anchors
from fleetplan.problem.tallies import OUTSIDE
from fleetplan_models.limits import MAX_REPLICAS


def _plainly_within_reach(problem: Problem, sizes: NetSizes, breadth: Breadth, workloads: Ints) -> Bools:
    """Return which workloads fit the roomiest candidate of enough domains. That spares most a look at them all."""
    scope, enough = problem.tallies.scope(breadth.over), int(breadth.wanted.max())
    fill = sizes.demand[workloads].max(axis=0, initial=0) / np.maximum(1, sizes.room)
    roomiest_first = np.argsort(fill.max(axis=1, initial=0), kind="stable")
    fits = np.zeros(len(workloads), dtype=np.bool_)
    for profile in np.unique(problem.profile[workloads]).tolist():
        candidates = roomiest_first[problem.access[profile, roomiest_first] == OPEN]
        domains, first = np.unique(scope.buckets(candidates), return_index=True)
        witnesses = candidates[np.sort(first[domains != OUTSIDE])[:enough]]
        own = problem.profile[workloads] == profile
        fitting = (sizes.demand[workloads[own], None] <= sizes.room[witnesses]).all(axis=2).sum(axis=1)
        fits[own] = fitting >= breadth.wanted[workloads[own]]
    return fits


def _open_homes(problem: Problem, sizes: NetSizes, workload: int, among: Ints) -> Ints:
    """Return those of some candidates that could take a replica, were they otherwise empty."""
    among = among[problem.access[problem.profile[workload], among] == OPEN]
    return np.asarray(among[(sizes.room[among] >= sizes.demand[workload]).all(axis=1)])


def _out_of_reach(problem: Problem, sizes: NetSizes, breadth: Breadth) -> Ints:
    """Return how many of its wanted domains each workload cannot have."""
    scope, lacking = problem.tallies.scope(breadth.over), np.zeros_like(breadth.wanted)
    losing = np.unique(problem.running_workload[~anchors(problem).viable])
    losing = losing[breadth.at_stake[losing] > 0]
    for workload in losing[~_plainly_within_reach(problem, sizes, breadth, losing)].tolist():
        homes = _open_homes(problem, sizes, workload, np.arange(len(problem.candidates)))
        if scope.per_machine and (homes >= problem.declared).any():
            continue
        access = problem.access[problem.profile[workload]]
        staying = [machine for machine, _ in problem.running[workload] if access[machine] != BARRED]
        domains = np.unique(scope.buckets(np.union1d(homes, np.array(staying, dtype=np.int64))))
        lacking[workload] = max(0, breadth.wanted[workload] - np.count_nonzero(domains != OUTSIDE))
    for gang in problem.all(Gang):
        if gang.over in (breadth.over, "machine"):
            lacking[gang.workload] = max(lacking[gang.workload], breadth.at_stake[gang.workload] - 1)
    return lacking


def _forced_arrivals(problem: Problem, sizes: NetSizes) -> Ints:
    """Return how many replicas of each workload have no place but a new one on an unsized machine."""
    found = unsized(problem)
    may_stay = problem.totals(problem.running_workload[anchors(problem).viable])
    forced = np.where(found.workloads, (problem.low - may_stay).clip(0), 0)
    sized = np.flatnonzero(~found.candidates)
    slots: dict[tuple[int, bytes], int] = {}
    for workload in np.flatnonzero(forced).tolist():
        if (alike := (int(problem.profile[workload]), sizes.demand[workload].tobytes())) not in slots:
            homes = _open_homes(problem, sizes, workload, sized)
            slots[alike] = MAX_REPLICAS if (homes >= problem.declared).any() else len(homes)
        forced[workload] = max(0, forced[workload] - machine_caps(problem)[workload] * slots[alike])
    return forced


class UnavoidableRisk(NamedTuple):
    """By workload: the domains that it must end short of, by key, and its replicas that must start unsized."""

    shortfalls: dict[str, Ints]
    arrivals: Ints

    @property
    def total(self) -> int:
        return sum(int(units.sum()) for units in (self.arrivals, *self.shortfalls.values()))


@per_object
def unavoidable_risk(problem: Problem) -> UnavoidableRisk:
    """Return what filters, sizes and gangs force, with each workload looked at by itself."""
    sizes = net_sizes(problem)
    shortfalls = {breadth.over: _out_of_reach(problem, sizes, breadth) for breadth in breadths_at_stake(problem)}
    return UnavoidableRisk(shortfalls, _forced_arrivals(problem, sizes))
