"""Bounds that weigh moves against the other goals. Each goal says how low so many moves could bring it."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import staying_within
from fleetplan.solve.clock import Clock

_MOST_SPLITS = 40
# The counted work of one simple bound.
_SECONDS, _SECONDS_PER_REPLICA = 3e-4, 2e-7


def _steps(problem: Problem, clock: Clock) -> Iterator[int]:
    for step in range(_MOST_SPLITS):
        if not clock.left:
            return
        clock.charge(_SECONDS + _SECONDS_PER_REPLICA * len(problem.running_machine))
        yield step


def displaced_within(problem: Problem, ceilings: Ceilings, least: int, clock: Clock) -> int:
    """Return how many running replicas it takes to get within some ceilings, by bisection.

    Args:
        problem: The problem.
        ceilings: The limits on other objectives.
        least: How many are known to be displaced already.
        clock: When it ends, what is proved so far is returned.
    """
    limits = {objective: most for objective, most in ceilings.most.items() if objective.can_vary(problem)}
    enough = int(problem.keepable.sum())
    for step in _steps(problem, clock):
        if least >= enough:
            break
        # Mostly no further move is needed, so that is tried first.
        trial = (least + enough) // 2 if step else least
        staying = staying_within(problem, trial)
        if any(objective.simple_bound(problem, staying) > most for objective, most in limits.items()):
            least = trial + 1
        else:
            enough = trial
    return least


def bound_on_sum(problem: Problem, objective: Objective, least: int, clock: Clock) -> Fraction:
    """Bound a sum that counts moves, by branch and bound on how many replicas are displaced.

    Within a range of counts, the moves are at their lowest at its start, and the other goals at its end.

    Args:
        problem: The problem.
        objective: The sum.
        least: How many replicas every layout displaces.
        clock: When it ends, what is proved so far is returned.
    """
    of_moves = Objective(tuple(part for part in objective.parts if part.goal.counts_displaced))
    of_others = Objective(tuple(part for part in objective.parts if not part.goal.counts_displaced))

    @cache
    def others_within(displaced: int) -> Fraction:
        return of_others.simple_bound(problem, staying_within(problem, displaced))

    def bound(counts: range) -> Fraction:
        return of_moves.bound_if_displaced(problem, counts[0]) + others_within(counts[-1])

    ranges = [range(least, max(least, int(problem.keepable.sum())) + 1)]
    for _ in _steps(problem, clock) if of_others.parts else ():
        lowest = min(ranges, key=bound)
        if len(lowest) == 1:
            break
        ranges.remove(lowest)
        ranges += [lowest[: len(lowest) // 2], lowest[len(lowest) // 2 :]]
    return objective.round_up(problem, min(map(bound, ranges)))
