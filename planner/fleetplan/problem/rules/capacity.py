"""`capacity`, with `committed` and headroom, and `gpu`."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import UNLIMITED, Devices, Ints, Reserve, Resource, Source
from fleetplan_models.quantities import resource_of
from fleetplan_models.resolved import ResolvedMachine


def _demand(fleet: ResolvedFleet, resource: str) -> Ints:
    return np.array([workload.requests.get(resource, 0) for workload in fleet.workloads], dtype=np.int64)


def _capacity(machine: ResolvedMachine, resource: str) -> int:
    if machine.allocatable is None:
        return UNLIMITED
    return machine.allocatable.get(resource, 0) - machine.committed.get(resource, 0)


def _headroom(fleet: ResolvedFleet, resource: str, share: Fraction) -> Ints:
    sizes = [(candidate.allocatable or {}).get(resource, 0) for candidate in fleet.candidates]
    kept_free = {size: math.ceil(size * share) for size in set(sizes)}
    return np.array([kept_free[size] for size in sizes], dtype=np.int64)


def compile_capacity(fleet: ResolvedFleet) -> Iterator[Resource | Reserve]:
    """Yield each resource that is requested or committed anywhere, and its headroom."""
    names = {name for workload in fleet.workloads for name in workload.requests}
    names |= {name for candidate in fleet.candidates for name in candidate.committed}
    for name in sorted(names - {"gpu"}):
        source = Source("capacity", "machines", "", f"allocatable.{name}")
        capacity = np.array([_capacity(candidate, name) for candidate in fleet.candidates], dtype=np.int64)
        yield Resource(source, name, _demand(fleet, name), capacity)
    for key, share in fleet.spec.policy.headroom.items():
        if (name := resource_of(key)) in names:
            yield Reserve(Source("capacity", "policy", "headroom", key), name, _headroom(fleet, name, Fraction(share)))


def compile_gpus(fleet: ResolvedFleet) -> Iterator[Devices]:
    """Yield the devices, if any workload needs one."""
    need = _demand(fleet, "gpu")
    if need.any():
        devices = np.array([candidate.gpu_count for candidate in fleet.candidates], dtype=np.int64)
        held = np.array([candidate.committed.get("gpu", 0) for candidate in fleet.candidates], dtype=np.int64)
        yield Devices(Source("gpu", "machines", "", "gpus"), need, devices, held)
