"""The rules that count replicas, all read from one kind of counter.

A *tally* counts some workloads' replicas in each bucket of a *scope*. Rules that count the same thing share one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Affinity, Bools, Gang, Ints, Limit, ShareLimit, SoftSeparation, TopologySpread

# The bucket of a machine that lies in none.
OUTSIDE = -1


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
    """A limit, with the tallies of its members and of its guard.

    Limits that differ only in their guards share a row. Its `guard` then counts all of those, `alike` holds the
    limits, and `rule` is one of them. In a cover of mutual exclusions, `tally` counts only some of their members.
    """

    rule: Limit
    tally: int
    guard: int | None
    alike: tuple[Limit, ...] = ()

    def guarded_by(self, is_present: Callable[[int], bool]) -> "LimitRow":
        """Return the row with the rule of a guard that is present, to say which rule is in the way."""
        present = (rule for rule in self.alike if rule.guard is not None and is_present(rule.guard))
        return self._replace(rule=next(present, self.rule))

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
    """An affinity, with the tallies of its workload and of its partners.

    Affinities that differ only in their workloads share a row. Its `own` then counts all of those, `alike` holds the
    affinities, and `rule` is one of them.
    """

    rule: Affinity
    own: int
    partners: int
    alike: tuple[Affinity, ...] = ()

    @property
    def rules(self) -> tuple[Affinity, ...]:
        """Every affinity that it stands for."""
        return self.alike or (self.rule,)


class GangRow(NamedTuple):
    """A gang, with the tally of its workload."""

    rule: Gang
    tally: int


class SoftSeparationRow(NamedTuple):
    """Equal soft separations, with the tally of the workloads that have them, and of those that they avoid."""

    rule: SoftSeparation
    own: int
    others: int


class SpreadRow(NamedTuple):
    """A topology spread, with the tally of its members. Equal spreads share a row, and soft ones add their weights."""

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

    @property
    def emptiest(self) -> int:
        """The lowest count in any of its domains."""
        return min(self.inside.values(), default=0) if len(self.inside) == self.domains else 0
