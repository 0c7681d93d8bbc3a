"""The answer to one loss under a survival rule: the replacements, and whatever is not survived."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.primitives import Loss, ReplicaSet
from fleetplan.problem.rules.survival import is_majority
from fleetplan.solve.survive.domains import losing
from fleetplan.solve.survive.replacement import replace_lost
from fleetplan.solve.survive.replacer import Conditions, KeepGoing, Replacer, Target


class Response(NamedTuple):
    """What one loss comes to.

    Attributes:
        replacer: Holds the replacements.
        unmet: The minimums that they do not reach.
        fallen: The workloads whose quorum or set does not outlive the loss. No room would mend that.
    """

    replacer: Replacer
    unmet: list[Target]
    fallen: list[int]

    @property
    def failed(self) -> list[int]:
        """The workloads that do not survive."""
        return list(dict.fromkeys((*self.fallen, *(target.workload for target in self.unmet))))


class Recovery:
    """What a survival rule asks of one ledger after a loss.

    Args:
        ledger: The placement, under the rules that hold throughout.
        obligations: Says which workloads are replaced, and which keep a majority.
        keep_going: Turns false when time is up.

    Attributes:
        growing: For each workload that is being filled, the count that it must regain, and have a majority of.
    """

    def __init__(self, ledger: Ledger, obligations: Obligations, keep_going: KeepGoing) -> None:
        self.growing: Mapping[int, int] = {}
        self._ledger = ledger
        self._obligations = obligations
        self._keep_going = keep_going

    def _may_start(self, workload: int) -> bool:
        resolved = self._ledger.problem.workloads[workload]
        return resolved.spec.on_failure == "replace" and self._ledger.totals[workload] < resolved.high

    def _is_spot_spare(self, stood_empty: dict[int, bool], workload: int, machine: int) -> bool:
        if not self._obligations.spot_spare[self._ledger.candidates[machine]]:
            return False
        # A machine is first asked about before it gets any replacement.
        is_spare = stood_empty.setdefault(machine, self._ledger.is_empty(machine))
        return is_spare and workload in self._obligations.off_spot_spares

    def _keeps_majority(self, members: Sequence[int], gone: Counter[int]) -> bool:
        totals = self._ledger.totals
        size = sum(max(totals[member] + gone[member], self.growing.get(member, 0)) for member in members)
        return is_majority(size - sum(gone[member] for member in members), size)

    def _fallen_quorums(self, loss: Loss, gone: Counter[int], sets: Mapping[ReplicaSet, list[int]]) -> Iterator[int]:
        for workload in gone:
            if self._obligations.must_keep_majority(workload, loss) and not self._keeps_majority([workload], gone):
                yield workload
        for group, members_hit in sets.items():
            if group.quorum and not self._keeps_majority(group.members, gone):
                yield from members_hit

    def _targets(self, loss: Loss, gone: Counter[int]) -> Iterator[Target]:
        """A workload that is short of its minimum before the loss is asked only for what it had."""
        ledger = self._ledger
        for workload, count in gone.items():
            minimum = self.growing.get(workload, int(self._obligations.minimum[workload]))
            target = Target(workload, min(minimum, ledger.totals[workload] + count))
            if self._obligations.must_return(workload, loss) and target.missing(ledger):
                yield target

    @contextmanager
    def after(self, loss: Loss, machines: Sequence[int], known: Sequence[Replica] = ()) -> Iterator[Response]:
        """Lose some machines and replace what they ran. That, and all that the block does, is rolled back.

        Args:
            loss: The domain.
            machines: Its machines that are on.
            known: Replacements to try first. They may be stale.
        """
        ledger = self._ledger
        with losing(ledger, machines) as lost:
            gone = Counter(workload for workload, _, _ in lost)
            sets = self._obligations.sets_hit(gone, loss)
            fallen = list(self._fallen_quorums(loss, gone, sets))
            bars = partial(self._is_spot_spare, {}) if self._obligations.off_spot_spares else None
            conditions = Conditions(self._may_start, machines, bars)
            replacer, unmet = replace_lost(ledger, list(self._targets(loss, gone)), conditions, self._keep_going, known)
            for group, members_hit in sets.items():
                if not any(ledger.totals[member] for member in group.members):
                    fallen += members_hit
            yield Response(replacer, unmet, fallen)
