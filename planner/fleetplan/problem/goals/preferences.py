"""`preferences`: the weight of each missed preference, and of what soft spreads and separations count."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import chain

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.cost_model import common_unit
from fleetplan.problem.goals.goal import Goal, mean_cost
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.misses import crowding_weight, missed_weight
from fleetplan.problem.goals.models import IntegerModel, IntegerTerms
from fleetplan.problem.goals.preference_bounds import least_missed
from fleetplan.problem.goals.search_terms import NO_ROW, AssignmentCost, SearchTerms
from fleetplan.problem.primitives import (
    Bools,
    Floats,
    MachinePreference,
    SoftSeparation,
    TopologySpread,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.spread_excess import spread_table
from fleetplan.problem.staying import Staying


def _soft_weights(problem: Problem) -> list[Fraction]:
    rules: tuple[TopologySpread | SoftSeparation, ...] = (*problem.all(TopologySpread), *problem.all(SoftSeparation))
    return [rule.weight for rule in rules if rule.weight is not None]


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
        return total + crowding_weight(measured)

    def can_vary(self, problem: Problem) -> bool:
        return bool(problem.preferences or _soft_weights(problem))

    def unit(self, problem: Problem) -> Fraction:
        return common_unit([*(rule.weight for rule in problem.all(MachinePreference)), *_soft_weights(problem)])

    def typical_cost(self, problem: Problem) -> float:
        worst_misses = _assignment_cost(problem).cost.max(axis=1, initial=0)
        return mean_cost([*map(float, _soft_weights(problem)), *worst_misses.tolist()])

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        return least_missed(problem, staying)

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
        crowding = np.array([float(row.rule.weight) for row in problem.tallies.soft_separations], dtype=np.float64)
        return SearchTerms(assignment=_assignment_cost(problem), spread_excess=weights, crowding=crowding)
