"""`max_skew_at_start`: a spread that a scheduler checks at each start, over the machines that exist then."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.primitives import Ints, TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.spread import compile_spread
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot


@per_object
def checked_at_start(fleet: ResolvedFleet) -> tuple[TopologySpread, ...]:
    """Return the spreads that bind each start."""
    if not any(spread.max_skew_at_start for workload in fleet.workloads for spread in workload.spec.spread):
        return ()
    return tuple(rule for rule in compile_spread(fleet) if isinstance(rule, TopologySpread) and rule.max_skew_at_start)


class _Domains:
    """The domain that each machine gives, or OUTSIDE, and how many machines give each. All to be bought count."""

    def __init__(self, problem: Problem, candidates: Ints, rule: TopologySpread) -> None:
        eligible = problem.masks.passing(*(each.test for each in rule.eligible))
        domains = np.where(eligible[candidates], problem.tallies.scope(rule.over).buckets(candidates), OUTSIDE)
        self.of: list[int] = domains.tolist()
        self.machines = Counter(domains[domains != OUTSIDE].tolist())

    def release(self, machine: int) -> None:
        self.machines -= Counter([self.of[machine]])


class SkewCounter:
    """The replicas of some workloads in each domain, in the worst order of the open wave.

    Attributes:
        domains: The domains.
        most: By domain, the count with the wave's starts, and before its stops.
        least: By domain, the count after the wave's stops, and without its starts. Empty domains are left out.
        entered: How many of the wave's starts are checked in each domain, against each skew.
    """

    def __init__(self, domains: _Domains, machines: Iterable[int]) -> None:
        self.domains = domains
        self.most = Counter(domain for machine in machines if (domain := domains.of[machine]) != OUTSIDE)
        self.least = dict(self.most)
        self.entered: Counter[tuple[int, int]] = Counter()

    def count(self, machine: int, most: int, least: int) -> None:
        """Change the two counts in a machine's domain."""
        domain = self.domains.of[machine]
        if domain != OUTSIDE:
            self.most[domain] += most
            if left := self.least.pop(domain, 0) + least:
                self.least[domain] = left

    def skew(self, domain: int) -> int | None:
        """Return how far a domain may be above the emptiest other one, if there is another."""
        others = len(self.domains.machines) - 1
        filled = len(self.least) - 1 if domain in self.least else len(self.least)
        if others < 1:
            return None
        if filled < others:
            return self.most[domain]
        return self.most[domain] - min(count for other, count in self.least.items() if other != domain)

    def holds(self) -> bool:
        """Tell whether each start of the open wave is still within its skew."""
        return all((self.skew(domain) or 0) <= most for domain, most in self.entered)


class StartSkews:
    """Every spread that binds starts. Those that count the same replicas in the same domains share a counter.

    Attributes:
        counting: By workload, the counters that count it.
    """

    def __init__(self, problem: Problem, candidates: Ints, origin: Snapshot) -> None:
        self.counting: dict[int, list[SkewCounter]] = defaultdict(list)
        self._checking: dict[int, list[tuple[TopologySpread, SkewCounter]]] = defaultdict(list)
        self._domains: dict[Hashable, _Domains] = {}
        rules = checked_at_start(problem.fleet)
        machines_of = defaultdict(list)
        for replica in origin.replicas(np.arange(len(origin.machine))) if rules else ():
            machines_of[replica.workload].append(replica.machine)
        counters: dict[Hashable, SkewCounter] = {}
        for rule in rules:
            view = rule.over, tuple(each.test for each in rule.eligible)
            if view not in self._domains:
                self._domains[view] = _Domains(problem, candidates, rule)
            if (view, rule.members) not in counters:
                machines = (machine for member in rule.members for machine in machines_of[member])
                counter = counters[view, rule.members] = SkewCounter(self._domains[view], machines)
                for member in rule.members:
                    self.counting[member].append(counter)
            self._checking[rule.workload].append((rule, counters[view, rule.members]))

    def counter_of(self, rule: TopologySpread) -> SkewCounter:
        """Return the counter that a spread reads."""
        return next(counter for each, counter in self._checking[rule.workload] if each is rule)

    def obstacle(self, workload: int, machine: int) -> TopologySpread | None:
        """Return a spread that forbids one more start."""
        for rule, counter in self._checking.get(workload, ()):
            skew = counter.skew(counter.domains.of[machine])
            if skew is not None and skew + 1 > (rule.max_skew_at_start or 0):
                return rule
        return None

    def shift(self, replica: RolloutReplica, sign: int) -> None:
        """Add a replica for good, or with -1 take it away."""
        for counter in self.counting.get(replica.workload, ()):
            counter.count(replica.machine, sign, sign)

    def mark_passing(self, replica: RolloutReplica, sign: int, *, starts: bool) -> None:
        """Mark a replica that is in place as one that starts or stops in the open wave, or with -1 undo that."""
        for counter in self.counting.get(replica.workload, ()):
            counter.count(replica.machine, 0, -sign)
        for rule, counter in self._checking.get(replica.workload, ()) if starts else ():
            key = counter.domains.of[replica.machine], rule.max_skew_at_start or 0
            if entered := counter.entered.pop(key, 0) + sign:
                counter.entered[key] = entered

    def hold(self, workload: int) -> bool:
        """Tell whether a workload's last start or stop leaves the open wave's other starts within their skews."""
        return all(counter.holds() for counter in self.counting.get(workload, ()))

    def release(self, machine: int) -> None:
        """Take away the domains that only a machine gave."""
        for domains in self._domains.values():
            domains.release(machine)
