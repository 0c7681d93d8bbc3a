"""Which replicas are live as a plan's waves are replayed, of which version, and on which devices."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.verifier.device_history import DeviceHistory, Stay
from fleetplan.verifier.devices import device_fault
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.pace import Replica
from fleetplan_models.rollout import Action
from fleetplan_models.workload import Outdated


class Change(NamedTuple):
    """A replica that starts or stops."""

    workload: int
    machine: IndexedMachine
    version: int


class LiveReplicas:
    """Follows each replica from what is running to an end state."""

    def __init__(self, end: EndState) -> None:
        self._end, self._index = end, end.index
        self._history = DeviceHistory()
        # By workload: its up-to-date replicas on each machine.
        self._current = [dict(running) for running in end.index.running]
        # By workload and machine: its outdated replicas, each with its version.
        self._outdated: dict[Replica, list[tuple[Outdated, int]]] = defaultdict(list)
        # Where any workload has stopped an up-to-date replica, and where an immovable one has started any.
        self._stopped: set[Replica] = set()
        self._started: set[Replica] = set()

    def begin(self, occupancy: Occupancy) -> None:
        """Take in what is running, daemons aside, and add it to an occupancy."""
        for at in range(len(self._end.placed)):
            self._begin(at, occupancy)
        for at, replicas in self._end.devices.items():
            for machine, devices in replicas:
                self._history.tenancy(machine, self._index.workloads[at].name).final.append(devices)

    def _begin(self, at: int, occupancy: Occupancy) -> None:
        index, spec = self._index, self._index.workloads[at].spec
        lists: dict[str, list[frozenset[int]]] = defaultdict(list)
        for name, devices in zip(spec.running, spec.running_devices or (), strict=False):
            lists[name].append(frozenset(devices))
        for old, version in zip(spec.outdated, index.versions.of_outdated.get(at, ()), strict=True):
            machine = index.machines[old.machine]
            self._current[at][machine] -= 1
            self._outdated[at, machine].append((old, version))
            occupancy.add(version, machine, 1)
            if frozenset(old.devices) in lists[machine.name]:
                lists[machine.name].remove(frozenset(old.devices))
            if demand := index.versions.all[version].requests.get("gpu"):
                stay = Stay(demand, frozenset(old.devices) or None)
                self._history.tenancy(machine, spec.name, id(old)).stays.append(stay)
        for machine, count in self._current[at].items():
            if count:
                occupancy.add(at, machine, count)
            if index.gpu[at]:
                known: Sequence[frozenset[int] | None] = lists[machine.name][:count] or [None] * count
                self._history.tenancy(machine, spec.name).stays += [Stay(index.gpu[at], one) for one in known]

    def start_daemon(self, daemon: int, machine: IndexedMachine) -> None:
        if demand := self._index.gpu[daemon]:
            self._history.tenancy(machine, self._index.workloads[daemon].name).stays.append(Stay(demand, None))

    def start(self, at: int, machine: IndexedMachine) -> None:
        self._current[at][machine] = self._current[at].get(machine, 0) + 1
        if not self._index.workloads[at].movable:
            self._started.add((at, machine))

    def on_machines(self, at: int) -> Counter[IndexedMachine]:
        """Return a workload's replicas of every version, as the current wave will leave them."""
        live = Counter(self._current[at])
        for name in {old.machine for old in self._index.workloads[at].spec.outdated}:
            machine = self._index.machines[name]
            live[machine] += len(self._outdated[at, machine])
        return live

    def take_devices(self, number: int, at: int, machine: IndexedMachine, action: Action) -> Iterator[Fault]:
        """Give a start in that wave the devices that it names, and say if they cannot be its own."""
        demand, devices = self._index.gpu[at], action.devices or ()
        if fault := device_fault(demand, devices, machine.resolved):
            yield Fault("gpu", f"the start of {action.workload} on {machine.name} {fault}")
        if demand:
            stay = Stay(demand, frozenset(devices), number)
            self._history.tenancy(machine, self._index.workloads[at].name).stays.append(stay)

    def stop(self, number: int, at: int, machine: IndexedMachine, action: Action) -> Change | None:
        """Take away the replica that a stop in that wave names, if there is one."""
        name, devices = self._index.workloads[at].name, frozenset(action.devices or ()) or None
        if not action.outdated:
            if not self._current[at].get(machine):
                return None
            self._current[at][machine] -= 1
            self._stopped.add((at, machine))
            if self._index.gpu[at]:
                self._history.tenancy(machine, name).stops.append((number, devices))
            return Change(at, machine, at)
        olds = self._outdated[at, machine]
        if not olds:
            return None
        alike = (place for place, (old, _) in enumerate(olds) if frozenset(old.devices) == devices)
        old, version = olds.pop(next(alike, 0))
        if self._index.versions.all[version].requests.get("gpu"):
            self._history.tenancy(machine, name, id(old)).stops.append((number, devices))
        return Change(at, machine, version)

    def check_arrival(self, machines_left: Sequence[str]) -> Iterator[Fault]:
        """Judge what the last wave leaves, given what it leaves undone of the machines."""
        self._keep_outdated()
        messages = [*machines_left, *self._replicas_left()]
        yield from (Fault("waves", message) for message in messages)
        for at, name in sorted((at, machine.name) for at, machine in self._started & self._stopped):
            workload = self._index.workloads[at]
            yield Fault("movable", f"{workload.name} is not movable, and both starts and stops on {name}")
        if not messages:
            yield from self._history.check()

    def _keep_outdated(self) -> None:
        """Count the outdated replicas that a job leaves alone among those that it ends with."""
        for at, machine, _ in self._end.outdated:
            if not self._outdated[at, machine]:
                continue
            old, _ = self._outdated[at, machine].pop()
            self._current[at][machine] += 1
            if self._index.gpu[at]:
                name = self._index.workloads[at].name
                kept = self._history.tenancy(machine, name, id(old)).stays
                self._history.tenancy(machine, name).stays += kept or [Stay(self._index.gpu[at], None)]
                kept.clear()

    def _replicas_left(self) -> Iterator[str]:
        workloads = self._index.workloads
        for (at, machine), olds in self._outdated.items():
            if olds:
                yield f"an outdated replica of {workloads[at].name} on {machine.name} is never stopped"
        for workload, current, placed in zip(workloads, self._current, self._end.placed, strict=True):
            for machine in () if workload.daemon or current == placed else current | placed:
                if (left := current.get(machine, 0)) != (wanted := placed.get(machine, 0)):
                    yield f"the waves leave {left} of {workload.name} on {machine.name}, and the plan has {wanted}"
