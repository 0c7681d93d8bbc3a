"""Spread each quorum until no domain holds half of it."""

from collections import Counter

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.refill import KeepGoing


class _Spreader:
    def __init__(self, ledger: Ledger, over: str, workload: int) -> None:
        self._ledger, self._over, self._workload = ledger, over, workload

    def _domain(self, machine: int) -> str | int | None:
        candidate = self._ledger.problem.candidates[self._ledger.candidates[machine]]
        return machine if self._over == "machine" else candidate.domain(self._over)

    def _counts(self) -> Counter[str | int | None]:
        counts: Counter[str | int | None] = Counter()
        for machine, count in self._ledger.machines_of[self._workload].items():
            counts[self._domain(machine)] += count
        return counts

    def _place(self, size: int) -> bool:
        """Start one replica where it leaves its domain with under half of `size`, on a further machine if need be."""
        ledger, counts = self._ledger, self._counts()

        def crowds(workload: int, machine: int) -> bool:
            return workload == self._workload and 2 * (counts[self._domain(machine)] + 1) >= size

        if FirstFit(ledger, vetoes=crowds).place_one(self._workload):
            return True
        prices = ledger.problem.pricing.list_price
        for machine in sorted(
            (~ledger.on).nonzero()[0].tolist(), key=lambda machine: prices[ledger.candidates[machine]]
        ):
            if ledger.switch_on(machine) and FirstFit(ledger, vetoes=crowds).place_one(self._workload):
                return True
            ledger.switch_off(machine)
        return FirstFit(ledger, buy=True, vetoes=crowds).place_one(self._workload)

    def _replicas_in(self, domain: str | int | None) -> list[Replica]:
        machines = [machine for machine in self._ledger.machines_of[self._workload] if self._domain(machine) == domain]
        return [each for machine in machines for each in self._ledger.replicas_on(machine) if each[0] == self._workload]

    def mend(self) -> bool:
        """Grow the quorum within its range where that is enough, and otherwise move its replicas."""
        ledger, workload = self._ledger, self._workload
        high = int(ledger.problem.high[workload])
        while True:
            fullest, most = next(iter(self._counts().most_common(1)), (None, 0))
            total = ledger.totals[workload]
            if 2 * most < total:
                return True
            if 2 * most < high and self._place(max(3, 2 * most + 1)):
                continue
            if not total or ledger.problem.pinned[workload]:
                return False
            ledger.remove(*self._replicas_in(fullest)[-1])
            if not self._place(max(3, total)) or self._counts()[fullest] == most:
                return False


def spread_quorums(problem: Problem, rule: Survival, layout: Layout, keep_going: KeepGoing) -> Layout | None:
    """Return the layout with every quorum able to lose a domain, or None if no way was found. It is not audited."""
    if not rule.quorums:
        return layout
    ledger = Ledger(problem, layout)
    if all(keep_going() and _Spreader(ledger, rule.over, workload).mend() for workload in rule.quorums):
        return ledger.to_layout(release_empty=False)
    return None
