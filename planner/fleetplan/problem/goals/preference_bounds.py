"""Lower bounds on `preferences`."""

from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import compress

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.misses import crowding_weight, missed_weight
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import (
    Bools,
    SoftSeparation,
    is_among,
)
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.staying import Staying, anchors
from fleetplan.problem.tallies import OUTSIDE
from fleetplan_models.limits import MAX_REPLICAS


@per_object
def _crowding_by_pigeonhole(problem: Problem) -> Fraction:
    """A workload that avoids itself, and has too many replicas for its domains, must crowd at least one of them."""

    @cache
    def reached(profile: int, over: str) -> tuple[int, bool]:
        """Return how many domains are open to some filters, and whether a machine in none is."""
        scope, reach = problem.tallies.scope(over), problem.access[profile] != BARRED
        if scope.per_machine and reach[problem.declared :].any():
            return MAX_REPLICAS, False
        found = np.unique(scope.buckets(np.flatnonzero(reach)))
        return int(np.count_nonzero(found != OUTSIDE)), OUTSIDE in found

    total = Fraction(0)
    for rule in problem.all(SoftSeparation):
        domains, has_keyless = reached(int(problem.profile[rule.workload]), rule.over)
        replicas = int(problem.low[rule.workload])
        if is_among(rule.workload, rule.others) and replicas > domains * rule.ceiling:
            total += rule.weight * (replicas - rule.ceiling * (domains if has_keyless else max(0, domains - 1)))
    return total


def _least_crowding(problem: Problem, staying: Bools) -> Fraction:
    if not problem.all(SoftSeparation):
        return Fraction(0)
    replicas = (
        column[staying] for column in (problem.running_workload, problem.running_machine, problem.running_devices)
    )
    workload, machines, devices = replicas
    layout = Layout(
        np.arange(problem.declared), np.ones(problem.declared, dtype=np.bool_), workload, machines, devices, ()
    )
    return max(crowding_weight(Measurement(problem, layout)), _crowding_by_pigeonhole(problem))


def _bound_by_staying(problem: Problem, staying: Bools) -> Fraction:
    """Count what the staying replicas miss, and what no machine open to the others grants."""
    workload = problem.running_workload[staying]
    total = missed_weight(problem, workload, problem.running_machine[staying])
    unplaced = problem.low - problem.totals(workload)
    for each, preferences in problem.preferences.items():
        if unplaced[each] > 0:
            reachable = problem.access[problem.profile[each]] != BARRED
            never_granted = sum(weight for granted, weight in preferences if not (granted & reachable).any())
            total += int(unplaced[each]) * never_granted
    return total


def _anchored_misses(problem: Problem) -> Counter[Fraction]:
    """Count the anchored replicas by the weight that each misses where it runs."""
    chosen = anchors(problem).anchored & np.isin(problem.running_workload, list(problem.preferences))
    replicas = zip(problem.running_workload[chosen].tolist(), problem.running_machine[chosen].tolist(), strict=True)
    # Sums of fractions are slow, so replicas that miss the same preferences are counted together first.
    alike = Counter(
        (each, tuple(not granted[machine] for granted, _ in problem.preferences[each])) for each, machine in replicas
    )
    by_weight = Counter[Fraction]()
    for (each, misses), count in alike.items():
        missed = compress(problem.preferences[each], misses)
        by_weight[sum((weight for _, weight in missed), Fraction(0))] += count
    return by_weight


def _bound_by_spare_moves(problem: Problem, spare_moves: int) -> Fraction:
    """Count what the running replicas still miss once the spare moves are spent on those that miss most."""
    total = Fraction(0)
    for weight, count in sorted(_anchored_misses(problem).items(), reverse=True):
        moved = min(count, spare_moves)
        total += weight * (count - moved)
        spare_moves -= moved
    return total


def least_missed(problem: Problem, staying: Staying) -> Fraction:
    """Return a lower bound on the layouts in which these replicas stay. Soft spreads count as 0."""
    bound = _bound_by_staying(problem, staying.replicas)
    if staying.spare_moves:
        bound = max(bound, _bound_by_spare_moves(problem, staying.spare_moves))
    return bound + _least_crowding(problem, staying.replicas)
