"""A rank as the engines see it: one number to minimise, with the traits and terms of the goals in it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from operator import add
from typing import NamedTuple

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.cost_model import common_unit
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.rank import Rank, WrittenRank
from fleetplan.problem.goals.registry import GOALS, PACKING_GOAL
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying, staying_within
from fleetplan_models.goals import Goal as GoalName

# Each goal's value, as users see it.
GoalValues = Mapping[GoalName, Fraction]
# Each rank's objective, in rank order. Vectors compare lexicographically, and lower is better.
ObjectiveVector = tuple[Fraction, ...]


class WeightedGoal(NamedTuple):
    """One summand of an objective."""

    goal: Goal
    weight: Fraction


@per_object
def _baselines(problem: Problem) -> dict[Goal, Fraction]:
    return {}


def baseline(problem: Problem, goal: Goal) -> Fraction:
    """Return a lower bound on a goal's objective that holds in every valid layout of a problem."""
    known = _baselines(problem)
    if goal not in known:
        known[goal] = goal.simple_bound(problem, staying_within(problem, None))
    return known[goal]


@dataclass(frozen=True)
class Objective:
    """A weighted sum of goals, each signed so that lower is better. Equal sums are equal values."""

    parts: tuple[WeightedGoal, ...]

    @classmethod
    def of(cls, rank: WrittenRank) -> "Objective":
        """Look up the goals of a rank, which may be written in any way that `Rank.of` takes."""
        return cls(tuple(WeightedGoal(GOALS[name], weight) for name, weight in Rank.of(rank).weights))

    def __str__(self) -> str:
        return str(Rank(tuple((goal.name, weight) for goal, weight in self.parts)))

    @property
    def goals(self) -> tuple[Goal, ...]:
        return tuple(part.goal for part in self.parts)

    @property
    def only(self) -> WeightedGoal | None:
        """Its goal, if it has just one."""
        return self.parts[0] if len(self.parts) == 1 else None

    @property
    def follows_machines(self) -> bool:
        """Whether it depends only on which machines are in use."""
        return all(goal.follows_machines for goal in self.goals)

    @property
    def pays_for_machines(self) -> bool:
        """Whether some part of it depends only on which machines are in use."""
        return any(goal.follows_machines for goal in self.goals)

    @property
    def in_relaxation(self) -> bool:
        """Whether the linear relaxation can bound some part of it."""
        return any(goal.in_relaxation for goal in self.goals)

    @property
    def suits_columns(self) -> bool:
        """Whether column generation can lower all of it."""
        return all(goal.suits_columns for goal in self.goals)

    @property
    def counts_displaced(self) -> bool:
        """Whether some part of it grows with each running replica that leaves."""
        return any(goal.counts_displaced for goal in self.goals)

    @property
    def tie_break(self) -> bool:
        """Whether little is left to gain in it once the ranks before it are settled."""
        return all(goal.tie_break for goal in self.goals)

    @property
    def safeguard(self) -> bool:
        """Whether it only guards against what the user did not ask for."""
        return all(goal.safeguard for goal in self.goals)

    def value(self, values: GoalValues) -> Fraction:
        """Return the objective, given each goal's value."""
        return sum((weight * goal.sign * values[goal.name] for goal, weight in self.parts), Fraction(0))

    def can_vary(self, problem: Problem) -> bool:
        """Return False if it is plain that all layouts tie."""
        return any(goal.can_vary(problem) for goal in self.goals)

    def unit(self, problem: Problem) -> Fraction | None:
        """Return an amount of which every value is a whole multiple, if there is one."""
        steps = []
        for goal, weight in self.parts:
            unit = goal.unit(problem)
            if unit is None:
                return None
            steps.append(weight * unit)
        return common_unit(steps)

    def round_up(self, problem: Problem, bound: Fraction) -> Fraction:
        """Raise a lower bound to the next value that the objective can take."""
        unit = self.unit(problem)
        return bound if unit is None else unit * math.ceil(bound / unit)

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        """Return a lower bound that needs no solver, on the layouts in which these replicas stay."""
        return sum((weight * goal.simple_bound(problem, staying) for goal, weight in self.parts), Fraction(0))

    def bound_given(self, problem: Problem, bounds: Mapping[Goal, Fraction]) -> Fraction:
        """Return a lower bound, given such bounds on some goals' objectives. The other goals count at their least."""
        total = Fraction(0)
        for goal, weight in self.parts:
            total += weight * (bounds[goal] if goal in bounds else baseline(problem, goal))
        return total

    def bound_if_displaced(self, problem: Problem, displaced: int) -> Fraction:
        """Return a lower bound on the layouts that displace at least this many running replicas."""
        bounds = {goal: goal.bound_if_displaced(problem, displaced) for goal in self.goals if goal.counts_displaced}
        return self.bound_given(problem, bounds)

    def value_of_machines(self, problem: Problem, candidates: Ints) -> Fraction:
        """Return the objective with these machines in use. Unless it `follows_machines`, that is a lower bound.

        Args:
            problem: The problem.
            candidates: The candidate of each machine that hosts anything but daemons.
        """
        values = {goal: goal.value_of_machines(problem, candidates) for goal in self.goals if goal.follows_machines}
        return self.bound_given(problem, values)

    def typical_cost(self, problem: Problem) -> float:
        """Return about what one replica in the wrong place adds."""
        varying = [part for part in self.parts if part.goal.can_vary(problem)] or self.parts
        return sum(float(weight) * goal.typical_cost(problem) for goal, weight in varying) / len(varying)

    def search_terms(self, problem: Problem) -> SearchTerms:
        """Return the objective as costs that the local search can follow."""
        return reduce(add, (goal.search_terms(problem) * weight for goal, weight in self.parts))


def tolerance_of(problem: Problem) -> Mapping[GoalName, Fraction]:
    """Return the share of each goal that later ranks may cost. A variant with an order of its own has none."""
    policy = problem.fleet.spec.policy
    if not policy.tolerance or problem.ranks != tuple(map(Rank.of, policy.ranks)):
        return {}
    return {goal: Fraction(share) for goal, share in policy.tolerance.items() if share}


@per_object
def objectives_of(problem: Problem) -> tuple[Objective, ...]:
    """Return the objective of each rank, in rank order.

    Those with a tolerance come once more at the end, so that none of it is spent for nothing.
    """
    objectives, tolerance = tuple(map(Objective.of, problem.ranks)), tolerance_of(problem)
    return *objectives, *(each for each in objectives if any(goal.name in tolerance for goal in each.goals))


def ranked_goals(problem: Problem) -> list[Goal]:
    """Return every goal that is in some rank."""
    return [GOALS[name] for name in problem.goals]


def leading_rank(problem: Problem) -> int:
    """Return the position of the first rank that is more than a safeguard, or else 0."""
    ranks = enumerate(objectives_of(problem))
    return next((rank for rank, objective in ranks if not objective.safeguard), 0)


def packing_objective(problem: Problem) -> Objective:
    """Return what a search lowers while it has no valid layout.

    That is the packing goal, unless that has no ceiling and the leading rank follows the machines in use.
    """
    leading = next(iter(objectives_of(problem)[leading_rank(problem) :]), None)
    if leading and leading.follows_machines and PACKING_GOAL not in problem.ceilings:
        return leading
    return Objective.of(PACKING_GOAL)
