"""How far a workload's replicas are from what a spread asks."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from heapq import nsmallest

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import FleetIndex, IndexedMachine
from fleetplan_models.relations import Spread

# Gives a workload's replicas on each machine.
Placement = Callable[[int], Mapping[IndexedMachine, int]]


def _counted(index: FleetIndex, workload: int, spread: Spread) -> list[int]:
    """Return the workloads whose replicas a spread counts: its own first."""
    selected = index.fleet.selected(spread.selector) if spread.selector else ()
    return [workload, *(other for other in selected if other != workload and not index.workloads[other].daemon)]


def _counts(index: FleetIndex, workload: int, spread: Spread, placed: Placement) -> Counter[str]:
    """Return the counted replicas in each domain, on the machines that give the spread its domains."""
    counts: Counter[str] = Counter()
    for member in _counted(index, workload, spread):
        for machine, count in placed(member).items():
            domain = machine.resolved.domain(spread.over)
            if count and domain is not None and index.gives_domain(workload, machine.kind, spread.count_tainted):
                counts[domain] += count
    return counts


class SpreadMeter:
    """Measures the spreads of one end state."""

    def __init__(self, end: EndState) -> None:
        self._end, self._index = end, end.index
        self._machine_domains: dict[tuple[int, bool], int] = {}

    def excess(self, workload: int, spread: Spread) -> dict[str, int]:
        """Return the excess under each part of a spread that is missed, by a phrase that describes it."""
        counts = _counts(self._index, workload, spread, self._end.placed.__getitem__)
        keyless = 0
        for machine, count in self._end.placed[workload].items():
            domain = machine.resolved.domain(spread.over)
            if domain is None:
                keyless += count
            elif not (spread.selector or self._index.gives_domain(workload, machine.kind, spread.count_tainted)):
                # It stays on a closed machine: it is in its domain, though that machine gives none.
                counts[domain] += count
        parts = {f"is on a machine with no {spread.over}": keyless}
        if spread.max_per_domain is not None:
            above = sum(max(0, count - spread.max_per_domain) for count in counts.values())
            parts[f"is above max_per_domain = {spread.max_per_domain}"] = above
        if spread.min_domains is not None:
            parts[f"is short of min_domains = {spread.min_domains}"] = spread.min_domains - len(counts)
        if spread.max_skew is not None:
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
    """`max_skew_at_start` at one moment, as a scheduler judges it: over the machines that exist then."""

    def __init__(
        self, index: FleetIndex, on: Collection[IndexedMachine], lost: Collection[IndexedMachine] = ()
    ) -> None:
        self._index, self._on, self._lost = index, on, lost
        self._domains: dict[tuple[int, str, bool], set[str]] = {}

    def check(
        self, workload: int, targets: Collection[IndexedMachine], fullest: Placement, emptiest: Placement
    ) -> Iterator[Fault]:
        """Judge some starts of a workload.

        Args:
            workload: The workload that starts.
            targets: The machines that it starts on.
            fullest: The most that may be on each machine, these starts included.
            emptiest: The least that may be on each machine when one of them is judged.
        """
        name = self._index.workloads[workload].name
        for spread in self._index.workloads[workload].spec.spread:
            if spread.max_skew_at_start is None or spread.soft:
                continue
            most = _counts(self._index, workload, spread, fullest)
            least = _counts(self._index, workload, spread, emptiest)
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
