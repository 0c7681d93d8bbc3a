"""A problem's counting rules, as the compiled core reads them."""

from collections.abc import Hashable, Iterator

import numpy as np

from fleetplan import _core
from fleetplan.problem.primitives import UNLIMITED, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE, LimitRow, Scope, SpreadRow


class CoreRules:
    """Builds the core's rule set. It leaves out the limits that no layout can break.

    Attributes:
        rule_set: The result.
        of_spread: For each row of `Tallies.spreads`, the core's rules whose excesses add up to its own.
        of_separation: The core's rule for each row of `Tallies.soft_separations`.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._tallies = problem.tallies
        self._scope_numbers: dict[Hashable, int] = {}
        self._tally_numbers: dict[Hashable, int] = {}
        self._most_by_tally: dict[int, int] = {}
        self._kept_domains: dict[int, int] = {}
        self.rule_set = _core.RuleSet(len(problem.workloads), len(problem.candidates))
        for limit in self._tallies.limits:
            if self._most(limit.tally) > limit.rule.ceiling:
                self._add_limit(limit)
        for affinity in self._tallies.affinities:
            self.rule_set.add_affinity(self._tally(affinity.own), self._tally(affinity.partners))
        for share_limit in self._tallies.share_limits:
            self.rule_set.add_share_limit(self._tally(share_limit.tally), float(share_limit.rule.share))
        for gang in self._tallies.gangs:
            self.rule_set.add_gang(self._tally(gang.tally))
        self.of_separation = [
            self.rule_set.add_crowding(self._tally(row.own), self._tally(row.others), row.rule.ceiling)
            for row in self._tallies.soft_separations
        ]
        self.of_spread = [list(self._add_spread(row)) for row in self._tallies.spreads]

    def _most(self, number: int) -> int:
        """Return the highest count that a tally could reach in one bucket."""
        if number not in self._most_by_tally:
            scope, members, weights = self._tallies.all[number]
            of_daemon = 1 if scope.per_machine else UNLIMITED
            workloads = (self._problem.workloads[member] for member in members)
            counts = (of_daemon if workload.daemon else workload.high for workload in workloads)
            self._most_by_tally[number] = sum(weight * count for weight, count in zip(weights, counts, strict=True))
        return self._most_by_tally[number]

    def _scope(self, scope: Scope) -> int:
        if scope.index not in self._scope_numbers:
            self._scope_numbers[scope.index] = self.rule_set.add_scope(
                scope.of_candidate, per_machine=scope.per_machine
            )
        return self._scope_numbers[scope.index]

    def _tally(self, number: int) -> int:
        tally = self._tallies.all[number]
        return self._tally_over(self._scope(tally.scope), tally.members, tally.weights)

    def _tally_over(self, scope: int, members: tuple[int, ...], weights: tuple[int, ...]) -> int:
        key = scope, members, weights
        if key not in self._tally_numbers:
            self._tally_numbers[key] = self.rule_set.add_tally(scope, members, weights)
        return self._tally_numbers[key]

    def tally_of(self, workload: int, over: str) -> int:
        """Return the tally of one workload in the domains of a key, adding it if need be."""
        return self._tally_over(self._scope(self._tallies.scope(over)), (workload,), (1,))

    def _add_limit(self, row: LimitRow) -> int:
        tally = self._tally(row.tally)
        # A bucket that is over a limit has some of its members, so they are no guard.
        if row.guard is None or row.guard == row.tally:
            return self.rule_set.add_limit(tally, row.rule.ceiling)
        return self.rule_set.add_limit(tally, row.rule.ceiling, guard=self._tally(row.guard))

    def _domain_of_candidate(self, row: SpreadRow) -> Ints:
        """Number a spread's domains from 0. The buckets that are none of them lie outside."""
        scope = self._tallies.all[row.tally].scope
        if scope.per_machine:
            return np.where(row.eligible, scope.of_candidate, OUTSIDE)
        in_domain = np.isin(scope.of_candidate, row.domains)
        return np.where(in_domain, np.searchsorted(row.domains, scope.of_candidate), OUTSIDE)

    def _spread_tally(self, row: SpreadRow) -> int:
        tally = self._tallies.all[row.tally]
        # Spreads with the same domains share one array of them.
        key = tally.scope.index, id(row.domains)
        if key not in self._scope_numbers:
            domains = self._domain_of_candidate(row)
            self._scope_numbers[key] = self.rule_set.add_scope(domains, per_machine=tally.scope.per_machine)
        return self._tally_over(self._scope_numbers[key], tally.members, tally.weights)

    def _has_empty_domain(self, row: SpreadRow) -> bool:
        """Return whether a spread is over more machines that stay on than it has replicas."""
        if row.rule.over != "machine":
            return False
        if id(row.domains) not in self._kept_domains:
            self._kept_domains[id(row.domains)] = int(np.count_nonzero(~self._problem.releasable[row.domains]))
        return self._most(row.tally) < self._kept_domains[id(row.domains)]

    def _add_spread(self, row: SpreadRow) -> Iterator[int]:
        """Only the skew is between domains. A replica that stays outside them counts towards the rest."""
        rule, rule_set, soft = row.rule, self.rule_set, row.rule.weight is not None
        if rule.max_per_domain is not None:
            yield rule_set.add_limit(self._tally(row.tally), rule.max_per_domain, soft=soft)
        if rule.min_domains:
            yield rule_set.add_spread(self._tally(row.tally), min_domains=rule.min_domains, soft=soft)
        if rule.max_skew is None or rule.max_skew >= self._most(row.tally):
            return
        # With one domain empty, a hard skew is a ceiling on each. A soft one costs only what the fullest has too much.
        if not soft and self._has_empty_domain(row):
            yield rule_set.add_limit(self._spread_tally(row), rule.max_skew)
        else:
            yield rule_set.add_spread(self._spread_tally(row), max_skew=rule.max_skew, soft=soft)
