"""Search step by step through every order, for knots that the sweep cannot untie. On a tiny fleet it misses none."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from itertools import combinations, count, islice
from typing import NamedTuple

import numpy as np

from fleetplan.problem.devices import to_mask
from fleetplan.problem.problem import OPEN
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot
from fleetplan.rollout.state import RolloutState
from fleetplan_models.quantities import WHOLE_GPU

# How many steps one search may look at.
_MOST_STEPS = 25_000
_MOST_WORKLOADS = 24
_MOST_PLACES = 8
_MOST_DEVICE_CHOICES = 8


class _Step(NamedTuple):
    """Replicas that start together (1) or stop together (-1)."""

    sign: int
    pieces: tuple[RolloutReplica, ...]


class _State(NamedTuple):
    # The difference from where the search began, and the sizes that quorums have reached.
    changes: tuple[tuple[RolloutReplica, int], ...]
    reached: tuple[tuple[int, int], ...]


class _Search:
    def __init__(self, stage: RolloutState) -> None:
        self.stage = stage
        target, problem = stage.target, stage.problem
        blocked = waiting(stage)[:_MOST_PLACES]
        machines = [piece.machine for piece in blocked]
        near = np.isin(target.machine, machines) | (len(target.machine) <= _MOST_WORKLOADS)
        workloads = [
            *(piece.workload for piece in blocked),
            *(piece.workload for machine in machines for piece in stage.leavers[machine]),
            *(workload for workload, mine in stage.excess.items() if mine),
            *target.workload[near & ~problem.is_daemon[target.workload]].tolist(),
        ]
        self.workloads = list(dict.fromkeys(workloads))[:_MOST_WORKLOADS]
        self.final: dict[int, Counter[RolloutReplica]] = defaultdict(Counter)
        for piece in Snapshot.of(target).pieces(np.flatnonzero(np.isin(target.workload, self.workloads))):
            self.final[piece.workload][piece] += 1
        self.involved = {
            *machines,
            *(piece.machine for each in self.workloads[:_MOST_PLACES] for piece in stage.excess[each]),
        }
        self.machines_of = {workload: self._places(workload) for workload in self.workloads}
        quorums = stage.pace.reached
        self.state = _State((), tuple((each, quorums[each]) for each in self.workloads if each in quorums))

    def _places(self, workload: int) -> list[int]:
        """Return the machines for a workload's visitors: those with room now, and those where room may come."""
        stage, problem = self.stage, self.stage.problem
        if not problem.workloads[workload].movable:
            return []
        allowed = np.flatnonzero(
            stage.on & (problem.access[problem.profile[workload]][stage.target.candidates] == OPEN)
        )
        if len(allowed) <= _MOST_PLACES:
            return list(allowed.tolist())
        roomy = (p for p in allowed.tolist() if (v := stage.visitor(workload, p)) and not stage.occupancy.obstacle(v))
        return [*islice(roomy, 2), *sorted(self.involved.intersection(allowed.tolist()))[:_MOST_PLACES]]

    def go(self, state: _State) -> None:
        changes = Counter(dict(state.changes))
        changes.subtract(dict(self.state.changes))
        for piece, change in changes.items():
            for _ in range(abs(change)):
                self.stage.shift(piece, 1 if change > 0 else -1)
        self.stage.pace.reached.update(state.reached)
        self.state = state

    def _visitors(self, workload: int) -> Iterator[RolloutReplica]:
        problem = self.stage.problem
        wanted = -(-int(problem.gpu_need[workload]) // WHOLE_GPU)
        for machine in self.machines_of[workload]:
            choices = combinations(range(problem.gpu_count[self.stage.target.candidates[machine]]), wanted)
            yield from (
                RolloutReplica(workload, machine, to_mask(each)) for each in islice(choices, _MOST_DEVICE_CHOICES)
            )

    def steps(self) -> Iterator[tuple[_Step, int]]:
        """Yield each safe step from here, with the number of actions that would be left after it."""
        stage = self.stage
        for workload in self.workloads:
            mine = stage.excess[workload]
            starts, stops = ([piece for piece, n in mine.items() if n * sign > 0][:_MOST_PLACES] for sign in (-1, 1))
            if stage.problem.workloads[workload].movable:
                starts += self._visitors(workload)
                stayers = (piece for piece, n in self.final[workload].items() if n + stage.owed(piece) > 0)
                stops += islice(sorted(stayers, key=lambda piece: piece.machine not in self.involved), _MOST_PLACES)
            for piece in dict.fromkeys(starts) if stage.pace.may_start(workload) else ():
                if stage.try_start(piece, detours=True):
                    yield _Step(1, tuple(stage.wave.starts)), stage.to_start + stage.to_stop
                    stage.undo()
            for piece in dict.fromkeys(stops) if not stage.pace.stop_barred_by(workload) else ():
                if stage.try_stop(piece):
                    yield _Step(-1, tuple(stage.wave.stops)), stage.to_start + stage.to_stop
                    stage.undo()

    def after(self, step: _Step) -> _State:
        changes, pace = dict(self.state.changes), self.stage.pace
        for piece in step.pieces:
            changes[piece] = changes.get(piece, 0) + step.sign
        reached = tuple(
            (each, max(size, min(pace.live[each] + pace.started[each], self.final[each].total())))
            for each, size in self.state.reached
        )
        return _State(tuple(sorted(entry for entry in changes.items() if entry[1])), reached)


def _play(stage: RolloutState, steps: list[_Step]) -> None:
    """Carry steps out in their order, as many in a wave as are safe together."""
    for sign, pieces in steps:
        mark = stage.mark()
        # A start and a stop of one piece would not say which came first.
        clash = not set(pieces).isdisjoint(stage.wave.stops)
        took = not clash and (stage.try_start(pieces[0], detours=True) if sign > 0 else stage.try_stop(pieces[0]))
        if not took or (*stage.wave.starts[mark[0] :], *stage.wave.stops[mark[1] :]) != pieces:
            stage.undo(mark)
            if stage.wave:
                stage.close()
            for piece in pieces:
                (stage.begin if sign > 0 else stage.end)(piece)
    stage.close()


def resolve_deadlock(stage: RolloutState, most_left: int, go_on: Callable[[], bool]) -> bool:
    """Add waves after which at most `most_left` actions remain, or change nothing and return False."""
    search = _Search(stage)
    first, ticket = search.state, count()
    came_by: dict[_State, tuple[_State, _Step] | None] = {first: None}
    frontier = [(0, next(ticket), 0, stage.to_start + stage.to_stop, first)]
    looked_at = 0
    while frontier and looked_at < _MOST_STEPS and go_on():
        _, _, taken, left, state = heappop(frontier)
        if left <= most_left:
            steps = []
            while link := came_by[state]:
                state = link[0]
                steps.append(link[1])
            search.go(first)
            _play(stage, steps[::-1])
            return True
        search.go(state)
        for step, left in search.steps():
            looked_at += 1
            if (after := search.after(step)) not in came_by:
                came_by[after] = state, step
                heappush(
                    frontier, (taken + len(step.pieces) + 2 * left, next(ticket), taken + len(step.pieces), left, after)
                )
    search.go(first)
    return False
