"""Break a deadlock: send what stands in the way of a start on a detour, or let it go down where that is allowed."""

from collections import Counter
from functools import cached_property
from operator import add, le
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Ints, Resource
from fleetplan.rollout.early_releases import release_early
from fleetplan.rollout.obstacles import column_of, in_the_way, waiting
from fleetplan.rollout.occupancy import Obstacle
from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.state import Mark
from fleetplan.rollout.wave_builder import WaveBuilder

# One detour frees a whole chain of waits, but at two waves a link. Past this many links another detour is made.
_LONGEST_CHAIN = 6
_TRIES_PER_MACHINE = 4
_MOST_TRIES = 24
# Stalls in a row that may pass with no replica reaching its end.
_PATIENCE = 24


class _Tactic(NamedTuple):
    """How one pass over the blocked starts makes room."""

    # Whether temporary replicas take only room that the end state does not claim, where they are in nobody's way.
    unclaimed_only: bool
    # Whether evictions are kept even if they are not yet enough for the start.
    keep_partial: bool


_TACTICS = (
    _Tactic(unclaimed_only=True, keep_partial=False),
    _Tactic(unclaimed_only=False, keep_partial=False),
    _Tactic(unclaimed_only=True, keep_partial=True),
)


class DeadlockBreaker:
    """Greedy deadlock breaking: evict the leavers that block a start, covering each with a temporary replica.

    Args:
        builder: The wave builder that calls it at a stall.
    """

    def __init__(self, builder: WaveBuilder) -> None:
        self.builder = builder
        self.state = builder.state
        self._fewest_to_start = self.state.to_start + 1
        self._idle_stalls = 0
        # The workloads and machines of the detours so far. None is made twice.
        self._detours: set[tuple[int, int]] = set()
        self._tactic = _TACTICS[0]
        # In this pass: the workloads, and the shapes of replica, for which no machine was found.
        self._unplaceable: set[int] = set()
        self._too_large: set[int] = set()

    def __call__(self) -> bool:
        """Add actions to the open wave. Return whether any were found."""
        state = self.state
        size = len(state.wave)
        if not self._is_worth_trying():
            return False
        blocked = {start: obstacle for start in waiting(state) if (obstacle := state.occupancy.obstacle(start))}
        if not size and release_early(state, blocked):
            return True
        self._survey_room(blocked)
        for tactic in _TACTICS:
            self._unblock_all(blocked, tactic)
            if len(state.wave) > size:
                return True
        return not size and not self.builder.hold_back and self._stop_early(blocked)

    def _stop_early(self, blocked: dict[RolloutReplica, Obstacle]) -> bool:
        """Stop a leaver of each workload whose start has room, and waits only for that. Return whether any stopped."""
        state = self.state
        for workload in dict.fromkeys(start.workload for start in waiting(state) if start not in blocked):
            if not state.availability.may_start(workload):
                any(map(state.try_stop, state.to_leave(workload)))
        return bool(state.wave)

    def _is_worth_trying(self) -> bool:
        """Count this stall, and tell whether detours are still getting anywhere."""
        state = self.state
        if state.to_start < self._fewest_to_start:
            self._fewest_to_start = state.to_start
            self._idle_stalls = 0
        elif not state.wave:
            self._idle_stalls += 1
        only_held_back = self.builder.hold_back and not state.to_stop
        return self._idle_stalls <= _PATIENCE and not only_held_back

    def _survey_room(self, blocked: dict[RolloutReplica, Obstacle]) -> None:
        state = self.state
        shape = len(state.booked), len(state.problem.resources)
        self._free = np.array(state.occupancy.free, dtype=np.int64).reshape(shape)
        self._unclaimed = self._free - np.array(state.booked, dtype=np.int64).reshape(shape)
        self._scale = 1 / np.maximum(1, state.problem.demand.max(axis=0, initial=0))
        self._awaited = {(start.workload, start.machine) for start in blocked}

    @cached_property
    def _shape(self) -> list[int]:
        """For each workload, a number that it shares with those of the same size and filters."""
        problem = self.state.problem
        traits = np.column_stack([problem.demand, problem.profile, problem.gpu_need > 0])
        _, shapes = np.unique(traits, axis=0, return_inverse=True)
        return list(shapes.ravel().tolist())

    def _unblock_all(self, blocked: dict[RolloutReplica, Obstacle], tactic: _Tactic) -> None:
        """Make room for each blocked start that nothing in the open wave will set going."""
        state = self.state
        self._tactic = tactic
        self._unplaceable.clear()
        self._too_large.clear()
        going = set(state.wave.workloads)
        tries = Counter({replica.machine: _TRIES_PER_MACHINE for replica in state.wave.stops})
        for start in blocked:
            if start.workload in going or tries[start.machine] >= _TRIES_PER_MACHINE or state.full:
                continue
            tries[start.machine] += 1
            if self._unblock(start):
                self._follow_chain(start, going, tries)

    def _unblock(self, start: RolloutReplica) -> bool:
        """Evict what blocks one start, or change nothing. Return whether anything was evicted."""
        mark = self.state.mark()
        evicted, enough = self._make_room(start)
        if not evicted or not (enough or self._tactic.keep_partial):
            self._undo(mark)
            return False
        for temporary in self.state.wave.starts[mark.starts :]:
            self._detours.add((temporary.workload, temporary.machine))
        for leaver in evicted:
            self.builder.hurry(leaver)
        return True

    def _follow_chain(self, start: RolloutReplica, going: set[int], tries: Counter[int]) -> None:
        """Mark the workloads and machines that an unblocked start will set going, so that they get no detour."""
        link: RolloutReplica | None = start
        for _ in range(_LONGEST_CHAIN):
            if link is None or link.workload in going:
                return
            going.add(link.workload)
            tries[link.machine] = _TRIES_PER_MACHINE
            link = self._next_link(link.workload)

    def _next_link(self, workload: int) -> RolloutReplica | None:
        """Return a start that could follow once this workload has started a replica and stopped another."""
        leaver, _ = self.builder.next_stop(workload)
        if leaver is None:
            return None
        occupancy = self.state.occupancy
        room = list(map(add, occupancy.free[leaver.machine], occupancy.freed(leaver)))
        for start in self.builder.parked.get(leaver.machine, ()):
            if all(map(le, occupancy.demand(start), room)):
                return start
        return None

    def _make_room(self, start: RolloutReplica) -> tuple[list[RolloutReplica], bool]:
        """Evict leavers until a start would fit. Return them, and whether they are enough."""
        evicted: list[RolloutReplica] = []
        while True:
            obstacle, free = self._obstacle_without(start, evicted)
            if obstacle is None:
                return evicted, True
            for leaver in self._victims(start, obstacle, free, evicted)[:_MOST_TRIES]:
                if self._evict(leaver, start.machine):
                    evicted.append(leaver)
                    break
            else:
                return evicted, False

    def _obstacle_without(
        self, start: RolloutReplica, evicted: list[RolloutReplica]
    ) -> tuple[Obstacle | None, list[int]]:
        """Return what would still block a start once these have stopped, and the room that its machine would have."""
        occupancy = self.state.occupancy
        for leaver in evicted:
            occupancy.vacate(leaver)
        obstacle = occupancy.obstacle(start)
        free = occupancy.free[start.machine]
        for leaver in evicted:
            occupancy.vacate(leaver, -1)
        return obstacle, free

    def _victims(
        self, start: RolloutReplica, obstacle: Obstacle, free: list[int], evicted: list[RolloutReplica]
    ) -> list[RolloutReplica]:
        """Return the leavers to evict next, best first: the smallest that is enough, and failing that the largest."""
        state = self.state
        leavers = [each for each in in_the_way(state, start, obstacle) if each not in evicted and self._may_leave(each)]
        if not isinstance(obstacle, Resource):
            return leavers
        column = column_of(state, obstacle)
        lacking = state.occupancy.demand(start)[column] - free[column]
        sizes = {leaver: state.occupancy.demand(leaver)[column] for leaver in leavers}
        if not self._tactic.keep_partial and sum(sizes.values()) < lacking:
            return []
        return sorted(leavers, key=lambda leaver: (sizes[leaver] < lacking, abs(sizes[leaver] - lacking)))

    def _may_leave(self, leaver: RolloutReplica) -> bool:
        """Tell whether a leaver may stop now, or might once a temporary replica is up."""
        workload = leaver.workload
        availability = self.state.availability
        has_no_machine = workload in self._unplaceable or self._shape[workload] in self._too_large
        if has_no_machine or availability.started[workload]:
            return availability.may_stop(leaver)
        return True

    def _evict(self, leaver: RolloutReplica, avoid: int) -> bool:
        """Stop a leaver, or start the temporary replicas, off the machine `avoid`, that let it stop next."""
        state, availability = self.state, self.state.availability
        if state.try_stop(leaver):
            return True
        if leaver.workload in self._unplaceable or availability.started[leaver.workload]:
            return False
        mark = state.mark()
        for member in reversed(self._with_dependants(leaver)):
            covered = availability.started[member.workload] or availability.may_stop(member)
            if not covered and not self._start_temporary(member.workload, avoid):
                self._undo(mark)
                return False
        return state.mark() != mark

    def _with_dependants(self, leaver: RolloutReplica) -> list[RolloutReplica]:
        """Return a leaver and those that must stop with it, or nothing if one that stays needs it."""
        state = self.state
        group = [leaver]
        if leaver.workload not in state.needed_by:
            return group
        mark = state.mark()
        state.end(leaver)
        for member in group:
            while affinity := state.orphaned(member):
                dependant = state.dependant(affinity, member.machine)
                if dependant is None:
                    state.undo(mark)
                    return []
                state.end(dependant)
                group.append(dependant)
        state.undo(mark)
        return group

    def _book_since(self, mark: Mark, sign: int) -> None:
        """Take the room of the temporary replicas started since a mark, or with -1 give it back."""
        for temporary in self.state.wave.starts[mark.starts :]:
            demand = sign * self.state.problem.demand[temporary.workload]
            self._free[temporary.machine] -= demand
            self._unclaimed[temporary.machine] -= demand

    def _undo(self, mark: Mark) -> None:
        self._book_since(mark, -1)
        self.state.undo(mark)

    def _machines_with_room(self, workload: int) -> Ints:
        """Return the machines for a temporary replica, best fit first, which keeps large gaps for large replicas."""
        state, problem = self.state, self.state.problem
        room = self._unclaimed if self._tactic.unclaimed_only else self._free
        fits = state.open_to(workload)
        for column, amount in enumerate(problem.demand[workload].tolist()):
            fits &= room[:, column] >= amount
        if problem.gpu_need[workload]:
            fits &= problem.gpu_count[state.target.candidates] > 0
        machines = np.flatnonzero(fits)
        if not len(machines):
            self._too_large.add(self._shape[workload])
        return machines[np.argsort(room[machines] @ self._scale, kind="stable")]

    def _start_temporary(self, workload: int, avoid: int) -> bool:
        state = self.state
        if not state.availability.may_start(workload) or not state.problem.workloads[workload].movable:
            return False
        mark = state.mark()
        tries_left = _MOST_TRIES + state.availability.live[workload]
        for machine in self._machines_with_room(workload).tolist():
            if machine == avoid or (workload, machine) in self._detours or (workload, machine) in self._awaited:
                continue
            temporary = state.temporary_replica(workload, machine)
            if temporary is None or state.occupancy.skews.obstacle(workload, machine):
                continue
            if state.try_start(temporary, detours=True):
                self._book_since(mark, 1)
                return True
            tries_left -= 1
            if not tries_left:
                break
        self._unplaceable.add(workload)
        return False
