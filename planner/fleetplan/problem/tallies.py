"""Limits, affinities, spreads and share limits, all read from one kind of counter.

A *tally* counts some workloads' replicas in each bucket of a *scope*. Rules that count the same thing share one.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.immutable import Immutable, read_only
from fleetplan.problem.masks import Masks
from fleetplan.problem.primitives import Affinity, Bools, Ints, Limit, Primitive, ShareLimit, TopologySpread

# The bucket of a machine that lies in none.
OUTSIDE = -1
# Engines ask for further scopes from several threads, and each scope must get an index of its own.
_NEW_SCOPE = Lock()


@dataclass(frozen=True, eq=False)
class Scope:
    """A division of machines into buckets.

    With `per_machine` a machine is its own bucket, unless its candidate is OUTSIDE.
    """

    index: int
    key: str | None
    per_machine: bool
    of_candidate: Ints
    names: Sequence[str]

    def buckets(self, candidates: Ints) -> Ints:
        """Return the bucket of each machine, given each machine's candidate."""
        found = self.of_candidate[candidates]
        return np.where(found == OUTSIDE, OUTSIDE, np.arange(len(candidates))) if self.per_machine else found


class Tally(NamedTuple):
    """A weighted count of the members' replicas in each bucket of a scope."""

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

    def is_broken(self, counts: BucketCounts, bucket: int) -> bool:
        """Tell whether a bucket holds more than the limit allows."""
        return self.blocks(counts, bucket, workload=None, weight=0)

    def blocks(self, counts: BucketCounts, bucket: int, workload: int | None, weight: int) -> bool:
        """Tell whether the limit would be broken in a bucket that took one more replica.

        Args:
            counts: The counts before it comes.
            bucket: The bucket of its machine.
            workload: Whose replica it is, or None to judge the bucket as it stands.
            weight: What it counts for; 0 if it is only the guard.
        """
        if bucket == OUTSIDE or counts[self.tally].get(bucket, 0) + weight <= self.rule.ceiling:
            return False
        return self.guard is None or self.rule.guard == workload or counts[self.guard].get(bucket, 0) > 0


class AffinityRow(NamedTuple):
    """An affinity, with the tallies of its workload and of its partners."""

    rule: Affinity
    own: int
    partners: int


class SpreadRow(NamedTuple):
    """A topology spread, with the tally of its members."""

    rule: TopologySpread
    tally: int
    # The candidates that give it domains, and those domains. Over `machine` they are the declared machines, of which
    # only those that are on count, and each eligible bought machine is one more.
    eligible: Bools
    domains: Ints


class ShareLimitRow(NamedTuple):
    """A share limit, with the tally of its workload's replicas on the machines that it is about."""

    rule: ShareLimit
    tally: int


