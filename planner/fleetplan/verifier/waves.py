"""Replay a plan's waves from what is running, each wave's actions in their worst order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fleetplan.verifier.device_history import DeviceHistory, Stay
from fleetplan.verifier.devices import device_fault
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.index import Fault, IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.pace import Pace
from fleetplan_models.plan import Plan
from fleetplan_models.quantities import amounts
from fleetplan_models.rollout import Action
from fleetplan_models.workload import Outdated


class _Change(NamedTuple):
    workload: int
    machine: IndexedMachine
    # The size of an outdated replica.
    requests: Mapping[str, int] | None = None


class _Wave(NamedTuple):
    starts: list[_Change]
    stops: list[_Change]
    # By action: the machines that are bought, and those that are released.
    machines: dict[str, list[IndexedMachine]]


def check_waves(end: EndState, plan: Plan) -> Iterator[Fault]:
    if plan.waves is None:
        return
    replay = _Replay(end, plan.waves)
    for number, wave in enumerate(plan.waves, start=1):
        if plan.max_parallel is not None and len(wave) > plan.max_parallel:
            yield "max_parallel", f"wave {number} has {len(wave)} actions, above {plan.max_parallel}"
        for rule, message in replay.run(number, wave):
            yield rule, f"wave {number}: {message}"
    yield from replay.check_arrival()


class _Replay:
    def __init__(self, end: EndState, waves: Sequence[Sequence[Action]]) -> None:
        self._end, self._index = end, end.index
        removals = (n for n, wave in enumerate(waves, start=1) if any(a.action in ("stop", "release") for a in wave))
        self._last_removal = max(removals, default=0)
        self._occupancy, self._pace, self._history = Occupancy(end.index), Pace(end), DeviceHistory()
        self._on = set(end.index.machines.values())
        self._to_buy = set(end.bought)
        # By workload: its up-to-date replicas on each machine.
        self._current = [dict(running) for running in end.index.running]
        self._outdated: dict[tuple[int, IndexedMachine], list[Outdated]] = defaultdict(list)
        # Where any workload has stopped an up-to-date replica, and where an immovable one has started any.
        self._stopped: set[tuple[int, IndexedMachine]] = set()
        self._started: set[tuple[int, IndexedMachine]] = set()
        for at in range(len(end.placed)):
            self._begin(at)
        for machine in end.index.machines.values():
            self._start_daemons(machine)
        for at, replicas in end.devices.items():
            for machine, devices in replicas:
                self._history.tenancy(machine, end.index.workloads[at].name).final.append(devices)

    def _begin(self, at: int) -> None:
        index, spec = self._index, self._index.workloads[at].spec
        lists: dict[str, list[frozenset[int]]] = defaultdict(list)
        for name, devices in zip(spec.running, spec.running_devices or (), strict=False):
            lists[name].append(frozenset(devices))
        for old in spec.outdated:
            machine, requests = index.machines[old.machine], self._old_size(at, old)
            self._current[at][machine] -= 1
            self._outdated[at, machine].append(old)
            self._occupancy.add(at, machine, 1, requests)
            if frozenset(old.devices) in lists[machine.name]:
                lists[machine.name].remove(frozenset(old.devices))
            if demand := requests.get("gpu"):
                stay = Stay(demand, frozenset(old.devices) or None)
                self._history.tenancy(machine, spec.name, id(old)).stays.append(stay)
        for machine, count in self._current[at].items():
            if count:
                self._occupancy.add(at, machine, count)
            if index.gpu[at]:
                known: Sequence[frozenset[int] | None] = lists[machine.name][:count] or [None] * count
                self._history.tenancy(machine, spec.name).stays += [Stay(index.gpu[at], one) for one in known]

    def _old_size(self, at: int, old: Outdated) -> Mapping[str, int]:
        return amounts(old.requests) if "requests" in old.model_fields_set else self._index.workloads[at].requests

    def _start_daemons(self, machine: IndexedMachine) -> None:
        for daemon in self._index.daemons_on(machine):
            self._occupancy.add(daemon, machine, 1)
            if demand := self._index.gpu[daemon]:
                self._history.tenancy(machine, self._index.workloads[daemon].name).stays.append(Stay(demand, None))

    def _read(self, number: int, action: Action, wave: _Wave) -> Iterator[Fault]:
        """Look up an action's names, and add it to its wave if it makes sense."""
        machine = self._end.machines.get(action.machine)
        at = self._index.fleet.workload_index.get(action.workload or "")
        if machine is None:
            yield "waves", f"{action.machine} is neither declared nor bought"
        elif action.action in wave.machines:
            wave.machines[action.action].append(machine)
        elif at is None or self._index.workloads[at].daemon:
            yield "waves", f"{action.workload} is not a workload to {action.action}"
        elif machine not in self._on:
            yield "waves", f"{machine.name} is not on for the {action.action} of {action.workload}"
        elif action.action == "start":
            wave.starts.append(_Change(at, machine))
            if self._index.gpu[at] or action.devices:
                yield from self._take_devices(number, at, machine, action)
        elif stop := self._find_stop(number, at, machine, action):
            wave.stops.append(stop)
        else:
            age = "outdated" if action.outdated else "up-to-date"
            yield "waves", f"{machine.name} has no {age} replica of {action.workload} to stop"

    def run(self, number: int, actions: Sequence[Action]) -> Iterator[Fault]:
        wave = _Wave([], [], {"buy": [], "release": []})
        for action in actions:
            yield from self._read(number, action, wave)
        starts, stops, _ = wave
        yield from self._pace.advance(Counter(one.workload for one in starts), Counter(one.workload for one in stops))
        yield from self._buy(wave.machines["buy"])
        yield from self._start(starts, may_overfill=number <= self._last_removal)
        yield from self._release(wave.machines["release"], stops)
        yield from self._stop(stops, starts)
        for at, machine, _ in starts:
            if at in self._index.relations.needs:
                yield from self._occupancy.check_partners(at, machine)

    def _start(self, starts: Sequence[_Change], may_overfill: bool) -> Iterator[Fault]:
        """Apply starts. After the last stop a fleet only fills towards its end state, which is judged anyway."""
        for at, machine, _ in starts:
            self._current[at][machine] = self._current[at].get(machine, 0) + 1
            if not self._index.workloads[at].movable:
                self._started.add((at, machine))
            if may_overfill or self._index.relations.needs:
                self._occupancy.add(at, machine, 1)
        for at, machine, _ in starts:
            if may_overfill:
                yield from self._occupancy.check_start(at, machine)
            else:
                yield from self._occupancy.check_filters(at, machine)

    def _take_devices(self, number: int, at: int, machine: IndexedMachine, action: Action) -> Iterator[Fault]:
        demand, devices = self._index.gpu[at], action.devices or ()
        if fault := device_fault(demand, devices, machine.resolved):
            yield "gpu", f"the start of {action.workload} on {machine.name} {fault}"
        if demand:
            stay = Stay(demand, frozenset(devices), number)
            self._history.tenancy(machine, self._index.workloads[at].name).stays.append(stay)

    def _find_stop(self, number: int, at: int, machine: IndexedMachine, action: Action) -> _Change | None:
        name, devices = self._index.workloads[at].name, frozenset(action.devices or ()) or None
        if not action.outdated:
            if not self._current[at].get(machine):
                return None
            self._current[at][machine] -= 1
            self._stopped.add((at, machine))
            if self._index.gpu[at]:
                self._history.tenancy(machine, name).stops.append((number, devices))
            return _Change(at, machine)
        olds = self._outdated[at, machine]
        if not olds:
            return None
        old = olds.pop(next((place for place, old in enumerate(olds) if frozenset(old.devices) == devices), 0))
        requests = self._old_size(at, old)
        if requests.get("gpu"):
            self._history.tenancy(machine, name, id(old)).stops.append((number, devices))
        return _Change(at, machine, requests)

    def _buy(self, machines: Sequence[IndexedMachine]) -> Iterator[Fault]:
        for machine in machines:
            if machine in self._to_buy:
                self._to_buy.remove(machine)
                self._on.add(machine)
                self._start_daemons(machine)
            else:
                yield "waves", f"{machine.name} is bought, but is not waiting to be"

    def _release(self, machines: Sequence[IndexedMachine], stops: list[_Change]) -> Iterator[Fault]:
        """Turn machines off, and add their daemons to the wave's stops."""
        for machine in machines:
            if machine not in self._end.released or machine not in self._on:
                yield "waves", f"{machine.name} is released, but is not waiting to be"
                continue
            self._on.remove(machine)
            for at in self._occupancy.tenants[machine]:
                if self._index.workloads[at].daemon:
                    stops.append(_Change(at, machine))
                else:
                    yield "waves", f"{machine.name} is released while {self._index.workloads[at].name} may be on it"

    def _stop(self, stops: Sequence[_Change], starts: Sequence[_Change]) -> Iterator[Fault]:
        """Apply stops, and find the replicas that they leave without a partner until the wave's starts are ready."""
        relations = self._index.relations
        for at, machine, requests in stops:
            self._occupancy.add(at, machine, -1, requests)
        unready = Counter(
            (key, machine.resolved.domain(key), group)
            for at, machine, _ in (starts if relations.needs else ())
            for key, group in relations.counted_in.get(at, ())
        )
        for at, machine, _ in stops:
            for key, group in relations.counted_in.get(at, ()):
                needers, domain = relations.needed_by.get((key, group)), machine.resolved.domain(key)
                if not needers or domain is None:
                    continue
                present = self._occupancy.groups(key, machine)
                if present.get(group, 0) > unready[key, domain, group]:
                    continue
                for needer in present.keys() & needers:
                    if present[needer] > unready[key, domain, needer]:
                        gone = f"{relations.titles[at]} leaves {key} {domain}"
                        yield "colocate_with", f"{gone} before {relations.titles[needer]}, which needs it"

    def check_arrival(self) -> Iterator[Fault]:
        end, workloads = self._end, self._index.workloads
        faults = [f"{machine.name} is never bought" for machine in end.bought if machine in self._to_buy]
        faults += sorted(f"{machine.name} is never released" for machine in end.released & self._on)
        for (at, machine), olds in self._outdated.items():
            if olds:
                faults.append(f"an outdated replica of {workloads[at].name} on {machine.name} is never stopped")
        for workload, current, placed in zip(workloads, self._current, end.placed, strict=True):
            for machine in () if workload.daemon or current == placed else current | placed:
                if (left := current.get(machine, 0)) != (wanted := placed.get(machine, 0)):
                    faults.append(
                        f"the waves leave {left} of {workload.name} on {machine.name}, and the plan has {wanted}"
                    )
        yield from (("waves", message) for message in faults)
        for at, name in sorted((at, machine.name) for at, machine in self._started & self._stopped):
            yield "movable", f"{workloads[at].name} is not movable, and both starts and stops on {name}"
        if not faults:
            yield from self._history.check()
