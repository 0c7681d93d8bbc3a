"""How much of an objective rides on one replica. That sets temperatures and tie-breaks, so that no unit matters."""

from typing import NamedTuple

import numpy as np

from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.primitives import Floats
from fleetplan.problem.problem import Problem
from fleetplan.solve.local_search.assignment import replica_counts
from fleetplan.solve.local_search.model import terms_of

# The replicas up to a small one hold this share of all that is at stake, and those up to a large one that share.
_SMALL_SHARE, _LARGE_SHARE = 0.02, 0.9


class Stakes(NamedTuple):
    """What a replica has at stake, as a multiple of the objective's typical cost."""

    by_workload: Floats
    small: float
    large: float


def _by_workload(problem: Problem, terms: SearchTerms) -> Floats:
    stakes = np.zeros(len(problem.workloads))
    if terms.away is not None:
        stakes += np.where(problem.keepable > 0, terms.away, 0)
    if terms.left_out is not None:
        stakes += np.where(problem.high > problem.low, terms.left_out, 0)
    for table in filter(None, (terms.assignment, terms.arrival)):
        stakes += np.append(table.cost.max(axis=1, initial=0), 0)[table.row]
    for overuse in terms.overuses:
        stakes += overuse.cost * overuse.demand
    replicas = np.maximum(1, replica_counts(problem))
    for first, second, _, cost in terms.localities:
        stakes[[first, second]] += cost / replicas[[first, second]]
    return stakes


def stakes_of(problem: Problem, objective: Objective) -> Stakes:
    """Return the stakes of a problem's replicas in an objective. Soft rules count as typical."""
    stakes = _by_workload(problem, terms_of(problem, objective)) / objective.typical_cost(problem)
    in_all = stakes * replica_counts(problem)
    if not in_all.any():
        return Stakes(stakes, 1.0, 1.0)
    small, large = np.quantile(stakes, [_SMALL_SHARE, _LARGE_SHARE], weights=in_all, method="inverted_cdf")
    return Stakes(stakes, float(small), float(large))