class Tallies(Immutable):
    """The tallies of a problem, and for each rule a row that says which it reads.

    Args:
        fleet: The candidates and workloads.
        rules: The primitives. Those that count no replicas are passed over.
        masks: The candidates' answers to tests.

    Attributes:
        all: Every tally. A row names one by its position here.
        counting: For each workload, the tallies that count it, with its weight in each.
    """

    def __init__(self, fleet: ResolvedFleet, rules: Sequence[Primitive], masks: Masks) -> None:
        self._fleet = fleet
        self._masks = masks
        self._scopes: dict[Hashable, Scope] = {}
        self._numbers: dict[Tally, int] = {}
        self._domains: dict[Hashable, tuple[Bools, Ints]] = {}
        self.limits = tuple(self._limit_row(rule) for rule in rules if isinstance(rule, Limit))
        self.affinities = tuple(self._affinity_row(rule) for rule in rules if isinstance(rule, Affinity))
        self.share_limits = tuple(self._share_limit_row(rule) for rule in rules if isinstance(rule, ShareLimit))
        self.spreads = tuple(self._spread_row(rule) for rule in rules if isinstance(rule, TopologySpread))
        self.all = tuple(self._numbers)
        counting: list[list[tuple[int, int]]] = [[] for _ in fleet.workloads]
        for number, tally in enumerate(self.all):
            for member, weight in zip(tally.members, tally.weights, strict=True):
                counting[member].append((number, weight))
        self.counting = tuple(map(tuple, counting))
        self._freeze()

    @property
    def scopes(self) -> tuple[Scope, ...]:
        """Every scope that has been asked for, by its index. Those of the tallies come first."""
        return tuple(self._scopes.values())

    def scope(self, key: str | None, within: Bools | None = None) -> Scope:
        """Return the scope of a domain key, or of the whole fleet for None, counting only the candidates `within`."""
        identity = key, None if within is None else within.tobytes()
        with _NEW_SCOPE:
            if identity not in self._scopes:
                self._scopes[identity] = self._new_scope(key, within)
        return self._scopes[identity]

    def _new_scope(self, key: str | None, within: Bools | None) -> Scope:
        candidates = self._fleet.candidates
        if key is None or key == "machine":
            domains: Sequence[str | None] = ["fleet"] * len(candidates)
        else:
            domains = [candidate.domain(key) for candidate in candidates]
        names = tuple(name for name in dict.fromkeys(domains) if name is not None)
        bucket_of: dict[str | None, int] = {name: bucket for bucket, name in enumerate(names)}
        of_candidate = np.array([bucket_of.get(domain, OUTSIDE) for domain in domains], dtype=np.int64)
        if within is not None:
            of_candidate[~within] = OUTSIDE
        return Scope(len(self._scopes), key, key == "machine", read_only(of_candidate), names)

    def _tally(self, scope: Scope, members: tuple[int, ...], weights: tuple[int, ...] | None = None) -> int:
        return self._numbers.setdefault(Tally(scope, members, weights or (1,) * len(members)), len(self._numbers))

    def _limit_row(self, rule: Limit) -> LimitRow:
        scope = self.scope(rule.over)
        guard = None if rule.guard is None else self._tally(scope, (rule.guard,))
        return LimitRow(rule, self._tally(scope, rule.members, rule.weights), guard)

    def _affinity_row(self, rule: Affinity) -> AffinityRow:
        scope = self.scope(rule.over)
        return AffinityRow(rule, self._tally(scope, (rule.workload,)), self._tally(scope, rule.partners))

    def _share_limit_row(self, rule: ShareLimit) -> ShareLimitRow:
        scope = self.scope(None, self._masks.passing(rule.test))
        return ShareLimitRow(rule, self._tally(scope, (rule.workload,)))

    def _spread_row(self, rule: TopologySpread) -> SpreadRow:
        eligible = self._masks.passing(*(each.test for each in rule.eligible))
        scope = self.scope(rule.over, eligible if rule.only_eligible and not eligible.all() else None)
        identity = scope.index, id(eligible)
        if identity not in self._domains:
            if scope.per_machine:
                domains = np.flatnonzero(eligible[: len(self._fleet.machines)])
            else:
                domains = np.unique(scope.of_candidate[eligible])
            self._domains[identity] = eligible, read_only(domains[domains != OUTSIDE])
        return SpreadRow(rule, self._tally(scope, rule.members), *self._domains[identity])


class DomainCounts(NamedTuple):
    """A spread's replicas at one moment.

    Attributes:
        inside: The count in each of its domains that has any.
        domains: How many domains it has.
        elsewhere: How many other buckets have any.
    """

    inside: dict[int, int]
    domains: int
    elsewhere: int

    def shortfall(self, rule: TopologySpread) -> int:
        """Return how many more replicas it would take, at the least, to keep a spread."""
        counts, to_level = self.inside.values(), 0
        if rule.max_skew is not None and counts:
            level = max(0, max(counts) - rule.max_skew)
            to_level = level * (self.domains - len(counts)) + sum(max(0, level - count) for count in counts)
        return max(to_level, rule.min_domains - len(counts) - self.elsewhere)

    def emptiest(self, *, but: int = OUTSIDE) -> int | None:
        """Return the lowest count in any domain `but` one, or None if there is no other."""
        others = [count for domain, count in self.inside.items() if domain != but]
        other_domains = self.domains if but == OUTSIDE else self.domains - 1
        return 0 if len(others) < other_domains else min(others, default=None)
