"""Spread each quorum until no domain holds half of it."""

from collections import Counter

import numpy as np

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.replacement import KeepGoing

# The fewest members, and the fewest domains, with which a quorum can lose one and keep a majority.
SMALLEST_QUORUM = 3
_Domain = str | int | None


class _QuorumRepair:
    """Greedy repair: grow a quorum within its range where that is enough, or else move from its fullest domain."""

    def __init__(self, ledger: Ledger, over: str, workload: int) -> None:
        self._ledger = ledger
        self._over = over
        self._workload = workload

    def _domain(self, machine: int) -> _Domain:
        if self._over == "machine":
            return machine
        return self._ledger.problem.candidates[int(self._ledger.candidates[machine])].domain(self._over)

    def _counts(self) -> Counter[_Domain]:
        counts: Counter[_Domain] = Counter()
        for machine, count in self._ledger.machines_of[self._workload].items():
            counts[self._domain(machine)] += count
        return counts

    def _place_on_released(self, fit: FirstFit) -> bool:
        ledger = self._ledger
        price = ledger.problem.pricing.list_price[ledger.candidates]
        for machine in sorted(np.flatnonzero(~ledger.on).tolist(), key=lambda machine: price[machine]):
            with Transaction(ledger) as trial:
                if ledger.switch_on(machine) and fit.place_one(self._workload):
                    trial.commit()
                    return True
        return False

    def _place(self, size: int) -> bool:
        """Start one replica where it leaves its domain with under half of `size`, on a further machine if need be."""
        counts = self._counts()
        size = max(SMALLEST_QUORUM, size)

        def crowds(workload: int, machine: int) -> bool:
            return workload == self._workload and 2 * (counts[self._domain(machine)] + 1) >= size

        fit = FirstFit(self._ledger, vetoes=crowds)
        if fit.place_one(self._workload) or self._place_on_released(fit):
            return True
        return FirstFit(self._ledger, buy=True, vetoes=crowds).place_one(self._workload)

    def _last_replica_in(self, domain: _Domain) -> Replica:
        machines = [machine for machine in self._ledger.machines_of[self._workload] if self._domain(machine) == domain]
        return self._ledger.replicas_of(self._workload, machines[-1])[-1]

    def run(self) -> bool:
        """Return whether the quorum now keeps a majority after the loss of any domain."""
        ledger, workload = self._ledger, self._workload
        while True:
            fullest, most = next(iter(self._counts().most_common(1)), (None, 0))
            total = ledger.totals[workload]
            safe_size = 2 * most + 1
            if total >= safe_size:
                return True
            if safe_size <= ledger.problem.high[workload] and self._place(safe_size):
                continue
            if not total or ledger.problem.pinned[workload]:
                return False
            ledger.remove(*self._last_replica_in(fullest))
            if not self._place(total) or self._counts()[fullest] == most:
                return False


def spread_quorums(problem: Problem, rule: Survival, layout: Layout, keep_going: KeepGoing) -> Layout | None:
    """Return a layout with every quorum able to lose a domain, or None if no way was found. It is not audited.

    Args:
        problem: The rules.
        rule: Names the quorums, and what makes a domain.
        layout: The placement to start from.
        keep_going: Turns false when time is up.
    """
    if not rule.quorums:
        return layout
    ledger = Ledger(problem, layout)
    for workload in rule.quorums:
        if not keep_going() or not _QuorumRepair(ledger, rule.over, workload).run():
            return None
    return ledger.to_layout(release_empty=False)
