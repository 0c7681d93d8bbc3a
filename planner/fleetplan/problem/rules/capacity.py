"""`capacity`, with `committed` and headroom, `transient` and `gpu`."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import UNLIMITED, Devices, Ints, Reserve, Resource, Source, Transient
from fleetplan.problem.running import holders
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


def compile_transient(fleet: ResolvedFleet) -> Iterator[Transient]:
    """Yield what each machine has to spare of each transient resource. Where nothing holds any, capacity is enough."""
    for position, name in enumerate(map(resource_of, fleet.spec.policy.transient)):
        demand = _demand(fleet, name)
        amounts = demand.tolist()
        spare = np.full(len(fleet.candidates), UNLIMITED, dtype=np.int64)
        for machine, counts in holders(fleet).items():
            held = sum(amounts[workload] * count for workload, count in counts.items())
            if held and fleet.machines[machine].allocatable is not None:
                spare[machine] = _capacity(fleet.machines[machine], name) - held
        if (spare < UNLIMITED).any():
            yield Transient(Source("transient", "policy", "transient", "", position), name, demand, spare)


def compile_gpus(fleet: ResolvedFleet) -> Iterator[Devices]:
    """Yield the devices, if any workload needs one."""
    need = _demand(fleet, "gpu")
    if need.any():
        devices = np.array([candidate.gpu_count for candidate in fleet.candidates], dtype=np.int64)
        held = np.array([candidate.committed.get("gpu", 0) for candidate in fleet.candidates], dtype=np.int64)
        yield Devices(Source("gpu", "machines", "", "gpus"), need, devices, held)
