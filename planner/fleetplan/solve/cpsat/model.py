"""A region's whole CP-SAT model."""

from collections import Counter

import numpy as np
from ortools.sat.python.cp_model import CpModel

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import ObjectiveVector
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Limit, PoolLimit
from fleetplan.solve.cpsat.constraints import add_constraints
from fleetplan.solve.cpsat.fallbacks import add_fallbacks
from fleetplan.solve.cpsat.layouts import decisions, read_layout
from fleetplan.solve.cpsat.objective import ObjectiveTerms
from fleetplan.solve.cpsat.region import Region
from fleetplan.solve.cpsat.sat import Values
from fleetplan.solve.cpsat.variables import Variables

# CP-SAT's presolve has given wrong optima when one row's coefficients add up past this (or-tools issue 5293).
_SAFE_ROW = 2**31


class RegionModel:
    """An integer program whose solutions are the valid ways to fill a region.

    Args:
        region: What may change. `survive` is modelled only if it is a whole problem.
        held: The most that each of the first ranks may be.
    """

    def __init__(self, region: Region, held: ObjectiveVector = ()) -> None:
        self.region = region
        self.model = CpModel()
        self.variables = Variables(self.model, region)
        add_constraints(self.variables)
        self.objectives = ObjectiveTerms(self.variables)
        for objective, most in Ceilings(region.problem, held).most.items():
            self.objectives.hold(objective, most)
        survival = None if region.from_valid_layout else region.problem.survival
        self._fallbacks = add_fallbacks(self.variables, survival) if survival else None

    @property
    def safe_to_presolve(self) -> bool:
        """Whether no row's coefficients are large enough to mislead presolve."""
        problem = self.region.problem
        demand = problem.demand[self.region.workloads]
        scaled_demands = demand.sum(axis=0) // np.maximum(1, np.gcd.reduce(demand, axis=0))
        # A knapsack row also has the machine's room as a coefficient.
        rows = [self.objectives.largest_row, 2 * int(scaled_demands.max(initial=0))]
        # Quotas and pools' limits have a coefficient for each machine.
        weights = [sum(rule.weights) for rule in problem.all(Limit) if rule.weights]
        weights += [int(rule.sizes.max(initial=0)) for rule in problem.all(PoolLimit)]
        return max(*rows, max(weights, default=0) * len(self.region.machines)) < _SAFE_ROW

    def hint(self, layout: Layout) -> None:
        """Have the search start from a layout. It may still end with no solution, so keep the layout."""
        for variable, value in decisions(self.variables, layout):
            self.model.add_hint(variable, value)

    def exclude(self, layout: Layout) -> None:
        """Require every solution to differ from a layout. All do already, if it lacks a replica that is fixed."""
        if Counter(self.variables.region.fixed.replicas()) - Counter(layout.replicas()):
            return
        differences = []
        for variable, value in decisions(self.variables, layout):
            differs = self.model.new_bool_var("")
            self.model.add(variable != value).only_enforce_if(differs)
            differences.append(differs)
        self.model.add_bool_or(differences)

    def layout(self, value: Values) -> Layout:
        """Return the whole layout of the solution that `value` reads."""
        return read_layout(self.variables, self._fallbacks, value)
