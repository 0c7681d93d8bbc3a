"""A fleet with its state in the place of `running`."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from fleetplan.fleet.state.commitments import Standing, commitments_with
from fleetplan.fleet.state.machines import declared_names, machines_with, reserved_types, types_with
from fleetplan.fleet.state.observed import reconcile
from fleetplan.fleet.state.versions import is_current, own_traits
from fleetplan_models.fleet import Fleet, History
from fleetplan_models.limits import MAX_NAME_LENGTH
from fleetplan_models.quantities import BUILT_IN_KEYS, amounts
from fleetplan_models.rollout import UNNAMED
from fleetplan_models.selectors import Expression, MachineSelector
from fleetplan_models.state import Batch, Deployed, State
from fleetplan_models.workload import Outdated, Workload

Selector = TypeVar("Selector", bound=MachineSelector)
_MOST_LOSSES = 20
# A daemon has no actions, so the replicas from before a workload became one are stopped under a name of their own.
_FORMER = " (replicas)"


class Overlaid(NamedTuple):
    """A fleet with its state.

    Attributes:
        fleet: The fleet as it stands.
        state: What is still believed of the state.
        contradicted: Whether the files have overruled something that was recorded.
        notices: What the user should know of the two together.
    """

    fleet: Fleet
    state: State
    contradicted: bool
    notices: tuple[str, ...]


class _Recorded(NamedTuple):
    """One replica of a batch."""

    machine: str
    devices: tuple[int, ...]
    name: str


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

    def __init__(self, fleet: Fleet, state: State, edited: Mapping[str, Deployed]) -> None:
        self.fleet = fleet.model_copy(update={"machines": machines_with(fleet, state)})
        self._state, self._edited = state, edited
        self.present = declared_names(self.fleet)
        self.released = set(state.released) - self.present
        self._declared = {workload.name: workload for workload in fleet.workloads}
        hardware = (*self.fleet.machines, *fleet.instance_types)
        self._resources = {*BUILT_IN_KEYS, *(key for entry in hardware for key in entry.allocatable or ())}

    def _known(self, size: Mapping[str, Any]) -> dict[str, Any]:
        """Return a size without the resources that no machine or type has any more."""
        return {key: amount for key, amount in size.items() if key in self._resources}

    def _surviving(self, batch: Batch) -> list[_Recorded]:
        """Return the replicas whose machines are still in the fleet."""
        count = len(batch.machines)
        replicas = map(_Recorded, batch.machines, batch.devices or [()] * count, batch.names or [UNNAMED] * count)
        return [replica for replica in replicas if replica.machine in self.present]

    def _outdated(self, workload: Workload, deployed: Deployed) -> Iterator[Outdated]:
        for batch in deployed.replicas:
            if is_current(batch, deployed, workload):
                continue
            size, traits = self._known(batch.requests), own_traits(batch, deployed, workload)
            for machine, devices, _ in self._surviving(batch):
                yield Outdated(machine=machine, devices=devices, requests=size, revision=batch.revision, **traits)

    def _unready(self, workload: Workload, deployed: Deployed) -> tuple[str, ...]:
        """An edit of `unready` alone is an observation too."""
        if deployed.observed is None or tuple(sorted(workload.unready)) != deployed.observed.unready:
            return workload.unready
        return tuple(machine for machine in deployed.unready if machine in self.present)

    def _as_recorded(self, workload: Workload, deployed: Deployed) -> dict[str, Any]:
        replicas = [replica for batch in deployed.replicas for replica in self._surviving(batch)]
        held = tuple(replica.devices for replica in replicas)
        has_devices = any(held) and all(map(_knows_devices, deployed.replicas))
        has_names = any(batch.names for batch in deployed.replicas)
        optional = {
            "unready": self._unready(workload, deployed),
            "replica_names": tuple(replica.name for replica in replicas) if has_names else (),
        }
        return {
            "running": tuple(replica.machine for replica in replicas),
            "running_devices": held if has_devices else None,
            "outdated": tuple(self._outdated(workload, deployed)),
            # A field that is set counts in the fleet's digest, even if it is empty.
            **{field: value for field, value in optional.items() if value != getattr(workload, field)},
        }

    def _as_declared(self, workload: Workload) -> dict[str, Any]:
        """A replica that is seen where an old one was recorded is that one, unless the files tell replicas apart."""
        outdated = list(workload.outdated)
        if workload.name in self._edited and not (workload.outdated or workload.replica_names):
            unclaimed = Counter(workload.running)
            for old in self._outdated(workload, self._edited[workload.name]):
                if unclaimed[old.machine]:
                    unclaimed[old.machine] -= 1
                    outdated.append(old)
        return {"running": workload.running, "running_devices": workload.running_devices, "outdated": tuple(outdated)}

    def workload(self, workload: Workload) -> Workload:
        """Return a workload as it stands."""
        deployed = self._state.workloads.get(workload.name)
        if deployed is None or workload.declared_replicas == "every":
            changes = self._as_declared(workload)
        else:
            changes = self._as_recorded(workload, deployed)
        if self.released and (workload.required.nodes or workload.prefer):
            changes["required"] = _without_released(workload.required, self.released)
            changes["prefer"] = tuple(_without_released(each, self.released) for each in workload.prefer)
        return workload.model_copy(update=changes)

    def removed(self) -> Iterator[Workload]:
        """Yield the workloads that the fleet no longer has but that still run, each asking for no replicas."""
        running = {
            name: deployed
            for name, deployed in self._state.workloads.items()
            if name not in self._declared and any(map(self._surviving, deployed.replicas))
        }
        for name, deployed in running.items():
            newest = deployed.replicas[-1]
            peers = (None, *running, *self._declared) if deployed.separate_from else ()
            separations = tuple(rule for rule in deployed.separate_from if rule.workload in peers)
            gone = Workload(
                name=name,
                replicas=0,
                max_per_machine="any",
                requests=self._known(newest.requests),
                revision=newest.revision,
                **deployed.model_dump(include={"host_ports", "category", "labels"}),
            )
            if separations:
                gone = gone.replace(separate_from=separations)
            yield gone.model_copy(update=self._as_recorded(gone, deployed))


def _apart_from_daemons(fleet: Fleet, state: State) -> State:
    """Return a state in which the replicas of each workload that has become a daemon have a name of their own."""
    workloads = dict(state.workloads)
    for workload in fleet.workloads:
        deployed = workloads.get(workload.name)
        if workload.declared_replicas == "every" and deployed and deployed.replicas:
            workloads[workload.name[: MAX_NAME_LENGTH - len(_FORMER)] + _FORMER] = deployed
            workloads[workload.name] = Deployed(observed=deployed.observed)
    return state.model_copy(update={"workloads": workloads})


def _losses(present: Collection[str], state: State) -> Iterator[str]:
    batches = (batch for deployed in state.workloads.values() for batch in deployed.replicas)
    lost = Counter(machine for batch in batches for machine in batch.machines if machine not in present)
    for machine, count in islice(lost.items(), _MOST_LOSSES):
        were = "its replica is" if count == 1 else f"its {count} replicas are"
        yield f"{machine!r} is no longer in the fleet, so {were} lost"


def _still_paid(commitments: Standing) -> Iterator[str]:
    for made in commitments.undeclared:
        what = f"{made.commitment.title} ({made.commitment.span[0]})"
        yield f"{what} was committed to, and counts though the fleet lacks it; when it ends, take it out of this file"


def overlay(declared: Fleet, recorded: State) -> Overlaid:
    """Return a fleet as it stands after all that was recorded. Replicas on machines that it no longer has are lost."""
    reconciled = reconcile(declared, recorded)
    state = _apart_from_daemons(declared, reconciled.state)
    rewriter = _Overlay(declared, state, reconciled.edited)
    commitments = commitments_with(declared.commitments, state)
    undeclared = [made.commitment for made in commitments.undeclared]
    fleet = rewriter.fleet.model_copy(
        update={
            "machines": (*rewriter.fleet.machines, *reserved_types(rewriter.fleet, undeclared)),
            "workloads": (*map(rewriter.workload, declared.workloads), *rewriter.removed()),
            "instance_types": types_with(declared, state),
            "commitments": commitments.all,
        }
    )
    history = History(state.serial, tuple(name for name in state.released if name in rewriter.released))
    notices = (
        *reconciled.contradictions,
        *reconciled.remarks,
        *_losses(rewriter.present, state),
        *_still_paid(commitments),
    )
    return Overlaid(fleet.with_history(history), state, bool(reconciled.contradictions), notices)
