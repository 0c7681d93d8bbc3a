"""Which of some valid layouts is the best, when later ranks may cost a share of earlier ones."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from fleetplan.problem.goals.objective import GoalValues, ObjectiveVector, objectives_of, tolerance_of
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem


class Solution(NamedTuple):
    """A valid layout, with each goal's value and each rank's objective.

    An objective that is within its tolerance counts as the most that the tolerance allows, so that all such tie.
    """

    layout: Layout
    goals: GoalValues
    objectives: ObjectiveVector


class Leaders:
    """The best of some solutions for each rank: that in which it is lowest, with the ranks before it held.

    A rank is held at its leader's value, plus its tolerance. With no tolerance, one solution leads every rank.

    Args:
        problem: Has the ranks and the tolerances.
        solutions: At least one. Of equals, the first is taken.

    Attributes:
        by_rank: Each rank's leader, and last the best of all.
    """

    def __init__(self, problem: Problem, solutions: Sequence[Solution]) -> None:
        self._objectives = objectives_of(problem)
        # By rank with a tolerance: the most that it allows.
        self._limits: dict[int, Fraction] = {}
        self.by_rank: list[Solution] = []
        tolerance = tolerance_of(problem)
        leader = self._best(solutions, 0) if tolerance else min(solutions, key=lambda each: each.objectives)
        for rank, objective in enumerate(self._objectives):
            self.by_rank.append(leader)
            tolerant = [part for part in objective.parts if part.goal.name in tolerance]
            if tolerant and rank < len(problem.ranks):
                slack = sum(weight * tolerance[goal.name] * leader.goals[goal.name] for goal, weight in tolerant)
                self._limits[rank] = leader.objectives[rank] + slack
                leader = self._best(solutions, rank + 1)
        self.by_rank.append(leader)

    def _best(self, solutions: Sequence[Solution], rank: int) -> Solution:
        return min((self.seen_from(rank, each) for each in solutions), key=lambda each: each.objectives)

    def seen_from(self, rank: int, solution: Solution) -> Solution:
        """Return a solution as it compares while one rank is being lowered: with the tolerances of those before it."""
        objectives = [objective.value(solution.goals) for objective in self._objectives]
        for earlier, limit in self._limits.items():
            if earlier < rank:
                objectives[earlier] = max(objectives[earlier], limit)
        return solution._replace(objectives=tuple(objectives))
