"""A plan's figures: goals before and after, proved bounds, and the gaps between."""

from fractions import Fraction
from typing import Any

from fleetplan.problem.goals.values import Goals, measure
from fleetplan.problem.layout import running_layout
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan_models.policy import Goal

_MOST_PROGRESS = 200


def plain(values: Goals) -> dict[Goal, int | float]:
    return {goal: int(value) if value.denominator == 1 else float(value) for goal, value in values.items()}


def _gap(value: Fraction, bound: Fraction) -> float:
    return float(abs(value - bound) / max(value, bound)) if value != bound else 0.0


def scores(incumbent: Incumbent, found: Solution | None) -> dict[str, Any]:
    """Return the fields of a Plan that say how good `found` is, by what `best` has proved."""
    problem = incumbent.problem
    bounds = incumbent.bounds(found.objectives if found else ())
    steps = incumbent.progress
    fields = {"bounds": plain(bounds), "progress": (*steps[: -1 : len(steps) // _MOST_PROGRESS + 1], *steps[-1:])}
    if found is None:
        return fields
    goals = {goal: found.goals[goal] for goal in problem.goals}
    before = {**measure(problem, running_layout(problem)), "moves": Fraction(0)}
    return fields | {
        "status": "optimal" if bounds == goals else "feasible",
        "goals": plain(goals),
        "goals_before": plain({goal: before[goal] for goal in goals}),
        "gaps": {goal: _gap(goals[goal], bound) for goal, bound in bounds.items()},
    }
