"""One round of maintenance: machines join it for as long as their replicas can move away or be spared."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from fleetplan.operations.maintain.causes import Hindrance
from fleetplan.operations.maintain.partners import Partners
from fleetplan.operations.maintain.position import Position
from fleetplan.operations.maintain.tolerance import votes_in
from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.ordering import bulk, in_placing_order
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.availability import Availability
from fleetplan.rollout.snapshot import RolloutReplica


class RoundBuilder:
    """Greedy packing of one round: a machine joins if each of its replicas may be down, or moves away by first fit.

    Args:
        problem: The rules.
        position: The fleet before the round.
        rank: For each declared machine, how late it is tried as a destination.
        fixed: Workloads that must not move in this round.

    Attributes:
        ledger: The placement during the round.
        machines: Those that have joined.
        down: By workload, the replicas that go down with them.
        availability: How many replicas are up meanwhile.
    """

    def __init__(self, problem: Problem, position: Position, rank: Ints, fixed: Collection[int]) -> None:
        self.problem = problem
        self.ledger = Ledger(problem, position.layout, end_state=False)
        for machine, held in position.left_behind.items():
            self.ledger.free[machine] -= held
        self.machines: list[int] = []
        self.down: Counter[int] = Counter()
        self.availability = Availability(problem, position.replicas, position.layout, position.unready, {})
        self._unready, self._rank, self._fixed = position.unready, rank, fixed
        self._groups_with_voter_down: set[str] = set()
        self._closed: set[int] = set()
        self._partners = Partners(self.ledger, self._closed)
        # The machine that is trying to join, and the replicas that are moving off it.
        self._joining = 0
        self._leaving: list[Replica] = []
        self._zones = problem.tallies.scope("zone").of_candidate
        self._is_open = np.ones(len(problem.candidates), dtype=np.bool_)
        self._fit = FirstFit(
            self.ledger, allowed=self._is_open, arrange=self._arrange, vetoes=self._clashes_with_itself
        )

    def has_voter_beside(self, machine: int) -> bool:
        """Tell whether a machine votes in a group that has a voter in this round already."""
        return votes_in(self.problem.candidates[machine]) in self._groups_with_voter_down

    @property
    def dark(self) -> list[int]:
        """The workloads that are up before the round, and not during it."""
        availability = self.availability
        return sorted(each for each in +self.down if availability.up_before[each] and not availability.up(each))

    def take(self, machine: int) -> Hindrance | None:
        """Add a machine to the round, or else say why not."""
        self._joining = machine
        if hindrance := self._clear(machine):
            return hindrance
        self.machines.append(machine)
        if group := votes_in(self.problem.candidates[machine]):
            self._groups_with_voter_down.add(group)
        return None

    def _clear(self, machine: int) -> Hindrance | None:
        # A replica that is down is no help in surviving a loss, so under `survive` all that can move do.
        spare_first = self.problem.survival is None
        blocker = self._empty(machine, spare_movable=spare_first)
        guests = self.ledger.guests[machine]
        if blocker is not None and any(self._may_spare(workload, machine) for workload in guests):
            blocker = self._empty(machine, spare_movable=not spare_first)
        return None if blocker is None else self._in_the_way(blocker)

    def _in_the_way(self, workload: int) -> Hindrance:
        resolved, availability = self.problem.workloads[workload], self.availability
        rule = availability.stop_barred_by(workload)
        not_down = "may have no replica down" if rule else "has no more replicas to spare"
        if rule == "disruption_budgets":
            not_down += f" under the budget of {availability.budgets[availability.spent_budget(workload) or 0].title}"
        if availability.health.not_up[workload]:
            not_down += " while some are not up"
        if not resolved.movable:
            return Hindrance("movable", f"{resolved.name} {not_down}, and it is not movable", resolved.name)
        reason = f"{resolved.name} {not_down}, and no safe move was found"
        return Hindrance(rule or "max_unavailable", reason, resolved.name)

    def _residents(self, machine: int) -> list[list[Replica]]:
        """Return a machine's replicas by workload, as they claim a budget: the immovable first, then the largest."""
        sizes = bulk(self.problem)

        def claim(replica: Replica) -> tuple[bool, float, int]:
            workload, _, _ = replica
            return self._may_move(workload), -sizes[workload], workload

        replicas = (replica for replica in self.ledger.replicas_on(machine) if not self.problem.is_daemon[replica[0]])
        return [list(alike) for _, alike in groupby(sorted(replicas, key=claim), key=itemgetter(0))]

    def _may_move(self, workload: int) -> bool:
        resolved = self.problem.workloads[workload]
        has_a_pace = resolved.max_surge or resolved.max_unavailable or self.availability.health.not_up[workload]
        return resolved.movable and bool(has_a_pace) and workload not in self._fixed

    def _empty(self, machine: int, *, spare_movable: bool) -> int | None:
        """Take a machine down, or change nothing and return a workload that is in the way.

        Args:
            machine: The machine.
            spare_movable: Whether replicas that could move use up a budget, rather than leave it to the others.
        """
        workloads = set(self.ledger.guests[machine])
        orphans_before = self._partners.orphans(workloads)
        with Transaction(self.ledger) as attempt:
            self._set_open(machine, False)
            self._leaving = []
            for replicas in self._residents(machine):
                for replica in self._not_spared(replicas, spare_movable):
                    self._leaving.append(replica)
                    self.ledger.remove(*replica)
            blocker = self._move_leaving()
            if blocker is None and (new_orphans := self._partners.orphans(workloads) - orphans_before):
                blocker, _ = min(new_orphans)
            if blocker is None:
                attempt.commit()
        return blocker

    def _set_open(self, machine: int, is_open: bool) -> None:
        self.ledger.on_rollback(self._set_open, machine, not is_open)
        self._is_open[machine] = is_open
        (self._closed.discard if is_open else self._closed.add)(machine)

    def _may_spare(self, workload: int, machine: int) -> bool:
        return not self.problem.is_daemon[workload] and self.availability.may_stop(RolloutReplica(workload, machine))

    def _not_spared(self, replicas: Sequence[Replica], spare_movable: bool) -> Sequence[Replica]:
        """Let some of one workload's replicas on a machine go down with it, and return the others."""
        workload, machine, _ = replicas[0]
        spare_any = spare_movable or not self._may_move(workload)
        replica, spared = RolloutReplica(workload, machine), 0
        with Transaction(self.ledger) as sparing:
            while spared < len(replicas) and self._may_spare(workload, machine):
                if not spare_any and self.availability.health.is_up(replica):
                    break
                self._count_down(replica, 1)
                spared += 1
            # A stop takes an unready replica first, so none can stay behind while another leaves.
            if spared < len(replicas) and self._unready[workload, machine]:
                return replicas
            sparing.commit()
        return replicas[spared:]

    def _count_down(self, replica: RolloutReplica, sign: int) -> None:
        self.ledger.on_rollback(self._count_down, replica, -sign)
        self.availability.count_stop(replica, sign)
        self.down[replica.workload] += sign

    def _move_leaving(self) -> int | None:
        """Place the replicas that were taken off the ledger. Return a workload for which that failed."""
        workloads = [workload for workload, _, _ in self._leaving]
        for workload in workloads:
            if not self._may_move(workload):
                return workload
        first = len(self._fit.placed)
        for workload in in_placing_order(self.problem, workloads):
            while self._surplus(workload) < 0:
                if not self._place_one(workload):
                    return workload
        # First fit brings partners along, but maintenance must add no replica.
        for workload, _, _ in self._fit.placed[first:]:
            if self._surplus(workload) > 0:
                return workload
        return None

    def _surplus(self, workload: int) -> int:
        return self.ledger.totals[workload] - len(self.problem.running[workload])

    def _place_one(self, workload: int) -> bool:
        """Prefer a place that keeps the spread, though a spread need hold only once all is over."""
        self.ledger.end_state = True
        placed = self._fit.place_one(workload)
        self.ledger.end_state = False
        return placed or self._fit.place_one(workload)

    def _lateness(self, machines: Ints) -> Ints:
        """Return how late each machine is tried as a destination."""
        return self._rank[machines]

    def _arrange(self, workload: int, machines: Ints) -> Iterable[int]:
        """A replica with siblings keeps to its zone if it can, lest the rounds gather them all in one."""
        keys = [self._lateness(machines)]
        if len(self.problem.running[workload]) > 1:
            keys.append((self._zones[self.ledger.candidates[machines]] != self._zones[self._joining]).astype(np.int64))
        return map(int, machines[np.lexsort(keys)])

    def _clashes_with_itself(self, workload: int, machine: int) -> bool:
        """Tell whether a replica that must start before the old one stops would break a limit meanwhile."""
        if self.problem.workloads[workload].max_unavailable:
            return False
        if all(limit.rule.over == "machine" for limit, _ in self.ledger.rows[workload].limits):
            return False
        old = next((replica for replica in self._leaving if replica[0] == workload), None)
        if old is None:
            return False
        with Transaction(self.ledger):
            self.ledger.add(*old)
            return any(isinstance(blocker, LimitRow) for blocker in self.ledger.blockers(workload, machine))
