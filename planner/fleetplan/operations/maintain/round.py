"""One round of maintenance: machines join it for as long as their replicas can move away or be spared."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.operations.maintain.tolerance import may_be_down, votes_in
from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.ordering import bulk, in_placing_order
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Ints
from fleetplan.problem.rows import each_affinity
from fleetplan.problem.tallies import AffinityRow, LimitRow


class _SharedBudget(NamedTuple):
    """A disruption budget: at most `most` replicas of these workloads are down at once."""

    workloads: frozenset[int]
    most: int


class RoundBuilder:
    """Greedy packing of one round: a machine joins if each of its replicas may be down, or moves away by first fit.

    Args:
        ledger: The placement before the round. It becomes the placement during it.
        rank: For each machine, how late it is tried as a destination.
        fixed: Workloads that must not move in this round.

    Attributes:
        machines: Those that have joined.
        down: By workload, the replicas that go down with them.
    """

    def __init__(self, ledger: Ledger, rank: Ints, fixed: Collection[int]) -> None:
        self.ledger = ledger
        self.problem = problem = ledger.problem
        self.machines: list[int] = []
        self.down: Counter[int] = Counter()
        self._rank = rank
        self._fixed = fixed
        self._groups_with_voter_down: set[str] = set()
        self._is_up = np.ones(len(problem.candidates), dtype=np.bool_)
        # The replicas that are moving off the machine which is trying to join.
        self._leaving: list[Replica] = []
        self._fit = FirstFit(ledger, allowed=self._is_up, arrange=self._by_rank, vetoes=self._clashes_with_itself)
        index = problem.fleet.workload_index
        self._budgets = [
            _SharedBudget(frozenset(index[name] for name in budget.workloads), budget.max_unavailable)
            for budget in problem.fleet.spec.disruption_budgets
        ]
        self._affinities_of: dict[int, list[AffinityRow]] = defaultdict(list)
        for affinity in each_affinity(problem):
            for workload in (affinity.rule.workload, *affinity.rule.partners):
                self._affinities_of[workload].append(affinity)

    def has_voter_beside(self, machine: int) -> bool:
        """Tell whether a machine votes in a group that has a voter in this round already."""
        return votes_in(self.problem.candidates[machine]) in self._groups_with_voter_down

    def take(self, machine: int) -> int | None:
        """Add a machine to the round. Return None, or else a workload that is in the way."""
        residents = self._residents(machine)
        blocker = self._empty(machine, residents, spare_movable=True)
        if blocker is not None and any(may_be_down(self.problem, workload) for workload, _, _ in residents):
            blocker = self._empty(machine, residents, spare_movable=False)
        if blocker is not None:
            return blocker
        self.machines.append(machine)
        if group := votes_in(self.problem.candidates[machine]):
            self._groups_with_voter_down.add(group)
        return None

    def _residents(self, machine: int) -> list[Replica]:
        """Return a machine's replicas in the order of their claim on a budget: the immovable, then the largest."""
        sizes = bulk(self.problem)

        def claim(replica: Replica) -> tuple[bool, float]:
            workload, _, _ = replica
            return self._may_move(workload), -sizes[workload]

        replicas = self.ledger.replicas_on(machine)
        return sorted((replica for replica in replicas if not self.problem.is_daemon[replica[0]]), key=claim)

    def _may_move(self, workload: int) -> bool:
        resolved = self.problem.workloads[workload]
        has_a_pace = resolved.max_surge > 0 or resolved.max_unavailable > 0
        return resolved.movable and has_a_pace and workload not in self._fixed

    def _empty(self, machine: int, residents: Sequence[Replica], *, spare_movable: bool) -> int | None:
        """Take a machine down, or change nothing and return a workload that is in the way.

        Args:
            machine: The machine.
            residents: Its replicas.
            spare_movable: Whether replicas that could move use up a budget, rather than leave it to the others.
        """
        workloads = set(self.ledger.guests[machine])
        orphans_before = self._orphans(workloads)
        with Transaction(self.ledger) as attempt:
            self._set_up(machine, False)
            self._leaving = []
            for replica in residents:
                self._spare_or_remove(replica, spare_movable)
            blocker = self._move_leaving()
            if blocker is None and (new_orphans := self._orphans(workloads) - orphans_before):
                blocker, _ = min(new_orphans)
            if blocker is None:
                attempt.commit()
        return blocker

    def _set_up(self, machine: int, up: bool) -> None:
        self.ledger.on_rollback(self._set_up, machine, not up)
        self._is_up[machine] = up

    def _spare_or_remove(self, replica: Replica, spare_movable: bool) -> None:
        workload, _, _ = replica
        if (spare_movable or not self._may_move(workload)) and self._may_spare(workload):
            self.down[workload] += 1
            self.ledger.on_rollback(self.down.subtract, [workload])
        else:
            self._leaving.append(replica)
            self.ledger.remove(*replica)

    def _may_spare(self, workload: int) -> bool:
        """Tell whether one more replica may go down, within its own budget and those that it shares."""
        if self.down[workload] >= may_be_down(self.problem, workload):
            return False
        shared = (budget for budget in self._budgets if workload in budget.workloads)
        return all(sum(self.down[member] for member in budget.workloads) < budget.most for budget in shared)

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

    def _by_rank(self, _: int, machines: Ints) -> Iterable[int]:
        return map(int, machines[np.argsort(self._rank[machines])])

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

    def _up_machines_of(self, workload: int) -> Iterator[int]:
        return (machine for machine in self.ledger.machines_of[workload] if self._is_up[machine])

    def _without_partner(self, affinity: AffinityRow) -> Iterator[int]:
        """Yield the machines on which a workload is up with no partner up in the same domain."""
        served = {
            self.ledger.bucket(affinity.partners, machine)
            for partner in affinity.rule.partners
            for machine in self._up_machines_of(partner)
        }
        for machine in self._up_machines_of(affinity.rule.workload):
            if self.ledger.bucket(affinity.own, machine) not in served:
                yield machine

    def _orphans(self, workloads: Iterable[int]) -> set[tuple[int, int]]:
        """Return each workload and machine that lacks its partner, among those tied to these workloads."""
        return {
            (affinity.rule.workload, machine)
            for workload in workloads
            for affinity in self._affinities_of.get(workload, ())
            for machine in self._without_partner(affinity)
        }
