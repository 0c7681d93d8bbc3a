"""Prove a large problem infeasible by solving only the workloads that a first try left short."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Affinity, Limit, Primitive
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.subsets import named_by, rules_about, subproblem
from fleetplan.solve.clock import Clock

_MOST_SUSPECTS = 12
_MOST_WORKLOADS = 40
# What `refute` has proved, for the diagnosis that follows a search.
REFUTED: WeakKeyDictionary[Problem, Sequence[Primitive]] = WeakKeyDictionary()


def _suspects(problem: Problem, layout: Layout) -> list[int]:
    """Return the workloads that lack replicas or break a rule, those with the fewest hosts first."""
    short = np.flatnonzero(problem.totals(layout.workload) < problem.low)
    if not len(short) and (broken := audit(problem, layout).broken) and broken.workload:
        return [problem.fleet.workload_index[broken.workload]]
    choice = (problem.access != BARRED).sum(axis=1)[problem.profile[short]]
    suspects: list[int] = short[np.argsort(choice, kind="stable")][:_MOST_SUSPECTS].tolist()
    return suspects


def _circles(problem: Problem, suspects: Sequence[int]) -> Iterator[list[int]]:
    """Yield each suspect with those that rules tie it to, and then with those that have only its machines."""
    ties: dict[int, list[Sequence[int]]] = defaultdict(list)
    for group in (named_by(rule) for rule in problem.primitives if isinstance(rule, Affinity | Limit)):
        for each in group if 1 < len(group) <= _MOST_WORKLOADS else ():
            ties[each].append(group)
    reach = problem.access != BARRED
    for suspect in suspects:
        circle = [suspect]
        for each in circle:
            fresh = dict.fromkeys(other for group in ties[each] for other in group if other not in circle)
            circle += list(fresh)[: _MOST_WORKLOADS // 4 - len(circle)]
        yield circle
        confined = ~reach[:, ~reach[problem.profile[suspect]]].any(axis=1)[problem.profile] & (problem.low > 0)
        if 1 < confined.sum() <= _MOST_WORKLOADS:
            yield [*circle, *np.flatnonzero(confined).tolist()]
    yield list(suspects)


def refute(
    problem: Problem, layout: Layout, clock: Clock, infeasible: Callable[[Problem, Clock], bool]
) -> Sequence[Primitive] | None:
    """Return some of a problem's rules that are proved unable to hold together, or None, which proves nothing."""
    for circle in dict.fromkeys(map(frozenset, _circles(problem, _suspects(problem, layout)))):
        if not clock.left or clock.interrupted:
            break
        rules = rules_about(problem, circle)
        part = subproblem(problem, rules)
        clock.charge(2e-6 * len(problem.primitives))
        # Only a smaller problem is searched, since that search may come back here.
        smaller = circle and len(part.workloads) < len(problem.workloads)
        if smaller and infeasible(part, clock.part(clock.left / 2)):
            return REFUTED.setdefault(problem, rules)
    return None
