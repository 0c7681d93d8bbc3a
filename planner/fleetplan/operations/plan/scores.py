"""A plan's figures: goals before and after, proved bounds, and the gaps between."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from fleetplan.problem.goals.objective import GoalValues
from fleetplan.problem.goals.rank import Rank
from fleetplan.problem.goals.values import measure
from fleetplan.problem.layout import running_layout
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Progress, RankValue

_MOST_PROGRESS = 200


def _number(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)


def plain(values: GoalValues) -> dict[Goal, int | float]:
    """Return exact goal `values` as the numbers that JSON has."""
    return {goal: _number(value) for goal, value in values.items()}


def _rank_value(rank: Rank, value: Fraction, bound: Fraction | None) -> RankValue:
    weights = plain(dict(rank.weights))
    return RankValue(weights=weights, value=_number(value), bound=None if bound is None else _number(bound))


def _gap(value: Fraction, bound: Fraction) -> float:
    return float(abs(value - bound) / max(value, bound)) if value != bound else 0.0


def _thinned(steps: Sequence[Progress]) -> tuple[Progress, ...]:
    """Keep evenly spaced steps, and the last."""
    stride = len(steps) // _MOST_PROGRESS + 1
    return (*steps[:-1:stride], *steps[-1:])


def scores(incumbent: Incumbent, found: Solution | None) -> dict[str, Any]:
    """Return the fields of a Plan that say how good it is.

    Args:
        incumbent: Holds the lower bounds and the search's progress.
        found: The plan's end state, which need not be the incumbent's. With None, only the bounds are given.
    """
    problem = incumbent.problem
    bounds = incumbent.bounds(found.objectives if found else ())
    fields = {"bounds": plain(bounds), "progress": _thinned(incumbent.progress)}
    if found is None:
        return fields
    goals = {goal: found.goals[goal] for goal in problem.goals}
    before = {**measure(problem, running_layout(problem)), "moves": Fraction(0), "cost": problem.pricing.standing_cost}
    ranks = [
        (rank, objective.value(goals), incumbent.lower_bound(position, found.objectives))
        for position, (rank, objective) in enumerate(zip(problem.ranks, incumbent.objectives, strict=False))
    ]
    return fields | {
        "status": "optimal" if all(value == bound for _, value, bound in ranks) else "feasible",
        "ranks": tuple(_rank_value(*rank) for rank in ranks),
        "goals": plain(goals),
        "goals_before": plain({goal: before[goal] for goal in goals}),
        "gaps": {goal: _gap(goals[goal], bound) for goal, bound in bounds.items()},
    }
