"""Start again from what runs, and clear room for the replicas that fit nowhere on the machines that give it easiest."""

from dataclasses import replace

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import anchors
from fleetplan.solve.bounds.evictions import crowded
from fleetplan.solve.kernels.board import NONE
from fleetplan.solve.local_search.draft import LEFT_OUT, Draft
from fleetplan.solve.presolve.ranges import zone_of_candidate, zone_ranges, zone_scope
from fleetplan.solve.presolve.residual import Residual
from fleetplan.solve.presolve.sizes import sizes


def _evict(problem: Problem, workload: Ints, residents: Ints, lack: Ints) -> list[int]:
    """Choose few residents that free `lack`, and of those that would do, the smallest."""
    demand, typical, chosen = sizes(problem).demand[workload[residents]], sizes(problem).typical, list[int]()
    while (lack > 0).any() and len(chosen) < len(residents):
        left = ((lack - demand).clip(0) / typical).sum(axis=1) + 1e-6 * (demand / typical).sum(axis=1)
        left[chosen] = np.inf
        chosen.append(int(np.argmin(left)))
        lack = lack - demand[chosen[-1]]
    return [int(residents[each]) for each in chosen]


def cleared(residual: Residual, draft: Draft, random: np.random.Generator) -> Draft:
    problem, homes = residual.problem, draft.home_machines(residual.problem)
    size, scope = sizes(problem), zone_scope(problem)
    at_home = np.append(anchors(problem).viable, False)[draft.home] & np.append(draft.open, False)[homes]
    machines = np.where(at_home, homes, np.where(draft.machine == LEFT_OUT, LEFT_OUT, NONE))
    free = size.room[draft.candidates] - sum_by(
        machines[at_home], size.demand[draft.workload[at_home]], len(draft.candidates)
    )
    movable = at_home & ~np.append(residual.staying, False)[draft.home]
    zone, (least, most) = zone_of_candidate(scope), zone_ranges(problem, scope)
    for workload, _, candidates, evictions in crowded(problem):
        own = np.flatnonzero(draft.workload == workload)
        ease = (
            evictions
            + random.random(len(candidates)) * random.choice([0.9, 2])
            + np.where(draft.open[candidates], 0, np.inf)
        )
        for item in own[machines[own] == NONE].tolist():
            counts = np.bincount(zone[draft.candidates[machines[own][machines[own] >= 0]]], minlength=least.shape[1])
            wanted = counts < (least if (counts < least[workload]).any() else most)[workload]
            options = np.where(wanted[zone[candidates]], ease, np.inf)
            if not np.isfinite(options.min(initial=np.inf)):
                break
            machines[item] = machine = candidates[np.argmin(options)]
            ease[np.argmin(options)] = np.inf
            free[machine] -= size.demand[workload]
            evicted = _evict(problem, draft.workload, np.flatnonzero(movable & (machines == machine)), -free[machine])
            machines[evicted] = NONE
            free[machine] += size.demand[draft.workload[evicted]].sum(axis=0)
    return replace(draft, machine=machines)
