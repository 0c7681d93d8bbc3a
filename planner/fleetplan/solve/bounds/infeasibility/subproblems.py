"""Prove a large problem infeasible by solving only the workloads that a first try left short."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Affinity, Limit, Primitive
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.subsets import named_by, rules_about, subproblem
from fleetplan.solve.clock import Clock

_MOST_SUSPECTS = 12
# No rule or set of rivals with more workloads than this is followed, and rules alone draw in only so many.
_MOST_WORKLOADS = 40
_MOST_TIED = 10
# The counted work of making a subproblem.
_SECONDS_PER_PRIMITIVE = 2e-6
# What `refute` has proved, for the diagnosis that follows a search.
REFUTED: WeakKeyDictionary[Problem, Sequence[Primitive]] = WeakKeyDictionary()


def _suspects(problem: Problem, layout: Layout) -> list[int]:
    """Return the workloads that lack replicas, fewest candidates first, or else one that breaks a rule."""
    short = np.flatnonzero(problem.totals(layout.workload) < problem.low)
    if not len(short):
        broken = audit(problem, layout).broken
        return [problem.fleet.workload_index[broken.workload]] if broken and broken.workload else []
    choice = (problem.access != BARRED).sum(axis=1)[problem.profile[short]]
    suspects: list[int] = short[np.argsort(choice, kind="stable")][:_MOST_SUSPECTS].tolist()
    return suspects


def _ties(problem: Problem) -> dict[int, list[Sequence[int]]]:
    """Return, by workload, the groups that an affinity or a limit puts it in."""
    ties: dict[int, list[Sequence[int]]] = defaultdict(list)
    groups = (named_by(rule) for rule in problem.primitives if isinstance(rule, Affinity | Limit))
    for group in groups:
        if 1 < len(group) <= _MOST_WORKLOADS:
            for workload in group:
                ties[workload].append(group)
    return ties


def _tied_to(suspect: int, ties: dict[int, list[Sequence[int]]]) -> list[int]:
    """Return a workload with the nearest of those that rules tie it to, by breadth-first search."""
    found = [suspect]
    for workload in found:
        for other in chain.from_iterable(ties[workload]):
            if other not in found and len(found) < _MOST_TIED:
                found.append(other)
    return found


def _neighbourhoods(problem: Problem, suspects: Sequence[int]) -> Iterator[list[int]]:
    """Yield each suspect with those tied to it, and then also with its rivals, which have only its machines."""
    ties, reach = _ties(problem), problem.access != BARRED
    for suspect in suspects:
        tied = _tied_to(suspect, ties)
        yield tied
        elsewhere = ~reach[problem.profile[suspect]]
        can_leave = reach[:, elsewhere].any(axis=1)[problem.profile]
        rivals = np.flatnonzero(~can_leave & (problem.low > 0)).tolist()
        if 1 < len(rivals) <= _MOST_WORKLOADS:
            yield [*tied, *rivals]
    yield list(suspects)


def refute(
    problem: Problem, layout: Layout, clock: Clock, infeasible: Callable[[Problem, Clock], bool]
) -> Sequence[Primitive] | None:
    """Return some of a problem's rules that are proved unable to hold together, or None, which proves nothing.

    Args:
        problem: The problem.
        layout: A failed try at it, which shows where to look.
        clock: The time for all subproblems.
        infeasible: Tells whether it can prove a subproblem infeasible in the time given.
    """
    neighbourhoods = _neighbourhoods(problem, _suspects(problem, layout))
    for workloads in dict.fromkeys(map(frozenset, neighbourhoods)):
        if not clock.left or clock.interrupted:
            break
        rules = rules_about(problem, workloads)
        part = subproblem(problem, rules)
        clock.charge(_SECONDS_PER_PRIMITIVE * len(problem.primitives))
        # Only a smaller problem is searched, since that search may come back here.
        smaller = workloads and len(part.workloads) < len(problem.workloads)
        if smaller and infeasible(part, clock.part(clock.left / 2)):
            return REFUTED.setdefault(problem, rules)
    return None
