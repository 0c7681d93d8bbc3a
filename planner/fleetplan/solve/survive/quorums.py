"""Spread each quorum until no domain holds half of it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Loss, Survival
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.survival import SMALLEST_QUORUM, is_majority
from fleetplan.solve.survive.further_machines import place_on_further_machine
from fleetplan.solve.survive.replacer import KeepGoing

# Says whether a quorum must keep its majority through a loss.
_Binds = Callable[[Loss], bool]


class _QuorumRepair:
    """Greedy repair: grow a quorum within its range where that is enough, or else move from its fullest domain."""

    def __init__(self, ledger: Ledger, keys: Sequence[str], members: Sequence[int], binds: _Binds) -> None:
        self._ledger = ledger
        self._keys = keys
        self._members = members
        self._binds = binds

    def _losses(self, machine: int) -> Iterator[Loss]:
        candidate = self._ledger.problem.candidates[int(self._ledger.candidates[machine])]
        for key in self._keys:
            # A bought machine has no name yet.
            domain = candidate.domain(key) or (f"new {machine}" if key == "machine" else None)
            if domain and self._binds(Loss(key, domain)):
                yield Loss(key, domain)

    def _counts(self) -> Counter[Loss]:
        counts: Counter[Loss] = Counter()
        for member in self._members:
            for machine, count in self._ledger.machines_of[member].items():
                counts.update(dict.fromkeys(self._losses(machine), count))
        return counts

    def _place(self, workload: int, size: int) -> bool:
        """Start one replica where it leaves its domains with under half of `size`, on a further machine if need be."""
        counts = self._counts()
        size = max(SMALLEST_QUORUM, size)

        def crowds(newcomer: int, machine: int) -> bool:
            left = (size - counts[loss] - 1 for loss in self._losses(machine))
            return newcomer in self._members and not all(is_majority(others, size) for others in left)

        fit = FirstFit(self._ledger, vetoes=crowds)
        return fit.place_one(workload) or place_on_further_machine(fit, workload)

    def _grow(self, size: int) -> bool:
        totals, high = self._ledger.totals, self._ledger.problem.high
        if size > sum(high[member] for member in self._members):
            return False
        return any(self._place(member, size) for member in self._members if totals[member] < high[member])

    def _movable_in(self, loss: Loss) -> list[Replica]:
        ledger = self._ledger
        return [
            ledger.replicas_of(member, machine)[-1]
            for member in self._members
            if not ledger.problem.pinned[member]
            for machine in reversed(ledger.machines_of[member])
            if loss in self._losses(machine)
        ]

    def _move_from(self, loss: Loss, size: int) -> bool:
        before = self._counts()[loss]
        for replica in self._movable_in(loss):
            with Transaction(self._ledger) as move:
                self._ledger.remove(*replica)
                workload, _, _ = replica
                if self._place(workload, size) and self._counts()[loss] < before:
                    move.commit()
                    return True
        return False

    def run(self) -> bool:
        """Return whether the quorum now keeps a majority after the loss of any domain."""
        while counts := self._counts():
            ((fullest, most),) = counts.most_common(1)
            size = sum(self._ledger.totals[member] for member in self._members)
            if is_majority(size - most, size):
                break
            if not self._grow(2 * most + 1) and not self._move_from(fullest, size):
                return False
        return True

    def start(self) -> bool:
        """Give a quorum with no replica its first. Return whether it has one."""
        return any(self._ledger.totals[member] for member in self._members) or self._grow(SMALLEST_QUORUM)


def spread_quorums(problem: Problem, rule: Survival, layout: Layout, keep_going: KeepGoing) -> Layout | None:
    """Return a layout with every quorum able to lose a domain, or None if no way was found. It is not audited.

    Args:
        problem: The rules.
        rule: Names the quorums, and what makes a domain.
        layout: The placement to start from.
        keep_going: Turns false when time is up.
    """
    quorum_sets = [group for group in rule.sets if group.quorum]
    if not rule.quorums and not quorum_sets:
        return layout
    ledger, obligations = Ledger(problem, layout), Obligations(problem, rule)

    def of_workload(workload: int) -> bool:
        repair = _QuorumRepair(
            ledger, rule.keys, [workload], lambda loss: obligations.must_keep_majority(workload, loss)
        )
        return keep_going() and repair.start() and repair.run()

    def of_set(members: Sequence[int]) -> bool:
        repair = _QuorumRepair(ledger, rule.keys, members, lambda loss: bool(obligations.sets_hit(members, loss)))
        return keep_going() and repair.run()

    if not all(map(of_workload, rule.quorums)):
        return None
    # A set with excused or inessential members may need less than is tried here, so the fallbacks decide.
    for group in quorum_sets:
        of_set(group.members)
    return ledger.to_layout(release_empty=False)
