"""Each pool's size before a plan and after it."""

from collections import Counter, defaultdict

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan_models.pool import PoolSize, SizeChange


def _by_zone(problem: Problem, candidates: Ints) -> dict[str | None, Counter[str | None]]:
    zones: dict[str | None, Counter[str | None]] = defaultdict(Counter)
    for candidate in candidates.tolist():
        machine = problem.candidates[candidate]
        zones[machine.pool][machine.zone] += 1
    return zones


def _size(before: Counter[str | None], after: Counter[str | None]) -> PoolSize:
    zones = {zone: SizeChange(before=before[zone], after=after[zone]) for zone in sorted(filter(None, before | after))}
    return PoolSize(before=before.total(), after=after.total(), zones=zones)


def pool_sizes(problem: Problem, layout: Layout) -> dict[str, PoolSize]:
    """Count the machines that are on in each pool, whole and by zone.

    Args:
        problem: Has the pools, and the machines before the plan.
        layout: The end state.
    """
    if not (pools := problem.fleet.spec.pools):
        return {}
    before, after = _by_zone(problem, np.arange(problem.declared)), _by_zone(problem, layout.candidates[layout.on])
    return {pool.name: _size(before[pool.name], after[pool.name]) for pool in pools}
