"""Limits, needs, balances and portions, all read from one kind of counter.

A *tally* counts some workloads' replicas in each bucket of a *scope*. Rules that count the same thing share one.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetplan.problem.masks import Masks, number_values
from fleetplan.problem.primitives import Affinity, Bools, Ints, Limit, ShareLimit, TopologySpread
from fleetplan_models.resolved import ResolvedMachine

OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Scope:
    """A division of machines into buckets. With `per_machine` a machine is its own bucket, unless its candidate is OUTSIDE."""

    index: int
    key: str | None
    per_machine: bool
    of_candidate: Ints
    names: Sequence[str]

    def buckets(self, candidates: Ints) -> Ints:
        """Return the bucket of each machine, given each machine's host."""
        found = self.of_candidate[candidates]
        return np.where(found == OUTSIDE, OUTSIDE, np.arange(len(candidates))) if self.per_machine else found


class Tally(NamedTuple):
    scope: Scope
    members: tuple[int, ...]
    weights: tuple[int, ...]


# For each tally, its count by bucket.
BucketCounts = Sequence[Mapping[int, int]] | Mapping[int, Mapping[int, int]]


class LimitRow(NamedTuple):
    """A limit, with the tallies of its members and of its guard."""

    rule: Limit
    tally: int
    guard: int | None

    def _binds(self, counts: BucketCounts, bucket: int) -> bool:
        return self.guard is None or counts[self.guard].get(bucket, 0) > 0

    def is_broken(self, counts: BucketCounts, bucket: int) -> bool:
        """Tell whether a bucket holds more than the limit allows."""
        over = bucket != OUTSIDE and counts[self.tally].get(bucket, 0) > self.rule.ceiling
        return over and self._binds(counts, bucket)

    def blocks(self, counts: BucketCounts, bucket: int, workload: int, weight: int) -> bool:
        """Tell whether the limit would be broken in a bucket that took one more replica.

        Args:
            counts: The counts before it comes.
            bucket: The bucket of its machine.
            workload: Whose replica it is.
            weight: What it counts for; 0 if it is only the guard.
        """
        if bucket == OUTSIDE or counts[self.tally].get(bucket, 0) + weight <= self.rule.ceiling:
            return False
        return self.rule.guard == workload or self._binds(counts, bucket)


class AffinityRow(NamedTuple):
    rule: Affinity
    own: int
    partners: int


class SpreadRow(NamedTuple):
    rule: TopologySpread
    tally: int
    # The candidates that give it domains, and those domains. Over `machine`, each eligible bought machine is one more.
    eligible: Bools
    domains: Ints


class ShareLimitRow(NamedTuple):
    rule: ShareLimit
    tally: int


class Tallies:
    def __init__(self, candidates: Sequence[ResolvedMachine], declared: int, workloads: int, masks: Masks) -> None:
        self._candidates, self._declared, self._masks = candidates, declared, masks
        self._scopes: dict[Hashable, Scope] = {}
        self._numbers: dict[Tally, int] = {}
        self._domains: dict[Hashable, tuple[Bools, Ints]] = {}
        self.scopes: list[Scope] = []
        self.all: list[Tally] = []
        # For each workload, the tallies that count it, with its weight in each.
        self.counting: list[list[tuple[int, int]]] = [[] for _ in range(workloads)]
        self.limits: list[LimitRow] = []
        self.affinities: list[AffinityRow] = []
        self.spreads: list[SpreadRow] = []
        self.share_limits: list[ShareLimitRow] = []

    def scope(self, key: str | None, within: Bools | None = None) -> Scope:
        """Return the scope of a domain key, or of the whole fleet for None, counting only the candidates `within`."""
        identity = key, None if within is None else within.tobytes()
        if identity not in self._scopes:
            whole = key is None or key == "machine"
            values = ("fleet" if whole else candidate.domain(str(key)) for candidate in self._candidates)
            numbers, of_candidate = number_values((None, *values))
            of_candidate = of_candidate[1:] - 1
            if within is not None:
                of_candidate[~within] = OUTSIDE
            names = [str(value) for value in numbers][1:]
            self.scopes.append(Scope(len(self.scopes), key, key == "machine", of_candidate, names))
            self._scopes[identity] = self.scopes[-1]
        return self._scopes[identity]

    def _tally(self, scope: Scope, members: tuple[int, ...], weights: tuple[int, ...] | None = None) -> int:
        tally = Tally(scope, members, weights or (1,) * len(members))
        number = self._numbers.setdefault(tally, len(self.all))
        if number == len(self.all):
            self.all.append(tally)
            for member, weight in zip(members, tally.weights, strict=True):
                self.counting[member].append((number, weight))
        return number

    def add_limit(self, rule: Limit) -> None:
        scope = self.scope(rule.over)
        guard = None if rule.guard is None else self._tally(scope, (rule.guard,))
        self.limits.append(LimitRow(rule, self._tally(scope, rule.members, rule.weights), guard))

    def add_affinity(self, rule: Affinity) -> None:
        scope = self.scope(rule.over)
        self.affinities.append(
            AffinityRow(rule, self._tally(scope, (rule.workload,)), self._tally(scope, rule.partners))
        )

    def add_share_limit(self, rule: ShareLimit) -> None:
        scope = self.scope(None, self._masks.passing(rule.test))
        self.share_limits.append(ShareLimitRow(rule, self._tally(scope, (rule.workload,))))

    def add_spread(self, rule: TopologySpread, running: Sequence[int]) -> None:
        """`running` lists the machines of the workload's replicas: one closed to new starts still gives its domain."""
        eligible = self._masks.passing(*(each.test for each in rule.eligible))
        if any(each.starts_only for each in rule.eligible):
            may_stay = self._masks.passing(*(each.test for each in rule.eligible if not each.starts_only))
            if closed := [candidate for candidate in running if may_stay[candidate] and not eligible[candidate]]:
                eligible = eligible.copy()
                eligible[closed] = True
        scope = self.scope(rule.over, eligible if len(rule.members) > 1 else None)
        identity = scope.index, id(eligible)
        if identity not in self._domains:
            found = (
                np.flatnonzero(eligible[: self._declared])
                if scope.per_machine
                else np.unique(scope.of_candidate[eligible])
            )
            self._domains[identity] = eligible, found[found != OUTSIDE]
        self.spreads.append(SpreadRow(rule, self._tally(scope, rule.members), *self._domains[identity]))


def spread_shortfall(rule: TopologySpread, counts: Mapping[int, int], domains: int) -> int:
    """Return how many more replicas it would take, at the least, to even out `counts`, which omits empty domains."""
    to_level = 0
    if rule.max_skew is not None and counts:
        level = max(0, max(counts.values()) - rule.max_skew)
        to_level = level * (domains - len(counts)) + sum(max(0, level - count) for count in counts.values())
    return max(to_level, rule.min_domains - len(counts))
