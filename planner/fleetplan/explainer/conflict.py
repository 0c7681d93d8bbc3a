"""Shrink an infeasible problem to an irreducible infeasible set: named rules from which none can be dropped."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from fleetplan.explainer.feasibility import SECONDS_TO_COMPILE_A_RULE, counting_proof, has_time, is_large
from fleetplan.problem.primitives import (
    Bools,
    Daemon,
    Filter,
    Minimum,
    PoolLimit,
    Primitive,
    PurchaseLimit,
    Reserve,
    TopologySpread,
    WrittenRule,
    written_rule,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import caps_moves, forced_by, in_force, rules_about, subproblem
from fleetplan.solve.bounds.infeasibility.shortage import Shortage
from fleetplan.solve.bounds.infeasibility.subproblems import REFUTED, refute
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.portfolio.search import search

# A shortage among more workloads is left as counted: without any one of them, it is a perfect packing to solve.
MOST_SHRUNK = 60
# Shares of the time that is left.
_SHARE_PER_DELETION = 1 / 4
_SHARE_TO_REFUTE = 1 / 2


class Conflict(NamedTuple):
    """Rules that cannot hold together."""

    rules: Sequence[Primitive]
    # Whether each of them was shown to be needed.
    minimal: bool
    # The counting argument behind it, if there is one.
    shortage: Shortage | None = None


def kind_of(rule: Primitive) -> Hashable:
    """Group a rule with its like on other workloads. One that belongs to no workload stands alone."""
    return rule.source if rule.source.workload is None else rule.source.rule


def _plainly_counted(problem: Problem, rules: Sequence[Primitive], shortage: Shortage, pool: Bools) -> list[Primitive]:
    """Return the rules that size a pool of machines, and for each workload the filter or spread that sends it there."""
    filters = [] if pool.all() else [rule for rule in rules if isinstance(rule, Filter)]
    confining = {rule.workload: rule for rule in filters if not (problem.masks.passing(rule.test) & ~pool).any()}

    def counts(rule: Primitive) -> bool:
        match rule:
            case TopologySpread():
                return rule.workload not in confining and not pool.all()
            case Daemon():
                return bool(problem.workloads[rule.workload].requests.get(str(shortage.resource)))
            case Reserve():
                return rule.resource == shortage.resource
        return isinstance(rule, Minimum | PurchaseLimit | PoolLimit) or rule.source == shortage.source

    return [*confining.values(), *filter(counts, rules)]


class _Deletion(Enum):
    """What came of trying to do without some rules."""

    DROPPED = auto()
    NEEDED = auto()
    UNKNOWN = auto()


class _DeletionFilter:
    """The deletion filter, by halves: drops rules from an infeasible set for as long as it stays infeasible.

    Attributes:
        rules: Those that remain, which are proved unable to hold together.
        minimal: Whether every rule that was tried was either dropped or shown to be needed.
    """

    def __init__(self, problem: Problem, rules: Sequence[Primitive], clock: Clock, seed: int) -> None:
        self._problem = problem
        self._clock = clock
        self._seed = seed
        self.rules = in_force(problem, rules).rules
        self.minimal = True

    def _judge(self, rest: Sequence[Primitive], counting_only: bool) -> _Deletion:
        if not has_time(self._clock):
            return _Deletion.UNKNOWN
        part = subproblem(self._problem, rest)
        self._clock.charge(SECONDS_TO_COMPILE_A_RULE * len(rest))
        if counting_proof(part):
            return _Deletion.DROPPED
        if counting_only:
            return _Deletion.UNKNOWN
        incumbent = search(part, self._clock.part(self._clock.left * _SHARE_PER_DELETION), seed=self._seed, workers=1)
        if incumbent.infeasible:
            return _Deletion.DROPPED
        return _Deletion.NEEDED if incumbent.solution else _Deletion.UNKNOWN

    def _drop(self, written: Collection[WrittenRule], *, counting_only: bool = False) -> _Deletion:
        """Drop these if the rest still cannot hold."""
        rest = [rule for rule in self.rules if written_rule(rule) not in written]
        if len(rest) == len(self.rules):
            return _Deletion.DROPPED
        deletion = self._judge(rest, counting_only)
        if deletion is _Deletion.DROPPED:
            self.rules = in_force(self._problem, rest).rules
        return deletion

    def _drop_by_halves(self, written: Sequence[WrittenRule]) -> None:
        """Halve the rules until each half can go, or is one that must stay."""
        deletion = self._drop(set(written))
        if deletion is _Deletion.DROPPED or (deletion is _Deletion.NEEDED and len(written) == 1):
            return
        if len(written) == 1 or not has_time(self._clock):
            self.minimal = False
            return
        middle = len(written) // 2
        self._drop_by_halves(written[:middle])
        self._drop_by_halves(written[middle:])

    def drop_each(self) -> None:
        """Try every rule. Those that force a workload to run go first, since each takes that one's own rules along."""
        for forcing in (True, False):
            chosen = (rule for rule in self.rules if (forced_by(rule) is not None) == forcing)
            self._drop_by_halves(list(dict.fromkeys(map(written_rule, chosen))))

    def drop_kinds(self, shortage: Shortage) -> None:
        """Keep only what a count plainly rests on or, failing that, try each kind of rule as a whole."""
        self.minimal = False
        if shortage.candidates is not None:
            plain = _plainly_counted(self._problem, self.rules, shortage, shortage.candidates)
            others = set(map(written_rule, self.rules)).difference(map(written_rule, plain))
            if self._drop(others, counting_only=True) is _Deletion.DROPPED:
                return
        kinds: dict[Hashable, set[WrittenRule]] = defaultdict(set)
        for rule in self.rules:
            if rule.source != shortage.source and not isinstance(rule, Minimum):
                kinds[kind_of(rule)].add(written_rule(rule))
        for written in reversed(kinds.values()):
            self._drop(written, counting_only=True)


