"""Search through every order, for the deadlocks that greedy breaking leaves. On a tiny fleet it misses none."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from itertools import combinations, count, islice
from typing import NamedTuple

import numpy as np

from fleetplan.problem.devices import to_mask
from fleetplan.rollout.health import Condition
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot
from fleetplan.rollout.state import RolloutState
from fleetplan_models.quantities import WHOLE_GPU

# How many steps one search may look at.
_MOST_STEPS = 25_000
_MOST_WORKLOADS = 24
_MOST_MACHINES = 8
_MOST_WITH_ROOM = 2
_MOST_DEVICE_CHOICES = 8
# An action that is left counts as this many that were taken, which steers the search towards the end.
_HEURISTIC_WEIGHT = 2
_START, _STOP = 1, -1


class _Step(NamedTuple):
    """Replicas that start together or stop together."""

    sign: int
    replicas: tuple[RolloutReplica, ...]


class _Node(NamedTuple):
    """A point in the search: the difference from where it began, the sizes that quorums have reached, and health."""

    changes: tuple[tuple[RolloutReplica, int], ...]
    reached: tuple[tuple[int, int], ...]
    condition: Condition


class _Queued(NamedTuple):
    """A node that is yet to be expanded. The least estimate goes first, and then the earliest."""

    estimate: int
    ticket: int
    actions_taken: int
    actions_left: int
    node: _Node


def _workloads_near(state: RolloutState, blocked: list[RolloutReplica]) -> list[int]:
    """Return the workloads that the search may move, the nearest to the blocked starts first."""
    target = state.target
    machines = [start.machine for start in blocked]
    near = np.isin(target.machine, machines) | (len(target.machine) <= _MOST_WORKLOADS)
    workloads = [
        *(start.workload for start in blocked),
        *(leaver.workload for machine in machines for leaver in state.leavers[machine]),
        *(workload for workload, excess in state.excess.items() if excess),
        *target.workload[near & ~state.problem.is_daemon[target.workload]].tolist(),
    ]
    return list(dict.fromkeys(workloads))[:_MOST_WORKLOADS]


class _SearchSpace:
    """The safe steps around a deadlock. It moves the rollout's own state from node to node."""

    def __init__(self, state: RolloutState) -> None:
        self.state = state
        blocked = waiting(state)[:_MOST_MACHINES]
        self.workloads = _workloads_near(state, blocked)
        self.final: dict[int, Counter[RolloutReplica]] = defaultdict(Counter)
        rows = np.flatnonzero(np.isin(state.target.workload, self.workloads))
        for replica in Snapshot.of(state.target).replicas(rows):
            self.final[replica.workload][replica] += 1
        self.involved = {start.machine for start in blocked}
        for workload in self.workloads[:_MOST_MACHINES]:
            self.involved.update(replica.machine for replica in state.excess[workload])
        self.machines_of = {workload: self._detour_machines(workload) for workload in self.workloads}
        reached = state.availability.reached
        sizes = tuple((each, reached[each]) for each in self.workloads if each in reached)
        self.node = _Node((), sizes, state.availability.health.condition())
        self._leavers = {leaver for workload in self.workloads for leaver in state.to_leave(workload)}

    def _may_detour(self, workload: int) -> bool:
        """A node does not say what detours have left behind, so those of a workload that leaves anything are out."""
        return self.state.problem.workloads[workload].movable and not self.state.occupancy.leaves_behind(workload)

    def _may_step_aside(self, replica: RolloutReplica) -> bool:
        """A replica of the end state is left alone if it is not up, or may be an old one that a job leaves."""
        problem, health = self.state.problem, self.state.availability.health
        if problem.fleet.job and problem.workloads[replica.workload].spec.outdated:
            return False
        return replica.machine not in health.down and not health.has_staying_unready(replica.workload, replica.machine)

    def _has_room(self, workload: int, machine: int) -> bool:
        temporary = self.state.temporary_replica(workload, machine)
        return temporary is not None and not self.state.occupancy.obstacle(temporary)

    def _detour_machines(self, workload: int) -> list[int]:
        """Return the machines for temporary replicas: those with room now, and those where room may come."""
        if not self._may_detour(workload):
            return []
        allowed: list[int] = np.flatnonzero(self.state.open_to(workload)).tolist()
        if len(allowed) <= _MOST_MACHINES:
            return allowed
        with_room = (machine for machine in allowed if self._has_room(workload, machine))
        return [*islice(with_room, _MOST_WITH_ROOM), *sorted(self.involved.intersection(allowed))[:_MOST_MACHINES]]

    def go_to(self, node: _Node) -> None:
        """Put the rollout's state at a node."""
        changes = Counter(dict(node.changes))
        changes.subtract(dict(self.node.changes))
        for replica, change in changes.items():
            for _ in range(abs(change)):
                self.state.shift(replica, _START if change > 0 else _STOP, is_leaver=replica in self._leavers)
        self.state.availability.restore(dict(node.reached), node.condition)
        self.node = node

    def _temporary_replicas(self, workload: int) -> Iterator[RolloutReplica]:
        problem = self.state.problem
        wanted = math.ceil(problem.gpu_need[workload] / WHOLE_GPU)
        for machine in self.machines_of[workload]:
            if not self.state.availability.health.may_detour(workload, machine):
                continue
            devices = range(problem.gpu_count[self.state.target.candidates[machine]])
            for choice in islice(combinations(devices, wanted), _MOST_DEVICE_CHOICES):
                yield RolloutReplica(workload, machine, to_mask(choice))

    def _starts(self, workload: int) -> Iterable[RolloutReplica]:
        """Return the starts to try: those of the end state, and detours."""
        if not self.state.availability.may_start(workload):
            return ()
        starts = self.state.to_come(workload)
        return dict.fromkeys([*starts[:_MOST_MACHINES], *self._temporary_replicas(workload)])

    def _stops(self, workload: int) -> Iterable[RolloutReplica]:
        """Return the stops to try: leavers, and replicas of the end state that could step aside for a while."""
        state = self.state
        if state.availability.stop_barred_by(workload) and not state.availability.health.not_up.get(workload):
            return ()
        stops = state.to_leave(workload)[:_MOST_MACHINES]
        if self._may_detour(workload):
            staying = [replica for replica, final in self.final[workload].items() if final + state.owed(replica) > 0]
            staying.sort(key=lambda replica: replica.machine not in self.involved)
            stops += islice(filter(self._may_step_aside, staying), _MOST_MACHINES)
        return dict.fromkeys(stops)

    def steps(self) -> Iterator[tuple[_Step, int]]:
        """Yield each safe step from here, with the number of actions that would be left after it."""
        state = self.state
        for workload in self.workloads:
            starts, stops = self._starts(workload), self._stops(workload)
            for replica in starts:
                if state.try_start(replica, detours=True):
                    yield _Step(_START, tuple(state.wave.starts)), state.actions_left
                    state.undo()
            for replica in stops:
                if state.try_stop(replica):
                    yield _Step(_STOP, tuple(state.wave.stops)), state.actions_left
                    state.undo()

    def after(self, step: _Step) -> _Node:
        """Return the node that a step leads to, while that step is in the open wave."""
        availability = self.state.availability
        changes = dict(self.node.changes)
        for replica in step.replicas:
            changes[replica] = changes.get(replica, 0) + step.sign
        reached = tuple((quorum, max(size, availability.size_of_quorum(quorum))) for quorum, size in self.node.reached)
        differences = sorted((replica, change) for replica, change in changes.items() if change)
        return _Node(tuple(differences), reached, availability.health.condition())


