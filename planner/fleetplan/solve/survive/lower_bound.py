"""A lower bound on the bill: whichever domain is lost, the machines outside it must hold all that is replaced."""

import math
from fractions import Fraction

import numpy as np
from ortools.linear_solver import pywraplp

from fleetplan.problem.primitives import Floats
from fleetplan.problem.problem import Problem
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.survive.surviving_capacity import SurvivingCapacity

# With more domains than this, one loss takes so little that the bound without `survive` is about as good.
_MOST_DOMAINS = 20
# The most coefficients of an LP that is solved.
_MOST_ENTRIES = 300_000
# The bound gives up this share of its terms to their rounding, and is kept to six places.
_MARGIN = 1e-9
_PLACES = 10**6


def _dual_prices(shares: Floats, price: Floats, least: Floats, most: Floats) -> Floats | None:
    """Solve for the cheapest counts whose shares add up to 1 in each row, and return the rows' duals."""
    solver = pywraplp.Solver.CreateSolver("GLOP")
    counts = [solver.NumVar(low, high, "") for low, high in zip(least.tolist(), most.tolist(), strict=True)]
    rows = [solver.Constraint(1, solver.infinity()) for _ in shares]
    for row, column in np.argwhere(shares).tolist():
        rows[row].SetCoefficient(counts[column], float(shares[row, column]))
    for count, each in zip(counts, price.tolist(), strict=True):
        solver.Objective().SetCoefficient(count, each)
    return np.array([row.dual_value() for row in rows]).clip(0) if solver.Solve() == solver.OPTIMAL else None


def _covering_rows(capacity: SurvivingCapacity) -> list[Floats]:
    """Return, for each demand and each loss, the share of that demand which each candidate left would meet."""
    rows = []
    for demand in capacity.demands():
        for domain in range(len(capacity.names)):
            rows.append(np.where(capacity.domain_of == domain, 0.0, demand.room / demand.amount))
    return rows


def _lagrangian_bound(shares: Floats, price: Floats, least: Floats, most: Floats) -> Fraction | None:
    duals = _dual_prices(shares, price, least, most)
    if duals is None:
        return None
    # Any duals give a valid bound this way, so it does not rest on the solver's tolerances.
    reduced = price - duals @ shares
    terms = np.concatenate([duals, reduced * np.where(reduced < 0, most, least)])
    bound = terms.sum() - _MARGIN * np.abs(terms).sum()
    return Fraction(max(0, math.floor(bound * _PLACES)), _PLACES)


def _bound_for(problem: Problem, capacity: SurvivingCapacity) -> Fraction | None:
    if len(capacity.names) > _MOST_DOMAINS:
        return None
    rows = _covering_rows(capacity)
    if not rows:
        return None
    # Candidates that agree in price and in every row are one variable.
    kinds, kind_of = np.unique(np.array([problem.pricing.list_price, *rows]), axis=1, return_inverse=True)
    price, shares = kinds[0], kinds[1:]
    if np.count_nonzero(shares) > _MOST_ENTRIES:
        return None
    least = np.bincount(kind_of, ~problem.releasable).astype(np.float64)
    # More of a kind than fills each of its rows alone is never needed.
    enough = np.ceil(1 / np.where(shares > 0, shares, np.inf).min(axis=0)) + 1
    most = np.maximum(least, np.minimum(np.bincount(kind_of, capacity.copies), enough))
    return _lagrangian_bound(shares, price, least, most)


def survival_lower_bound(problem: Problem) -> Fraction | None:
    """Return a bill that no layout of `problem` goes below, by a covering LP, or None where that does not apply."""
    rule = problem.survival
    if rule is None or problem.fleet.spec.commitments:
        return None
    bounds = (_bound_for(problem, SurvivingCapacity(problem, rule, key)) for key in rule.keys if key != "machine")
    return max((bound for bound in bounds if bound is not None), default=None)


def prove_least_bill(incumbent: Incumbent, least_bill: Fraction) -> None:
    """Tell `incumbent` what a lower bound on the bill implies for each rank."""
    problem = incumbent.problem
    held = incumbent.solution.objectives if incumbent.solution else ()
    for rank, objective in enumerate(incumbent.objectives[: len(held) + 1]):
        implied = {goal: goal.bound_if_billed(problem, least_bill) for goal in objective.goals}
        if bounds := {goal: bound for goal, bound in implied.items() if bound is not None}:
            incumbent.prove(rank, objective.round_up(problem, objective.bound_given(problem, bounds)), held)
