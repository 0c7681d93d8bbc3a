"""A lexicographic level as a single cost: a price on each objective, and a ceiling on the earlier ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fleetplan.problem.goals.objective import Objective, leading_rank
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.model import search_model
from fleetplan.solve.presolve.sizes import sizes


@dataclass(frozen=True, eq=False)
class Scalarisation:
    """What a search is to lower, and what it must keep to.

    Attributes:
        prices: By objective of the search model: what one unit costs, where a typical violation costs 1.
        ceilings: By objective: the most that it may be.
        staying: Over the running replicas: those that must not leave home.
        room: By candidate and resource. A ceiling on a maximum over machines makes it less than they have.
    """

    prices: Floats
    ceilings: Floats
    staying: Bools
    room: Ints

    def with_room_caps(self, problem: Problem, caps: Iterable[tuple[str, Ints]]) -> "Scalarisation":
        """Return it with less room.

        Args:
            problem: The problem.
            caps: Resources, each with the most that replicas may take of it on each candidate.
        """
        capped, room = sizes(problem).room_within(caps), self.room.copy()
        of_sizes = room[:, : capped.shape[1]]
        np.minimum(of_sizes, capped, out=of_sizes)
        return replace(self, room=room)


def _is_held(level: Level, objective: Objective) -> bool:
    """A first layout that is careless of the leading ranks would leave their levels much to undo."""
    leading = level.incumbent.objectives[: leading_rank(level.problem) + 1]
    return objective in level.ceilings.most or (level.seeking and objective in leading)


def level_prices(level: Level, price: float) -> Floats:
    """Return what one unit of each objective of the search model costs. The later ranks only break ties.

    Args:
        level: Says which objective is lowered, and which are held.
        price: What one misplaced replica costs in the level's own objective.
    """
    params = level.params.local_search.prices
    later, prices = params.later, []
    for objective in search_model(level.problem).objectives:
        if objective == level.objective:
            per_replica, later = price, params.later * price
        elif _is_held(level, objective):
            per_replica = params.held
        else:
            per_replica, later = later, later * params.later_decay
        prices.append(per_replica / objective.typical_cost(level.problem))
    return np.array(prices, dtype=np.float64)


def scalarise(level: Level, price: float = 0.0) -> Scalarisation:
    """Return a level's scalarisation. See `level_prices` for the arguments."""
    problem, model = level.problem, search_model(level.problem)
    ceilings = np.array([float(level.ceilings.most.get(each, math.inf)) for each in model.objectives])
    uncapped = Scalarisation(level_prices(level, price), ceilings, level.ceilings.staying.replicas, sizes(problem).room)
    return uncapped.with_room_caps(problem, level.ceilings.room_caps())
