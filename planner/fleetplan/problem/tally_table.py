"""Give each counting rule its tallies. Equal rules share a row, so the work grows with the distinct ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from threading import Lock
from typing import TypeVar

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.exclusions import Exclusion, covered
from fleetplan.problem.immutable import Immutable, read_only
from fleetplan.problem.masks import Masks
from fleetplan.problem.primitives import (
    Affinity,
    Bools,
    Gang,
    Ints,
    Limit,
    Primitive,
    ShareLimit,
    SoftSeparation,
    TopologySpread,
)
from fleetplan.problem.rules.domains import OutsideDomains
from fleetplan.problem.tallies import (
    OUTSIDE,
    AffinityRow,
    GangRow,
    LimitRow,
    Scope,
    ShareLimitRow,
    SoftSeparationRow,
    SpreadRow,
    Tally,
)

Row = TypeVar("Row")

# Engines ask for further scopes from several threads, and each scope must get an index of its own.
_NEW_SCOPE = Lock()


def _grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> Iterable[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.values()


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
        self._spread_scopes: dict[Hashable, Scope] = {}
        self._domains: dict[Hashable, tuple[Bools, Ints]] = {}
        self._shared: dict[tuple[int, int], int] = {}
        self.limits = self._limit_rows([rule for rule in rules if isinstance(rule, Limit)])
        self.affinities = self._affinity_rows([rule for rule in rules if isinstance(rule, Affinity)])
        self.gangs = tuple(self._gang_row(rule) for rule in rules if isinstance(rule, Gang))
        self.soft_separations = self._soft_separation_rows([rule for rule in rules if isinstance(rule, SoftSeparation)])
        self.share_limits = tuple(self._share_limit_row(rule) for rule in rules if isinstance(rule, ShareLimit))
        self.spreads = self._spread_rows([rule for rule in rules if isinstance(rule, TopologySpread)])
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

    def binds_everywhere(self, row: LimitRow) -> bool:
        """Tell whether a limit holds in every bucket: it has no guard, or all that it counts are guards too."""
        return row.guard is None or set(self.all[row.guard].members).issuperset(self.all[row.tally].members)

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

    def _shared_tally(self, scope: Scope, members: tuple[int, ...]) -> int:
        """Return the tally of a rule's own members. Equal selectors share that tuple, which is so hashed only once."""
        identity = scope.index, id(members)
        if identity not in self._shared:
            self._shared[identity] = self._tally(scope, members)
        return self._shared[identity]

    def _binding_scope(self, rule: Limit | Affinity) -> Scope:
        if not rule.exempt or rule.over is None:
            return self.scope(rule.over)
        return self.scope(rule.over, self._masks.passing(OutsideDomains(rule.over, rule.exempt)))

    def _limit_rows(self, rules: Sequence[Limit]) -> tuple[LimitRow, ...]:
        def demand(rule: Limit) -> Hashable:
            if rule.guard is None or rule.weights:
                return id(rule)
            # Equal selectors share their tuple, and one name makes a tuple that is quick to compare.
            members = id(rule.members) if len(rule.members) > 1 else rule.members
            return rule.over, rule.exempt, members, rule.ceiling

        rows = []
        exclusions: dict[Scope, list[Exclusion]] = defaultdict(list)
        for alike in _grouped(rules, demand):
            first = alike[0]
            if first.guard is None or first.weights or first.ceiling:
                rows.append(self._limit_row(alike, first.members))
            else:
                exclusions[self._binding_scope(first)].append(Exclusion(alike, first.members))
        for in_scope in exclusions.values():
            rows += [self._limit_row(*exclusion) for exclusion in covered(in_scope, len(self._fleet.workloads))]
        return tuple(rows)

    def _limit_row(self, alike: Sequence[Limit], members: tuple[int, ...]) -> LimitRow:
        first = alike[0]
        scope = self._binding_scope(first)
        guards = tuple(sorted({rule.guard for rule in alike if rule.guard is not None}))
        guard = self._tally(scope, guards) if guards else None
        return LimitRow(
            first, self._tally(scope, members, first.weights), guard, tuple(alike) if len(alike) > 1 else ()
        )

    def _affinity_rows(self, rules: Sequence[Affinity]) -> tuple[AffinityRow, ...]:
        rows = []
        # Equal selectors share their tuple.
        for alike in _grouped(rules, lambda rule: (rule.over, rule.exempt, id(rule.partners))):
            first, scope = alike[0], self._binding_scope(alike[0])
            own = self._tally(scope, tuple(sorted({rule.workload for rule in alike})))
            rows.append(
                AffinityRow(first, own, self._tally(scope, first.partners), tuple(alike) if len(alike) > 1 else ())
            )
        return tuple(rows)

    def _gang_row(self, rule: Gang) -> GangRow:
        return GangRow(rule, self._tally(self.scope(rule.over), (rule.workload,)))

    def _soft_separation_rows(self, rules: Sequence[SoftSeparation]) -> tuple[SoftSeparationRow, ...]:
        def avoided(rule: SoftSeparation) -> int:
            return self._shared_tally(self.scope(rule.over), rule.others)

        rows = []
        for alike in _grouped(rules, lambda rule: (avoided(rule), rule.ceiling, rule.weight)):
            # A workload that states the rule twice pays twice.
            times = Counter(sorted(rule.workload for rule in alike))
            own = self._tally(self.scope(alike[0].over), tuple(times), tuple(times.values()))
            rows.append(SoftSeparationRow(alike[0], own, avoided(alike[0])))
        return tuple(rows)

    def _share_limit_row(self, rule: ShareLimit) -> ShareLimitRow:
        scope = self.scope(None, self._masks.passing(rule.test))
        return ShareLimitRow(rule, self._tally(scope, (rule.workload,)))

    def _spread_row(self, rule: TopologySpread) -> SpreadRow:
        eligible = self._masks.passing(*(each.test for each in rule.eligible))
        if (question := (rule.over, rule.only_eligible, id(eligible))) not in self._spread_scopes:
            within = eligible if rule.only_eligible and not eligible.all() else None
            self._spread_scopes[question] = self.scope(rule.over, within)
        scope = self._spread_scopes[question]
        identity = scope.index, id(eligible)
        if identity not in self._domains:
            if scope.per_machine:
                domains = np.flatnonzero(eligible[: len(self._fleet.machines)])
            else:
                domains = np.unique(scope.of_candidate[eligible])
            self._domains[identity] = eligible, read_only(domains[domains != OUTSIDE])
        return SpreadRow(rule, self._shared_tally(scope, rule.members), *self._domains[identity])

    def _spread_rows(self, rules: Sequence[TopologySpread]) -> tuple[SpreadRow, ...]:
        has_key_everywhere = {
            over: OUTSIDE not in self.scope(over).of_candidate for over in dict.fromkeys(rule.over for rule in rules)
        }

        def demand(row: SpreadRow) -> Hashable:
            rule = row.rule
            is_soft = rule.weight is not None
            # A soft spread also charges for its own workload's replicas on machines that lack the key.
            if len(rule.members) == 1 or (is_soft and not has_key_everywhere[rule.over]):
                return id(rule)
            limits = rule.max_skew, rule.max_per_domain, rule.min_domains, rule.max_skew_at_start
            # A limit on starts binds only the workload that states it.
            return row.tally, id(row.domains), limits, is_soft, rule.max_skew_at_start and rule.workload

        def merged(alike: Sequence[SpreadRow]) -> SpreadRow:
            first = alike[0]
            if first.rule.weight is None or len(alike) == 1:
                return first
            weight = Fraction(sum(row.rule.weight or 0 for row in alike))
            return first._replace(rule=first.rule._replace(weight=weight))

        return tuple(map(merged, _grouped(map(self._spread_row, rules), demand)))
