"""The rules of pools, by candidate."""

import numpy as np

from fleetplan.problem.primitives import Ints, PoolLimit, PoolMinimum
from fleetplan.problem.problem import Problem


def pool_minimums(problem: Problem) -> Ints:
    """Return the minimum of each candidate's pool, or 0."""
    minimums = np.zeros(len(problem.candidates), dtype=np.int64)
    for rule in problem.all(PoolMinimum):
        minimums[rule.candidates] = np.maximum(minimums[rule.candidates], rule.machines)
    return minimums


def pool_numbers(problem: Problem) -> Ints:
    """Number each candidate's pool from 1. The candidates of no pool, or of one with no rule, have 0."""
    numbers = np.zeros(len(problem.candidates), dtype=np.int64)
    rules: tuple[PoolMinimum | PoolLimit, ...] = (*problem.all(PoolMinimum), *problem.all(PoolLimit))
    for number, rule in enumerate(rules, start=1):
        numbers[rule.candidates] = number
    return numbers


def pool_sizes(problem: Problem) -> list[Ints]:
    """Return, for each resource that some pool limits, what each candidate counts for in its own pool."""
    by_resource: dict[str | None, Ints] = {}
    for rule in problem.all(PoolLimit):
        sizes = by_resource.setdefault(rule.resource, np.zeros(len(problem.candidates), dtype=np.int64))
        sizes[rule.candidates] = rule.sizes
    return list(by_resource.values())
