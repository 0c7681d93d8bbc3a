"""A floor on cost under `survive`: whichever domain is lost, the machines outside it must hold all that is replaced."""

import math
from fractions import Fraction

import numpy as np
from ortools.linear_solver import pywraplp

from fleetplan.problem.cost_model import next_bill
from fleetplan.problem.primitives import Floats
from fleetplan.problem.problem import Problem
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.survive.surviving_capacity import SurvivingCapacity

# With more domains than this, one loss takes so little that the floor without `survive` is about as good.
_MOST_DOMAINS = 20
_MOST_SETS, _MOST_ENTRIES = 12, 300_000
_MARGIN = 1e-9
_PLACES = 10**6


def _prices_of_rows(shares: Floats, price: Floats, least: Floats, most: Floats) -> Floats | None:
    """Solve for the cheapest counts whose shares add up to 1 in each row, and return the rows' duals."""
    solver = pywraplp.Solver.CreateSolver("GLOP")
    counts = [solver.NumVar(low, high, "") for low, high in zip(least.tolist(), most.tolist(), strict=True)]
    rows = [solver.Constraint(1, solver.infinity()) for _ in shares]
    for row, column in np.argwhere(shares).tolist():
        rows[row].SetCoefficient(counts[column], float(shares[row, column]))
    for count, each in zip(counts, price.tolist(), strict=True):
        solver.Objective().SetCoefficient(count, each)
    return np.array([row.dual_value() for row in rows]).clip(0) if solver.Solve() == solver.OPTIMAL else None


def survival_lower_bound(problem: Problem) -> Fraction | None:
    """Return a cost that no layout goes below, or None where this argument does not apply."""
    rule = problem.survival
    if rule is None or rule.over == "machine" or problem.fleet.spec.commitments:
        return None
    supply = SurvivingCapacity(problem, rule)
    if len(supply.names) > _MOST_DOMAINS:
        return None
    outside = [supply.domain_of != domain for domain in range(len(supply.names))]
    rows = [demand.room / demand.amount * left for demand in supply.demands(_MOST_SETS) for left in outside]
    if not rows:
        return None
    kinds, kind_of = np.unique(np.array([problem.pricing.list_price, *rows]), axis=1, return_inverse=True)
    price, shares = kinds[0], kinds[1:]
    if np.count_nonzero(shares) > _MOST_ENTRIES:
        return None
    least = np.bincount(kind_of, ~problem.releasable).astype(np.float64)
    # More of a kind than fills each of its rows alone is never needed.
    enough = np.ceil(1 / np.where(shares > 0, shares, np.inf).min(axis=0)) + 1
    most = np.maximum(least, np.minimum(np.bincount(kind_of, supply.copies), enough))
    duals = _prices_of_rows(shares, price, least, most)
    if duals is None:
        return None
    # Any duals give a valid floor this way, so it does not rest on the solver's tolerances.
    reduced = price - duals @ shares
    terms = np.concatenate([duals, reduced * np.where(reduced < 0, most, least)])
    return Fraction(max(0, math.floor((terms.sum() - _MARGIN * np.abs(terms).sum()) * _PLACES)), _PLACES)


def prove_survival_bound(incumbent: Incumbent) -> None:
    rank = incumbent.problem.goals.index("cost") if "cost" in incumbent.problem.goals else None
    if rank is not None and (incumbent.solution or not rank) and (floor := survival_lower_bound(incumbent.problem)):
        incumbent.prove(
            rank,
            next_bill(incumbent.problem.pricing, floor),
            incumbent.solution.objectives if incumbent.solution else (),
        )
