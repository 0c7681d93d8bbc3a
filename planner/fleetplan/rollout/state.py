"""A rollout in progress. It takes only the actions that are safe in any order with the rest of their wave."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import add, sub

import numpy as np

from fleetplan.problem.devices import best_fit
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.problem.tallies import OUTSIDE, AffinityRow
from fleetplan.rollout.occupancy import RolloutOccupancy
from fleetplan.rollout.pace import Pace
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot

_PARTNER_TRIES = 8


@dataclass
class Wave:
    buys: list[int] = field(default_factory=list)
    starts: list[RolloutReplica] = field(default_factory=list)
    stops: list[RolloutReplica] = field(default_factory=list)
    releases: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.buys) + len(self.starts) + len(self.stops) + len(self.releases)


class RolloutState:
    def __init__(
        self,
        problem: Problem,
        origin: Snapshot,
        target: Layout,
        excess: Mapping[RolloutReplica, int],
        cap: int | None,
        wary: bool,
    ) -> None:
        self.problem, self.origin, self.target, self.cap = problem, origin, target, cap
        self.occupancy, self.pace = (
            RolloutOccupancy(problem, target.candidates, origin, wary=wary),
            Pace(problem, origin, target),
        )
        self.on = np.arange(len(target.candidates)) < problem.declared
        self.waves: list[Wave] = []
        self.wave = Wave()
        # Whether the time limit ended the sweep, rather than a knot.
        self.out_of_time = False
        # What is left to do, by workload: above 0 for pieces to stop, and below 0 for pieces to start.
        self.excess: dict[int, dict[RolloutReplica, int]] = defaultdict(dict)
        self.to_start = self.to_stop = self.unfinished = 0
        # For each machine: the pieces that are to leave it, and the room that those to come will take.
        self.leavers: dict[int, dict[RolloutReplica, None]] = defaultdict(dict)
        self.booked = [[0] * len(problem.resources)] * len(target.candidates)
        self.needed_by: dict[int, list[AffinityRow]] = defaultdict(list)
        for need in problem.tallies.affinities:
            for partner in need.rule.partners:
                self.needed_by[partner].append(need)
        # In this wave, by tally and bucket: the replicas that start (under 1) and that stop (under -1).
        self._passing: Counter[tuple[int, int, int]] = Counter()
        self._fresh: set[RolloutReplica] = set()
        for piece, count in excess.items():
            for _ in range(abs(count)):
                self._owe(piece, 1 if count > 0 else -1)
            if count > 0 and wary:
                self.occupancy.note_crowding(piece)

    def owed(self, piece: RolloutReplica) -> int:
        return self.excess[piece.workload].get(piece, 0)

    def _owe(self, piece: RolloutReplica, sign: int) -> None:
        mine = self.excess[piece.workload]
        self.unfinished += not mine
        if now := mine.get(piece, 0) + sign:
            mine[piece] = now
        else:
            del mine[piece]
            self.unfinished -= not mine
        if now < 0 or now - sign < 0:
            self.to_start -= sign
            self.booked[piece.machine] = list(
                map(sub if sign > 0 else add, self.booked[piece.machine], self.occupancy.demand(piece))
            )
        else:
            self.to_stop += sign
            if now:
                self.leavers[piece.machine][piece] = None
            else:
                del self.leavers[piece.machine][piece]

    def shift(self, piece: RolloutReplica, sign: int) -> None:
        """Put a replica in place or take it away, outside any wave and with no check."""
        self.occupancy.shift(piece, sign)
        self.pace.shift(piece.workload, sign)
        self._owe(piece, sign)

    @property
    def full(self) -> bool:
        return self.cap is not None and len(self.wave) >= self.cap

    def _pass(self, piece: RolloutReplica, way: int, sign: int) -> None:
        if self.needed_by:
            for tally, _ in self.problem.tallies.counting[piece.workload]:
                self._passing[way, tally, self.occupancy.buckets[tally][piece.machine]] += sign

    def _lasting(self, tally: int, machine: int) -> int:
        return self.occupancy.count(tally, machine) - self._passing[-1, tally, self.occupancy.buckets[tally][machine]]

    def begin(self, piece: RolloutReplica, sign: int = 1) -> None:
        """Add a start to the wave with no check, or with -1 take the last one back."""
        self.occupancy.shift(piece, sign)
        self.pace.started[piece.workload] += sign
        self._owe(piece, sign)
        self._pass(piece, 1, sign)
        if sign > 0:
            self.wave.starts.append(piece)
            self._fresh.add(piece)
        else:
            self.wave.starts.pop()

    def end(self, piece: RolloutReplica, sign: int = 1) -> None:
        """As `begin`, for a stop. Its room is free only once the wave is closed."""
        self.pace.count_stop(piece.workload, sign)
        self._owe(piece, -sign)
        self._pass(piece, -1, sign)
        if sign > 0:
            self.wave.stops.append(piece)
        else:
            self.wave.stops.pop()

    def mark(self) -> tuple[int, int]:
        return len(self.wave.starts), len(self.wave.stops)

    def undo(self, mark: tuple[int, int] = (0, 0)) -> None:
        while len(self.wave.stops) > mark[1]:
            self.end(self.wave.stops[-1], -1)
        while len(self.wave.starts) > mark[0]:
            self.begin(self.wave.starts[-1], -1)
        if mark == (0, 0):
            self._fresh.clear()

    def visitor(self, workload: int, machine: int) -> RolloutReplica | None:
        """Return a replica that could pass through a machine, as far as filters and devices go."""
        problem = self.problem
        if problem.access[problem.profile[workload], self.target.candidates[machine]] != OPEN:
            return None
        need = int(problem.gpu_need[workload])
        devices = best_fit(self.occupancy.loads[machine], need) if need else 0
        return (
            RolloutReplica(workload, machine, devices)
            if devices is not None and problem.workloads[workload].movable
            else None
        )

    def try_start(self, piece: RolloutReplica, *, detours: bool = False) -> bool:
        """Start a replica with the partners that it lacks, or nothing. With `detours`, a partner may be a visitor."""
        if (
            self.full
            or not self.on[piece.machine]
            or not self.pace.may_start(piece.workload)
            or self.occupancy.obstacle(piece)
        ):
            return False
        mark = self.mark()
        self.begin(piece)
        for need in self.occupancy.rows[piece.workload].affinities:
            partners = self._partners(need, piece.machine, detours)
            if not self._lasting(need.partners, piece.machine) and not any(
                self.try_start(p, detours=detours) for p in partners
            ):
                self.undo(mark)
                return False
        return True

    def _partners(self, need: AffinityRow, machine: int, detours: bool) -> Iterator[RolloutReplica]:
        buckets = self.occupancy.buckets[need.partners]
        for partner in need.rule.partners:
            yield from [
                p for p, count in self.excess[partner].items() if count < 0 and buckets[p.machine] == buckets[machine]
            ]
        for partner in need.rule.partners if detours else ():
            near = [machine]
            if need.rule.over != "machine":
                near += [other for other, bucket in enumerate(buckets) if bucket == buckets[machine]][:_PARTNER_TRIES]
            if not self.problem.is_daemon[partner]:
                yield from filter(None, (self.visitor(partner, other) for other in near))

    def orphaned(self, piece: RolloutReplica) -> AffinityRow | None:
        """Return a need that the stops in this wave leave unmet where this piece was."""
        for need in self.needed_by.get(piece.workload, ()):
            bucket = self.occupancy.buckets[need.partners][piece.machine]
            gone = self._lasting(need.partners, piece.machine) <= self._passing[1, need.partners, bucket]
            if bucket != OUTSIDE and gone and self._lasting(need.own, piece.machine):
                return need
        return None

    def dependant(self, need: AffinityRow, machine: int) -> RolloutReplica | None:
        """Return a replica with this need, beside this machine, that is to leave."""
        buckets, mine = self.occupancy.buckets[need.own], self.excess[need.rule.workload]
        return next((p for p, count in mine.items() if count > 0 and buckets[p.machine] == buckets[machine]), None)

    def try_stop(self, piece: RolloutReplica) -> bool:
        """Stop a replica together with the leaving ones that need it, or nothing."""
        if self.full or piece in self._fresh or self.pace.stop_barred_by(piece.workload):
            return False
        mark = self.mark()
        self.end(piece)
        while need := self.orphaned(piece):
            other = self.dependant(need, piece.machine)
            if other is None or not self.try_stop(other):
                self.undo(mark)
                return False
        return True

    def try_release(self, machine: int, daemons: list[RolloutReplica]) -> bool:
        """Release an empty machine ahead of time, as a wave's only kind of action, to be rid of its daemons."""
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

    def close(self) -> Wave:
        """Finish the wave, and begin the next."""
        wave, self.wave = self.wave, Wave()
        self.waves.append(wave)
        for piece in wave.stops:
            self.occupancy.shift(piece, -1)
        for workload in {piece.workload for piece in (*wave.starts, *wave.stops)}:
            self.pace.close(workload)
        self.on[wave.buys] = True
        self._passing.clear()
        self._fresh.clear()
        return wave
