"""`survive` on a fleet too large for the exact model: search without the rule, then add the spares that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Survival
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.params.survival import SurvivalParams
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
    incumbent: Incumbent,
    starts: Sequence[Layout],
    clock: Clock,
    search: Callable[[Incumbent, Clock], None],
    params: SurvivalParams,
) -> None:
    """Relax and repair: offer `incumbent` layouts that were found without `survive`, with spares added.

    Args:
        incumbent: Holds the problem, and gets the layouts and the relaxation's bounds.
        starts: Layouts to repair first.
        clock: The time for all of it.
        search: Solves a problem that has no survival rule.
        params: How the time is shared.
    """
    for layout in filter(incumbent.judge, starts):
        _offer_with_spares(incumbent, layout, clock.part(params.start_share * clock.left))
    relaxed = Incumbent(incumbent.problem.derive(drop=lambda rule: isinstance(rule, Survival)), clock)
    search(relaxed, clock.part(params.relaxed_share * clock.left))
    incumbent.adopt_proofs(relaxed)
    if relaxed.solution is None:
        return
    # A looser layout needs fewer spares, so the earlier ones are worth a try too.
    for found in [relaxed.solution, *reversed(relaxed.history)]:
        if clock.left and not incumbent.finished:
            _offer_with_spares(incumbent, found.layout, clock.part(params.spares_share * clock.left))
