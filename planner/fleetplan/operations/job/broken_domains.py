"""The domains in which a limit or an affinity is broken as the fleet stands.

The rule does not bind a job there. No replica that it is about may start there either, since a start must keep it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fleetplan.problem.audit import overfull_buckets, unpartnered_buckets
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.primitives import Affinity, Filter, Limit, Source
from fleetplan.problem.rules.domains import OutsideDomains


class BrokenDomains:
    """Finds those domains, for each rule of a problem.

    Args:
        running: The fleet as it stands.
        staying: The same without the replicas that must leave. A fault that goes with them is not counted.
    """

    def __init__(self, running: Measurement, staying: Measurement) -> None:
        self._problem = problem = running.problem
        # Primitives are told apart by identity, since hashing one reads all its members.
        self._exempt: dict[int, frozenset[str]] = {}
        self._closed: dict[tuple[int, str | None], set[str]] = defaultdict(set)
        self._closed_by: dict[tuple[int, str | None], Source] = {}

        for row, buckets in _by_row(overfull_buckets(problem, staying.counts)).items():
            limit = problem.tallies.limits[row]
            rules = limit.alike or (limit.rule,)
            guards = [rule.guard for rule in rules if rule.guard is not None]
            distinct = {id(rule.members): rule for rule in rules}.values()
            counted = {member for rule in distinct for member, weight in rule.weighted_members() if weight}
            self._note(rules, self._names(limit.tally, buckets), [*guards, *counted])

        alone_before = set(unpartnered_buckets(problem, running.counts))
        alone = alone_before.intersection(unpartnered_buckets(problem, staying.counts))
        for row, buckets in _by_row(alone).items():
            affinity = problem.tallies.affinities[row]
            self._note(affinity.rules, self._names(affinity.own, buckets), problem.tallies.all[affinity.own].members)

    def _names(self, tally: int, buckets: Iterable[int]) -> frozenset[str]:
        scope = self._problem.tallies.all[tally].scope
        if scope.per_machine:
            return frozenset(self._problem.candidates[machine].name for machine in buckets)
        return frozenset(scope.names[bucket] for bucket in buckets)

    def _note(self, rules: Sequence[Limit | Affinity], domains: frozenset[str], workloads: Iterable[int]) -> None:
        for rule in rules:
            self._exempt[id(rule)] = self._exempt.get(id(rule), frozenset()) | domains
        for workload in workloads:
            if workload not in self._problem.daemons:
                self._closed[workload, rules[0].over] |= domains
                self._closed_by.setdefault((workload, rules[0].over), rules[0].source)

    def exempted(self, rule: Limit | Affinity) -> Iterator[Limit | Affinity]:
        """Yield the `rule` for the domains in which it holds. A broken rule of the whole fleet has none."""
        if id(rule) not in self._exempt:
            yield rule
        elif rule.over is not None:
            yield rule._replace(exempt=self._exempt[id(rule)])

    def closures(self) -> Iterator[Filter]:
        """Yield the filters that keep starts out of those domains."""
        for (workload, key), domains in self._closed.items():
            test = OutsideDomains(key, frozenset(domains))
            yield Filter(self._closed_by[workload, key], workload, test, starts_only=True)


def _by_row(pairs: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    buckets = defaultdict(list)
    for row, bucket in sorted(pairs):
        buckets[row].append(bucket)
    return buckets
