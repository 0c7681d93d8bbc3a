"""A rollout in progress. It takes only the actions that are safe in any order with the rest of their wave."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from fleetplan.problem.devices import best_fit
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.problem.tallies import OUTSIDE, AffinityRow
from fleetplan.rollout.availability import Availability
from fleetplan.rollout.backlog import Backlog
from fleetplan.rollout.health import Seat
from fleetplan.rollout.occupancy import RolloutOccupancy
from fleetplan.rollout.outset import Outset
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot

_PARTNER_TRIES = 8
_STARTING, _STOPPING = 1, -1


@dataclass
class Wave:
    """Actions that are safe in any order. Machines are positions in the end state."""

    buys: list[int] = field(default_factory=list)
    starts: list[RolloutReplica] = field(default_factory=list)
    stops: list[RolloutReplica] = field(default_factory=list)
    releases: list[int] = field(default_factory=list)
    maintains: list[int] = field(default_factory=list)

    @property
    def workloads(self) -> Iterable[int]:
        """Those with a start or a stop, each once."""
        return dict.fromkeys(replica.workload for replica in chain(self.starts, self.stops))

    def __len__(self) -> int:
        return len(self.buys) + len(self.starts) + len(self.stops) + len(self.releases) + len(self.maintains)


class Mark(NamedTuple):
    """How many starts and stops the open wave had at some point, to undo back to."""

    starts: int = 0
    stops: int = 0


_EMPTY_WAVE = Mark()


class RolloutState(Backlog):
    """The waves so far, the one that is open, and what is left to do.

    Args:
        problem: The rules.
        origin: What runs before the first wave.
        target: The end state.
        excess: The difference between the two.
        max_parallel: The most actions in one wave.
        strict: As for RolloutOccupancy.
        outset: What else the first wave finds.
    """

    def __init__(
        self,
        problem: Problem,
        origin: Snapshot,
        target: Layout,
        excess: Mapping[RolloutReplica, int],
        max_parallel: int | None,
        strict: bool,
        outset: Outset,
    ) -> None:
        self.problem, self.origin, self.target, self.max_parallel = problem, origin, target, max_parallel
        super().__init__(RolloutOccupancy(problem, target.candidates, origin, strict=strict), excess)
        self.occupancy.inherit(outset, gone=~(outset.on | target.on))
        stops: Counter[Seat] = Counter()
        for replica, count in excess.items():
            stops[replica.workload, replica.machine] += max(0, count)
        self.availability = Availability(problem, origin, target, outset.unready, stops)
        self.on = outset.on.copy()
        self.waves: list[Wave] = []
        self.wave = Wave()
        # Whether the time limit ended the ordering, rather than a deadlock.
        self.out_of_time = False
        self.needed_by: dict[int, list[AffinityRow]] = defaultdict(list)
        self.workload_of = self.occupancy.versions.workload_of
        # By the identity of an affinity, the workloads that have it.
        self._dependants: dict[int, list[int]] = {}
        for affinity in self.occupancy.versions.tallies.affinities:
            workloads = (self.workload_of[rule.workload] for rule in affinity.rules)
            self._dependants[id(affinity)] = list(dict.fromkeys(workloads))
            for partner in {self.workload_of[version] for version in affinity.rule.partners}:
                self.needed_by[partner].append(affinity)
        # In this wave, by direction, tally and bucket: how many replicas start or stop.
        self._passing: Counter[tuple[int, int, int]] = Counter()
        self._fresh: set[RolloutReplica] = set()
        for replica, count in excess.items():
            if count > 0 and strict:
                self.occupancy.note_crowding(replica)

    def beside(self, replicas: Iterable[RolloutReplica], tally: int, machine: int) -> list[RolloutReplica]:
        """Return those of some replicas that lie in the same domain of a tally as a machine."""
        buckets = self.occupancy.buckets[tally]
        return [replica for replica in replicas if buckets[replica.machine] == buckets[machine]]

    def shift(self, replica: RolloutReplica, sign: int, *, is_leaver: bool) -> None:
        """Put a replica in place or take it away, outside any wave and with no check."""
        if is_leaver:
            self.occupancy.vacate(replica, -sign)
        else:
            self.occupancy.shift(replica, sign)
        self.availability.shift(replica, sign)
        self._owe(replica, sign)

    @property
    def full(self) -> bool:
        """Whether the open wave has as many actions as it may."""
        return self.max_parallel is not None and len(self.wave) >= self.max_parallel

    def _pass(self, replica: RolloutReplica, direction: int, sign: int) -> None:
        if self.occupancy.skews.counting:
            self.occupancy.skews.mark_passing(replica, sign, starts=direction == _STARTING)
        if self.needed_by:
            for tally, _ in self.occupancy.counting(replica):
                self._passing[direction, tally, self.occupancy.buckets[tally][replica.machine]] += sign

    def _lasting(self, tally: int, machine: int) -> int:
        """Return a tally's count in a machine's domain once this wave's stops are done."""
        bucket = self.occupancy.buckets[tally][machine]
        return self.occupancy.count(tally, machine) - self._passing[_STOPPING, tally, bucket]

    def begin(self, replica: RolloutReplica, sign: int = 1) -> None:
        """Add a start to the wave with no check, or with -1 take the last one back."""
        self.occupancy.shift(replica, sign)
        self.availability.count_start(replica, sign)
        self._owe(replica, sign)
        self._pass(replica, _STARTING, sign)
        if sign > 0:
            self.wave.starts.append(replica)
            self._fresh.add(replica)
        else:
            self.wave.starts.pop()

    def end(self, replica: RolloutReplica, sign: int = 1) -> None:
        """As `begin`, for a stop. Its room is free only once the wave is closed."""
        self.availability.count_stop(replica, sign)
        self._owe(replica, -sign)
        self._pass(replica, _STOPPING, sign)
        if sign > 0:
            self.wave.stops.append(replica)
        else:
            self.wave.stops.pop()

    def mark(self) -> Mark:
        """Return the point that the open wave has reached."""
        return Mark(len(self.wave.starts), len(self.wave.stops))

    def undo(self, mark: Mark = _EMPTY_WAVE) -> None:
        """Take back the starts and stops since a mark, or all those of the open wave."""
        while len(self.wave.stops) > mark.stops:
            self.end(self.wave.stops[-1], -1)
        while len(self.wave.starts) > mark.starts:
            self.begin(self.wave.starts[-1], -1)
        if mark == _EMPTY_WAVE:
            self._fresh.clear()

    def open_to(self, workload: int) -> Bools:
        """Return the machines that are on, and whose filters let a replica of the workload start."""
        access = self.problem.access[self.problem.profile[workload]]
        is_open: Bools = self.on & (access[self.target.candidates] == OPEN)
        return is_open

    def temporary_replica(self, workload: int, machine: int) -> RolloutReplica | None:
        """Return a replica that could pass through a machine on a detour, as far as filters and devices go."""
        problem = self.problem
        if not problem.workloads[workload].movable or not self._may_pass_through(workload, machine):
            return None
        if problem.access[problem.profile[workload], self.target.candidates[machine]] != OPEN:
            return None
        need = int(problem.gpu_need[workload])
        devices = best_fit(self.occupancy.loads[machine], need) if need else 0
        if devices is None:
            return None
        return RolloutReplica(workload, machine, devices)

    def _may_pass_through(self, workload: int, machine: int) -> bool:
        """What a detour leaves behind is never freed, so it must not be room that the end state needs."""
        if not self.availability.health.may_detour(workload, machine):
            return False
        demand = self.occupancy.demand(RolloutReplica(workload, machine))
        free, booked = self.occupancy.free[machine], self.booked[machine]
        return all(demand[each] <= max(0, free[each] - booked[each]) for each in self.occupancy.transient)

    def try_start(self, replica: RolloutReplica, *, detours: bool = False) -> bool:
        """Start a replica with the partners that it lacks, or nothing. Return whether it started.

        Args:
            replica: What to start.
            detours: Whether a partner may be a temporary replica.
        """
        if self.full or not self.on[replica.machine]:
            return False
        if not self.availability.may_start(replica.workload) or self.occupancy.obstacle(replica):
            return False
        mark = self.mark()
        self.begin(replica)
        affinities = self.occupancy.rows[replica.workload].affinities
        if self.occupancy.skews.hold(replica.workload) and all(
            self._provide_partner(affinity, replica.machine, detours) for affinity in affinities
        ):
            return True
        self.undo(mark)
        return False

    def _provide_partner(self, affinity: AffinityRow, machine: int, detours: bool) -> bool:
        """See that a partner runs in a machine's domain, starting one if none will stay."""
        if self._lasting(affinity.partners, machine):
            return True
        partners = self.waiting_partners(affinity, machine)
        if detours:
            partners = chain(partners, self._temporary_partners(affinity, machine))
        return any(self.try_start(partner, detours=detours) for partner in partners)

    def waiting_partners(self, affinity: AffinityRow, machine: int) -> Iterator[RolloutReplica]:
        """Yield the partners that have yet to start in a machine's domain."""
        for partner in affinity.rule.partners:
            yield from self.beside(self.to_come(partner), affinity.partners, machine)

    def _temporary_partners(self, affinity: AffinityRow, machine: int) -> Iterator[RolloutReplica]:
        buckets = self.occupancy.buckets[affinity.partners]
        near = [machine]
        if affinity.rule.over != "machine":
            near += [other for other, bucket in enumerate(buckets) if bucket == buckets[machine]][:_PARTNER_TRIES]
        for partner in affinity.rule.partners:
            if self.workload_of[partner] == partner and not self.problem.is_daemon[partner]:
                yield from filter(None, (self.temporary_replica(partner, other) for other in near))

    def orphaned(self, replica: RolloutReplica) -> AffinityRow | None:
        """Return an affinity that the stops in this wave leave unmet where this replica was."""
        # What is on a machine that is down has served nobody since.
        if replica.machine in self.availability.health.down:
            return None
        for affinity in self.needed_by.get(replica.workload, ()):
            bucket = self.occupancy.buckets[affinity.partners][replica.machine]
            not_yet_up = self._passing[_STARTING, affinity.partners, bucket]
            gone = self._lasting(affinity.partners, replica.machine) <= not_yet_up
            if bucket != OUTSIDE and gone and self._lasting(affinity.own, replica.machine):
                return affinity
        return None

    def dependant(self, affinity: AffinityRow, machine: int) -> RolloutReplica | None:
        """Return a replica with this affinity, beside this machine, that is to leave."""
        buckets = self.occupancy.buckets[affinity.own]
        for backlog in filter(None, map(self.excess.get, self._dependants[id(affinity)])):
            for replica, count in backlog.items():
                if count > 0 and buckets[replica.machine] == buckets[machine]:
                    return replica
        return None

    def _first_alike(self, replica: RolloutReplica) -> RolloutReplica:
        """A stop does not say which of a machine's outdated replicas it means, so they stop as they are listed."""
        if replica.old == CURRENT:
            return replica
        alike = (each for each in self.leavers[replica.machine] if each._replace(old=replica.old) == replica)
        return min((each for each in alike if each.old != CURRENT), default=replica)

    def try_stop(self, replica: RolloutReplica) -> bool:
        """Stop a replica together with the leaving ones that need it, or nothing."""
        if self.full or replica in self._fresh or not self.availability.may_stop(replica):
            return False
        replica = self._first_alike(replica)
        mark = self.mark()
        self.end(replica)
        if not self.occupancy.skews.hold(replica.workload):
            self.undo(mark)
            return False
        while affinity := self.orphaned(replica):
            other = self.dependant(affinity, replica.machine)
            if other is None or not self.try_stop(other):
                self.undo(mark)
                return False
        return True

    def try_release(self, machine: int, daemons: list[RolloutReplica]) -> bool:
        """Release an empty machine ahead of time. If it has daemons, the wave has no starts or stops."""
        if self.full or self.target.on[machine] or not self.on[machine] or self.leavers[machine]:
            return False
        for daemon in daemons:
            self.occupancy.shift(daemon, -1)
        if any(map(self.orphaned, daemons)):
            for daemon in daemons:
                self.occupancy.shift(daemon, 1)
            return False
        self.on[machine] = False
        self.wave.releases.append(machine)
        return True

    def fence(self) -> list[int]:
        """Release the empty machines that are down, where a replacement waits for that. Return its workloads."""
        waiting = self.availability.unfenced
        return [each for machine in list(waiting) if self.try_release(machine, []) for each in waiting[machine]]

    def close(self) -> Wave:
        """Finish the wave, and begin the next."""
        wave, self.wave = self.wave, Wave()
        self.waves.append(wave)
        skews = self.occupancy.skews
        for replica in wave.starts if skews.counting else ():
            skews.mark_passing(replica, -1, starts=True)
        for replica in wave.stops:
            skews.mark_passing(replica, -1, starts=False)
            self.occupancy.vacate(replica)
        for machine in wave.releases:
            skews.release(machine)
        self.availability.close(wave.starts, wave.stops, wave.releases)
        self.on[wave.buys] = True
        self._passing.clear()
        self._fresh.clear()
        return wave
