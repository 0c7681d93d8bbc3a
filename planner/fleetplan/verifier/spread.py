"""How far a workload's replicas are from what a spread asks."""

from collections import defaultdict

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.filters import CORDON
from fleetplan.verifier.index import IndexedMachine
from fleetplan_models.relations import Spread


class SpreadMeter:
    """Measures the spreads of one end state."""

    def __init__(self, end: EndState) -> None:
        self._end, self._index = end, end.index
        self._bought: dict[int, set[str]] = defaultdict(set)
        for machine in end.bought:
            self._bought[machine.kind].add(machine.name)

    def excess(self, workload: int, spread: Spread) -> dict[str, int]:
        """Return the excess under each part of a spread that is missed, by a phrase that describes it."""
        counts = self._counts(workload, spread)
        parts = {f"is on a machine with no {spread.over}": counts.pop(None, 0)}
        if spread.max_per_domain is not None:
            above = sum(max(0, count - spread.max_per_domain) for count in counts.values())
            parts[f"is above max_per_domain = {spread.max_per_domain}"] = above
        if spread.min_domains is not None:
            parts[f"is short of min_domains = {spread.min_domains}"] = spread.min_domains - len(counts)
        if spread.max_skew is not None and counts:
            emptiest = 0 if self._has_empty_domain(workload, spread, counts) else min(counts.values())
            parts[f"is above max_skew = {spread.max_skew}"] = max(counts.values()) - emptiest - spread.max_skew
        return {phrase: amount for phrase, amount in parts.items() if amount > 0}

    def _gives_domain(self, workload: int, spread: Spread, machine: IndexedMachine) -> bool:
        index = self._index
        stays = machine in index.running[workload] and index.filters.failed(workload, machine.kind) == (CORDON,)
        return stays or index.admits(workload, machine.kind, spread.count_tainted)

    def _counts(self, workload: int, spread: Spread) -> dict[str | None, int]:
        counts: dict[str | None, int] = {}
        for machine, count in self._end.placed[workload].items():
            domain = machine.resolved.domain(spread.over)
            counts[domain] = counts.get(domain, 0) + count
        relations = self._index.relations
        for other in relations.members[relations.group(spread.selector)] if spread.selector else ():
            if other != workload and not self._index.workloads[other].daemon:
                for machine, count in self._end.placed[other].items():
                    domain = machine.resolved.domain(spread.over)
                    if domain is not None and self._gives_domain(workload, spread, machine):
                        counts[domain] = counts.get(domain, 0) + count
        return counts

    def _has_empty_domain(self, workload: int, spread: Spread, counts: dict[str | None, int]) -> bool:
        index = self._index
        if not counts.keys() >= index.domains(workload, spread.over, spread.count_tainted):
            return True
        if spread.over == "machine" and any(
            index.admits(workload, kind, spread.count_tainted) and not counts.keys() >= names
            for kind, names in self._bought.items()
        ):
            return True
        return any(
            (domain := machine.resolved.domain(spread.over)) is not None
            and domain not in counts
            and self._gives_domain(workload, spread, machine)
            for machine in index.running[workload]
        )
