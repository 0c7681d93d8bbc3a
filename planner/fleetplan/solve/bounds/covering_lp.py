"""The covering relaxation: a linear program over how many machines of each class are in use."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

import numpy as np
from ortools.linear_solver import pywraplp

from fleetplan.problem.cost_model import Term
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.objective import Objective, baseline
from fleetplan.problem.primitives import Floats
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.bounds.shared_limits import machines_on, require_fleet_wide_limits, require_supply
from fleetplan.solve.clock import Clock
from fleetplan.solve.presolve.residual import Residual

Outcome = Literal["solved", "infeasible", "unknown"]

# Constraints are loosened by this share, which is well above the solver's own error. Bounds are lowered by more.
_MARGIN = 2e-7
_BOUND_MARGIN = 5 * _MARGIN
_ABSOLUTE_MARGIN = 1e-9
_LONGEST_SOLVE_SECONDS = 1e6
# Counted work. A line is a row or a column.
_SOLVE_SECONDS = 2e-4
_SECONDS_PER_LINE = 3e-6
_SECONDS_PER_LINE_AND_PIVOT = 4e-8


class CoveringLp:
    """A linear relaxation, solved by the simplex method (GLOP). It is the `LinearModel` that goals state terms in.

    Every valid layout within the residual's ceilings has a solution here in which no objective is higher. It starts
    with only the ceilings and the shared limits: cuts, or a master's rows, make the machines cover the demand.

    Attributes:
        used: By class: the machines that host anything but daemons.
        on: By class: those, and the ones that only fill a pool.
        optional: By shape: the replicas placed beyond its minimum.
    """

    def __init__(self, residual: Residual, solver: pywraplp.Solver | None = None) -> None:
        """Build the program.

        Args:
            residual: What it relaxes.
            solver: A larger program that this is to be a block of. By default it stands alone.
        """
        self.residual = residual
        self.problem = residual.problem
        self.classes = residual.classes
        self.sure_replicas = residual.sure_replicas
        self.staying = residual.staying
        self.solver = solver or pywraplp.Solver.CreateSolver("GLOP")
        spans = zip(self.classes.least.tolist(), self.classes.most.tolist(), strict=True)
        self.used = [self.variable(least, most) for least, most in spans]
        self.on = machines_on(self)
        shapes = residual.shapes
        self.optional = {
            shape: self.variable(0, int(shapes.high[shape] - shapes.low[shape]))
            for shape in np.flatnonzero(shapes.has_optional).tolist()
        }
        self._goal_terms: dict[Goal, Term] = {}
        require_supply(self)
        require_fleet_wide_limits(self, residual)
        self._add_ceilings()

    def _add_ceilings(self) -> None:
        for objective, most in self.residual.ceilings.most.items():
            if objective.in_relaxation:
                margin = _MARGIN * self._magnitude(objective, float(most))
                self.require(self.term(objective) <= float(most) + margin)

    def _magnitude(self, objective: Objective, value: float) -> float:
        """Return the size that rounding errors scale with. Where the parts of a sum cancel, it is above the sum's."""
        if objective.only:
            return abs(value)
        least_parts = [float(weight * baseline(self.problem, goal)) for goal, weight in objective.parts]
        return abs(value) + 2 * sum(-least for least in least_parts if least < 0)

    def variable(self, low: float, high: float) -> Term:
        """Return a new continuous variable."""
        return self.solver.NumVar(low, high, "")

    def require(self, condition: Term) -> Term:
        """Add a linear constraint, and return its row."""
        return self.solver.Add(condition)

    def total(self, terms: Iterable[Term]) -> Term:
        """Add up terms."""
        return self.solver.Sum(list(terms))

    def example(self, shape: int) -> int:
        """Return one workload of a shape."""
        return int(self.residual.shapes.example[shape])

    def replica_value(self, shape: int) -> float:
        """Return the `value` of one optional replica of a shape."""
        return float(self.residual.shapes.value[shape])

    def goal_term(self, goal: Goal) -> Term:
        """Return the term of a goal that is `in_relaxation`. Its variables and constraints are added only once."""
        if goal not in self._goal_terms:
            self._goal_terms[goal] = goal.linear_term(self)
        return self._goal_terms[goal]

    def term(self, objective: Objective) -> Term:
        """Return a term that, minimised, is at most the objective. Goals with no term count at their least."""
        parts = [part for part in objective.parts if part.goal.in_relaxation]
        others = objective.bound_given(self.problem, {part.goal: Fraction(0) for part in parts})
        return self.total(float(weight) * self.goal_term(goal) for goal, weight in parts) + float(others)

    def minimise(self, objective: Objective) -> None:
        """Make an objective the program's own."""
        self.solver.Minimize(self.term(objective))

    def add_cuts(self, cuts: Cuts) -> list[Term]:
        """Add a row for each cut, and return those rows."""
        rows = []
        for supply, need, extra in zip(cuts.supply, cuts.need, cuts.extra, strict=True):
            row = self.solver.Constraint(need * (1 - _MARGIN), math.inf)
            for machine_class in np.flatnonzero(supply).tolist():
                row.SetCoefficient(self.used[machine_class], supply[machine_class])
            for shape in np.flatnonzero(extra).tolist():
                row.SetCoefficient(self.optional[shape], -extra[shape])
            rows.append(row)
        return rows

    def solve(self, clock: Clock) -> Outcome:
        """Solve within the time left. The solver forgets its answer at the next change to the program."""
        if not clock.left:
            return "unknown"
        if not clock.repeatable:
            milliseconds = int(1000 * min(clock.left, _LONGEST_SOLVE_SECONDS))
            self.solver.SetTimeLimit(max(1, milliseconds))
        status = self.solver.Solve()
        solved = status == pywraplp.Solver.OPTIMAL
        lines = self.solver.NumConstraints() + self.solver.NumVariables()
        pivots = self.solver.iterations() if solved else 0
        clock.charge(_SOLVE_SECONDS + lines * (_SECONDS_PER_LINE + _SECONDS_PER_LINE_AND_PIVOT * pivots))
        if solved:
            return "solved"
        # GLOP says the same of a program that is unbounded, but every objective here has a lower bound.
        return "infeasible" if status == pywraplp.Solver.INFEASIBLE else "unknown"

    @property
    def value(self) -> float:
        """The objective of the solved program."""
        return float(self.solver.Objective().Value())

    def counts(self) -> Floats:
        """Return the machines of each class that the solved program uses."""
        return np.array([used.solution_value() for used in self.used], dtype=np.float64)

    def lower_bound(self, objective: Objective) -> Fraction:
        """Return the bound that minimising this objective has proved, raised to the next value that it can take."""
        margin = _BOUND_MARGIN * self._magnitude(objective, self.value) + _ABSOLUTE_MARGIN
        return objective.round_up(self.problem, Fraction(self.value - margin))
