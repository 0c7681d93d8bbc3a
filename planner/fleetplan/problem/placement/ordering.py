"""Sizes that can be compared across resources, and the order in which to place workloads: the hardest first."""

from collections.abc import Iterable

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.immutable import read_only
from fleetplan.problem.primitives import UNLIMITED, Affinity, Bools, Floats, Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan_models.quantities import WHOLE_GPU


@per_object
def typical_room(problem: Problem) -> Floats:
    """Return the mean size, in each resource, of the candidates that have some."""
    sized = (problem.room > 0) & (problem.room < UNLIMITED // 2)
    total = problem.room.sum(axis=0, dtype=np.float64, where=sized)
    mean: Floats = total / np.maximum(1, sized.sum(axis=0))
    return read_only(np.maximum(1.0, mean))


@per_object
def bulk(problem: Problem) -> Floats:
    """Return each workload's size, as the sum of its shares of a typical candidate."""
    most_gpus = WHOLE_GPU * max(1, int(problem.gpu_count.max(initial=0)))
    sizes: Floats = (problem.demand / typical_room(problem)).sum(axis=1) + problem.gpu_need / most_gpus
    return read_only(sizes)


@per_object
def is_partner(problem: Problem) -> Bools:
    """Return, for each workload, whether some workload must run beside it."""
    found = np.zeros(len(problem.workloads), dtype=np.bool_)
    found[[partner for rule in problem.all(Affinity) for partner in rule.partners]] = True
    return read_only(found)


@per_object
def hardest_first(problem: Problem) -> Ints:
    """Order the workloads: those that bring partners along, then those with few candidates, then the largest."""
    independent = np.ones(len(problem.workloads), dtype=np.bool_)
    independent[[rule.workload for rule in problem.all(Affinity)]] = False
    # Only the order of magnitude counts, so that size decides among workloads with about as much choice.
    choice = np.log2(1 + (problem.access == OPEN).sum(axis=1))[problem.profile].round()
    return read_only(np.lexsort((-bulk(problem), choice, independent)))


@per_object
def placing_rank(problem: Problem) -> Ints:
    """Return each workload's position in `hardest_first`."""
    return read_only(np.argsort(hardest_first(problem)))


def in_placing_order(problem: Problem, workloads: Iterable[int]) -> list[int]:
    """Return some of a problem's workloads, the hardest first. Repeats are kept."""
    rank = placing_rank(problem)
    return sorted(workloads, key=lambda workload: rank[workload])