def _counted_rules(problem: Problem, shortage: Shortage) -> Sequence[Primitive]:
    """Return the rules that a counting proof can rest on."""
    own = [rule for rule in problem.primitives if caps_moves(rule) and rule.source == shortage.source]
    rules = [*rules_about(problem, shortage.workloads), *own]
    # A loss is fatal only to a fleet that is on, and that may take some other workload.
    if problem.survival and not counting_proof(subproblem(problem, rules)):
        return problem.primitives
    return rules


def _refuted_rules(problem: Problem, clock: Clock, seed: int) -> Sequence[Primitive] | None:
    """Return the rules of a few workloads that a solver proves infeasible by themselves, if any are found."""
    if (known := REFUTED.get(problem)) is not None:
        return known
    if not is_large(problem) or not has_time(clock):
        return None
    return refute(
        problem,
        first_layout(problem, clock),
        clock.part(clock.left * _SHARE_TO_REFUTE),
        lambda part, within: search(part, within, seed=seed, workers=1).infeasible,
    )


def _shortage_behind(problem: Problem, rules: Sequence[Primitive], whole: Shortage | None) -> Shortage | None:
    """Return the count that proves these rules. If it is the whole fleet's, its figures say what must be made up."""
    if whole and whole.source.workload is None and any(rule.source == whole.source for rule in rules):
        return whole
    part = subproblem(problem, rules)
    if (found := counting_proof(part)) is None:
        return None
    names = (part.workloads[workload].name for workload in found.workloads)
    return found._replace(workloads=tuple(problem.fleet.workload_index[name] for name in names))


def find_conflict(problem: Problem, clock: Clock, *, proved: bool, seed: int = 0) -> Conflict | None:
    """Return rules that cannot hold together.

    Args:
        problem: The problem.
        clock: When it ends, the conflict is returned as far as it has been shrunk.
        proved: Whether the problem is known to be infeasible. If not, there may be no conflict to find.
        seed: The seed of each search.
    """
    shortage = counting_proof(problem)
    rules = _counted_rules(problem, shortage) if shortage else _refuted_rules(problem, clock, seed)
    if rules is None and not proved:
        return None
    remaining = _DeletionFilter(problem, problem.primitives if rules is None else rules, clock, seed)
    if shortage and len(shortage.workloads) > MOST_SHRUNK:
        remaining.drop_kinds(shortage)
    else:
        remaining.drop_each()
        shortage = _shortage_behind(problem, remaining.rules, shortage)
    return Conflict(remaining.rules, remaining.minimal, shortage)
