"""A lexicographic level as a single cost: a price on each objective, and a ceiling on the earlier ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from fleetplan.problem.goals.objective import Objective, leading_rank
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.model import search_model, terms_of
from fleetplan.solve.presolve.sizes import sizes


@dataclass(frozen=True, eq=False)
class Scalarisation:
    """What a search is to lower, and what it must keep to. The arrays of floats are by objective of the search model.

    Attributes:
        lowered: What one unit weighs in the level's own objective and, far less, in the later ranks. One typical
            replica in the wrong place weighs 1 in the level's own.
        held: What one unit weighs in the objectives that have a ceiling, on the same scale.
        ceilings: The most that each may be.
        staying: Over the running replicas: those that must not leave home.
        room: By candidate and resource. A ceiling on a maximum over machines makes it less than they have.
    """

    lowered: Floats
    held: Floats
    ceilings: Floats
    staying: Bools
    room: Ints

    def prices(self, lowered: float, held: float) -> Floats:
        """Return what one unit of each objective costs, where a typical violation costs 1.

        Args:
            lowered: What one misplaced replica costs in the level's own objective.
            held: The same in one that has a ceiling.
        """
        return lowered * self.lowered + held * self.held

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


def _weights(level: Level, least_stake: float) -> tuple[Floats, Floats]:
    params, objectives = level.params.local_search.prices, search_model(level.problem).objectives
    lowered, held = np.zeros((2, len(objectives)))
    later = params.later * least_stake
    for number, objective in enumerate(objectives):
        per_unit = 1 / objective.typical_cost(level.problem)
        if objective == level.objective:
            lowered[number] = per_unit
        elif _is_held(level, objective):
            held[number] = per_unit
        else:
            lowered[number] = later * per_unit
            later *= params.later_decay
    return lowered, held


def capped_cost(level: Level, objective: Objective) -> Fraction:
    """Return the part of an objective that is a maximum over machines, in a level's incumbent."""
    found = level.incumbent.solution
    parts = tuple(part for part in objective.parts if terms_of(level.problem, Objective((part,))).room_cap)
    return Objective(parts).value(found.goals) if found else Fraction(0)


def scalarise(level: Level, least_stake: float = 1.0) -> Scalarisation:
    """Return a level's scalarisation.

    Args:
        level: Says which objective is lowered, and which are held.
        least_stake: What a small replica has at stake in the level's own objective. Later ranks weigh far less.
    """
    problem, objectives = level.problem, search_model(level.problem).objectives
    ceilings = np.array([float(level.ceilings.most.get(each, math.inf)) for each in objectives])
    caps = level.ceilings.room_caps()
    # Moves cannot see a maximum over machines. Where one is part of a sum, it stays at most what it is.
    for number, objective in enumerate(objectives):
        room_cap = terms_of(problem, objective).room_cap
        if room_cap and not level.seeking and (objective == level.objective or objective in level.ceilings.most):
            cost = capped_cost(level, objective)
            ceilings[number] -= float(cost)
            caps += room_cap.room(cost).items()
    uncapped = Scalarisation(
        *_weights(level, least_stake), ceilings, level.ceilings.staying.replicas, sizes(problem).room
    )
    return uncapped.with_room_caps(problem, caps)
