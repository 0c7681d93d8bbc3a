"""What the walk is to keep to, and what it is to care about, at one stage."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fleetplan.problem.goals.values import balanced_sizes, worth
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.draft import Draft
from fleetplan.solve.local_search.tables import tables
from fleetplan.solve.presolve.sizes import sizes

# In the order of the board's rows.
WALKED_GOALS = ("moves", "preferences", "replicas")
# The price of a typical loss in a goal that is held, and in the first of those that come later.
_HELD, _LATER = 0.3, 0.02


@dataclass(frozen=True)
class Aims:
    """For moves, preferences and forgone worth: what a unit costs, where a typical fault costs 1, and the limit."""

    prices: tuple[float, ...]
    limits: tuple[float, ...]
    # Over the running replicas: those that must not leave home.
    frozen: Bools
    # Each candidate's room, which a ceiling on `balance` makes less than it has.
    room: Ints


def room_within(problem: Problem, share: Fraction, *, strictly: bool = False) -> Ints:
    """Return each candidate's room when no more than this share of its CPU or memory may be in use."""
    size = sizes(problem)
    room = size.room.copy()
    for name, (demand, allocatable, committed) in zip(("cpu", "memory"), balanced_sizes(problem), strict=True):
        if name in size.names:
            most = (allocatable.astype(object) * share.numerator - strictly) // share.denominator - committed
            most = most.astype(np.int64) - sum(demand[daemon] * reach for daemon, reach in problem.daemons.items())
            column = room[:, size.names.index(name)]
            column[allocatable > 0] = np.minimum(column, most)[allocatable > 0]
    return room


def typical_loss(problem: Problem, goal: str) -> float:
    """Return about what one replica in the wrong place loses."""
    amounts = []
    if goal == "preferences":
        soft = [float(row.rule.weight) for row in problem.tallies.spreads if row.rule.weight]
        misses = tables(problem).misses
        amounts = [*soft, *misses.max(axis=1, initial=0)]
    elif goal == "replicas":
        amounts = [float(problem.values[each]) for each in np.flatnonzero(problem.high > problem.low)]
    return float(np.mean([amount for amount in amounts if amount > 0] or [1.0]))


def stage_aims(level: Level, draft: Draft, price: float = 0.0) -> Aims:
    """Hold the earlier goals, put `price` on the stage's own, and lean a little towards the later ones."""
    problem, held = level.problem, level.residual.held
    prices, limits, lean = dict.fromkeys(WALKED_GOALS, 0.0), dict.fromkeys(WALKED_GOALS, math.inf), _LATER
    for goal in dict.fromkeys((*problem.goals, *held)):
        if goal in WALKED_GOALS:
            if goal in held:
                limits[goal] = float(held[goal])
            if goal == level.goal:
                prices[goal], lean = price, 0.02 * price
            elif goal in held or (level.seeking and goal in problem.goals[:1]):
                prices[goal] = _HELD
            else:
                prices[goal], lean = lean, lean / 4
            prices[goal] /= typical_loss(problem, goal)
    if "replicas" in held:
        limits["replicas"] += float(worth(problem, problem.totals(draft.workload)))
    room = room_within(problem, held["balance"]) if "balance" in held else sizes(problem).room
    return Aims(tuple(prices.values()), tuple(limits.values()), level.residual.staying, room)
