"""Whether a problem has any valid layout: by audit, by counting, and only then by search."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.solve.bounds.infeasibility.shortage import Shortage, find_shortage
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from fleetplan.solve.survive.n_minus_one import unsurvivable_loss

# With more pairs of workload and candidate than this, one solve may take seconds.
_LARGE_PAIRS = 20_000
# Counted work, for a repeatable clock.
SECONDS_TO_COMPILE_A_RULE = 1e-5
_SECONDS_TO_ATTEMPT = 1e-3


class Attempt(NamedTuple):
    """A valid layout, or a proof that there is none. With neither, time ran out."""

    layout: Layout | None
    infeasible: bool


def is_large(problem: Problem) -> bool:
    """Tell whether a problem is too large to be solved many times over."""
    return len(problem.workloads) * len(problem.candidates) > _LARGE_PAIRS


def has_time(clock: Clock) -> bool:
    """Tell whether time is left, and the user has not asked to stop."""
    return clock.left > 0 and not clock.interrupted


def counting_proof(problem: Problem) -> Shortage | None:
    """Return a proof by counting that no layout is valid, if there is one."""
    if shortage := find_shortage(problem):
        return shortage
    if problem.survival and (loss := unsurvivable_loss(problem)):
        return Shortage(problem.survival.source, loss.workloads, loss.message)
    return None


def attempt(problem: Problem, clock: Clock, seed: int, start: Sequence[Layout] = ()) -> Attempt:
    """Look for any valid layout.

    Args:
        problem: A problem with no goals.
        clock: Bounds the search.
        seed: The search's seed.
        start: Layouts that may be valid, or nearly so.
    """
    clock.charge(_SECONDS_TO_ATTEMPT + SECONDS_TO_COMPILE_A_RULE * len(problem.primitives))
    # An audit does not look at fallbacks.
    if problem.survival is None:
        for layout in start:
            if not audit(problem, layout).broken:
                return Attempt(layout, infeasible=False)
    if counting_proof(problem):
        return Attempt(None, infeasible=True)
    incumbent = search(problem, clock, seed=seed, workers=None if is_large(problem) else 1, start=start)
    return Attempt(incumbent.solution.layout if incumbent.solution else None, incumbent.infeasible)
