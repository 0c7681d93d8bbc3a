"""How much more or less room a job has on a machine, for the replicas that it leaves there."""

from collections import Counter

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints, Resource
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import amounts


def _growth(problem: Problem, resource: str) -> Counter[int]:
    """Return, by machine, how much more its outdated replicas would take at their new size. It may be negative."""
    growth: Counter[int] = Counter()
    for workload in problem.workloads:
        for old in workload.spec.outdated:
            if "requests" in old.model_fields_set and old.machine not in problem.fleet.drained:
                held = amounts(old.requests).get(resource, 0)
                growth[problem.fleet.machine_index[old.machine]] += workload.requests.get(resource, 0) - held
    return growth


def leeway(problem: Problem, rule: Resource, staying: Layout) -> Ints:
    """Return what to add to each candidate's room at the end.

    The search counts every replica at its new size, though an outdated one that stays keeps the old. A machine that
    is overfull has room for just what it holds.

    Args:
        problem: The problem of a job, before it is eased.
        rule: One of its resources.
        staying: The replicas that need not leave.
    """
    column = [each.name for each in problem.resources].index(rule.name)
    more = np.zeros_like(rule.capacity)
    for machine, amount in _growth(problem, rule.name).items():
        more[machine] = amount
    load = sum_by(staying.machine, rule.demand[staying.workload], len(more))
    hosts = np.unique(staying.machine)
    more[hosts] = np.maximum(more, load - problem.room[:, column])[hosts]
    return more
