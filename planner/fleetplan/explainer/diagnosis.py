"""Why a problem has no valid end state, and what would give it one."""

from typing import NamedTuple

from fleetplan.explainer.causes import causes_of, released_by_state
from fleetplan.explainer.conflict import find_conflict
from fleetplan.explainer.feasibility import is_large
from fleetplan.explainer.remedies import find_remedies
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan_models.conflict import Cause, Remedy

# On a large fleet, each further remedy costs seconds, and the user is waiting to hear "no".
_LARGE_SECONDS = 8.0
# Shares of the time that is left.
_SHARE_IF_LARGE = 1 / 8
_SHARE_FOR_CONFLICT = 0.6


class Diagnosis(NamedTuple):
    """Rules that cannot hold together, and checked changes that give the fleet a valid end state."""

    conflict: tuple[Cause, ...]
    # Whether every rule of the conflict was shown to be needed.
    minimal: bool
    remedies: tuple[Remedy, ...]


def diagnose(problem: Problem, clock: Clock, *, proved: bool = True, seed: int = 0) -> Diagnosis | None:
    """Return a conflict and its remedies.

    Args:
        problem: The problem.
        clock: Bounds all the solves together.
        proved: Whether the problem is known to be infeasible. If not, None says that no proof was found.
        seed: The seed of each search.
    """
    if is_large(problem):
        clock = clock.part(max(_LARGE_SECONDS, clock.left * _SHARE_IF_LARGE))
    conflict = find_conflict(problem, clock.part(clock.left * _SHARE_FOR_CONFLICT), proved=proved, seed=seed)
    if conflict is None:
        return None
    causes = (*causes_of(problem, conflict), *released_by_state(problem.fleet.spec))
    return Diagnosis(causes, conflict.minimal, find_remedies(problem, conflict, clock, seed))
