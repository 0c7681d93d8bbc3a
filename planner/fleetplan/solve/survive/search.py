"""`survive` on a fleet too large for the exact model: search without the rule, then add the spares that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.survive.spares import add_spares

# In a repeatable run, each look at the clock stands for this much work.
_SECONDS_PER_LOOK = 1e-3


def _offer_with_spares(incumbent: Incumbent, layout: Layout, clock: Clock) -> None:
    def keep_going() -> bool:
        clock.charge(_SECONDS_PER_LOOK)
        return clock.left > 0

    if spared := add_spares(incumbent.problem, replace(layout, fallbacks=None), keep_going):
        incumbent.offer(spared)


def search_with_spares(
    incumbent: Incumbent, starts: Sequence[Layout], clock: Clock, search: Callable[[Incumbent, Clock], None]
) -> None:
    problem = incumbent.problem
    for layout in starts:
        if incumbent.judge(layout):
            _offer_with_spares(incumbent, layout, clock.part(0.2 * clock.left))
    rules = [rule for rule in problem.primitives if not isinstance(rule, Survival)]
    relaxed = Incumbent(Problem(problem.fleet, rules, problem.goals), clock)
    search(relaxed, clock.part(0.5 * clock.left))
    incumbent.adopt_proofs(relaxed)
    # A looser layout needs fewer spares, so the earlier ones are worth a try too.
    for found in [relaxed.solution, *relaxed.history[::-1]] if relaxed.solution else ():
        if clock.left and not incumbent.finished:
            _offer_with_spares(incumbent, found.layout, clock.part(0.7 * clock.left))
