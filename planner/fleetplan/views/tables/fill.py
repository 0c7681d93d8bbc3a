"""How full each machine is, now and after a plan."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.vetoes import split_filters
from fleetplan.views.tables.end_state import bought_machines
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.quantities import WHOLE_GPU, amounts
from fleetplan_models.resolved import ResolvedMachine

STATES = ("before", "after")
_USUAL_ORDER = ("cpu", "memory", "disk", "gpu")


def sizes(machine: ResolvedMachine) -> dict[str, int]:
    """Return the resources that a machine has any of."""
    every = {**(machine.allocatable or {}), "gpu": machine.gpu_count * WHOLE_GPU}
    return {resource: size for resource, size in every.items() if size}


def resources_of(tables: Iterable[Mapping[str, object]]) -> list[str]:
    """Return the keys of some tables of resources: the usual ones first, then the rest by name."""
    present = {resource for table in tables for resource in table}
    return [*(each for each in _USUAL_ORDER if each in present), *sorted(present.difference(_USUAL_ORDER))]


@dataclass(slots=True)
class Load:
    """One machine in one state. Daemons and what is committed take room, and are not among the guests."""

    machine: ResolvedMachine
    guests: Counter[str] = field(default_factory=Counter)
    used: Counter[str] = field(default_factory=Counter)

    @property
    def shares(self) -> dict[str, float]:
        """The share in use of each resource that the machine has."""
        committed = self.machine.committed
        return {each: (self.used[each] + committed.get(each, 0)) / size for each, size in sizes(self.machine).items()}

    @property
    def fill(self) -> float | None:
        """The share in use of its fullest resource. None if it states no size."""
        return max(self.shares.values(), default=None)


@dataclass(frozen=True, slots=True)
class Fill:
    """One machine, before a plan and after it."""

    machine: ResolvedMachine
    # None before it is bought, and after it is released.
    before: Load | None
    after: Load | None

    @property
    def change(self) -> Literal["buy", "release", "changed", "same"]:
        if self.before is None:
            return "buy"
        if self.after is None:
            return "release"
        return "same" if (self.before.guests, self.before.used) == (self.after.guests, self.after.used) else "changed"


def _add_running(resolved: ResolvedFleet, loads: Mapping[str, Load]) -> None:
    for workload in resolved.workloads:
        for name in workload.spec.running:
            loads[name].guests[workload.name] += 1
            loads[name].used.update(workload.requests)
        for old in workload.spec.outdated:
            if "requests" in old.model_fields_set:
                loads[old.machine].used.subtract(workload.requests)
                loads[old.machine].used.update(amounts(old.requests))


def _add_daemons(resolved: ResolvedFleet, loads: Mapping[str, Load]) -> None:
    # A filter that reads what is placed cannot be compiled, and is no reason to show nothing.
    compilable = split_filters(resolved, ())[0] if resolved.spec.rules else resolved
    for daemon, reach in Problem(compilable).daemons.items():
        for load, runs in zip(loads.values(), reach.tolist(), strict=False):
            if runs:
                load.used.update(resolved.workloads[daemon].requests)


@per_object
def loads_now(fleet: Fleet) -> dict[str, Load]:
    """Return what each declared machine holds before any plan, by name."""
    resolved = resolve_fleet(fleet)
    loads = {machine.name: Load(machine) for machine in resolved.machines}
    _add_running(resolved, loads)
    if any(workload.daemon for workload in resolved.workloads):
        _add_daemons(resolved, loads)
    return loads


def plan_fill(fleet: Fleet, plan: Plan) -> list[Fill]:
    """Return the declared machines, then the bought ones."""
    resolved = resolve_fleet(fleet)
    before = loads_now(fleet)
    released = set(plan.release)
    bought = [replace(offer, name=name) for name, offer in bought_machines(resolved, plan).items()]
    machines = [*resolved.machines, *bought]
    after = {machine.name: Load(machine) for machine in machines if machine.name not in released}
    for workload in resolved.workloads:
        for name in plan.placement.get(workload.name, ()):
            after[name].used.update(workload.requests)
            if not workload.daemon:
                after[name].guests[workload.name] += 1
    return [Fill(machine, before.get(machine.name), after.get(machine.name)) for machine in machines]
