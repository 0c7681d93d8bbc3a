"""A fallback for each loss of a layout, as `survive` asks."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.domains import domains_on, without
from fleetplan.solve.survive.refill import Want, refill, shapes


class Duty:
    """What a survival rule asks of one ledger after a loss."""

    def __init__(self, ledger: Ledger, rule: Survival) -> None:
        self._ledger, self._replaced, self._quorums = ledger, set(rule.replaced), set(rule.quorums)
        self._low: list[int] = ledger.problem.low.tolist()

    def may_start(self, workload: int) -> bool:
        resolved = self._ledger.problem.workloads[workload]
        return resolved.spec.on_failure == "replace" and self._ledger.totals[workload] < resolved.high

    def wants(self, lost: Sequence[Replica]) -> list[Want]:
        hit = dict.fromkeys(workload for workload, _, _ in lost if workload in self._replaced)
        return [Want((), each, self._low[each]) for each in hit if self._ledger.totals[each] < self._low[each]]

    def keeps_quorums(self, lost: Sequence[Replica]) -> bool:
        gone = Counter(workload for workload, _, _ in lost if workload in self._quorums)
        return all(self._ledger.totals[workload] > count for workload, count in gone.items())


def heaviest_first(ledger: Ledger, key: str) -> dict[str, list[int]]:
    bulk = shapes(ledger.problem).bulk.tolist()

    def load(machines: list[int]) -> float:
        return float(sum(bulk[each] * count for machine in machines for each, count in ledger.guests[machine].items()))

    return dict(sorted(domains_on(ledger, key).items(), key=lambda domain: -load(domain[1])))


def with_fallbacks(problem: Problem, layout: Layout, keep_going: Callable[[], bool]) -> Layout | None:
    """Return a valid layout with a fallback for every loss, or None if some loss has none that could be found.

    Any fallbacks that the layout already has are tried first, so they may be stale. None is no proof.
    """
    rule = problem.survival
    if rule is None:
        return layout
    ledger = Ledger(problem, layout, end_state=False)
    if ledger.on.any() and not all(ledger.totals[workload] for workload in rule.quorums):
        return None
    duty, fallbacks = Duty(ledger, rule), {}
    for domain, machines in heaviest_first(ledger, rule.over).items():
        known = [replica for replica in (layout.fallbacks or {}).get(domain, ()) if replica[1] < len(layout.candidates)]
        with without(ledger, machines) as lost:
            if not duty.keeps_quorums(lost):
                return None
            found, unmet = refill(ledger, duty.wants(lost), duty.may_start, keep_going, known)
            if unmet:
                return None
            fallbacks[domain] = list(found.placed)
            found.undo()
    return replace(layout, fallbacks={domain: fallbacks[domain] for domain in domains_on(ledger, rule.over)})
