"""Break a stall: send what stands in the way of a start on a detour, or let it go down where that is allowed."""

from collections import Counter
from functools import cached_property
from operator import add, le

import numpy as np

from fleetplan.problem.primitives import Resource
from fleetplan.problem.problem import OPEN
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.obstacles import column_of, in_the_way, waiting
from fleetplan.rollout.occupancy import Obstacle
from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.sweep import Sweep

# One detour unties a whole chain of waits, but at two waves a link. Past this many links another detour is made.
_CHAIN = 6
_TRIES_PER_MACHINE = 4
_PLACES_TRIED = 24
# Stalls in a row that may pass with no replica reaching its end.
_PATIENCE = 24


class DeadlockBreaker:
    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self.stage = sweep, sweep.stage
        self._fewest, self._idle = self.stage.to_start + 1, 0
        self._visited: set[tuple[int, int]] = set()

    @cached_property
    def _shape(self) -> list[int]:
        problem = self.stage.problem
        traits = np.column_stack([problem.demand, problem.profile, problem.gpu_need > 0])
        return list(np.unique(traits, axis=0, return_inverse=True)[1].ravel().tolist())

    def _may_leave(self, piece: RolloutReplica) -> bool:
        workload, pace = piece.workload, self.stage.pace
        hopeless = workload in self._homeless or self._shape[workload] in self._too_large or pace.started[workload]
        return not hopeless or not pace.stop_barred_by(workload)

    def __call__(self) -> bool:
        """Add actions to the wave. Return whether any were found."""
        stage, size = self.stage, len(self.stage.wave)
        self._idle = 0 if stage.to_start < self._fewest else self._idle + (not size)
        self._fewest = min(self._fewest, stage.to_start)
        if self._idle > _PATIENCE or (self.sweep.hold_back and not stage.to_stop):
            return False
        blocked = [(piece, obstacle) for piece in waiting(stage) if (obstacle := stage.occupancy.obstacle(piece))]
        if not size and self._release_early(blocked):
            return True
        shape = len(stage.booked), len(stage.problem.resources)
        self._free = np.array(stage.occupancy.free, dtype=np.int64).reshape(shape)
        self._slack = self._free - np.array(stage.booked, dtype=np.int64).reshape(shape)
        self._scale = 1 / np.maximum(1, stage.problem.demand.max(axis=0, initial=0))
        self._awaited = {(piece.workload, piece.machine) for piece, _ in blocked}
        # Room that no end state claims is tried first, since a visitor there is in nobody's way.
        for unclaimed, whole in ((True, True), (False, True), (True, False)):
            self._relieve([piece for piece, _ in blocked], unclaimed, whole)
            if len(stage.wave) > size:
                return True
        return False

    def _release_early(self, blocked: list[tuple[RolloutReplica, Obstacle]]) -> bool:
        stage, problem = self.stage, self.stage.problem
        wanted = {
            (obstacle.tally, stage.occupancy.buckets[obstacle.tally][piece.machine])
            for piece, obstacle in blocked
            if isinstance(obstacle, LimitRow) and not problem.daemons.keys().isdisjoint(obstacle.rule.members)
        }
        for machine in np.flatnonzero(stage.on & ~stage.target.on).tolist() if wanted else ():
            if any(stage.occupancy.buckets[tally][machine] == bucket for tally, bucket in wanted):
                rows = np.flatnonzero((stage.origin.machine == machine) & problem.is_daemon[stage.origin.workload])
                if len(rows):
                    stage.try_release(machine, list(stage.origin.pieces(rows)))
        return bool(stage.wave)

    def _relieve(self, blocked: list[RolloutReplica], unclaimed: bool, whole: bool) -> None:
        stage = self.stage
        # The workloads, and the shapes of replica, for which no place was found.
        self._homeless: set[int] = set()
        self._too_large: set[int] = set()
        # The workloads and machines that what has been done so far will set going.
        going = {piece.workload for piece in (*stage.wave.starts, *stage.wave.stops)}
        tries = Counter({piece.machine: _TRIES_PER_MACHINE for piece in stage.wave.stops})
        for start in blocked:
            if start.workload in going or tries[start.machine] >= _TRIES_PER_MACHINE or stage.full:
                continue
            tries[start.machine] += 1
            mark = stage.mark()
            evicted, cleared = self._clear(start, unclaimed, whole)
            if not cleared and (whole or not evicted):
                for visitor in stage.wave.starts[mark[0] :]:
                    self._book(visitor, -1)
                stage.undo(mark)
                continue
            self._visited.update(piece[:2] for piece in stage.wave.starts[mark[0] :])
            for piece in evicted:
                self.sweep.hurry(piece)
            link: RolloutReplica | None = start
            for _ in range(_CHAIN):
                if link is None or link.workload in going:
                    break
                going.add(link.workload)
                tries[link.machine] = _TRIES_PER_MACHINE
                link = self._next_link(link.workload)

    def _next_link(self, workload: int) -> RolloutReplica | None:
        """Return a start that could follow once this workload has started a replica and stopped another."""
        leaver, _ = self.sweep.next_stop(workload)
        if leaver is None:
            return None
        floor = self.stage.occupancy
        room = list(map(add, floor.free[leaver.machine], floor.demand(leaver)))
        return next((p for p in self.sweep.parked.get(leaver.machine, ()) if all(map(le, floor.demand(p), room))), None)

    def _clear(self, start: RolloutReplica, unclaimed: bool, whole: bool) -> tuple[list[RolloutReplica], bool]:
        """Evict leavers until a start would fit. Return them, and whether they are enough."""
        stage, floor = self.stage, self.stage.occupancy
        evicted: list[RolloutReplica] = []
        while True:
            for piece in evicted:
                floor.shift(piece, -1)
            obstacle, free = floor.obstacle(start), floor.free[start.machine]
            for piece in evicted:
                floor.shift(piece, 1)
            if obstacle is None:
                return evicted, bool(evicted)
            leavers = [p for p in in_the_way(stage, start, obstacle) if p not in evicted and self._may_leave(p)]
            if isinstance(obstacle, Resource):
                column = column_of(stage, obstacle)
                lacking = floor.demand(start)[column] - free[column]
                if whole and sum(floor.demand(piece)[column] for piece in leavers) < lacking:
                    return evicted, False
                # The smallest that is enough, and failing that the largest.
                gaps = {piece: floor.demand(piece)[column] - lacking for piece in leavers}
                leavers.sort(key=lambda piece: (gaps[piece] < 0, abs(gaps[piece])))
            chosen = next((p for p in leavers[:_PLACES_TRIED] if self._evict(p, start.machine, unclaimed)), None)
            if chosen is None:
                return evicted, False
            evicted.append(chosen)

    def _evict(self, piece: RolloutReplica, needed: int, unclaimed: bool) -> bool:
        stage = self.stage
        if stage.try_stop(piece):
            return True
        if piece.workload in self._homeless or stage.pace.started[piece.workload]:
            return False
        company = self._company(piece) if piece.workload in stage.needed_by else [piece]
        if company is None:
            return False
        mark = stage.mark()
        for leaver in reversed(company):
            covered = stage.pace.started[leaver.workload] or not stage.pace.stop_barred_by(leaver.workload)
            if not covered and not self._send_visitor(leaver.workload, needed, unclaimed):
                for visitor in stage.wave.starts[mark[0] :]:
                    self._book(visitor, -1)
                stage.undo(mark)
                return False
        return stage.mark() != mark

    def _company(self, piece: RolloutReplica) -> list[RolloutReplica] | None:
        """Return a leaver and those that must stop with it, or None if one that stays needs it."""
        stage, mark = self.stage, self.stage.mark()
        stage.end(piece)
        company, possible = [piece], True
        for leaver in company:
            while possible and (need := stage.orphaned(leaver)):
                if other := stage.dependant(need, leaver.machine):
                    stage.end(other)
                    company.append(other)
                else:
                    possible = False
        stage.undo(mark)
        return company if possible else None

    def _book(self, visitor: RolloutReplica, sign: int) -> None:
        self._free[visitor.machine] -= sign * self.stage.problem.demand[visitor.workload]
        self._slack[visitor.machine] -= sign * self.stage.problem.demand[visitor.workload]

    def _send_visitor(self, workload: int, needed: int, unclaimed: bool) -> bool:
        stage, problem = self.stage, self.stage.problem
        if not stage.pace.may_start(workload) or not problem.workloads[workload].movable:
            return False
        room = self._slack if unclaimed else self._free
        mask = stage.on & (problem.access[problem.profile[workload]][stage.target.candidates] == OPEN)
        for column, amount in enumerate(problem.demand[workload].tolist()):
            mask &= room[:, column] >= amount
        if problem.gpu_need[workload]:
            mask &= problem.gpu_count[stage.target.candidates] > 0
        machines = np.flatnonzero(mask)
        if not len(machines):
            self._too_large.add(self._shape[workload])
        # The snuggest place first, which keeps the large gaps for large replicas.
        tried, mark = 0, stage.mark()
        for machine in machines[np.argsort(room[machines] @ self._scale, kind="stable")].tolist():
            if machine == needed or (workload, machine) in self._visited or (workload, machine) in self._awaited:
                continue
            if visitor := stage.visitor(workload, machine):
                if stage.try_start(visitor, detours=True):
                    for started in stage.wave.starts[mark[0] :]:
                        self._book(started, 1)
                    return True
                if (tried := tried + 1) >= _PLACES_TRIED + stage.pace.live[workload]:
                    break
        self._homeless.add(workload)
        return False
