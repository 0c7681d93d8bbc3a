"""Shrink an infeasible problem to a set of named rules from which none can be dropped."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import (
    Bools,
    Daemon,
    Filter,
    Limit,
    Minimum,
    Primitive,
    PurchaseLimit,
    Reserve,
    Source,
    TopologySpread,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import caps_moves, forced_by, in_force, rules_about, subproblem
from fleetplan.solve.bounds.infeasibility.shortage import Shortage, find_shortage
from fleetplan.solve.bounds.infeasibility.subproblems import REFUTED, refute
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.portfolio.search import search
from fleetplan.solve.survive.n_minus_one import unsurvivable_loss

# A rule as the user wrote it. One `host_ports` list makes a rule for each socket.
Unit = tuple[Source, str]
# A shortage among more workloads is left as counted: without any one of them, it is a perfect packing to solve.
MOST_SHRUNK = 60
_LARGE_PAIRS = 20_000


class Conflict(NamedTuple):
    rules: Sequence[Primitive]
    minimal: bool
    # The counting argument behind it, if there is one.
    shortage: Shortage | None = None


class Attempt(NamedTuple):
    """With neither a layout nor a proof, time ran out."""

    layout: Layout | None
    infeasible: bool


def unit_of(rule: Primitive) -> Unit:
    return rule.source, rule.what if isinstance(rule, Limit) and rule.source.rule == "host_ports" else ""


def is_large(problem: Problem) -> bool:
    return len(problem.workloads) * len(problem.candidates) > _LARGE_PAIRS


def has_time(clock: Clock) -> bool:
    return clock.left > 0 and not clock.interrupted


def counted(problem: Problem) -> Shortage | None:
    """Return a proof by counting that no layout is valid, if there is one."""
    if shortage := find_shortage(problem):
        return shortage
    doom = unsurvivable_loss(problem)
    return Shortage(problem.survival.source, doom.workloads, doom.message) if doom and problem.survival else None


def attempt(problem: Problem, clock: Clock, seed: int, start: Sequence[Layout] = ()) -> Attempt:
    """Look for any valid layout of a problem with no goals."""
    clock.charge(1e-3 + 1e-5 * len(problem.primitives))
    for layout in start if problem.survival is None else ():
        if not audit(problem, layout).broken:
            return Attempt(layout, False)
    if counted(problem):
        return Attempt(None, True)
    incumbent = search(problem, clock, seed=seed, workers=None if is_large(problem) else 1, start=start)
    return Attempt(incumbent.solution.layout if incumbent.solution else None, incumbent.infeasible)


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
        return isinstance(rule, Minimum | PurchaseLimit) or rule.source == shortage.source

    return [*confining.values(), *filter(counts, rules)]


class _Shrinker:
    """Holds rules that are proved unable to hold together, and drops whichever that stays true without."""

    def __init__(self, problem: Problem, rules: Sequence[Primitive], clock: Clock, seed: int) -> None:
        self._problem, self._clock, self._seed = problem, clock, seed
        self.rules, self.settled = in_force(problem, rules)[0], True

    def drop(self, units: Collection[Unit], *, counting_only: bool = False) -> bool | None:
        """Drop these if the rest still cannot hold. Return None where that is not known."""
        rest = [rule for rule in self.rules if unit_of(rule) not in units]
        if len(rest) == len(self.rules):
            return True
        if not has_time(self._clock):
            return None
        part = subproblem(self._problem, rest)
        self._clock.charge(1e-5 * len(rest))
        if not counted(part):
            if counting_only:
                return None
            incumbent = search(part, self._clock.part(self._clock.left / 4), seed=self._seed, workers=1)
            if not incumbent.infeasible:
                return False if incumbent.solution else None
        self.rules = in_force(self._problem, rest)[0]
        return True

    def drop_kinds(self, shortage: Shortage) -> None:
        """Keep only what a count plainly rests on or, failing that, try each kind of rule as a whole."""
        if shortage.candidates is not None:
            plain = set(map(unit_of, _plainly_counted(self._problem, self.rules, shortage, shortage.candidates)))
            if self.drop(set(map(unit_of, self.rules)) - plain, counting_only=True):
                return
        kinds: dict[Hashable, set[Unit]] = defaultdict(set)
        for rule in self.rules:
            if rule.source != shortage.source and not isinstance(rule, Minimum):
                kinds[rule.source.rule, rule.source.workload is None and rule.source].add(unit_of(rule))
        for units in reversed(kinds.values()):
            self.drop(units, counting_only=True)

    def drop_each(self, units: Sequence[Unit]) -> None:
        """Halve the units until each half can go, or is one that must stay."""
        dropped = self.drop(set(units))
        if not dropped and len(units) > 1 and has_time(self._clock):
            self.drop_each(units[: len(units) // 2])
            self.drop_each(units[len(units) // 2 :])
        elif not dropped and (dropped is None or len(units) > 1):
            self.settled = False

    def units(self, *, forcing: bool) -> list[Unit]:
        return list(dict.fromkeys(unit_of(rule) for rule in self.rules if (forced_by(rule) is not None) == forcing))


def _counted_rules(problem: Problem, shortage: Shortage) -> list[Primitive]:
    own = [rule for rule in problem.primitives if caps_moves(rule) and rule.source == shortage.source]
    rules = [*rules_about(problem, shortage.workloads), *own]
    # A loss is fatal only to a fleet that is on, and that may take some other workload.
    stands = not problem.survival or counted(subproblem(problem, rules))
    return rules if stands else list(problem.primitives)


def _behind(problem: Problem, rules: Sequence[Primitive], whole: Shortage | None) -> Shortage | None:
    """Return the count that proves these rules. If it is the whole fleet's, its figures say what must be made up."""
    if whole and whole.source.workload is None and any(rule.source == whole.source for rule in rules):
        return whole
    part = subproblem(problem, rules)
    found = counted(part)
    index = problem.fleet.workload_index
    return found and found._replace(workloads=tuple(index[part.workloads[each].name] for each in found.workloads))


def find_conflict(problem: Problem, clock: Clock, *, proved: bool, seed: int = 0) -> Conflict | None:
    """Return rules that cannot hold together. Unless the problem is `proved` infeasible, there may be none to find."""
    shortage = counted(problem)
    rules: Sequence[Primitive] | None = _counted_rules(problem, shortage) if shortage else REFUTED.get(problem)
    if rules is None and is_large(problem) and has_time(clock):
        rules = refute(
            problem,
            first_layout(problem, clock),
            clock.part(clock.left / 2),
            lambda part, within: search(part, within, seed=seed, workers=1).infeasible,
        )
    if rules is None and not proved:
        return None
    shrinker = _Shrinker(problem, problem.primitives if rules is None else rules, clock, seed)
    if shortage and len(shortage.workloads) > MOST_SHRUNK:
        shrinker.drop_kinds(shortage)
        return Conflict(shrinker.rules, False, shortage)
    # Workloads go first, and each takes its own rules along.
    for forcing in (True, False):
        shrinker.drop_each(shrinker.units(forcing=forcing))
    return Conflict(shrinker.rules, shrinker.settled, _behind(problem, shrinker.rules, shortage))
