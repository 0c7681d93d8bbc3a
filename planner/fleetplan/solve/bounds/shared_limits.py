"""The rows of the covering relaxation for what machines or workloads share: pools, purchase limits, caps, quotas."""

from collections.abc import Sequence

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.problem.counts import lookup
from fleetplan.problem.goals.models import LinearModel
from fleetplan.problem.primitives import PoolLimit, PoolMinimum, PurchaseLimit
from fleetplan.solve.presolve.pools import pool_minimums
from fleetplan.solve.presolve.ranges import fleet_wide_weights
from fleetplan.solve.presolve.residual import NO_CLASS, Residual


def machines_on(model: LinearModel) -> list[Term]:
    """Return, by class, the machines in use together with those that are on only to fill a pool."""
    problem, classes = model.problem, model.classes
    on = list(model.used)
    minimums = pool_minimums(problem)[classes.example]
    for machine_class in np.flatnonzero((minimums > 0) & problem.releasable[classes.example]).tolist():
        on[machine_class] += model.variable(0, int(minimums[machine_class]))
        if classes.example[machine_class] < problem.declared:
            model.require(on[machine_class] <= int(classes.most[machine_class]))
    return on


def _weighted(model: LinearModel, weights: Sequence[int], terms: Sequence[Term], scale: int) -> Term:
    return model.total(weight / scale * term for weight, term in zip(weights, terms, strict=True) if weight)


def require_supply(model: LinearModel) -> None:
    """Add the limits on purchases and the rules of pools. A machine that cannot be released counts in any case."""
    problem, classes = model.problem, model.classes
    for purchases in problem.all(PurchaseLimit):
        limited = classes.of_candidate[list(purchases.candidates)]
        model.require(model.total(model.on[each] for each in limited[limited != NO_CLASS]) <= purchases.ceiling)
    releasable = problem.releasable[classes.example]
    for limit in problem.all(PoolLimit):
        left = limit.ceiling - int(limit.sizes[~problem.releasable[limit.candidates]].sum())
        sizes = np.where(releasable, lookup(limit.candidates, limit.sizes, classes.example), 0)
        scale = int(sizes.max(initial=1))
        model.require(_weighted(model, sizes.tolist(), model.on, scale) <= left / scale)
    for minimum in problem.all(PoolMinimum):
        declared = minimum.candidates[minimum.candidates < problem.declared]
        # A machine that can host nothing has no class, and may still be on.
        others = np.count_nonzero(~problem.releasable[declared] | (classes.of_candidate[declared] == NO_CLASS))
        members = np.flatnonzero(releasable & np.isin(classes.example, minimum.candidates)).tolist()
        model.require(model.total(model.on[each] for each in members) >= minimum.machines - int(others))


def require_fleet_wide_limits(model: LinearModel, residual: Residual) -> None:
    """Keep the optional replicas within what each cap and quota has left."""
    problem, shapes = model.problem, residual.shapes
    has_optional = np.flatnonzero(problem.high > residual.sure_replicas)
    for ceiling, weights in fleet_wide_weights(problem):
        # Where workloads of one shape differ, it counts as the lightest of them.
        lightest = np.full(shapes.count, weights.max())
        np.minimum.at(lightest, shapes.of_workload[has_optional], weights[has_optional])
        left, scale = ceiling - int(weights @ residual.sure_replicas), int(weights.max())
        taken = _weighted(model, lightest[list(model.optional)].tolist(), list(model.optional.values()), scale)
        model.require(taken <= left / scale)
