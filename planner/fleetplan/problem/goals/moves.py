"""`moves`: the running replicas that do not stay on their machine and devices, each at its `move_cost`."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.cost_model import Term
from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.goal import Goal, mean_cost
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import IntegerModel, IntegerTerms, LinearModel, most_in_use
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying, anchors


class _MoveCosts(NamedTuple):
    """What moves cost.

    Attributes:
        each: By workload: its `move_cost`.
        least: By number of displaced replicas: the least that so many cost. The forced ones come first.
    """

    each: Ints
    least: Ints


@per_object
def _move_costs(problem: Problem) -> _MoveCosts:
    each = np.array([workload.spec.move_cost for workload in problem.workloads], dtype=np.int64)
    forced = (problem.keepable - problem.totals(problem.running_workload[anchors(problem).viable])).clip(0)
    in_order = [np.sort(np.repeat(each, counts)) for counts in (forced, problem.keepable - forced)]
    return _MoveCosts(each, np.append(0, np.cumsum(np.concatenate(in_order))))


def _forced_cost(problem: Problem) -> int:
    return int(_move_costs(problem).least[anchors(problem).forced_moves])


class Moves(Goal):
    """Each displaced replica counts as its workload's `move_cost`."""

    name = "moves"
    in_relaxation = True
    counts_displaced = True

    def value(self, measured: Measurement) -> Fraction:
        return Fraction(int(measured.displaced @ _move_costs(measured.problem).each))

    def can_vary(self, problem: Problem) -> bool:
        return len(problem.running_machine) > 0

    def unit(self, problem: Problem) -> Fraction:
        return Fraction(max(1, int(np.gcd.reduce(_move_costs(problem).each[problem.keepable > 0]))))

    def typical_cost(self, problem: Problem) -> float:
        return mean_cost(_move_costs(problem).each[problem.running_workload].tolist())

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        return Fraction(_forced_cost(problem))

    def bound_if_displaced(self, problem: Problem, displaced: int) -> Fraction:
        least = _move_costs(problem).least
        return Fraction(int(least[min(displaced, len(least) - 1)]))

    def most_displaced(self, problem: Problem, most: Fraction) -> int:
        least = _move_costs(problem).least
        affordable = max(-1, min(math.floor(most), int(least[-1])))
        return int(np.searchsorted(least, affordable, side="right")) - 1

    def kept_in_place(self, problem: Problem, most: Fraction) -> Bools:
        return np.asarray(_move_costs(problem).each > math.floor(most) - _forced_cost(problem))

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        costs = _move_costs(model.problem).each
        if_none_stays = int((model.problem.keepable - model.fixed_stays) @ costs)
        parts = [(Fraction(-int(costs[workload])), stay) for (workload, _, _), stay in model.stays.items()]
        return IntegerTerms(parts, Fraction(if_none_stays))

    def linear_term(self, model: LinearModel) -> Term:
        """A machine out of use takes with it the stays that no other replica can make up for."""
        problem, anchored = model.problem, anchors(model.problem).anchored
        costs = _move_costs(problem).each[problem.running_workload[anchored]]
        stays = sum_by(problem.running_machine[anchored], costs, len(problem.candidates))
        stays[model.classes.of_candidate < 0] = 0
        return _forced_cost(problem) + int(stays.sum()) - most_in_use(model, stays.astype(np.float64))

    def search_terms(self, problem: Problem) -> SearchTerms:
        return SearchTerms(away=_move_costs(problem).each.astype(np.float64))
