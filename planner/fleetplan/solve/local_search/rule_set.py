"""A problem's counting rules, as the compiled core reads them."""

from collections.abc import Hashable

import numpy as np

from fleetplan import _core
from fleetplan.problem.primitives import UNLIMITED, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE, LimitRow, Scope, SpreadRow


def _or_unlimited(limit: int | None) -> int:
    return UNLIMITED if limit is None else limit


class CoreRules:
    """Builds the core's rule set. It leaves out the limits that no layout can break.

    Attributes:
        rule_set: The result.
        of_spread: The core's number for each row of `Tallies.spreads`.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._tallies = problem.tallies
        self._scope_numbers: dict[Hashable, int] = {}
        self._tally_numbers: dict[Hashable, int] = {}
        self._most_by_tally: dict[int, int] = {}
        self.rule_set = _core.RuleSet(len(problem.workloads), len(problem.candidates))
        for limit in self._tallies.limits:
            if self._most(limit.tally) > limit.rule.ceiling:
                self._add_limit(limit)
        for affinity in self._tallies.affinities:
            self.rule_set.add_affinity(self._tally(affinity.own), self._tally(affinity.partners))
        for share_limit in self._tallies.share_limits:
            self.rule_set.add_share_limit(self._tally(share_limit.tally), float(share_limit.rule.share))
        self.of_spread = [self._add_spread(row) for row in self._tallies.spreads]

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
        if row.guard is None:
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

    def _is_plain_limit(self, row: SpreadRow) -> bool:
        """With more machines than replicas the emptiest holds none, so a skew over machines is a ceiling on each."""
        rule = row.rule
        if rule.over != "machine" or rule.min_domains:
            return False
        if rule.max_skew is None:
            return True
        # A soft skew costs what the fullest machine has too much, and not what they all have.
        return rule.weight is None and self._most(row.tally) < len(row.domains)

    def _add_spread(self, row: SpreadRow) -> int:
        rule, tally = row.rule, self._spread_tally(row)
        max_skew, max_per_domain = _or_unlimited(rule.max_skew), _or_unlimited(rule.max_per_domain)
        soft = rule.weight is not None
        if self._is_plain_limit(row):
            return self.rule_set.add_limit(tally, min(max_skew, max_per_domain), soft=soft)
        return self.rule_set.add_spread(
            tally, max_skew=max_skew, max_per_domain=max_per_domain, min_domains=rule.min_domains, soft=soft
        )
