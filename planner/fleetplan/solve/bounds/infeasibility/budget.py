"""Prove that a budget is too low, by buying the cheapest fractions of machines."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.problem.goals.ceilings import limited_goal
from fleetplan.problem.primitives import Ceiling
from fleetplan.problem.problem import Problem
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity, Shortage

# The bill is summed in floating point, so it must pass the budget by this factor.
_ROUNDING_ALLOWANCE = Fraction(1 + 1e-9)


def _fractional_cover(problem: Problem, capacity: FleetCapacity, resource: int) -> float:
    """Return the least that it costs to meet the demand for one resource, beyond the machines that are paid anyway."""
    room = np.where(capacity.usable, capacity.room[:, resource], 0).astype(np.float64)
    wanted = float(problem.low @ capacity.demand[:, resource].astype(np.float64))
    lacking = max(0.0, wanted - room[~problem.releasable].sum())
    candidates = np.flatnonzero(problem.releasable & (room > 0) & (capacity.copies > 0))
    rates = problem.pricing.list_price[candidates] / room[candidates]
    cheapest_first = np.argsort(rates)
    bought_so_far = np.minimum(capacity.each(room)[candidates[cheapest_first]].cumsum(), lacking)
    return float(rates[cheapest_first] @ np.diff(bought_so_far, prepend=0.0))


def _least_bill(problem: Problem, capacity: FleetCapacity) -> float:
    pricing = problem.pricing
    # Under commitments a machine may cost less than its list price, or nothing.
    if problem.fleet.spec.commitments:
        return float(pricing.bill({}, pricing.least_commit).total)
    covers = [_fractional_cover(problem, capacity, resource) for resource in range(len(capacity.names))]
    return float(pricing.list_price[~problem.releasable].sum()) + max(covers, default=0.0)


def _bounded_by_bill(problem: Problem, ceiling: Ceiling) -> bool:
    """Whether a bill above the ceiling would break it."""
    above = ceiling.most + 1
    return limited_goal(ceiling).bound_if_billed(problem, above) == above


def budget_shortages(problem: Problem, capacity: FleetCapacity) -> Iterator[Shortage]:
    """Yield each budget that is below the least possible bill."""
    budgets = [rule for rule in problem.all(Ceiling) if _bounded_by_bill(problem, rule)]
    for budget in budgets:
        least = _least_bill(problem, capacity)
        if Fraction(least) > budget.most * _ROUNDING_ALLOWANCE:
            message = f"the budget is {float(budget.most):g} an hour, and no plan costs less than {least:g}"
            yield Shortage(budget.source, tuple(np.flatnonzero(problem.low).tolist()), message)
