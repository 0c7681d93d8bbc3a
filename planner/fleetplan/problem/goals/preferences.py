"""`preferences`: the weight of each preference that a replica misses, and of each soft spread's excess."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import chain, compress

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.cost_model import common_unit
from fleetplan.problem.goals.goal import Goal, mean_cost
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import IntegerModel, IntegerTerms
from fleetplan.problem.goals.search_terms import NO_ROW, AssignmentCost, SearchTerms
from fleetplan.problem.primitives import Bools, Floats, Ints, MachinePreference, TopologySpread
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.spread_excess import spread_table
from fleetplan.problem.staying import Staying, anchors


def missed_weight(problem: Problem, workload: Ints, candidates: Ints) -> Fraction:
    """Return the weight of the preferences that some replicas miss.

    Args:
        problem: Has the preferences.
        workload: Each replica's workload.
        candidates: The candidate of each replica's machine.
    """
    if not problem.preferences:
        return Fraction(0)
    order = np.argsort(workload)
    starts = np.searchsorted(workload[order], np.arange(len(problem.workloads) + 1))
    misses = Counter[Fraction]()
    for each, preferences in problem.preferences.items():
        hosts = candidates[order[starts[each] : starts[each + 1]]]
        for granted, weight in preferences:
            misses[weight] += len(hosts) - int(np.count_nonzero(granted[hosts]))
    return sum((weight * count for weight, count in misses.items()), Fraction(0))


def _soft_weights(problem: Problem) -> list[Fraction]:
    return [rule.weight for rule in problem.all(TopologySpread) if rule.weight is not None]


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


@per_object
def _assignment_cost(problem: Problem) -> AssignmentCost:
    row_of = np.full(len(problem.workloads), NO_ROW)
    numbers: dict[tuple[tuple[int, Fraction], ...], int] = {}
    rows: list[Floats] = []
    for workload, preferences in problem.preferences.items():
        # Equal tests share one mask, so a mask's identity stands for its contents.
        key = tuple((id(granted), weight) for granted, weight in preferences)
        if key not in numbers:
            numbers[key] = len(rows)
            rows.append(np.sum([np.where(granted, 0.0, float(weight)) for granted, weight in preferences], axis=0))
        row_of[workload] = numbers[key]
    return AssignmentCost(row_of, np.array(rows, dtype=np.float64).reshape(len(rows), len(problem.candidates)))


class Preferences(Goal):
    """The summed weight of all that was preferred and not had."""

    name = "preferences"

    def value(self, measured: Measurement) -> Fraction:
        problem, layout = measured.problem, measured.layout
        total = missed_weight(problem, layout.workload, layout.candidates[layout.machine])
        soft = spread_table(problem).soft
        if soft.any():
            excess = measured.spread_excess
            for row in np.flatnonzero(soft & (excess > 0)):
                total += (problem.tallies.spreads[row].rule.weight or 0) * int(excess[row])
        return total

    def can_vary(self, problem: Problem) -> bool:
        return bool(problem.preferences or _soft_weights(problem))

    def unit(self, problem: Problem) -> Fraction:
        return common_unit([*(rule.weight for rule in problem.all(MachinePreference)), *_soft_weights(problem)])

    def typical_cost(self, problem: Problem) -> float:
        worst_misses = _assignment_cost(problem).cost.max(axis=1, initial=0)
        return mean_cost([*map(float, _soft_weights(problem)), *worst_misses.tolist()])

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        bound = _bound_by_staying(problem, staying.replicas)
        if staying.spare_moves:
            bound = max(bound, _bound_by_spare_moves(problem, staying.spare_moves))
        return bound

    def required_candidates(self, problem: Problem, most: Fraction) -> Mapping[int, Sequence[Bools]]:
        """A preference that is too dear to miss even once acts as a filter."""
        return {
            workload: [granted for granted, weight in preferences if weight > most]
            for workload, preferences in problem.preferences.items()
        }

    def candidate_traits(self, problem: Problem) -> Sequence[Bools]:
        preferences = chain.from_iterable(problem.preferences.values())
        return list({id(granted): granted for granted, _ in preferences}.values())

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        problem, fixed = model.problem, model.fixed
        parts = list(model.soft_excess)
        for (workload, machine), replicas in model.placed.items():
            for granted, weight in problem.preferences.get(workload, ()):
                if not granted[fixed.candidates[machine]]:
                    parts.append((weight, replicas))
        return IntegerTerms(parts, missed_weight(problem, fixed.workload, fixed.candidates[fixed.machine]))

    def search_terms(self, problem: Problem) -> SearchTerms:
        weights = np.array([float(row.rule.weight or 0) for row in problem.tallies.spreads], dtype=np.float64)
        return SearchTerms(assignment=_assignment_cost(problem), spread_excess=weights)
