"""The value of each goal in a layout, exactly."""

from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.objective import GoalValues
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan_models.goals import Goal as GoalName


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
