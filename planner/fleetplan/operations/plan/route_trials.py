"""Order one end state after another, and keep the best that has a safe rollout."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route
from fleetplan.rollout.retreat import retreat
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.portfolio.search import Enough
from fleetplan.solve.survive.fallbacks import with_fallbacks


class Reachable(NamedTuple):
    """An end state, with the waves that lead to it."""

    solution: Solution
    route: Route


def judged(incumbent: Incumbent, layout: Layout, run: PlanRun) -> Solution | None:
    """Return a layout with its goals if it keeps every rule, having found the fallbacks that it lacks.

    Args:
        incumbent: Has the rules and the goals.
        layout: Any layout.
        run: The time for finding fallbacks.
    """
    solution = incumbent.judge(layout)
    if solution is None or incumbent.problem.survival is None or layout.fallbacks is not None:
        return solution
    safe = with_fallbacks(incumbent.problem, layout, lambda: run.clock.left > 0)
    return None if safe is None else solution._replace(layout=safe)


class RouteTrials:
    """The test of a generate-and-test search.

    Args:
        incumbent: The main search's.
        run: The options, and the time for all the trials.

    Attributes:
        best: The best end state yet that has a rollout.
        thorough: Whether every order is searched where the greedy methods fail. That takes as long as trying dozens of
            other end states, so at first it is done only where those are few.
        seconds_per_search: The most that one search for a further end state may take.
    """

    def __init__(self, incumbent: Incumbent, run: PlanRun) -> None:
        self._incumbent = incumbent
        self._run = run
        self._params = run.params.reachability
        self._searches = 0
        self.best: Reachable | None = None
        self.thorough = incumbent.finished
        self.seconds_per_search = max(self._params.search_seconds, self._params.search_multiple * run.clock.now)

    @property
    def has_time(self) -> bool:
        return self._run.clock.left > 0 and not self._run.clock.interrupted

    def would_improve(self, solution: Solution) -> bool:
        """Tell whether a `solution` is better than the best yet."""
        return self.best is None or solution.objectives < self.best.solution.objectives

    def order(self, solution: Solution, near: Route | None = None, *, grace: bool = False) -> RolloutState | None:
        """Order an end state if it would be the best yet. Return where its rollout is blocked, if it is.

        Args:
            solution: The end state.
            near: A route whose waves come first.
            grace: Whether to run a little past the time.
        """
        if not self.would_improve(solution):
            return None
        outcome = self._run.order(self._incumbent.problem, solution.layout, near, grace=grace, thorough=self.thorough)
        if isinstance(outcome, RolloutState):
            return outcome
        self.best = Reachable(solution, outcome)
        return None

    def attempt(self, layout: Layout) -> RolloutState | None:
        """Order a `layout` if it is valid, and retreat from it if it is blocked. Return where it is blocked."""
        solution = judged(self._incumbent, layout, self._run)
        blocked = self.order(solution) if solution else None
        if blocked and self.has_time:
            self.give_up_moves(blocked)
        return blocked

    def give_up_moves(self, blocked: RolloutState, *, grace: bool = False) -> None:
        """Keep the waves that worked, and leave the replicas that could not move where they are.

        Args:
            blocked: Where a rollout stopped.
            grace: Whether to run a little past the time.
        """
        for _ in range(self._params.retreats):
            near = retreat(blocked)
            solution = judged(self._incumbent, near.target, self._run) if near else None
            if near is None or solution is None or not self.would_improve(solution):
                return
            blocked_again = self.order(solution, near._replace(target=solution.layout), grace=grace)
            if blocked_again is None:
                self._order_afresh(solution)
                return
            blocked = blocked_again

    def _order_afresh(self, solution: Solution) -> None:
        """A fresh route takes none of the detours that led nowhere."""
        if self.has_time:
            route = self._run.order(self._incumbent.problem, solution.layout)
            if isinstance(route, Route):
                self.best = Reachable(solution, route)

    def search(
        self, variant: Problem, share: float, exclude: Sequence[Layout] = (), enough: Enough | None = None
    ) -> Incumbent:
        """Search for another end state, from the best yet and with a new seed.

        Args:
            variant: The problem, perhaps with more rules or other goals.
            share: Of the time left.
            exclude: Layouts that may not be the answer.
            enough: Asked at each new incumbent whether the search may end there.
        """
        self._searches += 1
        start = [self.best.solution.layout] if self.best else []
        run = self._run.within(min(share * self._run.clock.left, self.seconds_per_search))
        return run.reseeded(self._searches).search_again(variant, start, exclude, enough=enough)

    def search_until_blocked(self, variant: Problem, share: float) -> RolloutState | None:
        """Search until an incumbent's rollout is blocked, and return where, if that happens.

        Args:
            variant: The problem with more rules.
            share: Of the time left.
        """
        routes: list[Route] = []
        most_replicas = self._run.params.finishing.trial_replicas

        def is_blocked(searching: Incumbent) -> bool:
            # This runs on the engines' threads, so it only collects.
            found = searching.solution
            if found is None or len(found.layout.workload) > most_replicas:
                return False
            outcome = self._run.order(self._incumbent.problem, found.layout, thorough=False)
            if isinstance(outcome, Route):
                routes.append(outcome)
            return isinstance(outcome, RolloutState)

        last = self.search(variant, share, enough=is_blocked).solution
        for route in routes:
            if (solution := self._incumbent.judge(route.target)) and self.would_improve(solution):
                self.best = Reachable(solution, route)
        return self.attempt(last.layout) if last else None
