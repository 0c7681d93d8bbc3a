"""How far a workload's replicas are from what a spread asks."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from functools import cached_property
from heapq import nsmallest
from typing import Any

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import FleetIndex, IndexedMachine
from fleetplan_models.relations import Spread

# Gives a workload's replicas on each machine.
Placement = Callable[[int], Mapping[IndexedMachine, int]]


class _Counter:
    """Counts a spread's replicas in each domain, on the machines that give it domains. Equal selectors count once."""

    def __init__(self, index: FleetIndex, placed: Placement) -> None:
        self._index, self._placed = index, placed
        self._selected: dict[Hashable, Counter[str]] = {}

    def _add(self, counts: Counter[str], member: int, workload: int, spread: Spread) -> None:
        for machine, count in self._placed(member).items():
            domain = machine.resolved.domain(spread.over)
            if count and domain is not None and self._index.gives_domain(workload, machine.kind, spread.count_tainted):
                counts[domain] += count

    def counts(self, workload: int, spread: Spread) -> Counter[str]:
        """Return counts that the caller must not change."""
        counts: Counter[str] = Counter()
        if spread.selector:
            index = self._index
            group = index.relations.group(spread.selector)
            question = (group, index.filters.workload_class[workload], spread.over, spread.count_tainted)
            if question not in self._selected:
                self._selected[question] = Counter()
                for member in index.fleet.selected(spread.selector):
                    if not index.workloads[member].daemon:
                        self._add(self._selected[question], member, workload, spread)
            if workload in index.relations.members[group]:
                return self._selected[question]
            counts.update(self._selected[question])
        self._add(counts, workload, workload, spread)
        return counts


class SpreadMeter:
    """Measures the spreads of one end state."""

    def __init__(self, end: EndState) -> None:
        self._end, self._index = end, end.index
        self._counter = _Counter(end.index, end.placed.__getitem__)
        self._machine_domains: dict[tuple[int, bool], int] = {}

    def excess(self, workload: int, spread: Spread) -> dict[str, int]:
        """Return the excess under each part of a spread that is missed, by a phrase that describes it."""
        own: dict[str | None, int] = {}
        for machine, count in self._end.placed[workload].items():
            domain = machine.resolved.domain(spread.over)
            own[domain] = own.get(domain, 0) + count
        parts = {f"is on a machine with no {spread.over}": own.pop(None, 0)}
        # With no selector, a replica that stays on a closed machine is in its domain, though that machine gives none.
        counts: Mapping[Any, int] = self._counter.counts(workload, spread) if spread.selector else own
        if spread.max_per_domain is not None:
            above = sum(max(0, count - spread.max_per_domain) for count in counts.values())
            parts[f"is above max_per_domain = {spread.max_per_domain}"] = above
        if spread.min_domains is not None:
            parts[f"is short of min_domains = {spread.min_domains}"] = spread.min_domains - len(counts)
        if spread.max_skew is not None and max(counts.values(), default=0) > spread.max_skew:
            parts[f"is above max_skew = {spread.max_skew}"] = self._skew(workload, spread, counts) - spread.max_skew
        return {phrase: amount for phrase, amount in parts.items() if amount > 0}

    def _skew(self, workload: int, spread: Spread, counts: Mapping[str, int]) -> int:
        if spread.over == "machine":
            machines = self._end.machines
            gives, tainted = self._index.gives_domain, spread.count_tainted
            filled = [count for name, count in counts.items() if gives(workload, machines[name].kind, tainted)]
            total = self._machines_giving(workload, tainted)
        else:
            domains = self._index.domains(workload, spread.over, spread.count_tainted)
            filled, total = [count for domain, count in counts.items() if domain in domains], len(domains)
        emptiest = min(filled, default=0) if len(filled) == total else 0
        return max(filled, default=0) - emptiest

    def _machines_giving(self, workload: int, count_tainted: bool) -> int:
        question = (self._index.filters.workload_class[workload], count_tainted)
        if question not in self._machine_domains:
            gives = self._index.gives_domain
            giving = (count for kind, count in self._on_by_class.items() if gives(workload, kind, count_tainted))
            self._machine_domains[question] = sum(giving)
        return self._machine_domains[question]

    @cached_property
    def _on_by_class(self) -> Counter[int]:
        return Counter(machine.kind for machine in self._end.on)


class StartSkew:
    """`max_skew_at_start` at one moment, as a scheduler judges it: over the machines that exist then.

    Args:
        index: The fleet.
        on: The machines that exist.
        fullest: The most that may be on each machine, the starts included.
        emptiest: The least that may be on each machine when a start is judged.
        lost: Those of `on` that have failed.
    """

    def __init__(
        self,
        index: FleetIndex,
        on: Collection[IndexedMachine],
        fullest: Placement,
        emptiest: Placement,
        lost: Collection[IndexedMachine] = (),
    ) -> None:
        self._index, self._on, self._lost = index, on, lost
        self._fullest, self._emptiest = _Counter(index, fullest), _Counter(index, emptiest)
        self._domains: dict[tuple[int, str, bool], set[str]] = {}

    def check(self, workload: int, targets: Collection[IndexedMachine]) -> Iterator[Fault]:
        """Judge a workload's starts on some machines."""
        name = self._index.workloads[workload].name
        for spread in self._index.workloads[workload].spec.spread:
            if spread.max_skew_at_start is None or spread.soft:
                continue
            most, least = self._fullest.counts(workload, spread), self._emptiest.counts(workload, spread)
            # A domain is measured against the emptiest other one.
            two_emptiest = nsmallest(2, self._domains_of(workload, spread), key=least.__getitem__)
            for domain in dict.fromkeys(machine.resolved.domain(spread.over) for machine in targets):
                if domain is None:
                    yield Fault("spread", f"{name} starts on a machine with no {spread.over}")
                    continue
                others = [least[other] for other in two_emptiest if other != domain]
                if others and (skew := most[domain] - others[0]) > spread.max_skew_at_start:
                    message = f"a start of {name} in {spread.over} {domain} may leave it {skew} above the emptiest"
                    yield Fault("spread", f"{message}, and max_skew_at_start is {spread.max_skew_at_start}")

    def _domains_of(self, workload: int, spread: Spread) -> set[str]:
        question = (self._index.filters.workload_class[workload], spread.over, spread.count_tainted)
        if question not in self._domains:
            # A lost machine is tainted, and exists until somebody removes it.
            machines = (machine for machine in self._on if spread.count_tainted or machine not in self._lost)
            giving = (one for one in machines if self._index.gives_domain(workload, one.kind, spread.count_tainted))
            self._domains[question] = set(filter(None, (one.resolved.domain(spread.over) for one in giving)))
        return self._domains[question]
