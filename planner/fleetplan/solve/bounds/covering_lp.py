"""The linear program of how many machines of each class are in use, with the goals that follow from that."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np
from ortools.linear_solver import pywraplp

from fleetplan.problem.cost_model import MachinesOn, Term, common_unit, model_cost, next_bill
from fleetplan.problem.goals.values import worth
from fleetplan.problem.primitives import Floats
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.clock import Clock
from fleetplan.solve.presolve.anchors import anchors
from fleetplan.solve.presolve.residual import NO_CLASS, Residual

# The goals that this relaxation can bound.
SUPPLY_GOALS = ("moves", "cost", "replicas", "machines")
# Well above the solver's own error, as a share of any value.
_MARGIN = 2e-7
Outcome = Literal["solved", "infeasible", "unknown"]


class CoveringLp:
    """Every valid layout within the residual's premise has a solution here with no higher loss."""

    def __init__(self, residual: Residual) -> None:
        self.residual, self.problem = residual, residual.problem
        self.solver = pywraplp.Solver.CreateSolver("GLOP")
        classes, shapes = residual.classes, residual.shapes
        self.used = [self.variable(*span) for span in zip(classes.least.tolist(), classes.most.tolist(), strict=True)]
        # By shape: the replicas placed beyond its minimum.
        self.optional = {
            shape: self.variable(0, int(shapes.high[shape] - shapes.low[shape]))
            for shape in np.flatnonzero(shapes.high > shapes.low).tolist()
        }
        self._losses: dict[str, Term] = {}
        for purchase_limit in self.problem.purchase_limits:
            found = classes.of_candidate[list(purchase_limit.candidates)]
            self.require(
                self.solver.Sum(self.used[each] for each in found[found != NO_CLASS]) <= purchase_limit.ceiling
            )
        for goal, most in residual.held.items():
            if goal in SUPPLY_GOALS:
                self.require(self.loss(goal) <= float(most) + _MARGIN * abs(float(most)))

    def variable(self, low: float, high: float) -> Term:
        return self.solver.NumVar(low, high, "")

    def require(self, condition: Term) -> None:
        self.solver.Add(condition)

    def loss(self, goal: str) -> Term:
        if goal not in self._losses:
            self._losses[goal] = getattr(self, f"_{goal}")()
        return self._losses[goal]

    def _machines(self) -> Term:
        return self.solver.Sum(self.used)

    def _replicas(self) -> Term:
        return self.solver.Sum(-self.residual.shapes.value[shape] * n for shape, n in self.optional.items()) - float(
            self._sure_worth
        )

    @cached_property
    def _sure_worth(self) -> Fraction:
        """The worth of the replicas that no variable stands for."""
        problem, shapes = self.problem, self.residual.shapes
        stayers = problem.totals(problem.running_workload[self.residual.staying])
        return worth(problem, stayers) + shapes.low_worth

    def _cost(self) -> Term:
        problem, classes = self.problem, self.residual.classes
        pricing = problem.pricing
        on: dict[int, list[Term]] = defaultdict(list)
        most = Counter(pricing.counts(np.flatnonzero(~problem.releasable)))
        for tariff, count in most.items():
            on[tariff].append(count)
        for used, candidate, count in zip(self.used, classes.example.tolist(), classes.most.tolist(), strict=True):
            if problem.releasable[candidate]:
                on[int(pricing.tariff_of_candidate[candidate])].append(used)
                most[int(pricing.tariff_of_candidate[candidate])] += count
        machines = {tariff: MachinesOn(self.solver.Sum(terms), most[tariff]) for tariff, terms in on.items()}
        bill = model_cost(pricing, machines, float, self.variable, self.require)
        return self.solver.Sum(charge.rate * charge.quantity for charge in bill.charges) + bill.fixed

    def _moves(self) -> Term:
        """A machine out of use takes with it the stays that no other replica can make up for."""
        problem, classes, found = self.problem, self.residual.classes, anchors(self.problem)
        stays = np.bincount(problem.running_machine[found.held], minlength=problem.declared)
        kind = classes.of_candidate[: problem.declared]
        candidates = np.flatnonzero((kind != NO_CLASS) & (stays > 0))
        candidates = candidates[classes.least[kind[candidates]] == 0]
        kept: dict[int, list[Term]] = defaultdict(list)
        saved = []
        for (each, weight), count in Counter(
            zip(kind[candidates].tolist(), stays[candidates].tolist(), strict=True)
        ).items():
            kept[each].append(self.variable(0, count))
            saved.append(weight * kept[each][-1])
        for each, variables in kept.items():
            self.require(self.solver.Sum(variables) <= self.used[each])
        return found.forced_moves + int(stays[candidates].sum()) - self.solver.Sum(saved)

    def add_cuts(self, cuts: Cuts) -> list[Term]:
        rows = []
        for supply, need, extra in zip(*cuts, strict=True):
            rows.append(self.solver.Constraint(need * (1 - _MARGIN), math.inf))
            for each in np.flatnonzero(supply).tolist():
                rows[-1].SetCoefficient(self.used[each], supply[each])
            for shape in np.flatnonzero(extra).tolist():
                rows[-1].SetCoefficient(self.optional[shape], -extra[shape])
        return rows

    def solve(self, clock: Clock) -> Outcome:
        if not clock.left:
            return "unknown"
        if not clock.repeatable:
            self.solver.SetTimeLimit(max(1, int(1000 * min(clock.left, 1e6))))
        status = self.solver.Solve()
        rows, columns = self.solver.NumConstraints(), self.solver.NumVariables()
        solved = status == pywraplp.Solver.OPTIMAL
        clock.charge(2e-4 + (rows + columns) * (3e-6 + 4e-8 * self.solver.iterations() * solved))
        return "solved" if solved else "infeasible" if status == pywraplp.Solver.INFEASIBLE else "unknown"

    def counts(self) -> Floats:
        return np.array([used.solution_value() for used in self.used], dtype=np.float64)

    def lower_bound(self, goal: str) -> Fraction:
        """Return the solved objective, which is this goal's loss, raised to the next value that the goal can take."""
        value = self.solver.Objective().Value()
        floor = Fraction(value - 5 * _MARGIN * abs(value) - 1e-9)
        if goal == "cost":
            return next_bill(self.problem.pricing, floor)
        unit = common_unit(set(self.problem.values)) if goal == "replicas" else Fraction(1)
        return unit * math.ceil(floor / unit)
