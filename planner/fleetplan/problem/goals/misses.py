"""The weight of the preferences that replicas miss, and of the soft separations that they break."""

from collections import Counter
from fractions import Fraction

import numpy as np

from fleetplan.problem.crowding import crowded_replicas
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.primitives import (
    Ints,
    SoftSeparation,
)
from fleetplan.problem.problem import Problem


def missed_weight(problem: Problem, workload: Ints, candidates: Ints) -> Fraction:
    """Return the weight of the preferences that some replicas miss.

    Args:
        problem: Has the preferences.
        workload: Each replica's workload.
        candidates: The candidate of each replica's machine.
    """
    if not problem.preferences:
        return Fraction(0)
    order = np.argsort(workload)
    starts = np.searchsorted(workload[order], np.arange(len(problem.workloads) + 1))
    misses = Counter[Fraction]()
    for each, preferences in problem.preferences.items():
        hosts = candidates[order[starts[each] : starts[each + 1]]]
        for granted, weight in preferences:
            misses[weight] += len(hosts) - int(np.count_nonzero(granted[hosts]))
    return sum((weight * count for weight, count in misses.items()), Fraction(0))


def crowding_weight(measured: Measurement) -> Fraction:
    problem = measured.problem
    if not problem.all(SoftSeparation):
        return Fraction(0)
    crowded = crowded_replicas(problem, measured.layout, measured.counts)
    rows = problem.tallies.soft_separations
    return sum((rows[row].rule.weight * int(crowded[row]) for row in np.flatnonzero(crowded)), Fraction(0))
