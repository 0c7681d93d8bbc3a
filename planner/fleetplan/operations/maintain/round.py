"""One round of maintenance: machines join it for as long as their replicas can move away or be spared."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import AffinityRow, LimitRow
from fleetplan_models.resolved import ResolvedMachine


def votes_in(machine: ResolvedMachine) -> str | None:
    """A member of a group is a voter unless it says otherwise."""
    return None if machine.sovereign_role == "non-voter" else machine.sovereign_group


def may_be_down(problem: Problem, workload: int) -> int:
    """Return how many of a workload's replicas may be down at once, shared budgets aside."""
    each, live = problem.workloads[workload], len(problem.running[workload])
    return min(each.max_unavailable, int(2 * (live - 1) > live)) if each.spec.quorum else each.max_unavailable


class Gathering:
    """`rank` orders the machines that replicas move to, and the workloads in `fixed` do not move."""

    def __init__(self, ledger: Ledger, rank: Ints, fixed: Collection[int]) -> None:
        self.ledger, self.problem, self._fixed = ledger, ledger.problem, fixed
        self.machines: list[int] = []
        self.down: Counter[int] = Counter()
        self._voting: set[str] = set()
        self._open = np.ones(len(self.problem.candidates), dtype=np.bool_)
        self._leaving: list[Replica] = []

        def arrange(_: int, machines: Ints) -> Iterable[int]:
            return map(int, machines[np.argsort(rank[machines])])

        self._fit = FirstFit(ledger, allowed=self._open, arrange=arrange, vetoes=self._clashes_with_itself)
        index = self.problem.fleet.workload_index
        budgets = self.problem.fleet.spec.disruption_budgets
        self._budgets = [({index[name] for name in budget.workloads}, budget.max_unavailable) for budget in budgets]
        self._needs: dict[int, list[AffinityRow]] = {}
        for need in self.problem.tallies.affinities:
            for workload in (need.rule.workload, *need.rule.partners):
                self._needs.setdefault(workload, []).append(need)

    def may_move(self, workload: int) -> bool:
        each = self.problem.workloads[workload]
        return each.movable and workload not in self._fixed and bool(each.max_surge or each.max_unavailable)

    def _clashes_with_itself(self, workload: int, machine: int) -> bool:
        """Tell whether a replica that must start before the old one stops would break a limit meanwhile."""
        wide = any(limit.rule.over != "machine" for limit, _ in self.ledger.rows[workload].limits)
        old = next((each for each in self._leaving if each[0] == workload), None) if wide else None
        if old is None or self.problem.workloads[workload].max_unavailable:
            return False
        self.ledger.add(*old)
        clash = any(isinstance(blocker, LimitRow) for blocker in self.ledger.blockers(workload, machine))
        self.ledger.remove(*old)
        return clash

    def _spare(self, workload: int) -> bool:
        if self.down[workload] >= may_be_down(self.problem, workload):
            return False
        shared = (
            sum(self.down[each] for each in members) < most for members, most in self._budgets if workload in members
        )
        if enough := all(shared):
            self.down[workload] += 1
        return enough

    def _lonely(self, workloads: Iterable[int]) -> set[tuple[int, int]]:
        """Return the replicas that are up while their partner is not, among those tied to these workloads."""
        ledger, found = self.ledger, set()
        for need in (need for workload in workloads for need in self._needs.get(workload, ())):
            up = (
                machine
                for partner in need.rule.partners
                for machine in ledger.machines_of[partner]
                if self._open[machine]
            )
            served = {ledger.bucket(need.partners, machine) for machine in up}
            needers = (machine for machine in ledger.machines_of[need.rule.workload] if self._open[machine])
            found |= {
                (need.rule.workload, machine) for machine in needers if ledger.bucket(need.own, machine) not in served
            }
        return found

    def _rehouse(self, leaving: Sequence[Replica]) -> int | None:
        """Place replicas that were taken off the ledger. Return a workload that found no place."""
        ledger = self.ledger
        for workload, _, _ in sorted(
            leaving, key=lambda each: (not ledger.rows[each[0]].affinities, self._bulk(each[0]))
        ):
            while ledger.totals[workload] < len(self.problem.running[workload]):
                # A place that keeps the spread is best, but a spread need hold only once all is over.
                ledger.end_state = True
                placed = self._fit.place_one(workload)
                ledger.end_state = False
                if not placed and not self._fit.place_one(workload):
                    return workload
        return next(
            (each for each, _, _ in self._fit.placed if ledger.totals[each] > len(self.problem.running[each])), None
        )

    def _bulk(self, workload: int) -> list[int]:
        return [-int(self.problem.gpu_need[workload]), *(-self.problem.demand[workload]).tolist()]

    def _empty(self, machine: int, guests: Sequence[Replica], spare_movable: bool) -> int | None:
        workloads = set(self.ledger.guests[machine])
        lonely, spared = self._lonely(workloads), []
        self._open[machine], self._leaving, self._fit.placed = False, [], []
        for guest in guests:
            if (spare_movable or not self.may_move(guest[0])) and self._spare(guest[0]):
                spared.append(guest[0])
            else:
                self._leaving.append(guest)
                self.ledger.remove(*guest)
        culprit = next((each for each, _, _ in self._leaving if not self.may_move(each)), None)
        culprit = self._rehouse(self._leaving) if culprit is None else culprit
        culprit = min(self._lonely(workloads) - lonely, default=(None,))[0] if culprit is None else culprit
        if culprit is not None:
            self._fit.undo()
            for guest in self._leaving:
                self.ledger.add(*guest)
            self.down.subtract(spared)
            self._open[machine] = True
        return culprit

    def has_voter_beside(self, machine: int) -> bool:
        return votes_in(self.problem.candidates[machine]) in self._voting

    def take(self, machine: int) -> int | None:
        """Add a machine to the round. Return None, or else a workload that is in the way."""
        guests = [each for each in self.ledger.replicas_on(machine) if not self.problem.is_daemon[each[0]]]
        guests.sort(key=lambda each: (self.may_move(each[0]), self._bulk(each[0])))
        culprit = self._empty(machine, guests, spare_movable=True)
        if culprit is not None and any(may_be_down(self.problem, each[0]) for each in guests):
            culprit = self._empty(machine, guests, spare_movable=False)
        if culprit is None:
            self.machines.append(machine)
            if group := votes_in(self.problem.candidates[machine]):
                self._voting.add(group)
        return culprit
