"""Which engines work on which goal, and for how long.

The solvers are imported only when needed: a plan that first fit proves never pays for loading them.
"""

from collections.abc import Sequence

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan.solve.bounds.infeasibility.subproblems import refute
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.presolve.anchors import prove_simple_bounds
from fleetplan.solve.survive.n_minus_one import unsurvivable_loss

# In pairs of workload and machine: the models that go to CP-SAT before all else, and those that it gets at all.
TINY_PAIRS, SMALL_PAIRS = 1_500, 20_000
_MANY_REPLICAS = 3_000


class Strategy:
    def __init__(self, incumbent: Incumbent, clock: Clock, seed: int, workers: int, exact: bool) -> None:
        self.incumbent, self.problem, self.clock = incumbent, incumbent.problem, clock
        self.seed, self.workers, self.exact = seed, workers, exact

    def run(self, start: Sequence[Layout]) -> None:
        incumbent, clock = self.incumbent, self.clock
        for layout in start:
            incumbent.offer(layout)
        leaping = not incumbent.solution and self._better_by_leaping()
        first = self._start(0 if leaping else 0.4)
        if leaping and not incumbent.finished:
            self._work_on(0, first, 0.3)
            if not incumbent.solution:
                first = self._start(0.4)
        if self.exact and not incumbent.finished:
            from fleetplan.solve.cpsat.proof import prove_whole

            prove_whole(incumbent, clock.part(0.3 * clock.left), TINY_PAIRS, self.seed, self.workers)
        if self.problem.survival and not incumbent.finished:
            self._survive([*start, first])
        elif not incumbent.finished:
            if (
                not incumbent.solution
                and refute(self.problem, first, clock.part(min(3, clock.left / 8)), self._infeasible) is not None
            ):
                incumbent.prove_infeasible()
            self._climb(first)

    def _start(self, share: float) -> Layout:
        """Try first fit for this share of the time and, if that fails, the counting arguments."""
        incumbent, problem = self.incumbent, self.problem
        first = first_layout(problem, self.clock.part(share * self.clock.left))
        incumbent.offer(first)
        self._prove_plainly()
        if not incumbent.solution and (find_shortage(problem) or (problem.survival and unsurvivable_loss(problem))):
            incumbent.prove_infeasible()
        return first

    def _infeasible(self, part: Problem, clock: Clock) -> bool:
        incumbent = Incumbent(part, clock)
        Strategy(incumbent, clock, self.seed, 1, exact=True).run([])
        return incumbent.infeasible

    def _work_on(self, rank: int, first: Layout, share: float) -> None:
        from fleetplan.solve.portfolio.engines import work_on

        clock = self.clock.part(share * self.clock.left)
        work_on(self.incumbent, rank, first, clock, self.seed, self.workers, SMALL_PAIRS * self.exact)
        self.seed += 1
        self.clock.charge(1e-2)
        self._prove_plainly()

    def _better_by_leaping(self) -> bool:
        """For many replicas on an empty fleet, the compiled search has a first layout sooner than first fit."""
        problem = self.problem
        return not (
            len(problem.running_machine) or problem.low.sum() < _MANY_REPLICAS or problem.survival or not problem.goals
        )

    def _prove_plainly(self) -> None:
        prove_simple_bounds(self.incumbent, self.incumbent.solution.objectives if self.incumbent.solution else ())

    def _share(self, rank: int) -> float:
        """Return the share of the time left that a goal gets.

        The rest is for the later goals that can vary. Being proved now is no reason: a better layout undoes that.
        """
        problem = self.problem
        fixed = {
            "moves": not len(problem.running_machine),
            "preferences": not problem.preferences and all(rule.weight is None for rule in problem.all(TopologySpread)),
            "cost": not problem.pricing.list_price.any(),
            "replicas": bool((problem.low == problem.high).all()),
        }
        later = [goal for goal in problem.goals[rank + 1 :] if not fixed.get(goal)]
        return 1.0 if not later or not self.incumbent.solution else 0.93 if later == ["machines"] else 0.8

    def _climb(self, first: Layout) -> None:
        """Take the goals in rank order, and begin again at the first open one while there is time."""
        incumbent, rank = self.incumbent, 0
        while not incumbent.finished and self.clock.left:
            if incumbent.solution is None or not incumbent.proved(rank):
                seeking = incumbent.solution is None
                self._work_on(rank, first, self._share(rank))
                if seeking:
                    continue
            rank = (rank + 1) % len(self.problem.goals)

    def _survive(self, starts: Sequence[Layout]) -> None:
        from fleetplan.solve.portfolio.engines import bound_goals
        from fleetplan.solve.survive.lower_bound import prove_survival_bound
        from fleetplan.solve.survive.search import search_with_spares

        def search_without(relaxed: Incumbent, clock: Clock) -> None:
            Strategy(relaxed, clock, self.seed, self.workers, self.exact).run(starts[:-1])

        search_with_spares(self.incumbent, starts, self.clock.part(0.97 * self.clock.left), search_without)
        self._prove_plainly()
        prove_survival_bound(self.incumbent)
        bound_goals(self.incumbent, self.clock)
        if self.exact:
            from fleetplan.solve.cpsat.proof import prove_whole

            prove_whole(self.incumbent, self.clock, SMALL_PAIRS, self.seed, self.workers)
