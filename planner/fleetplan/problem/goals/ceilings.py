"""Upper limits on objectives, and what they force on every layout within them."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

import numpy as np

from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.objective import Objective, ObjectiveVector, objectives_of
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.primitives import Bools, Ceiling, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying, anchors, staying_within


def limited_goal(ceiling: Ceiling) -> Goal:
    """Return the goal that a ceiling limits."""
    return GOALS[ceiling.goal]


class Ceilings:
    """The problem's own ceilings, such as a budget, together with the values at which the first ranks are held.

    Attributes:
        most: The most that each limited objective may be.
    """

    def __init__(self, problem: Problem, held: ObjectiveVector = ()) -> None:
        """Gather the limits.

        Args:
            problem: The problem, with its own ceilings.
            held: The most that each of the first ranks may be.
        """
        self._problem = problem
        self.most: dict[Objective, Fraction] = {Objective.of(name): most for name, most in problem.ceilings.items()}
        for objective, most in zip(objectives_of(problem), held, strict=False):
            self.most[objective] = min(most, self.most.get(objective, most))

    @cached_property
    def by_goal(self) -> Mapping[Goal, Fraction]:
        """The most that each goal's objective may be. In a sum, that is when the others are at their least."""
        found: dict[Goal, Fraction] = {}
        for objective, most in self.most.items():
            for goal, weight in objective.parts:
                others = objective.bound_given(self._problem, {goal: Fraction(0)})
                own = (most - others) / weight
                found[goal] = min(own, found.get(goal, own))
        return found

    @cached_property
    def most_displaced(self) -> int | None:
        """How many running replicas may leave their machines, if that is limited."""
        limits = (goal.most_displaced(self._problem, most) for goal, most in self.by_goal.items())
        return min((limit for limit in limits if limit is not None), default=None)

    @cached_property
    def staying(self) -> Staying:
        """The running replicas that must stay."""
        problem = self._problem
        staying = staying_within(problem, self.most_displaced)
        for goal, most in self.by_goal.items():
            if (kept := goal.kept_in_place(problem, most)) is not None:
                too_dear = anchors(problem).anchored & kept[problem.running_workload]
                staying = staying._replace(replicas=staying.replicas | too_dear)
        return staying

    @property
    def limit_machines(self) -> bool:
        """Whether putting one more machine in use can break a ceiling."""
        return any(goal.follows_machines for goal in self.by_goal)

    def excess_of_machines(self, candidates: Ints) -> Fraction:
        """Return how far machines of these candidates, once in use, are sure to be past the ceilings in all."""
        excess = Fraction(0)
        for objective, most in self.most.items():
            if any(goal.follows_machines for goal in objective.goals):
                excess += max(Fraction(0), objective.value_of_machines(self._problem, candidates) - most)
        return excess

    def required_candidates(self) -> Mapping[int, list[Bools]]:
        """Return, by workload, sets of candidates that each of its replicas must be within."""
        required: dict[int, list[Bools]] = defaultdict(list)
        for goal, most in self.by_goal.items():
            for workload, masks in goal.required_candidates(self._problem, most).items():
                required[workload] += masks
        return {workload: masks for workload, masks in required.items() if masks}

    def required_domains(self) -> Mapping[str, Ints]:
        """Return, by domain key, the fewest domains that each workload must be in."""
        required: dict[str, Ints] = {}
        for goal, most in self.by_goal.items():
            for over, domains in goal.required_domains(self._problem, most).items():
                required[over] = np.maximum(domains, required.get(over, 0))
        return required

    def most_bought(self, offers: Ints, wanted: Ints) -> Ints:
        """Return how many machines of each offer can be bought, and no more than `wanted`."""
        for goal, most in self.by_goal.items():
            wanted = goal.most_bought(self._problem, most, offers, wanted)
        return wanted

    def room_caps(self) -> list[tuple[str, Ints]]:
        """Return resources, each with the most that replicas may take of it on each candidate."""
        return [cap for goal, most in self.by_goal.items() for cap in goal.room_caps(self._problem, most).items()]
