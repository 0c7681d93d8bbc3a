"""Primitives that count replicas in domains."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from fleetplan.problem.primitives.selection import Filter
from fleetplan.problem.primitives.source import Source
from fleetplan_models.ports import Port


class Limit(NamedTuple):
    """In each domain of `over` (None is the whole fleet), the members' weighted replicas are at most `ceiling`.

    With a `guard`, that holds only in domains where the guard has a replica.
    """

    source: Source
    members: tuple[int, ...]
    over: str | None
    ceiling: int
    # The counted thing, in words for the user.
    what: str
    guard: int | None = None
    weights: tuple[int, ...] | None = None
    # The host port, if that is what is counted.
    port: Port | None = None
    # The plural of `what`, if it has one, and the workload that it names, if it does.
    plural: str | None = None
    named: str | None = None
    # The resource of which the weights are amounts, if they are.
    resource: str | None = None
    # The domains in which it does not bind, because a job found it broken there.
    exempt: frozenset[str] = frozenset()

    @classmethod
    def on_replicas(
        cls, source: Source, members: tuple[int, ...], over: str | None, ceiling: int, which: str
    ) -> "Limit":
        """Return a limit that counts replicas. `which` says in words which they are, as in "of web"."""
        return cls(source, members, over, ceiling, f"replica {which}", plural=f"replicas {which}")

    def weighted_members(self) -> Iterator[tuple[int, int]]:
        """Yield each member with what one of its replicas counts for."""
        return zip(self.members, self.weights or (1,) * len(self.members), strict=True)


class Affinity(NamedTuple):
    """Each domain with the workload has a replica of one of the partners."""

    source: Source
    workload: int
    partners: tuple[int, ...]
    over: str
    what: str
    # As for a `Limit`.
    exempt: frozenset[str] = frozenset()


class Gang(NamedTuple):
    """At the end, all the workload's replicas are in one domain, whichever."""

    source: Source
    workload: int
    over: str


class SoftSeparation(NamedTuple):
    """Each replica of the workload costs `weight` in a domain with more than `ceiling` of the others, or in none."""

    source: Source
    workload: int
    others: tuple[int, ...]
    over: str
    ceiling: int
    weight: Fraction
    # Which the others are, in words for the user.
    what: str


class TopologySpread(NamedTuple):
    """At the end, the members' replicas lie evenly over the domains of the machines that pass `eligible`.

    Over `machine`, only machines that are on are domains. Replicas that stay outside every domain count towards
    `max_per_domain` and `min_domains`, but not towards the skew. With a `weight` it is soft, and each replica of
    excess costs that much.
    """

    source: Source
    workload: int
    members: tuple[int, ...]
    over: str
    eligible: tuple[Filter, ...]
    max_skew: int | None
    max_per_domain: int | None
    min_domains: int
    weight: Fraction | None
    # Whether it stands for a quorum's majority outliving any one domain.
    quorum: bool = False
    # No start may leave its domain more than this above the emptiest other one.
    max_skew_at_start: int | None = None
    # Whether replicas count only on the machines that pass `eligible`.
    only_eligible: bool = False
    # Whether a lost machine still gives it a domain.
    count_tainted: bool = False
