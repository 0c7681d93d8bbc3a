"""A fallback for each loss of a layout: the certificate that it meets `survive`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.domains import domains_on, heaviest_first, losing
from fleetplan.solve.survive.replacement import KeepGoing, Replacer, Target, replace_lost


class Recovery:
    """What a survival rule asks of one ledger after a loss.

    Args:
        ledger: The placement, under the rules that hold throughout.
        rule: Says which workloads are replaced, and which keep a majority.
        keep_going: Turns false when time is up.
    """

    def __init__(self, ledger: Ledger, rule: Survival, keep_going: KeepGoing) -> None:
        self._ledger = ledger
        self._replaced = set(rule.replaced)
        self._quorums = set(rule.quorums)
        self._keep_going = keep_going

    def _may_start(self, workload: int) -> bool:
        resolved = self._ledger.problem.workloads[workload]
        return resolved.spec.on_failure == "replace" and self._ledger.totals[workload] < resolved.high

    def keeps_quorums(self, lost: Sequence[Replica]) -> bool:
        """Tell whether every quorum has a majority left, now that these replicas are off the ledger."""
        gone = Counter(workload for workload, _, _ in lost if workload in self._quorums)
        return all(self._ledger.totals[workload] > count for workload, count in gone.items())

    def replace(self, lost: Sequence[Replica], known: Sequence[Replica]) -> tuple[Replacer, list[Target]]:
        """Bring the workloads of the lost replicas back to their minimum, as `replace_lost` does."""
        ledger = self._ledger
        hit = dict.fromkeys(workload for workload, _, _ in lost if workload in self._replaced)
        minimums = (Target(workload, ledger.minimum[workload]) for workload in hit)
        targets = [target for target in minimums if target.missing(ledger)]
        return replace_lost(ledger, targets, self._may_start, self._keep_going, known)


def _known_fallback(layout: Layout, domain: str) -> list[Replica]:
    """Return what a layout has on record for a loss, less what is on machines that it no longer has."""
    recorded = (layout.fallbacks or {}).get(domain, ())
    return [(workload, machine, devices) for workload, machine, devices in recorded if machine < len(layout.candidates)]


def with_fallbacks(problem: Problem, layout: Layout, keep_going: KeepGoing) -> Layout | None:
    """Return a layout with a fallback for every loss, or None if one could not be found. None is no proof.

    Args:
        problem: The rules.
        layout: A layout that keeps all but `survive`. Its own fallbacks are tried first, so they may be stale.
        keep_going: Turns false when time is up.
    """
    rule = problem.survival
    if rule is None:
        return layout
    ledger = Ledger(problem, layout, end_state=False)
    if ledger.on.any() and not all(ledger.totals[workload] for workload in rule.quorums):
        return None
    recovery = Recovery(ledger, rule, keep_going)
    fallbacks = {}
    for domain, machines in heaviest_first(ledger, rule.over).items():
        with losing(ledger, machines) as lost:
            if not recovery.keeps_quorums(lost):
                return None
            replacer, unmet = recovery.replace(lost, _known_fallback(layout, domain))
            if unmet:
                return None
            fallbacks[domain] = list(replacer.placed)
    return replace(layout, fallbacks={domain: fallbacks[domain] for domain in domains_on(ledger, rule.over)})
