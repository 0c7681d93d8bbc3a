"""Limits, needs, balances and portions, all read from one kind of counter.

A *tally* counts some workloads' replicas in each bucket of a *scope*. Rules that count the same thing share one.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetplan.problem.masks import Masks, number_values
from fleetplan.problem.primitives import Balance, Bools, Ints, Limit, Need, Portion
from fleetplan_models.resolved import ResolvedMachine

OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Scope:
    """A division of machines into buckets. With `per_machine` a bin is its own bucket, unless its host is OUTSIDE."""

    index: int
    key: str | None
    per_machine: bool
    of_host: Ints
    names: Sequence[str]

    def buckets(self, hosts: Ints) -> Ints:
        """Return the bucket of each bin, given each bin's host."""
        found = self.of_host[hosts]
        return np.where(found == OUTSIDE, OUTSIDE, np.arange(len(hosts))) if self.per_machine else found


class Tally(NamedTuple):
    scope: Scope
    members: tuple[int, ...]
    weights: tuple[int, ...]


class LimitRow(NamedTuple):
    rule: Limit
    tally: int
    guard: int | None


class NeedRow(NamedTuple):
    rule: Need
    own: int
    partners: int


class BalanceRow(NamedTuple):
    rule: Balance
    tally: int
    # The hosts that give it domains, and those domains. Over `machine`, each eligible bought bin is one more.
    eligible: Bools
    domains: Ints


class PortionRow(NamedTuple):
    rule: Portion
    tally: int


class Tallies:
    def __init__(self, hosts: Sequence[ResolvedMachine], declared: int, workloads: int, masks: Masks) -> None:
        self._hosts, self._declared, self._masks = hosts, declared, masks
        self._scopes: dict[Hashable, Scope] = {}
        self._numbers: dict[Tally, int] = {}
        self._domains: dict[Hashable, tuple[Bools, Ints]] = {}
        self.scopes: list[Scope] = []
        self.all: list[Tally] = []
        # For each workload, the tallies that count it, with its weight in each.
        self.counting: list[list[tuple[int, int]]] = [[] for _ in range(workloads)]
        self.limits: list[LimitRow] = []
        self.needs: list[NeedRow] = []
        self.balances: list[BalanceRow] = []
        self.portions: list[PortionRow] = []

    def scope(self, key: str | None, within: Bools | None = None) -> Scope:
        """Return the scope of a domain key, or of the whole fleet for None, counting only the hosts `within`."""
        identity = key, None if within is None else within.tobytes()
        if identity not in self._scopes:
            whole = key is None or key == "machine"
            values = ("fleet" if whole else host.domain(str(key)) for host in self._hosts)
            numbers, of_host = number_values((None, *values))
            of_host = of_host[1:] - 1
            if within is not None:
                of_host[~within] = OUTSIDE
            names = [str(value) for value in numbers][1:]
            self.scopes.append(Scope(len(self.scopes), key, key == "machine", of_host, names))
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

    def add_need(self, rule: Need) -> None:
        scope = self.scope(rule.over)
        self.needs.append(NeedRow(rule, self._tally(scope, (rule.workload,)), self._tally(scope, rule.partners)))

    def add_portion(self, rule: Portion) -> None:
        scope = self.scope(None, self._masks.passing(rule.test))
        self.portions.append(PortionRow(rule, self._tally(scope, (rule.workload,))))

    def add_balance(self, rule: Balance, running: Sequence[int]) -> None:
        """`running` lists the machines of the workload's replicas: one closed to new starts still gives its domain."""
        eligible = self._masks.passing(*(each.test for each in rule.eligible))
        if any(each.starts_only for each in rule.eligible):
            may_stay = self._masks.passing(*(each.test for each in rule.eligible if not each.starts_only))
            if closed := [host for host in running if may_stay[host] and not eligible[host]]:
                eligible = eligible.copy()
                eligible[closed] = True
        scope = self.scope(rule.over, eligible if len(rule.members) > 1 else None)
        identity = scope.index, id(eligible)
        if identity not in self._domains:
            found = (
                np.flatnonzero(eligible[: self._declared]) if scope.per_machine else np.unique(scope.of_host[eligible])
            )
            self._domains[identity] = eligible, found[found != OUTSIDE]
        self.balances.append(BalanceRow(rule, self._tally(scope, rule.members), *self._domains[identity]))


def spread_shortfall(rule: Balance, counts: Mapping[int, int], domains: int) -> int:
    """Return how many more replicas it would take, at the least, to even out `counts`, which omits empty domains."""
    to_level = 0
    if rule.max_skew is not None and counts:
        level = max(0, max(counts.values()) - rule.max_skew)
        to_level = level * (domains - len(counts)) + sum(max(0, level - count) for count in counts.values())
    return max(to_level, rule.min_domains - len(counts))
