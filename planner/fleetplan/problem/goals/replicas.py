"""`replicas`: the summed `value` of the replicas that are placed, daemons aside. More is better."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.cost_model import Term, common_unit
from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.goal import Goal, mean_cost
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import IntegerModel, IntegerTerms, LinearModel
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying


class _Values(NamedTuple):
    """The distinct values of a replica, so that a sum takes few operations on fractions."""

    distinct: list[Fraction]
    of_workload: Ints

    @property
    def by_workload(self) -> Floats:
        return np.array(self.distinct, dtype=np.float64)[self.of_workload]


@per_object
def _values(problem: Problem) -> _Values:
    numbers: dict[Fraction, int] = {}
    of_workload = np.array([numbers.setdefault(value, len(numbers)) for value in problem.values], dtype=np.int64)
    return _Values(list(numbers), of_workload)


def worth(problem: Problem, replicas: Ints) -> Fraction:
    """Return the summed value of replicas, given how many each workload has."""
    values = _values(problem)
    counts = sum_by(values.of_workload, replicas, len(values.distinct)).tolist()
    return sum((value * count for value, count in zip(values.distinct, counts, strict=True)), Fraction(0))


class Replicas(Goal):
    """Its objective is the negated worth of what is placed."""

    name = "replicas"
    sign = -1
    in_relaxation = True
    suits_columns = True

    def value(self, measured: Measurement) -> Fraction:
        return worth(measured.problem, measured.totals)

    def can_vary(self, problem: Problem) -> bool:
        return bool((problem.low != problem.high).any())

    def unit(self, problem: Problem) -> Fraction:
        return common_unit(_values(problem).distinct)

    def typical_cost(self, problem: Problem) -> float:
        return mean_cost(_values(problem).by_workload[problem.high > problem.low].tolist())

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        return -worth(problem, problem.high)

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        problem = model.problem
        elsewhere = problem.totals(model.fixed.workload)
        elsewhere[list(model.totals)] = 0
        parts = [(-problem.values[workload], count) for workload, count in model.totals.items()]
        return IntegerTerms(parts, -worth(problem, elsewhere))

    def linear_term(self, model: LinearModel) -> Term:
        optional = model.total(-model.replica_value(shape) * placed for shape, placed in model.optional.items())
        return optional - float(worth(model.problem, model.sure_replicas))

    def search_terms(self, problem: Problem) -> SearchTerms:
        return SearchTerms(left_out=_values(problem).by_workload)
