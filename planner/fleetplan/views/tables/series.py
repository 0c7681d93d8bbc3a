"""The numbers behind the charts, which the report and the plots both draw."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetplan.views.tables.costs import Split, breakdown
from fleetplan.views.tables.plans import waves
from fleetplan_models.plan import Plan, Progress
from fleetplan_models.policy import Goal


class Part(NamedTuple):
    name: str
    before: float
    after: float


def cost_parts(plan: Plan, by: Split, most: int) -> list[Part]:
    """Return the cost a month of the largest parts, with the rest as one, so that they add up to the bill."""
    parts = sorted((Part(*row[:3]) for row in breakdown(plan, by).rows), key=lambda part: -max(part[1:]))
    if len(parts) <= most:
        return parts
    rest = parts[most - 1 :]
    others = Part(f"{len(rest):,} others", sum(part.before for part in rest), sum(part.after for part in rest))
    return [*parts[: most - 1], others]


class Span(NamedTuple):
    first: int
    last: int
    # How many of each of ACTIONS.
    counts: tuple[int, ...]


def wave_spans(plan: Plan, most: int) -> list[Span]:
    """Return the waves one by one, or in equal runs where there are more than `most`."""
    rows = waves(plan).rows
    step = -(-len(rows) // most) or 1
    runs = (rows[at : at + step] for at in range(0, len(rows), step))
    return [Span(run[0][0], run[-1][0], tuple(map(sum, zip(*run, strict=True)))[1:]) for run in runs]


def searches(plan: Plan) -> dict[Goal, Sequence[Progress]]:
    """Return the steps of the search on each goal, first the goal that it worked on longest."""
    steps: dict[Goal, list[Progress]] = {}
    for step in plan.progress:
        if step.value is not None or step.bound is not None:
            steps.setdefault(step.goal, []).append(step)
    return dict(sorted(steps.items(), key=lambda entry: entry[1][0].seconds - entry[1][-1].seconds))
