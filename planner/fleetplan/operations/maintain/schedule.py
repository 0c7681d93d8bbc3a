"""Rounds of maintenance for the machines in a given order, each with its waves."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fleetplan.operations.maintain.round import RoundBuilder
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route, order
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot, difference
from fleetplan.rollout.state import RolloutState, Wave
from fleetplan.solve.clock import Clock

# A round is closed after this many machines in a row could not join it.
_PATIENCE = 64


@dataclass
class ScheduledRound:
    """Machines that are down together, the waves that clear them, and by workload the replicas that go down."""

    machines: list[int]
    waves: list[Wave]
    moves: int
    down: Counter[int]


class Objective(NamedTuple):
    """What schedules are compared by, in rank order. Lower is better."""

    skipped: int
    rounds: int
    moves: int


@dataclass
class Schedule:
    """Rounds, and the placement that the last one leaves."""

    end: Layout
    rounds: list[ScheduledRound] = field(default_factory=list)
    # The machines that could not be taken down, each with a workload that was in the way.
    skipped: dict[int, int] = field(default_factory=dict)

    @property
    def objective(self) -> Objective:
        """How good it is."""
        return Objective(len(self.skipped), len(self.rounds), sum(each.moves for each in self.rounds))

    @property
    def machines(self) -> set[int]:
        """The machines that have a round."""
        return {machine for each in self.rounds for machine in each.machines}


def _destination_rank(problem: Problem, waiting: Sequence[int]) -> Ints:
    """Send replicas to machines that are done, or else to those whose round is furthest off."""
    rank = np.arange(problem.declared) - problem.declared
    rank[waiting] = np.arange(len(waiting))[::-1]
    return rank


def _fill(builder: RoundBuilder, waiting: Sequence[int], clock: Clock) -> dict[int, int]:
    """Fill a round. Return the workload that was in the way of each machine that failed to join."""
    blockers = {}
    failures_in_a_row = 0
    for machine in waiting:
        if not clock.left or (failures_in_a_row >= _PATIENCE and builder.machines):
            break
        if builder.has_voter_beside(machine):
            continue
        blocker = builder.take(machine)
        if blocker is None:
            failures_in_a_row = 0
        else:
            failures_in_a_row += 1
            blockers[machine] = blocker
    return blockers


def _to_hold_still(stuck: RolloutState, changes: Collection[RolloutReplica], fixed: set[int]) -> set[int]:
    """Return more workloads to fix in place: those that are stuck, or if they are fixed already, all that changed."""
    unfinished = {workload for workload, excess in stuck.excess.items() if excess}
    return (unfinished - fixed) or {replica.workload for replica in changes}


def schedule(
    problem: Problem, first: Layout, machines: Sequence[int], max_parallel: int | None, clock: Clock
) -> Schedule | None:
    """Make each round as large as it can be. Return None if time runs out.

    Args:
        problem: The rules.
        first: The placement before the first round.
        machines: Those to take down, in the order in which they try to join a round.
        max_parallel: The most actions in one wave.
        clock: The time limit.
    """
    found = Schedule(first)
    waiting = list(machines)
    fixed: set[int] = set()
    while waiting:
        ledger = Ledger(problem, found.end, end_state=False)
        builder = RoundBuilder(ledger, _destination_rank(problem, waiting), fixed)
        blockers = _fill(builder, waiting, clock)
        if not clock.left:
            return None
        if not builder.machines:
            found.skipped = blockers
            break

        origin = Snapshot.of(found.end)
        end = ledger.to_layout(release_empty=False)
        changes = difference(problem, origin, end)
        route = order(
            problem, end, origin=origin, max_parallel=max_parallel, go_on=lambda: clock.left > 0, thorough=False
        )
        if not isinstance(route, Route):
            fixed |= _to_hold_still(route, changes, fixed)
            continue

        moves = sum(count for count in changes.values() if count > 0)
        found.rounds.append(ScheduledRound(sorted(builder.machines), route.waves, moves, +builder.down))
        found.end = end
        taken = set(builder.machines)
        waiting = [machine for machine in waiting if machine not in taken]
        fixed = set()
    return found
