"""Why a problem has no valid end state, and what would give it one."""

from typing import NamedTuple

from fleetplan.explainer.causes import causes_of
from fleetplan.explainer.conflict import find_conflict, is_large
from fleetplan.explainer.remedies import find_remedies
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan_models.conflict import Cause, Remedy

# On a large fleet, each further remedy costs seconds, and the user is waiting to hear "no".
_LARGE_SECONDS = 8.0


class Diagnosis(NamedTuple):
    conflict: tuple[Cause, ...]
    # Whether every rule of the conflict was shown to be needed.
    minimal: bool
    remedies: tuple[Remedy, ...]


def diagnose(problem: Problem, clock: Clock, *, proved: bool = True, seed: int = 0) -> Diagnosis | None:
    """Return a conflict and its remedies. Unless the problem is `proved` infeasible, None says no proof was found."""
    if is_large(problem):
        clock = clock.part(max(_LARGE_SECONDS, clock.left / 8))
    conflict = find_conflict(problem, clock.part(clock.left * 0.6), proved=proved, seed=seed)
    if conflict is None:
        return None
    return Diagnosis(causes_of(problem, conflict), conflict.minimal, find_remedies(problem, conflict, clock, seed))
