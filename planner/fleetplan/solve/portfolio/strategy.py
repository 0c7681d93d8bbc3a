"""The phases of a search, and the time that each gets.

The solvers are imported only when needed: a plan that first fit proves never pays for loading them.
"""

from collections.abc import Sequence

import numpy as np

from fleetplan.problem.layout import Layout, is_running, with_only
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan.solve.bounds.infeasibility.subproblems import refute
from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.params import SearchParams
from fleetplan.solve.portfolio.log import SearchLog
from fleetplan.solve.survive.n_minus_one import unsurvivable_loss

# In a repeatable run, setting up a level counts as this much work.
_SECONDS_PER_LEVEL = 1e-2


class Strategy:
    """Lexicographic optimisation: construct a layout, then improve one level at a time, holding those before it.

    Args:
        incumbent: Where every solution and bound goes.
        clock: The time for the whole search.
        seed: Seeds every random choice.
        workers: How many threads search.
        params: Tuning and the time schedule.
        exact: Whether CP-SAT may be given the whole problem.
    """

    def __init__(
        self, incumbent: Incumbent, clock: Clock, *, seed: int, workers: int, params: SearchParams, exact: bool
    ) -> None:
        self._incumbent = incumbent
        self._problem = incumbent.problem
        self._clock = clock
        self._seed = seed
        self._workers = workers
        self._params = params
        self._schedule = params.schedule
        self._exact = exact
        self._log = SearchLog(incumbent)

    def run(self, start: Sequence[Layout]) -> None:
        """Search until the incumbent is proved or the clock ends, beginning from the layouts in `start`."""
        self._log.say("searching for up to %.1f s; workers: %d", self._clock.left, self._workers)
        with self._log.phase("the search"):
            for layout in start:
                self._incumbent.offer(layout)
            first = self._construct()
            self._solve_whole(self._schedule.tiny_model_share, self._params.portfolio.tiny_pairs)
            if self._incumbent.finished:
                return
            if rule := self._problem.survival:
                self._search_under_survival(rule, [*start, first])
            else:
                self._try_to_refute(first)
                self._optimise_levels(first)

    def _construct(self) -> Layout:
        """Return a first layout, which may leave replicas short."""
        if (tidied := self._tidied_start()) is not None:
            return tidied
        if not self._insertion_is_quicker():
            return self._first_fit(self._schedule.first_fit_share)
        empty = self._first_fit(share=0)
        if self._incumbent.finished:
            return empty
        self._work_on(0, empty, self._schedule.insertion_share)
        return empty if self._incumbent.solution else self._first_fit(self._schedule.last_first_fit_share)

    def _tidied_start(self) -> Layout | None:
        """Where what runs is valid, first fit would only release its empty machines."""
        problem, found = self._problem, self._incumbent.solution
        if found is None or problem.survival or not is_running(problem, found.layout):
            return None
        with self._log.phase("first fit"):
            tidied = with_only(problem, found.layout, np.ones(len(found.layout.workload), dtype=np.bool_))
            if not np.array_equal(tidied.on, found.layout.on) or tidied.commit != found.layout.commit:
                self._incumbent.offer(tidied)
            self._prove_simple_bounds()
        return tidied

    def _insertion_is_quicker(self) -> bool:
        """For many replicas on an empty fleet, the local search's greedy insertion has a layout before first fit."""
        problem, incumbent = self._problem, self._incumbent
        if incumbent.solution or not incumbent.objectives or len(problem.running_machine) or problem.survival:
            return False
        return int(problem.low.sum()) >= self._params.portfolio.insertion_replicas

    def _first_fit(self, share: float) -> Layout:
        """Try first fit for this share of the time and, if that fails, the counting arguments."""
        with self._log.phase("first fit"):
            first = first_layout(self._problem, self._clock.share(share))
            self._incumbent.offer(first)
            self._prove_simple_bounds()
            if not self._incumbent.solution and self._infeasible_by_counting():
                self._incumbent.prove_infeasible()
        return first

    def _infeasible_by_counting(self) -> bool:
        problem = self._problem
        return bool(find_shortage(problem) or (problem.survival and unsurvivable_loss(problem)))

    def _prove_simple_bounds(self) -> None:
        solution = self._incumbent.solution
        prove_simple_bounds(self._incumbent, solution.objectives if solution else ())

    def _solve_whole(self, share: float, most_pairs: int) -> None:
        """Give CP-SAT the whole problem, if it has at most this many pairs of workload and machine."""
        if not self._exact or self._incumbent.finished:
            return
        from fleetplan.solve.cpsat.proof import prove_whole

        with self._log.phase("trying CP-SAT on the whole problem"):
            prove_whole(self._incumbent, self._clock.share(share), most_pairs, self._seed, self._workers)

    def _try_to_refute(self, first: Layout) -> None:
        """With no incumbent, solve exactly the few workloads that the first layout leaves short."""
        if self._incumbent.solution:
            return
        seconds = min(self._schedule.refutation_seconds, self._schedule.refutation_share * self._clock.left)
        with self._log.phase("solving the workloads left short"):
            if refute(self._problem, first, self._clock.part(seconds), self._is_infeasible) is not None:
                self._incumbent.prove_infeasible()

    def _is_infeasible(self, subproblem: Problem, clock: Clock) -> bool:
        incumbent = Incumbent(subproblem, clock)
        Strategy(incumbent, clock, seed=self._seed, workers=1, params=self._params, exact=True).run([])
        return incumbent.infeasible

    def _optimise_levels(self, first: Layout) -> None:
        """Take the levels in order, and begin again at the first open one while there is time."""
        incumbent, rank = self._incumbent, 0
        while not incumbent.finished and self._clock.left:
            if incumbent.solution is None:
                self._work_on(0, first, share=1.0)
                continue
            if not incumbent.proved(rank):
                self._work_on(rank, first, self._level_share(rank))
            rank = (rank + 1) % len(incumbent.objectives)

    def _level_share(self, rank: int) -> float:
        """Return the share of the time left that a level gets.

        The rest is for the later levels that can vary. Being proved now is no reason: a better layout undoes that.
        """
        later = [each for each in self._incumbent.objectives[rank + 1 :] if each.can_vary(self._problem)]
        setting_up = self._schedule.setup_seconds_per_replica * int(self._problem.low.sum())
        if not later or (1 - self._schedule.level_share) * self._clock.left < setting_up:
            return 1.0
        if all(each.tie_break for each in later):
            return self._schedule.level_share_before_tie_break
        if self._incumbent.objectives[rank].safeguard:
            return self._schedule.safeguard_share
        return self._schedule.level_share

    def _work_on(self, rank: int, first: Layout, share: float) -> None:
        from fleetplan.solve.level import Level
        from fleetplan.solve.portfolio.engines import work_on

        level = Level(self._incumbent, rank, self._clock.share(share), self._seed, self._params)
        work_on(level, first, self._log, workers=self._workers, exact=self._exact)
        self._seed += 1
        self._clock.charge(_SECONDS_PER_LEVEL)
        self._prove_simple_bounds()

    def _search_under_survival(self, rule: Survival, starts: Sequence[Layout]) -> None:
        """Search with and without the `survive` rule, and then bound the result."""
        from fleetplan.solve.portfolio.engines import bound_open_levels
        from fleetplan.solve.survive.search import SurvivalSearch

        workers, params = self._workers, self._params

        def search_relaxed(relaxed: Incumbent, clock: Clock, start: Sequence[Layout], seed: int) -> None:
            self._log.say("searching without the survive rule")
            Strategy(relaxed, clock, seed=seed, workers=workers, params=params, exact=self._exact).run(start)

        def search(clock: Clock) -> None:
            threads = workers if self._exact else 0
            survival = SurvivalSearch(
                self._incumbent, rule, clock, search_relaxed, seed=self._seed, workers=threads, params=params
            )
            survival.run(starts)

        with self._log.phase("searching and adding spares"):
            search(self._clock.share(self._schedule.survival_share))
            bound_open_levels(self._incumbent, self._clock, params)
            if not self._incumbent.solution:
                search(self._clock)
