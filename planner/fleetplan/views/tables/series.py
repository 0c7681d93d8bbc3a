"""The numbers behind the charts, which the report and the plots both draw."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fleetplan.views.tables.costs import Split, cost_rows, summed
from fleetplan.views.tables.rollouts import ACTIONS, WaveRow, wave_rows
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan, Progress


class Part(NamedTuple):
    """One bar of a cost chart, a month."""

    name: str
    before: float
    after: float


def cost_parts(plan: Plan, by: Split, most: int) -> list[Part]:
    """Return the cost a month of the largest parts, with the rest as one, so that they add up to the bill."""
    rows = sorted(cost_rows(plan.cost, by), key=lambda row: -max(row.before, row.after))
    if len(rows) > most:
        rest = rows[most - 1 :]
        rows[most - 1 :] = [summed(f"{len(rest):,} others", rest)]
    return [Part(row.name, float(row.before), float(row.after)) for row in rows]


class Span(NamedTuple):
    """One column of a rollout's chart: a run of waves."""

    first: int
    last: int
    # How many of each of ACTIONS.
    counts: tuple[int, ...]


def _span(run: Sequence[WaveRow]) -> Span:
    counts = sum((wave.counts for wave in run), Counter[str]())
    return Span(run[0].number, run[-1].number, tuple(counts[kind] for kind in ACTIONS))


def wave_spans(plan: Plan, most: int) -> list[Span]:
    """Return the waves one by one, or in equal runs where there are more than `most`."""
    rows = wave_rows(plan.waves)
    step = max(1, math.ceil(len(rows) / most))
    return [_span(rows[at : at + step]) for at in range(0, len(rows), step)]


def searches(plan: Plan) -> dict[Goal, Sequence[Progress]]:
    """Return the steps of the search on each goal, first the goal that it worked on longest."""
    steps: dict[Goal, list[Progress]] = {}
    for step in plan.progress:
        if step.value is not None or step.bound is not None:
            steps.setdefault(step.goal, []).append(step)
    return dict(sorted(steps.items(), key=lambda entry: entry[1][0].seconds - entry[1][-1].seconds))
