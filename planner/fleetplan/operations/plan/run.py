"""The making of one plan: the caller's options, under a running clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fleetplan.operations.plan.finishing import FinishingReserve, finishing_seconds
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route, order
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.options import SearchOptions
from fleetplan.solve.params import SearchParams
from fleetplan.solve.portfolio.search import Enough, search

# In a repeatable run, each step of ordering the waves counts as this much work.
_SECONDS_PER_STEP = 2e-4
# A search counts up from its seed, once for each level that it works on.
_SEED_STRIDE, _SEEDS = 1_000, 2**30


@dataclass(frozen=True)
class PlanRun:
    """Searches for end states and orders their waves, as `options` ask and for as long as `clock` allows."""

    options: SearchOptions
    clock: Clock

    @property
    def params(self) -> SearchParams:
        return self.options.params

    def within(self, seconds: float) -> "PlanRun":
        """Return the same run, ending no later than `seconds` from now."""
        return replace(self, clock=self.clock.part(seconds))

    def reseeded(self, offset: int) -> "PlanRun":
        """Return the same run, with a seed that is `offset` strides further on."""
        return replace(self, options=replace(self.options, seed=(self.options.seed + _SEED_STRIDE * offset) % _SEEDS))

    def order(
        self, problem: Problem, layout: Layout, near: Route | None = None, *, grace: bool = False, thorough: bool = True
    ) -> Route | RolloutState:
        """Return the waves that lead to an end state, or else the state in which they are blocked.

        Args:
            problem: What is being planned.
            layout: The end state.
            near: A route whose waves come first.
            grace: Whether to run a little past the clock's end, where the alternative is no plan at all.
            thorough: Whether to search every order where the greedy methods fail.
        """
        clock, params = self.clock, self.params.finishing
        end = clock.now + clock.left
        if grace:
            end += max(params.grace_seconds, params.grace_share * end, finishing_seconds(problem, layout, params))
        search_end = end
        if len(layout.workload) <= params.trial_replicas:
            search_end = min(end, clock.now + max(params.grace_seconds, params.ordering_share * clock.left))

        def go_on() -> bool:
            clock.charge(_SECONDS_PER_STEP)
            return clock.now < end

        def search_on() -> bool:
            return go_on() and clock.now < search_end

        origin, lead_in = (near.origin, near.waves) if near else (None, [])
        max_parallel = self.options.max_parallel
        return order(
            problem,
            layout,
            max_parallel=max_parallel,
            go_on=go_on,
            search_on=search_on,
            origin=origin,
            lead_in=lead_in,
            thorough=thorough,
        )

    def search(
        self, problem: Problem, start: Sequence[Layout], *, without_layout: float = 0.0, enough: Enough | None = None
    ) -> Incumbent:
        """Run the main search, which reports its progress and leaves time to finish the plan.

        Args:
            problem: What to solve.
            start: Layouts to begin from.
            without_layout: The seconds to leave if no layout is found.
            enough: Asked at each new incumbent whether the search may end there.
        """
        reserve = FinishingReserve(problem, self.clock.left, without_layout, self.params.finishing)
        return self._search(problem, start=start, reserve=reserve, enough=enough, on_progress=self.options.on_progress)

    def search_again(
        self,
        problem: Problem,
        start: Sequence[Layout],
        exclude: Sequence[Layout] = (),
        *,
        enough: Enough | None = None,
    ) -> Incumbent:
        """Run a further search, quietly and to the clock's end.

        Args:
            problem: What to solve.
            start: Layouts to begin from.
            exclude: Layouts that may not be the answer.
            enough: Asked at each new incumbent whether the search may end there.
        """
        return self._search(problem, start=start, exclude=exclude, enough=enough)

    @property
    def _search(self) -> Callable[..., Incumbent]:
        return partial(
            search, clock=self.clock, seed=self.options.seed, workers=self.options.workers, params=self.params
        )
