"""Walk from whole counts of machines towards fractional ones, keeping the cuts and the ceilings at every step.

Where both bind, rounding the fractional counts either way breaks one of them.
"""

from itertools import product

import numpy as np

from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.machine_counts import are_available, score_counts
from fleetplan.solve.local_search.model import terms_of

_TINY = 1e-9
# The counted work of one exchange under one row.
_SECONDS_PER_CELL = 4e-9


def _rows(level: Level, counts: Ints, target: Floats, need: Floats) -> tuple[Floats, Floats]:
    """Return what a machine of each class takes of each ceiling and tight cut, and what these counts leave of each."""
    classes = level.residual.classes
    supply = level.cuts.supply[: len(need)]
    least_spare = np.minimum(supply @ counts, supply @ target) - need
    tightest = np.argsort(least_spare / (need + _TINY), kind="stable")[: level.params.local_search.lp.most_cuts]
    taken, left = list(-supply[tightest]), list((supply[tightest] @ counts - need[tightest]).clip(0))
    for objective, most in level.ceilings.most.items():
        prices = terms_of(level.problem, objective).machine
        if objective.follows_machines and prices is not None:
            taken.append(prices[classes.example])
            left.append(float(most - objective.value_of_machines(level.problem, np.repeat(classes.example, counts))))
    return np.array(taken).reshape(len(left), classes.count).T, np.array(left)


def _best_step(level: Level, gap: Floats, taken: Floats, left: Floats) -> Ints | None:
    """Return the exchange of some machines of one class for some of another that narrows a gap most, as a change."""
    params = level.params.local_search.lp
    by_gap = np.argsort(gap, kind="stable")
    too_many, too_few = by_gap[: params.most_classes], by_gap[-params.most_classes :]
    copies = range(params.most_copies + 1)
    closed, fewer = np.array(list(product(too_many, copies))).T
    opened, more = np.array(list(product(too_few, copies))).T
    # A machine that takes the count away from its target is never worth it, and may not exist.
    gain_closing = np.where(fewer < 1 - gap[closed], np.abs(gap[closed]) - np.abs(gap[closed] + fewer), -np.inf)
    gain_opening = np.where(more < 1 + gap[opened], np.abs(gap[opened]) - np.abs(gap[opened] - more), -np.inf)
    gain_closing[fewer == 0] = gain_opening[more == 0] = 0

    change = (more[:, None] * taken[opened])[None] - (fewer[:, None] * taken[closed])[:, None]
    level.clock.charge(_SECONDS_PER_CELL * change.size)
    gain = np.where((change <= left + _TINY).all(axis=2), gain_closing[:, None] + gain_opening, 0)
    closing, opening = np.unravel_index(np.argmax(gain), gain.shape)
    if gain[closing, opening] <= _TINY:
        return None
    step = np.zeros(len(gap), dtype=np.int64)
    step[closed[closing]] -= fewer[closing]
    step[opened[opening]] += more[opening]
    return step


def relinked(level: Level, counts: Ints, target: Floats, need: Floats) -> Ints:
    """Return counts by class that are as near a target as greedy exchanges get.

    Args:
        level: Gives the cuts and the ceilings.
        counts: Where to begin. They keep the ceilings.
        target: A solution of the covering relaxation.
        need: What the first cuts ask for. One that `counts` do not meet gets no worse.
    """
    taken, left = _rows(level, counts, target, need)
    path = [counts]
    while level.clock.left and (step := _best_step(level, target - path[-1], taken, left)) is not None:
        path.append(path[-1] + step)
        left = left - step @ taken
    # The rows know neither commitments nor limits on supply.
    kept = (
        each for each in reversed(path) if are_available(level.residual, each) and not score_counts(level, each).excess
    )
    return next(kept, counts)
