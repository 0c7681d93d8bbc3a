"""`max_skew_at_start` on some holdings, as a scheduler judges it: over the machines that exist then."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.holdings import Holdings
from fleetplan.problem.primitives import Bools, Ints, TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE


@per_object
def start_spreads(problem: Problem) -> Mapping[int, Sequence[TopologySpread]]:
    """Return, for each workload that has any, the spreads that bind each of its starts."""
    found = defaultdict(list)
    for rule in problem.all(TopologySpread):
        if rule.max_skew_at_start is not None:
            found[rule.workload].append(rule)
    return dict(found)


def counted_domains(problem: Problem, rule: TopologySpread, candidates: Ints) -> Ints:
    """Return the domain that each machine gives a spread, or OUTSIDE, given each machine's candidate."""
    eligible = problem.masks.passing(*(each.test for each in rule.eligible))
    return np.where(eligible[candidates], problem.tallies.scope(rule.over).buckets(candidates), OUTSIDE)


def within_start_skew(
    holdings: Holdings, rule: TopologySpread, lost: Collection[int], machines: Ints, more: int
) -> Bools:
    """Tell, for each of some machines, whether its domain is near enough to the emptiest one.

    Args:
        holdings: What runs, or what is left of it after a loss.
        rule: A spread with `max_skew_at_start`.
        lost: The lost machines. They are tainted, so they give domains only under `count_tainted`.
        machines: Those to judge.
        more: How many replicas each is about to get.
    """
    domain_of = counted_domains(holdings.problem, rule, holdings.candidates)
    exists = holdings.on.copy()
    exists[list(lost)] = rule.count_tainted
    # The last entry gathers what is OUTSIDE.
    counts = np.zeros(int(domain_of.max(initial=0)) + 2, dtype=np.int64)
    for member in rule.members:
        for machine, replicas in holdings.machines_of[member].items():
            counts[domain_of[machine]] += replicas
    in_domains = counts[domain_of[exists & (domain_of != OUTSIDE)]]
    emptiest = in_domains.min() if len(in_domains) else 0
    within: Bools = counts[domain_of[machines]] + more - emptiest <= (rule.max_skew_at_start or 0)
    return within


class AllowedStarts:
    """Remembers where each spread allows a start, until the one set of holdings that it is asked about changes."""

    def __init__(self) -> None:
        self._changes: int | None = None
        self._by_rule: dict[int, Bools] = {}

    def under(self, holdings: Holdings, rule: TopologySpread) -> Bools:
        """Return the machines on which a spread's `max_skew_at_start` allows one more replica."""
        if self._changes != holdings.changes:
            self._changes, self._by_rule = holdings.changes, {}
        if id(rule) not in self._by_rule:
            machines = np.arange(len(holdings.candidates))
            gives_none = counted_domains(holdings.problem, rule, holdings.candidates) == OUTSIDE
            self._by_rule[id(rule)] = gives_none | within_start_skew(holdings, rule, (), machines, more=1)
        return self._by_rule[id(rule)]
