"""Edits of workloads."""

import math
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import StrictBool, StrictInt, model_validator

from fleetplan_models.base import Name, Number
from fleetplan_models.edits.base import AnyFleet, Change, Facts, Match, NoMatchError, Patterns, Rewrite, changed
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.quantities import WHOLE_GPU, amounts, resource_of
from fleetplan_models.workload import Range, Replicas, Workload

if TYPE_CHECKING:
    from fleetplan_models.fleet import Fleet

_UNITS = {"cpu": "m", "memory": "Mi", "disk": "Mi"}
# What a workload says of the replicas in `running`, and so does not outlive a new list of them.
_ABOUT_RUNNING = ("running_devices", "replica_names", "unready", "outdated")


class WorkloadMatch(Match):
    """Chooses workloads."""

    name: Patterns | None = None
    service: Patterns | None = None
    category: Patterns | None = None
    archetype: Patterns | None = None
    kind: Patterns | None = None
    on_failure: Patterns | None = None
    labels: dict[Name, Patterns] | None = None
    priority: StrictInt | None = None
    essential: StrictBool | None = None
    quorum: StrictBool | None = None

    noun: ClassVar[str] = "workload"
    criteria: ClassVar[tuple[str, ...]] = (
        *("name", "service", "category", "archetype", "kind", "on_failure"),
        *("labels", "priority", "essential", "quorum"),
    )

    def pick(self, fleet: "Fleet") -> list[int]:
        facts: list[Facts] = [vars(workload) for workload in fleet.workloads]
        return self.choose(facts)

    def pick_scalable(self, fleet: "Fleet", *, appliances: bool = False) -> list[int]:
        """Return the matches whose counts follow demand, or raise NoMatchError.

        Args:
            fleet: Whose workloads to choose from.
            appliances: Whether appliances count too, as they do for a change that leaves at most one replica.
        """
        in_quorum_sets = {name for group in fleet.sets if group.quorum for name in group.workloads}

        def scales(workload: Workload) -> bool:
            if workload.declared_replicas == "every" or (workload.archetype == "appliance" and not appliances):
                return False
            named = self.quorum or workload.name in (self.name or ())
            return named or not (workload.quorum or workload.name in in_quorum_sets)

        if chosen := [position for position in self.pick(fleet) if scales(fleet.workloads[position])]:
            return chosen
        raise NoMatchError(
            "matches nothing that scales: a daemon follows its machines, an appliance is one, "
            "and a quorum keeps its size unless it is named in full"
        )


def _rewrite(fleet: AnyFleet, chosen: Collection[int], change: Callable[[Workload], Workload]) -> AnyFleet:
    workloads = list(fleet.workloads)
    for position in chosen:
        workloads[position] = change(workloads[position])
    return fleet.replace(workloads=workloads)


class ScaleReplicas(WorkloadMatch, Change):
    """Multiplies counts of replicas, rounding up, or sets them."""

    # A factor, or a new count or range.
    by: Number | None = None
    to: Replicas | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.by is None) == (self.to is None):
            raise ValueError("needs either by, a factor, or to, a count")
        return self

    def _scaled(self, workload: Workload) -> Workload:
        old, by = workload.declared_replicas, self.by or Decimal(0)
        new: Any = self.to
        if new is None and isinstance(old, Range):
            new = {"min": math.ceil(old.min * by), "max": math.ceil(old.max * by)}
        elif new is None and isinstance(old, int):
            new = math.ceil(old * by)
        return workload.replace(replicas=new, required=workload.required.replace(replicas=None))

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        chosen = self.pick_scalable(fleet, appliances=self.to in (0, 1) or self.by == 0)
        return _rewrite(fleet, chosen, self._scaled)


def _requests(workload: Workload) -> dict[str, int]:
    found = amounts(workload.requests)
    for resource, amount in (("cpu", workload.required.cpu_millis), ("memory", workload.required.memory_mb)):
        if amount is not None:
            found[resource] = max(amount, found.get(resource, 0))
    return found


