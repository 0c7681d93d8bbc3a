"""Narrow the ranges of replicas that are too wide for a plan to be written in time."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.presolve.sizes import sizes

# No range is cut to fewer optional replicas than this.
_LEAST_OPTIONAL = 1_000


def most_fitting(problem: Problem) -> Ints:
    """Return, by workload, a count of replicas that no layout exceeds."""
    if problem.fleet.offers:
        return problem.high
    size = sizes(problem)
    all_room = size.room[size.usable].sum(axis=0, dtype=np.float64)
    by_resource = np.where(size.demand > 0, all_room / np.maximum(size.demand, 1), np.inf)
    by_volume = np.minimum(problem.high, by_resource.min(axis=1, initial=np.inf) + 1).astype(np.int64)
    most: Ints = np.minimum(by_volume, machine_caps(problem) * problem.declared)
    return most


def narrowed(problem: Problem, most_optional: int) -> Problem | None:
    """Return a problem whose widest ranges are cut to one width, or None if there is no need.

    Its valid layouts are valid in the whole problem, with the same goals. Its bounds are not the whole problem's.

    Args:
        problem: The problem.
        most_optional: How many replicas a layout may have beyond those that it needs or that run.
    """
    least = np.maximum(problem.low, problem.keepable)
    if (problem.high - least).sum() <= most_optional:
        return None
    optional = (most_fitting(problem) - least).clip(0)
    widths = range(int(optional.max()) + 1)
    width = bisect_right(widths, most_optional, key=lambda width: int(np.minimum(optional, width).sum())) - 1
    width = max(width, _LEAST_OPTIONAL)
    if width >= optional.max():
        return None
    workloads = list(problem.workloads)
    for workload in np.flatnonzero(optional > width).tolist():
        workloads[workload] = replace(workloads[workload], high=int(least[workload]) + width)
    return problem.derive(fleet=replace(problem.fleet, workloads=tuple(workloads)))
