"""A fleet with its state in the place of `running`."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from fleetplan.fleet.state.machines import commitments_with, declared_names, machines_with, types_with
from fleetplan_models.fleet import Fleet
from fleetplan_models.quantities import BUILT_IN_KEYS, amounts
from fleetplan_models.selectors import Expression, MachineSelector
from fleetplan_models.state import Batch, Deployed, State
from fleetplan_models.workload import Outdated, Workload

Selector = TypeVar("Selector", bound=MachineSelector)


def size_of(workload: Workload) -> dict[str, Any]:
    """Return a replica's requests, wherever they are written."""
    aliases = {"cpu_millis": workload.required.cpu_millis, "memory_mb": workload.required.memory_mb}
    return workload.requests | {key: amount for key, amount in aliases.items() if amount is not None}


def _same_size(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    def taken(size: Mapping[str, Any]) -> set[tuple[str, int]]:
        return {(resource, amount) for resource, amount in amounts(size).items() if amount}

    return one == other or taken(one) == taken(other)


def is_current(batch: Batch, workload: Workload) -> bool:
    return not batch.outdated and batch.revision == workload.revision and _same_size(batch.requests, size_of(workload))


def _without_released(selector: Selector, released: Collection[str]) -> Selector:
    """A released machine may still be named. A list of none but those takes no machine, rather than any."""
    nodes = tuple(name for name in selector.nodes if name not in released)
    if nodes == selector.nodes:
        return selector
    never = () if nodes else (Expression(key="machine", values=selector.nodes),)
    return selector.model_copy(update={"nodes": nodes, "match": selector.match + never})


class _Overlay:
    def __init__(self, fleet: Fleet, state: State) -> None:
        self.fleet = fleet.model_copy(update={"machines": machines_with(fleet, state)})
        self.present = declared_names(self.fleet)
        self.released = set(state.released) - self.present
        hardware = (*self.fleet.machines, *fleet.instance_types)
        self.resources = {*BUILT_IN_KEYS, *(key for entry in hardware for key in entry.allocatable or ())}

    def _known(self, size: Mapping[str, Any]) -> dict[str, Any]:
        return {key: amount for key, amount in size.items() if key in self.resources}

    def recorded(self, workload: Workload, deployed: Deployed) -> dict[str, Any]:
        running, held, outdated, known = [], [], [], True
        for batch in deployed.replicas:
            current = is_current(batch, workload)
            known &= batch.devices is not None or not amounts(batch.requests).get("gpu")
            for machine, devices in zip(batch.machines, batch.devices or [()] * len(batch.machines), strict=True):
                if machine in self.present:
                    running.append(machine)
                    held.append(devices)
                    if not current:
                        size = self._known(batch.requests)
                        outdated.append(
                            Outdated(machine=machine, devices=devices, requests=size, revision=batch.revision)
                        )
        devices_known = tuple(held) if known and any(held) else None
        return {"running": tuple(running), "running_devices": devices_known, "outdated": tuple(outdated)}

    def declared(self, workload: Workload) -> dict[str, Any]:
        """Return what a workload that the state has not seen says itself, but for released machines."""
        kept = [at for at, machine in enumerate(workload.running) if machine not in self.released]
        devices = workload.running_devices
        if devices is not None and len(devices) == len(workload.running):
            devices = tuple(devices[at] for at in kept)
        outdated = tuple(old for old in workload.outdated if old.machine not in self.released)
        return {"running": tuple(workload.running[at] for at in kept), "running_devices": devices, "outdated": outdated}

    def workload(self, workload: Workload, deployed: Deployed | None) -> Workload:
        daemon = workload.declared_replicas == "every"
        changes = self.declared(workload) if deployed is None or daemon else self.recorded(workload, deployed)
        if self.released and (workload.required.nodes or workload.prefer):
            changes["required"] = _without_released(workload.required, self.released)
            changes["prefer"] = tuple(_without_released(wish, self.released) for wish in workload.prefer)
        return workload.model_copy(update=changes)

    def removed(self, state: State) -> Iterator[Workload]:
        """Yield the workloads that the fleet no longer has but that still run, each asking for no replicas."""
        declared = {workload.name for workload in self.fleet.workloads}
        for name, deployed in state.workloads.items():
            if name not in declared and deployed.replicas:
                last = deployed.replicas[-1]
                holds = deployed.model_dump(exclude={"replicas"})
                size = self._known(last.requests)
                gone = Workload(
                    name=name, replicas=0, max_per_machine="any", requests=size, revision=last.revision, **holds
                )
                if (gone := self.workload(gone, deployed)).running:
                    yield gone


def with_state(fleet: Fleet, state: State) -> Fleet:
    """Return the fleet as it stands after all that was applied. Replicas on machines that it no longer has are lost."""
    overlay = _Overlay(fleet, state)
    workloads = (overlay.workload(workload, state.workloads.get(workload.name)) for workload in fleet.workloads)
    return overlay.fleet.model_copy(
        update={
            "workloads": (*workloads, *overlay.removed(state)),
            "instance_types": types_with(fleet, state),
            "commitments": commitments_with(fleet, state),
        }
    )


def lost_replicas(fleet: Fleet, state: State) -> dict[str, int]:
    """Count the recorded replicas on each machine that a fleet, with its state, no longer has."""
    present, lost = declared_names(fleet), dict[str, int]()
    for deployed in state.workloads.values():
        for machine in (machine for batch in deployed.replicas for machine in batch.machines if machine not in present):
            lost[machine] = lost.get(machine, 0) + 1
    return lost
