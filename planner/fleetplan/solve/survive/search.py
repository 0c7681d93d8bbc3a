"""`survive` on a fleet too large for the exact model: search without the rule, then add the spares that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Best
from fleetplan.solve.survive.spares import add_spares

# In a repeatable run, each look at the clock stands for this much work.
_SECONDS_PER_LOOK = 1e-3


def _offer_with_spares(best: Best, layout: Layout, clock: Clock) -> None:
    def keep_going() -> bool:
        clock.charge(_SECONDS_PER_LOOK)
        return clock.left > 0

    if spared := add_spares(best.problem, replace(layout, fallbacks=None), keep_going):
        best.offer(spared)


def search_with_spares(
    best: Best, starts: Sequence[Layout], clock: Clock, search: Callable[[Best, Clock], None]
) -> None:
    problem = best.problem
    for layout in starts:
        if best.judge(layout):
            _offer_with_spares(best, layout, clock.part(0.2 * clock.left))
    rules = [rule for rule in problem.primitives if not isinstance(rule, Survival)]
    relaxed = Best(Problem(problem.fleet, rules, problem.goals), clock)
    search(relaxed, clock.part(0.5 * clock.left))
    best.adopt_proofs(relaxed)
    # A looser layout needs fewer spares, so the earlier ones are worth a try too.
    for found in [relaxed.found, *relaxed.history[::-1]] if relaxed.found else ():
        if clock.left and not best.finished:
            _offer_with_spares(best, found.layout, clock.part(0.7 * clock.left))
