"""The value of each goal in a layout, exactly."""

from fleetplan.problem.goals.balance import balanced_resources
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.objective import GoalValues
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.goals.replicas import worth as worth
from fleetplan.problem.layout import Layout
from fleetplan.problem.occupancy import busy_machines as busy_machines
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import match_running as match_running
from fleetplan.problem.staying import rank_within as rank_within
from fleetplan_models.policy import Goal as GoalName


def balanced_sizes(problem: Problem) -> list[tuple[Ints, Ints, Ints]]:
    return [each[1:4] for each in balanced_resources(problem)]


def direction(goal: GoalName) -> int:
    """Return the sign that turns a goal's value into its objective, where lower is better."""
    return GOALS[goal].sign


def goal_values(measured: Measurement) -> GoalValues:
    """Return the problem's goals in rank order, then any other that has a ceiling."""
    problem = measured.problem
    return {name: GOALS[name].value(measured) for name in dict.fromkeys((*problem.goals, *problem.ceilings))}


def measure(problem: Problem, layout: Layout) -> GoalValues:
    """Return `goal_values` of a layout, valid or not."""
    return goal_values(Measurement(problem, layout))
