"""A weighted sum of goals as one whole-number term."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from ortools.sat.python.cp_model import LinearExpr

from fleetplan.problem.cost_model import Term, common_unit, workable_unit
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.models import Amount, IntegerTerms
from fleetplan.problem.goals.objective import Objective
from fleetplan.solve.cpsat.variables import Variables

# The right-hand side of a constraint must fit 64 bits, with room to add to it.
_LARGEST_BOUND = 2**60


class ScaledTerm(NamedTuple):
    """Minimised, `unit * term + offset` is at most the objective. They are equal unless some weight was rounded."""

    term: Term
    unit: Fraction
    offset: Fraction

    def objective_at(self, value: int) -> Fraction:
        """Return the objective that a value of the term stands for."""
        return self.unit * value + self.offset


class ObjectiveTerms:
    """Adds each goal's variables to a model once, when some objective first needs them.

    Attributes:
        largest_row: The most that the coefficients of any one row that was built add up to.
    """

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._by_goal: dict[Goal, IntegerTerms] = {}
        self._by_objective: dict[Objective, ScaledTerm] = {}
        self.largest_row = 0

    def minimise(self, objective: Objective) -> ScaledTerm:
        """Make an objective the model's, and return the term that stands for it."""
        scaled = self._term(objective)
        self._variables.model.minimize(scaled.term)
        return scaled

    def hold(self, objective: Objective, most: Fraction) -> None:
        """Keep an objective at or below `most`. If its weights were rounded, a solution may be slightly above."""
        if not self._hold_by_goal(objective, most, strictly=False):
            term, unit, offset = self._term(objective)
            steps = math.floor((most - offset) / unit)
            self._variables.require(term <= max(-_LARGEST_BOUND, min(_LARGEST_BOUND, steps)))

    def hold_below(self, objective: Objective, value: Fraction) -> bool:
        """Keep an objective strictly below `value`, if its goal can say so exactly. Return whether it could."""
        return self._hold_by_goal(objective, value, strictly=True)

    def _hold_by_goal(self, objective: Objective, most: Fraction, *, strictly: bool) -> bool:
        only = objective.only
        return only is not None and only.goal.hold_exactly(self._variables, most / only.weight, strictly=strictly)

    def _goal_terms(self, goal: Goal) -> IntegerTerms:
        if goal not in self._by_goal:
            self._by_goal[goal] = goal.integer_terms(self._variables)
            self.largest_row = max(self.largest_row, self._by_goal[goal].largest_row)
        return self._by_goal[goal]

    def _term(self, objective: Objective) -> ScaledTerm:
        if objective not in self._by_objective:
            varying, offset = [], Fraction(0)
            for goal, goal_weight in objective.parts:
                terms = self._goal_terms(goal)
                offset += goal_weight * terms.offset
                for weight, amount in terms.parts:
                    if amount.least < amount.most:
                        varying.append((goal_weight * weight, amount))
                    elif amount.least:
                        offset += goal_weight * weight * amount.least
            self._by_objective[objective] = self._scale(varying, offset)
        return self._by_objective[objective]

    def _scale(self, parts: Sequence[tuple[Fraction, Amount]], offset: Fraction) -> ScaledTerm:
        """Count in the weights' common unit. In a coarser one they are rounded down, so that bounds stay true."""
        largest = sum((abs(weight) * amount.most for weight, amount in parts), Fraction(0))
        unit = workable_unit(common_unit(weight for weight, _ in parts), largest)
        weights = [math.floor(weight / unit) for weight, _ in parts]
        amounts = [amount for _, amount in parts]
        # An amount may be a sum of variables, of which there are no more than its range.
        row = sum(abs(weight) * (amount.most - amount.least) for weight, amount in zip(weights, amounts, strict=True))
        self.largest_row = max(self.largest_row, row)
        return ScaledTerm(LinearExpr.weighted_sum([amount.term for amount in amounts], weights), unit, offset)
