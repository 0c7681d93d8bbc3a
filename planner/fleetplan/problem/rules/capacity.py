"""`capacity`, with `committed` and headroom, and `gpu`."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import UNLIMITED, Devices, Ints, Reserve, Resource, Source
from fleetplan_models.quantities import resource_of


def _demand(fleet: ResolvedFleet, resource: str) -> Ints:
    return np.array([workload.requests.get(resource, 0) for workload in fleet.workloads], dtype=np.int64)


def compile_capacity(fleet: ResolvedFleet) -> Iterator[Resource | Reserve]:
    names = {name for workload in fleet.workloads for name in workload.requests}
    names |= {name for candidate in fleet.candidates for name in candidate.committed}
    for name in sorted(names - {"gpu"}):
        capacity = [
            UNLIMITED
            if candidate.allocatable is None
            else candidate.allocatable.get(name, 0) - candidate.committed.get(name, 0)
            for candidate in fleet.candidates
        ]
        source = Source("capacity", "machines", "", f"allocatable.{name}")
        yield Resource(source, name, _demand(fleet, name), np.array(capacity, dtype=np.int64))
    for key, share in fleet.spec.policy.headroom.items():
        name = resource_of(key)
        if name in names:
            sizes = [(candidate.allocatable or {}).get(name, 0) for candidate in fleet.candidates]
            kept = {size: math.ceil(size * Fraction(share)) for size in set(sizes)}
            amount = np.array([kept[size] for size in sizes], dtype=np.int64)
            yield Reserve(Source("capacity", "policy", "headroom", key), name, amount)


def compile_gpus(fleet: ResolvedFleet) -> Iterator[Devices]:
    need = _demand(fleet, "gpu")
    if need.any():
        devices = np.array([candidate.gpu_count for candidate in fleet.candidates], dtype=np.int64)
        held = np.array([candidate.committed.get("gpu", 0) for candidate in fleet.candidates], dtype=np.int64)
        yield Devices(Source("gpu", "machines", "", "gpus"), need, devices, held)