def _written(resource: str, amount: int) -> int | float | str:
    if resource == "gpu":
        return amount / WHOLE_GPU if amount < WHOLE_GPU else math.ceil(amount / WHOLE_GPU)
    return f"{amount}{_UNITS[resource]}" if resource in _UNITS else amount


class ScaleRequests(WorkloadMatch, Change):
    """Multiplies requests, rounding up."""

    by: Number
    # CPU and memory, unless others are named.
    resources: Patterns | None = None

    def _scaled(self, workload: Workload, resources: Collection[str]) -> Workload:
        new = {name: math.ceil(amount * self.by) for name, amount in _requests(workload).items() if name in resources}
        requests = {key: value for key, value in workload.requests.items() if resource_of(key) not in new}
        requests |= {name: _written(name, amount) for name, amount in new.items()}
        if "cpu" in new and "cores" in workload.requests:
            requests["cores"] = math.ceil(Decimal(str(workload.requests["cores"])) * self.by)
        aliases = {key: None for key in ("cpu_millis", "memory_mb") if resource_of(key) in new}
        devices = None if "gpu" in new else workload.running_devices
        required = workload.required.replace(**aliases)
        return workload.replace(requests=requests, required=required, running_devices=devices)

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        chosen = self.pick(fleet)
        asked = {name for position in chosen for name in _requests(fleet.workloads[position])}
        resources = [resource_of(key) for key in self.resources or ("cpu", "memory")]
        unasked = [name for name in resources if name not in asked]
        # Each named resource must be requested. Of the two defaults, one is enough.
        if unasked and (self.resources or unasked == resources):
            message = f"matches nothing: none of these workloads requests {' or '.join(unasked)}"
            others = tuple(name for name in resources if name in asked)
            unmatched = Diagnostic(field="resources", message=message + did_you_mean(unasked[0], asked))
            raise NoMatchError(unmatched, rest={"resources": others} if others else None)
        return _rewrite(fleet, chosen, lambda workload: self._scaled(workload, resources))


class ChangeWorkloads(WorkloadMatch, Rewrite):
    """Sets or unsets fields of workloads."""

    def _changed(self, workload: Workload) -> Workload:
        if "running" in self.set or "running" in self.unset:
            workload = changed(workload, {}, _ABOUT_RUNNING)
        return self.rewritten(workload)

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        return _rewrite(fleet, self.pick(fleet), self._changed)


class DropWorkloads(WorkloadMatch, Change):
    """Removes workloads, also from the separations, disruption budgets, sets and flows that name them."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        self.require_criteria()
        gone = {fleet.workloads[position].name for position in self.pick(fleet)}
        workloads = []
        for workload in (each for each in fleet.workloads if each.name not in gone):
            if partner := next((peer.workload for peer in workload.colocate_with if peer.workload in gone), None):
                raise InputError(f"{workload.name} must run with {partner}; drop both, or change {workload.name} first")
            apart = [peer for peer in workload.separate_from if peer.workload not in gone]
            same = len(apart) == len(workload.separate_from)
            workloads.append(workload if same else workload.replace(separate_from=apart))
        changes: dict[str, Any] = {"workloads": workloads}
        for key in ("disruption_budgets", "sets"):
            if groups := getattr(fleet, key):
                left = ([name for name in group.workloads if name not in gone] for group in groups)
                changes[key] = [
                    group.replace(workloads=names) for group, names in zip(groups, left, strict=True) if names
                ]
        if fleet.traffic:
            changes["traffic"] = [flow for flow in fleet.traffic if gone.isdisjoint(flow.between)]
        return fleet.replace(**changes)


class AddWorkload(Workload, Change):
    """Declares one more workload."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        return fleet.replace(workloads=(*fleet.workloads, Workload(**self.given)))
