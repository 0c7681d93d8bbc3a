"""A fleet with its state in the place of `running`."""

from collections import Counter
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


def _taken(size: Mapping[str, Any]) -> dict[str, int]:
    return {resource: amount for resource, amount in amounts(size).items() if amount}


def is_current(batch: Batch, workload: Workload) -> bool:
    """Tell whether recorded replicas are of the revision and size that their workload now asks for."""
    if batch.outdated or batch.revision != workload.revision:
        return False
    size = size_of(workload)
    return batch.requests == size or _taken(batch.requests) == _taken(size)


def _knows_devices(batch: Batch) -> bool:
    return batch.devices is not None or not amounts(batch.requests).get("gpu")


def _without_released(selector: Selector, released: Collection[str]) -> Selector:
    """A released machine may still be named. A list of none but those takes no machine, rather than any."""
    nodes = tuple(name for name in selector.nodes if name not in released)
    if nodes == selector.nodes:
        return selector
    never = () if nodes else (Expression(key="machine", values=selector.nodes),)
    return selector.model_copy(update={"nodes": nodes, "match": selector.match + never})


class _Overlay:
    """Rewrites a fleet's workloads for the machines and replicas that its state has."""

    def __init__(self, fleet: Fleet, state: State) -> None:
        self.fleet = fleet.model_copy(update={"machines": machines_with(fleet, state)})
        self.present = declared_names(self.fleet)
        self.released = set(state.released) - self.present
        hardware = (*self.fleet.machines, *fleet.instance_types)
        self.resources = {*BUILT_IN_KEYS, *(key for entry in hardware for key in entry.allocatable or ())}

    def _known(self, size: Mapping[str, Any]) -> dict[str, Any]:
        """Return a size without the resources that no machine or type has any more."""
        return {key: amount for key, amount in size.items() if key in self.resources}

    def _surviving(self, batch: Batch) -> list[tuple[str, tuple[int, ...]]]:
        """Return the machine and devices of each replica whose machine is still in the fleet."""
        replicas = zip(batch.machines, batch.devices or [()] * len(batch.machines), strict=True)
        return [(machine, devices) for machine, devices in replicas if machine in self.present]

    def _outdated(self, batch: Batch) -> Iterator[Outdated]:
        size = self._known(batch.requests)
        for machine, devices in self._surviving(batch):
            yield Outdated(machine=machine, devices=devices, requests=size, revision=batch.revision)

    def recorded(self, workload: Workload, deployed: Deployed) -> dict[str, Any]:
        """Return the fields of a workload that the state has seen."""
        replicas = [replica for batch in deployed.replicas for replica in self._surviving(batch)]
        held = tuple(devices for _, devices in replicas)
        has_devices = any(held) and all(map(_knows_devices, deployed.replicas))
        old_batches = (batch for batch in deployed.replicas if not is_current(batch, workload))
        return {
            "running": tuple(machine for machine, _ in replicas),
            "running_devices": held if has_devices else None,
            "outdated": tuple(old for batch in old_batches for old in self._outdated(batch)),
        }

    def declared(self, workload: Workload) -> dict[str, Any]:
        """Return what a workload that the state has not seen says itself, but for released machines."""
        kept = [at for at, machine in enumerate(workload.running) if machine not in self.released]
        devices = workload.running_devices
        if devices is not None and len(devices) == len(workload.running):
            devices = tuple(devices[at] for at in kept)
        outdated = tuple(old for old in workload.outdated if old.machine not in self.released)
        return {"running": tuple(workload.running[at] for at in kept), "running_devices": devices, "outdated": outdated}

    def workload(self, workload: Workload, deployed: Deployed | None) -> Workload:
        """Return a workload as it stands, given its entry in the state."""
        if deployed is None or workload.declared_replicas == "every":
            changes = self.declared(workload)
        else:
            changes = self.recorded(workload, deployed)
        if self.released and (workload.required.nodes or workload.prefer):
            changes["required"] = _without_released(workload.required, self.released)
            changes["prefer"] = tuple(_without_released(each, self.released) for each in workload.prefer)
        return workload.model_copy(update=changes)

    def removed(self, state: State) -> Iterator[Workload]:
        """Yield the workloads that the fleet no longer has but that still run, each asking for no replicas."""
        declared = {workload.name for workload in self.fleet.workloads}
        for name, deployed in state.workloads.items():
            if name in declared or not deployed.replicas:
                continue
            gone = self.workload(self._asking_for_none(name, deployed), deployed)
            if gone.running:
                yield gone

    def _asking_for_none(self, name: str, deployed: Deployed) -> Workload:
        newest = deployed.replicas[-1]
        return Workload(
            name=name,
            replicas=0,
            max_per_machine="any",
            requests=self._known(newest.requests),
            revision=newest.revision,
            **deployed.model_dump(exclude={"replicas"}),
        )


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
    present = declared_names(fleet)
    batches = (batch for deployed in state.workloads.values() for batch in deployed.replicas)
    return Counter(machine for batch in batches for machine in batch.machines if machine not in present)
