"""Rounds of maintenance for the machines in a given order, each with its waves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetplan.operations.maintain.causes import UNORDERED, UNSURVIVED, Hindrance
from fleetplan.operations.maintain.position import Position
from fleetplan.operations.maintain.replacement import ReplacingRound
from fleetplan.operations.maintain.round import RoundBuilder
from fleetplan.operations.maintain.schedule import Leg, Schedule, ScheduledRound
from fleetplan.operations.maintain.searches import drained_by_search, survives_without
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, name_machines
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.rollout.downtime import Replay
from fleetplan.rollout.order import Route, buying_waves, order
from fleetplan.rollout.snapshot import difference
from fleetplan.rollout.state import RolloutState

# A round is closed after this many machines in a row could not join it.
_PATIENCE = 64


def _destination_rank(problem: Problem, waiting: Sequence[int]) -> Ints:
    """Send replicas to machines that are done, or else to those whose round is furthest off."""
    rank = np.arange(problem.declared) - problem.declared
    rank[waiting] = np.arange(len(waiting))[::-1]
    return rank


@dataclass
class Scheduler:
    """Greedy scheduling: each round takes as many machines as it can, and half as many if the result is refused.

    Attributes:
        problem: The rules of the job.
        run: The options, and the time.
        max_down: The most machines in one round.
        replace: Whether the machines are replaced, rather than taken down and brought back.
        one_way: Whether each round must leave a valid end state, since there is no way back from it.
    """

    problem: Problem
    run: PlanRun
    max_down: int
    replace: bool
    one_way: bool

    @cached_property
    def first(self) -> Position:
        """The fleet as it stands."""
        return Position.first(self.problem)

    def schedule(self, machines: Sequence[int]) -> Schedule | None:
        """Give rounds to some machines, which try to join one in this order. Return None if time runs out."""
        found, waiting = Schedule(self.first), list(machines)
        while waiting:
            outcome = self._next_round(found.end, waiting)
            if not self.run.clock.left:
                return None
            if not isinstance(outcome, ScheduledRound):
                found.skipped = outcome
                break
            found.rounds.append(outcome)
            taken = set(outcome.machines)
            waiting = [machine for machine in waiting if machine not in taken]
        return found

    def search_for_skipped(self, found: Schedule) -> None:
        """Give a round of its own to each skipped machine that `drain` can empty, so that the two agree."""
        hopeful = [machine for machine, hindrance in found.skipped.items() if hindrance.rule != "movable"]
        for done, machine in enumerate(hopeful):
            run = self.run.within(self.run.clock.left / (len(hopeful) - done))
            target = drained_by_search(self.problem, found.end, machine, run) if run.clock.left else None
            if target and not self._fault_in(target, [machine]) and isinstance(leg := self.leg(found.end, target), Leg):
                found.rounds.append(ScheduledRound([machine], leg))
                del found.skipped[machine]

    def _next_round(self, position: Position, waiting: Sequence[int]) -> ScheduledRound | dict[int, Hindrance]:
        """Return the next round or, if no machine can join one, what hinders each."""
        rank, most = _destination_rank(self.problem, waiting), self.max_down
        fixed: set[int] = set()
        refused: dict[int, Hindrance] = {}
        while self.run.clock.left:
            builder = (ReplacingRound if self.replace else RoundBuilder)(self.problem, position, rank, fixed)
            hindrances = self._fill(builder, [machine for machine in waiting if machine not in refused], most)
            if not builder.machines:
                return refused | hindrances
            target = builder.ledger.to_layout(release_empty=False)
            fault = self._fault_in(target, builder.machines)
            leg = None if fault else self.leg(position, target)
            if isinstance(leg, Leg):
                return ScheduledRound(builder.machines, leg, +builder.down, builder.dark)
            if leg and (more := _to_hold_still(leg, fixed)):
                fixed |= more
            elif len(builder.machines) > 1:
                most = len(builder.machines) // 2
            else:
                refused[builder.machines[0]], most = fault or UNORDERED, self.max_down
        return refused

    def _fill(self, builder: RoundBuilder, waiting: Sequence[int], most: int) -> dict[int, Hindrance]:
        """Fill a round. Return what hindered each machine that failed to join."""
        hindrances = {}
        failures_in_a_row = 0
        for machine in waiting:
            is_closed = len(builder.machines) >= most or (failures_in_a_row >= _PATIENCE and builder.machines)
            if is_closed or not self.run.clock.left:
                break
            if builder.has_voter_beside(machine):
                continue
            if hindrance := builder.take(machine):
                failures_in_a_row += 1
                hindrances[machine] = hindrance
            else:
                failures_in_a_row = 0
        return hindrances

    @cached_property
    def _can_audit(self) -> bool:
        return audit(self.problem, self.first.layout).broken is None

    def _fault_in(self, target: Layout, machines: Sequence[int]) -> Hindrance | None:
        if self.one_way and self._can_audit:
            broken, goals = audit(self.problem, target)
            if broken:
                return Hindrance(broken.rule, f"its moves would break {broken.rule} for good", broken.workload)
            if goals.get("risk"):
                return Hindrance("risk", "its moves would leave a workload less resilient for good")
        if self.problem.survival and not survives_without(self.problem, target, machines, self.run.clock):
            return UNSURVIVED
        return None

    def leg(self, position: Position, target: Layout, *, thorough: bool = False) -> Leg | RolloutState:
        """Return the way from a position to a placement, or else where it sticks."""
        problem, max_parallel = self.problem, self.run.options.max_parallel
        origin, outset = position.once_bought(problem, target)
        route = order(
            problem,
            target,
            origin=origin,
            outset=outset,
            max_parallel=max_parallel,
            go_on=lambda: self.run.clock.left > 0,
            thorough=thorough,
        )
        if not isinstance(route, Route):
            return route
        route = route._replace(waves=[*buying_waves(position.new_machines(target), max_parallel), *route.waves])
        replay = Replay(problem, route, position.unready)
        downtime = list(replay.downtimes(name_machines(problem, target.candidates.tolist())[0]))
        end = position.after(problem, route, replay.health.unready())
        moves = sum(count for count in difference(problem, origin, target).values() if count > 0)
        return Leg(end, route.waves, moves, downtime)


def _to_hold_still(stuck: RolloutState, fixed: set[int]) -> set[int]:
    """Return more workloads to fix in place: those that are stuck, or if they are fixed already, all that changed."""
    unfinished = {workload for workload, excess in stuck.excess.items() if excess}
    changed = {replica.workload for replica in difference(stuck.problem, stuck.origin, stuck.target)}
    return (unfinished - fixed) or (changed - fixed)
