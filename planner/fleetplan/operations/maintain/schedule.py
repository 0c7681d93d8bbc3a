"""Rounds of maintenance for the machines in a given order, each with its waves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fleetplan.operations.maintain.round import Gathering
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route, order
from fleetplan.rollout.snapshot import Snapshot, difference
from fleetplan.rollout.state import Wave
from fleetplan.solve.clock import Clock

# A round is closed after this many machines in a row could not join it.
_PATIENCE = 64


@dataclass
class Turn:
    machines: list[int]
    waves: list[Wave]
    moves: int
    down: Counter[int]


@dataclass
class Schedule:
    end: Layout
    turns: list[Turn] = field(default_factory=list)
    # The machines that could not be taken down, each with a workload that was in the way.
    skipped: dict[int, int] = field(default_factory=dict)

    @property
    def merit(self) -> tuple[int, int, int]:
        return len(self.skipped), len(self.turns), sum(turn.moves for turn in self.turns)


def _gather(gathering: Gathering, waiting: Sequence[int], clock: Clock) -> dict[int, int]:
    """Fill a round. Return what was in the way of each machine that failed to join."""
    culprits, failures = {}, 0
    for machine in waiting:
        if not clock.left or (failures >= _PATIENCE and gathering.machines):
            break
        if not gathering.has_voter_beside(machine):
            culprit = gathering.take(machine)
            failures = 0 if culprit is None else failures + 1
            if culprit is not None:
                culprits[machine] = culprit
    return culprits


def schedule(
    problem: Problem, first: Layout, machines: Sequence[int], cap: int | None, clock: Clock
) -> Schedule | None:
    """Make each round as large as it can be. Return None if time runs out."""
    found, waiting, fixed = Schedule(first), list(machines), set[int]()
    while waiting:
        # Replicas go to machines that are done, or else to those whose turn is furthest off.
        rank = np.arange(problem.declared) - problem.declared
        rank[waiting] = np.arange(len(waiting))[::-1]
        gathering = Gathering(Ledger(problem, found.end, end_state=False), rank, fixed)
        culprits = _gather(gathering, waiting, clock)
        if not clock.left:
            return None
        if not gathering.machines:
            found.skipped = culprits
            break
        origin, end = Snapshot.of(found.end), gathering.ledger.to_layout(release_empty=False)
        route = order(problem, end, origin=origin, max_parallel=cap, go_on=lambda: clock.left > 0, thorough=False)
        changes = difference(problem, origin, end)
        if not isinstance(route, Route):
            stuck = {workload for workload, mine in route.excess.items() if mine}
            fixed |= stuck - fixed or {piece.workload for piece in changes}
            continue
        moves = sum(count for count in changes.values() if count > 0)
        found.turns.append(Turn(sorted(gathering.machines), route.waves, moves, +gathering.down))
        taken = set(gathering.machines)
        found.end, waiting, fixed = end, [machine for machine in waiting if machine not in taken], set()
    return found
