"""Replay a plan's waves from what is running, each wave's actions in their worst order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import IndexedMachine
from fleetplan.verifier.live import Change, LiveReplicas
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.pace import Health, Pace, Replica
from fleetplan.verifier.spread import StartSkew
from fleetplan_models.plan import Plan
from fleetplan_models.quantities import resource_of
from fleetplan_models.rollout import Action


class _Wave(NamedTuple):
    starts: list[Change]
    stops: list[Change]
    # By action: the machines that are bought, released or maintained.
    machines: dict[str, list[IndexedMachine]]


def check_waves(end: EndState, plan: Plan) -> Iterator[Fault]:
    """Yield what a plan's waves break on the way, and where they fall short of its end state."""
    if plan.waves is None:
        return
    health, rounds = Health(end), plan.rounds()
    replay = _Replay(end, plan, health)
    for number, wave in enumerate(plan.waves, start=1):
        if number in rounds:
            health.expect(rounds[number])
        if plan.max_parallel is not None and len(wave) > plan.max_parallel:
            yield Fault("max_parallel", f"wave {number} has {len(wave)} actions, above {plan.max_parallel}")
        for fault in replay.run(number, wave):
            yield Fault(fault.rule, f"wave {number}: {fault.message}")
    yield from replay.check_arrival()


def _replicas(changes: Sequence[Change]) -> list[Replica]:
    return [(change.workload, change.machine) for change in changes]


def _by_workload(changes: Sequence[Change]) -> Mapping[int, Counter[IndexedMachine]]:
    counts: dict[int, Counter[IndexedMachine]] = defaultdict(Counter)
    for change in changes:
        counts[change.workload][change.machine] += 1
    return counts


def _last_to_judge(end: EndState, plan: Plan) -> int:
    """After its last removal a fleet only fills towards its end state, which is judged anyway."""
    waves = plan.waves or ()
    if plan.job or end.index.policy.transient:
        return len(waves)
    removals = (n for n, wave in enumerate(waves, start=1) if any(a.action in ("stop", "release") for a in wave))
    return max(removals, default=0)


