"""Start again from what runs, and put each replica that fits nowhere on the machine where it ejects the fewest."""

from dataclasses import replace

import numpy as np

from fleetplan._core import LEFT_OUT, UNASSIGNED
from fleetplan.problem.counts import sum_by
from fleetplan.problem.placement.eviction import choose_victims
from fleetplan.problem.primitives import Bools, Floats
from fleetplan.problem.staying import anchors
from fleetplan.solve.bounds.evictions import Crowded, crowded
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.assignment import Assignment
from fleetplan.solve.presolve.ranges import zone_of_candidate, zone_ranges, zone_scope
from fleetplan.solve.presolve.sizes import sizes


class _Ejection:
    """Greedy ejection. The replicas that make way become unassigned."""

    def __init__(self, level: Level, start: Assignment) -> None:
        problem, homes = level.problem, start.home_machine
        self._start = start
        self._size = size = sizes(problem)
        scope = zone_scope(problem, {})
        self._zone = zone_of_candidate(scope)[start.candidates]
        self._zone_low, self._zone_high = zone_ranges(problem, scope, {})

        at_home = start.among(anchors(problem).viable & start.open[problem.running_machine])
        elsewhere = np.where(start.machine == LEFT_OUT, LEFT_OUT, UNASSIGNED)
        self.machine = np.where(at_home, homes, elsewhere)
        self._movable = at_home & ~start.among(level.ceilings.staying.replicas)
        taken = sum_by(homes[at_home], size.demand[start.workload[at_home]], len(start.candidates))
        self._free = size.room[start.candidates] - taken

    def place(self, crowd: Crowded, noise: Floats) -> None:
        """Give each unassigned replica of a crowded workload a machine of its own."""
        effort = np.where(self._start.open[crowd.candidates], crowd.evictions + noise, np.inf)
        own = np.flatnonzero(self._start.workload == crowd.workload)
        for replica in own[self.machine[own] == UNASSIGNED].tolist():
            wanted = self._wanted_zones(crowd.workload, own.tolist())
            options = np.where(wanted[self._zone[crowd.candidates]], effort, np.inf)
            if not np.isfinite(options.min(initial=np.inf)):
                return
            chosen = np.argmin(options)
            effort[chosen] = np.inf
            self._land(replica, int(crowd.candidates[chosen]))

    def _wanted_zones(self, workload: int, replicas: list[int]) -> Bools:
        """Return the zones that are short of the workload or, if none is, those that can take more."""
        machines = self.machine[replicas]
        counts = np.bincount(self._zone[machines[machines >= 0]], minlength=self._zone_low.shape[1])
        short: Bools = counts < self._zone_low[workload]
        return short if short.any() else counts < self._zone_high[workload]

    def _land(self, replica: int, machine: int) -> None:
        demand, workload = self._size.demand, self._start.workload
        residents = np.flatnonzero(self._movable & (self.machine == machine))
        self.machine[replica] = machine
        self._free[machine] -= demand[workload[replica]]
        victims = residents[choose_victims(demand[workload[residents]], -self._free[machine], self._size.typical)]
        self.machine[victims] = UNASSIGNED
        self._free[machine] += demand[workload[victims]].sum(axis=0)


def with_ejections(level: Level, start: Assignment, random: np.random.Generator) -> Assignment:
    """Return every replica at home, but for the crowded ones and those that they eject.

    Args:
        level: Says which replicas must stay.
        start: Gives the open machines, and the replicas that are left out.
        random: Varies the choice among machines that eject about as many.
    """
    ejection = _Ejection(level, start)
    for crowd in crowded(level.problem):
        noise = random.random(len(crowd.candidates)) * random.choice(level.params.local_search.repair.ejection_noise)
        ejection.place(crowd, noise)
    return replace(start, machine=ejection.machine)
