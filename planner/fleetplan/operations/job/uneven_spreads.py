"""Loosen each hard spread that is broken as the fleet stands, to how its replicas lie."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from fleetplan.problem.audit import uneven_spreads
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.primitives import Filter, TopologySpread
from fleetplan.problem.rules.domains import InsideDomains, OutsideDomains
from fleetplan.problem.spread_excess import domains_among
from fleetplan.problem.tallies import SpreadRow


def _capped(rule: TopologySpread, where: InsideDomains | OutsideDomains, most: int) -> TopologySpread:
    """Return a spread that asks only for `max_per_domain`, in some of the domains."""
    counted = (*(rule.eligible if rule.only_eligible else ()), Filter(rule.source, rule.workload, where))
    asking_nothing = rule._replace(max_skew=None, max_skew_at_start=None, min_domains=0)
    return asking_nothing._replace(eligible=counted, only_eligible=True, max_per_domain=most)


def _caps(rule: TopologySpread, most: int, overfull: Mapping[str, int]) -> Iterator[TopologySpread]:
    """Yield spreads that hold each overfull domain to what it has, and the others to the most allowed."""
    yield _capped(rule, OutsideDomains(rule.over, frozenset(overfull)), most)
    by_count = defaultdict(set)
    for domain, count in overfull.items():
        by_count[count].add(domain)
    for count, domains in by_count.items():
        yield _capped(rule, InsideDomains(rule.over, frozenset(domains)), count)


class UnevenSpreads:
    """The hard spreads that a fleet breaks.

    Args:
        running: The fleet as it stands.
    """

    def __init__(self, running: Measurement) -> None:
        self._running = running
        self._problem = running.problem
        self._rows = {self._counting(row.rule): row for row in uneven_spreads(running)}

    def _counting(self, rule: TopologySpread) -> Hashable:
        """Return a value that is equal for spreads which count the same replicas in the same domains."""
        eligible = self._problem.masks.passing(*(each.test for each in rule.eligible))
        return rule.members, rule.over, rule.only_eligible, id(eligible)

    def _skew(self, row: SpreadRow, counts: Mapping[int, int]) -> int:
        domains = domains_among(self._problem, row, self._running.layout.candidates)
        in_domains = [counts.get(domain, 0) for domain in domains.tolist()]
        return max(in_domains, default=0) - min(in_domains, default=0)

    def _name(self, row: SpreadRow, bucket: int) -> str:
        scope = self._problem.tallies.all[row.tally].scope
        return self._problem.candidates[bucket].name if scope.per_machine else scope.names[bucket]

    def eased(self, rule: TopologySpread) -> Iterator[TopologySpread]:
        """Yield what takes the place of a `rule`. That of a quorum is eased with `survive`."""
        is_hard = rule.weight is None and not rule.quorum
        row = self._rows.get(self._counting(rule)) if is_hard and self._rows else None
        if row is None:
            yield rule
            return
        counts = self._running.counts.of(row.tally)
        eased = rule._replace(min_domains=min(rule.min_domains, len(counts)))
        if rule.max_skew is not None:
            eased = eased._replace(max_skew=max(rule.max_skew, self._skew(row, counts)))
        if (most := rule.max_per_domain) is not None and max(counts.values(), default=0) > most:
            yield from _caps(rule, most, {self._name(row, at): count for at, count in counts.items() if count > most})
            eased = eased._replace(max_per_domain=None)
        yield eased