class _Replay:
    """The fleet as each wave finds it."""

    def __init__(self, end: EndState, plan: Plan, health: Health) -> None:
        self._end, self._index, self._job = end, end.index, plan.job
        self._last_to_judge = _last_to_judge(end, plan)
        self._transient = set(map(resource_of, end.index.policy.transient))
        self._occupancy, self._pace, self._live = Occupancy(end.index), Pace(end, health), LiveReplicas(end)
        self._on = set(end.index.machines.values())
        self._to_buy = set(end.bought)
        self._maintained: set[IndexedMachine] = set()
        self._checked_at_start = {
            at
            for at, workload in enumerate(end.index.workloads)
            if any(spread.max_skew_at_start for spread in workload.spec.spread)
        }
        for machine in end.index.machines.values():
            self._start_daemons(machine)
        self._live.begin(self._occupancy)

    def _start_daemons(self, machine: IndexedMachine) -> None:
        self._occupancy.add_overhead(machine)
        for daemon in self._index.overhead(machine)[1]:
            self._occupancy.add(daemon, machine, 1)
            self._live.start_daemon(daemon, machine)

    def _read(self, number: int, action: Action, wave: _Wave) -> Iterator[Fault]:
        """Look up an action's names, and add it to its wave if it makes sense."""
        machine = self._end.machines.get(action.machine)
        at = self._index.fleet.workload_index.get(action.workload or "")
        if machine is None:
            yield Fault("waves", f"{action.machine} is neither declared nor bought")
        elif action.action in wave.machines:
            wave.machines[action.action].append(machine)
        elif at is None or self._index.workloads[at].daemon:
            yield Fault("waves", f"{action.workload} is not a workload to {action.action}")
        elif machine not in self._on:
            yield Fault("waves", f"{machine.name} is not on for the {action.action} of {action.workload}")
        elif action.action == "start":
            wave.starts.append(Change(at, machine, at))
            if self._index.gpu[at] or action.devices:
                yield from self._live.take_devices(number, at, machine, action)
        elif stop := self._live.stop(number, at, machine, action):
            wave.stops.append(stop)
        else:
            age = "outdated" if action.outdated else "up-to-date"
            yield Fault("waves", f"{machine.name} has no {age} replica of {action.workload} to stop")

    def run(self, number: int, actions: Sequence[Action]) -> Iterator[Fault]:
        wave = _Wave([], [], {"buy": [], "release": [], "maintain": []})
        for action in actions:
            yield from self._read(number, action, wave)
        starts, stops, machines = wave
        yield from self._maintain(machines["maintain"], [*starts, *stops])
        paused = self._hosted(machines["maintain"])
        yield from self._pace.advance(_replicas(starts), _replicas(stops), paused, machines["release"])
        yield from self._buy(machines["buy"])
        yield from self._start(starts, may_overfill=number <= self._last_to_judge)
        yield from self._check_skew(starts, stops)
        yield from self._release(machines["release"], stops)
        self._stop(stops)
        if self._index.relations.needs:
            yield from self._check_left_alone(stops, starts)
            for at, machine, _ in starts:
                yield from self._occupancy.check_partners(at, machine)

    def _maintain(self, machines: Sequence[IndexedMachine], changes: Sequence[Change]) -> Iterator[Fault]:
        busy = {change.machine for change in changes} if machines else set()
        for machine in machines:
            if self._job is None or machine.name not in self._job.machines or machine not in self._on:
                yield Fault("waves", f"{machine.name} is maintained, but is not waiting to be")
            elif machine in busy:
                yield Fault("waves", f"{machine.name} is maintained while a replica starts or stops on it")
            self._maintained.add(machine)

    def _hosted(self, machines: Sequence[IndexedMachine]) -> Counter[Replica]:
        """Return the replicas on some machines, daemons aside."""
        hosted: Counter[Replica] = Counter()
        for machine in set(machines):
            for version, count in self._occupancy.tenants[machine].items():
                at = self._index.versions.all[version].workload
                if not self._index.workloads[at].daemon:
                    hosted[at, machine] += count
        return hosted

    def _start(self, starts: Sequence[Change], may_overfill: bool) -> Iterator[Fault]:
        for at, machine, _ in starts:
            self._live.start(at, machine)
            if may_overfill or self._index.relations.needs:
                self._occupancy.add(at, machine, 1)
        check = self._occupancy.check_start if may_overfill else self._occupancy.check_filters
        for at, machine, _ in starts:
            yield from check(at, machine)

    def _check_skew(self, starts: Sequence[Change], stops: Sequence[Change]) -> Iterator[Fault]:
        """Judge each start with the wave's stops still to come in its own domain, and done in the others."""
        checked = self._checked_at_start.intersection(change.workload for change in starts)
        if not checked:
            return
        started, stopped = _by_workload(starts), _by_workload(stops)
        skew = StartSkew(
            self._index,
            self._on,
            fullest=lambda member: self._live.on_machines(member) + stopped[member],
            emptiest=lambda member: self._live.on_machines(member) - started[member],
        )
        for at in sorted(checked):
            yield from skew.check(at, started[at])

    def _buy(self, machines: Sequence[IndexedMachine]) -> Iterator[Fault]:
        for machine in machines:
            if machine in self._to_buy:
                self._to_buy.remove(machine)
                self._on.add(machine)
                self._start_daemons(machine)
            else:
                yield Fault("waves", f"{machine.name} is bought, but is not waiting to be")

    def _release(self, machines: Sequence[IndexedMachine], stops: list[Change]) -> Iterator[Fault]:
        """Turn machines off, and add their daemons to the wave's stops."""
        for machine in machines:
            if machine not in self._end.released or machine not in self._on:
                yield Fault("waves", f"{machine.name} is released, but is not waiting to be")
                continue
            self._on.remove(machine)
            for version in self._occupancy.tenants[machine]:
                at = self._index.versions.all[version].workload
                if self._index.workloads[at].daemon:
                    stops.append(Change(at, machine, at))
                else:
                    yield Fault(
                        "waves", f"{machine.name} is released while {self._index.workloads[at].name} may be on it"
                    )

    def _stop(self, stops: Sequence[Change]) -> None:
        for at, machine, version in stops:
            self._occupancy.add(version, machine, -1)
            # An outdated replica is replaced, and leaves nothing behind to be copied.
            if self._transient and version == at:
                self._occupancy.hold(version, machine, self._transient, 1)

    def _check_left_alone(self, stops: Sequence[Change], starts: Sequence[Change]) -> Iterator[Fault]:
        """Find the replicas that a wave's stops leave without a partner until its starts are ready."""
        relations = self._index.relations
        starting = Counter(
            (key, machine.resolved.domain(key), group)
            for at, machine, _ in starts
            for key, group in relations.counted_in.get(at, ())
        )
        for at, machine, version in stops:
            # What was on a machine that is down has served nobody since.
            for key, group in () if machine.resolved.down else relations.counted_in.get(version, ()):
                needers, domain = relations.needed_by.get((key, group)), machine.resolved.domain(key)
                present = self._occupancy.groups(key, machine)
                if not needers or domain is None or present.get(group, 0) > starting[key, domain, group]:
                    continue
                for needer in present.keys() & needers:
                    if present[needer] > starting[key, domain, needer]:
                        gone = f"{relations.titles[at]} leaves {key} {domain}"
                        yield Fault("colocate_with", f"{gone} before {relations.titles[needer]}, which needs it")

    def check_arrival(self) -> Iterator[Fault]:
        return self._live.check_arrival(list(self._machines_left()))

    def _machines_left(self) -> Iterator[str]:
        end = self._end
        yield from (f"{machine.name} is never bought" for machine in end.bought if machine in self._to_buy)
        yield from sorted(f"{machine.name} is never released" for machine in end.released & self._on)
        if self._job and self._job.kind == "maintain":
            done = {machine.name for machine in self._maintained | end.released}
            yield from (f"{name} is never maintained" for name in self._job.machines if name not in done)