def _join_open_wave(state: RolloutState, step: _Step) -> bool:
    """Add a step to the open wave if it is safe there, just as it is. Return whether it was."""
    # A start and a stop of one replica would not say which came first.
    if not set(step.replicas).isdisjoint(state.wave.stops):
        return False
    mark = state.mark()
    if step.sign == _START:
        state.try_start(step.replicas[0], detours=True)
    else:
        state.try_stop(step.replicas[0])
    if (*state.wave.starts[mark.starts :], *state.wave.stops[mark.stops :]) == step.replicas:
        return True
    state.undo(mark)
    return False


def _play(state: RolloutState, steps: list[_Step]) -> None:
    """Carry steps out in their order, as many in a wave as are safe together."""
    for step in steps:
        if _join_open_wave(state, step):
            continue
        if state.wave:
            state.close()
        act = state.begin if step.sign == _START else state.end
        for replica in step.replicas:
            act(replica)
    state.close()


def _path_to(node: _Node, came_by: dict[_Node, tuple[_Node, _Step] | None]) -> list[_Step]:
    steps = []
    while link := came_by[node]:
        node, step = link
        steps.append(step)
    return steps[::-1]


def resolve_deadlock(
    state: RolloutState, most_left: int, go_on: Callable[[], bool], fewer_than: float = math.inf
) -> bool:
    """Add waves by weighted A* search over single steps, or change nothing. Return whether waves were added.

    Args:
        state: A rollout with no action in its open wave.
        most_left: The most starts and stops that may remain afterwards.
        go_on: Asked at each node whether there is still time.
        fewer_than: The starts and stops that it takes and leaves must be fewer than this.
    """
    space = _SearchSpace(state)
    root = space.node
    tickets = count()
    came_by: dict[_Node, tuple[_Node, _Step] | None] = {root: None}
    frontier = [_Queued(0, next(tickets), 0, state.actions_left, root)]
    looked_at = 0
    while frontier and looked_at < _MOST_STEPS and go_on():
        current = heappop(frontier)
        if current.actions_left <= most_left:
            space.go_to(root)
            _play(state, _path_to(current.node, came_by))
            return True
        space.go_to(current.node)
        for step, left in space.steps():
            looked_at += 1
            successor, taken = space.after(step), current.actions_taken + len(step.replicas)
            if successor not in came_by and taken + left < fewer_than:
                came_by[successor] = current.node, step
                heappush(frontier, _Queued(taken + _HEURISTIC_WEIGHT * left, next(tickets), taken, left, successor))
    space.go_to(root)
    return False
