"""`pools`: how many machines a pool ends with, and how much they may have together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.immutable import read_only
from fleetplan.problem.primitives import PoolLimit, PoolMinimum, Source
from fleetplan_models.pool import Pool
from fleetplan_models.quantities import WHOLE_GPU, amounts
from fleetplan_models.resolved import ResolvedMachine


def _size(machine: ResolvedMachine, resource: str) -> int:
    return WHOLE_GPU * machine.gpu_count if resource == "gpu" else machine.nominal.get(resource, 0)


def _rules_of(pool: Pool, fleet: ResolvedFleet, members: Sequence[int]) -> Iterator[PoolLimit | PoolMinimum]:
    def source(field: str) -> Source:
        return Source("pools", "pools", pool.name, field)

    candidates = read_only(np.array(members, dtype=np.int64))
    if pool.min:
        yield PoolMinimum(source("min"), pool.name, candidates, pool.min)
    if pool.max is not None:
        yield PoolLimit(source("max"), pool.name, None, candidates, read_only(np.ones_like(candidates)), pool.max)
    for resource, most in amounts(pool.limits, math.floor).items():
        sizes = np.array([_size(fleet.candidates[member], resource) for member in members], dtype=np.int64)
        yield PoolLimit(source(f"limits.{resource}"), pool.name, resource, candidates, read_only(sizes), most)


def compile_pools(fleet: ResolvedFleet) -> Iterator[PoolLimit | PoolMinimum]:
    """Yield each pool's `min`, `max` and `limits`, over its declared machines and its offers."""
    members = defaultdict(list)
    for index, candidate in enumerate(fleet.candidates if fleet.spec.pools else ()):
        members[candidate.pool].append(index)
    for pool in fleet.spec.pools:
        yield from _rules_of(pool, fleet, members[pool.name])
