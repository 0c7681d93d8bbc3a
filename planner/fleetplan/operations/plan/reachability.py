"""Find the best end state that has a safe rollout. It is nearly always the incumbent."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.operations.plan.drop_optional import optional_replica_limits
from fleetplan.operations.plan.finishing import finishing_seconds
from fleetplan.operations.plan.restrictions import ban_choices, frozen_pins
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.layout import Layout, settle
from fleetplan.problem.primitives import Filter, Ints, Primitive
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.order import Route
from fleetplan.rollout.retreat import retreat
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.incumbent import Incumbent, Solution

_log = logging.getLogger(__package__)


class Reachable(NamedTuple):
    """An end state, with the waves that lead to it."""

    solution: Solution
    route: Route


def _offers_for_detours(blocked: RolloutState) -> Ints:
    """Return the offers that could hold a replica that is in a blocked start's way, the cheapest first."""
    problem = blocked.problem
    in_the_way = {leaver.workload for start in waiting(blocked) for leaver in blocked.leavers[start.machine]}
    useful = np.zeros(len(problem.candidates), dtype=np.bool_)
    for workload in in_the_way:
        roomy = (problem.capacity >= problem.demand[workload]).all(axis=1)
        useful |= roomy & (problem.access[problem.profile[workload]] == OPEN)
    offers = np.flatnonzero(useful[problem.declared :]) + problem.declared
    return offers[np.argsort(problem.pricing.list_price[offers], kind="stable")]


class _ReachabilitySearch:
    """Generate and test: heuristics propose other end states, and the best whose waves can be ordered is kept.

    Args:
        incumbent: The main search's.
        wanted: Its best end state.
        blocked: Where the rollout to that stopped.
        run: The options, and the time for this search.
    """

    def __init__(self, incumbent: Incumbent, wanted: Solution, blocked: RolloutState, run: PlanRun) -> None:
        self._incumbent = incumbent
        self._problem = incumbent.problem
        self._wanted = wanted
        self._blocked = blocked
        self._run = run
        self._params = run.params.reachability
        self._seconds_per_search = max(self._params.search_seconds, self._params.search_multiple * run.clock.now)
        self._pins = frozen_pins(self._problem)
        self._best: Reachable | None = None
        # Whether it is proved that no better end state has a rollout.
        self._proved = False

    def run(self) -> Reachable | None:
        """Try each heuristic, the cheapest first."""
        self._give_up_moves()
        self._try_earlier_incumbents()
        self._drop_optional_replicas()
        if self._would_improve(self._wanted):
            self._ban_starts()
        if self._runners_up_may_help():
            self._try_runners_up()
        if self._best is None and not self._proved and not self._problem.survival:
            self._buy_spare()
        return self._best

    @property
    def _has_time(self) -> bool:
        return self._run.clock.left > 0 and not self._run.clock.interrupted

    def _would_improve(self, solution: Solution) -> bool:
        return self._best is None or solution.objectives < self._best.solution.objectives

    def _try(self, solution: Solution, near: Route | None = None, *, grace: bool = False) -> RolloutState | None:
        """Order an end state if it would be the best yet. Return where its rollout is blocked, if it is."""
        if not self._would_improve(solution):
            return None
        outcome = self._run.order(self._problem, solution.layout, near, grace=grace)
        if isinstance(outcome, RolloutState):
            return outcome
        self._best = Reachable(solution, outcome)
        return None

    def _search(self, problem: Problem, share: float, exclude: Sequence[Layout] = ()) -> Incumbent:
        start = [self._best.solution.layout] if self._best else []
        seconds = min(share * self._run.clock.left, self._seconds_per_search)
        return self._run.within(seconds).search_again(problem, start, exclude)

    def _search_under(self, rules: Sequence[Primitive]) -> Incumbent:
        return self._search(self._problem.derive(add=[*self._pins, *rules]), self._params.restricted_share)

    def _give_up_moves(self) -> None:
        """Keep the waves that worked, and leave the replicas that could not move where they are."""
        if self._problem.survival:
            return
        blocked = self._blocked
        for _ in range(self._params.retreats):
            near = retreat(blocked)
            solution = self._incumbent.judge(near.target) if near else None
            if solution is None:
                return
            blocked_again = self._try(solution, near, grace=True)
            if blocked_again is None:
                self._order_afresh(solution)
                return
            blocked = blocked_again

    def _order_afresh(self, solution: Solution) -> None:
        """A fresh route takes none of the detours that led nowhere."""
        if self._has_time:
            route = self._run.order(self._problem, solution.layout)
            if isinstance(route, Route):
                self._best = Reachable(solution, route)

    def _try_earlier_incumbents(self) -> None:
        """The first incumbents are nearest to what runs, so bisect for the last that has a rollout."""
        earlier = list(filter(self._would_improve, self._incumbent.history))
        if earlier and self._best is None:
            self._try(earlier.pop(0), grace=True)
        while earlier and self._has_time:
            middle = len(earlier) // 2
            is_blocked = self._try(earlier[middle]) is not None
            earlier = earlier[:middle] if is_blocked else earlier[middle + 1 :]

    def _drop_optional_replicas(self) -> None:
        for limits in optional_replica_limits(self._blocked):
            if self._best or not self._has_time:
                return
            if solution := self._search_under(limits).solution:
                self._try(solution)

    def _ban_choices(self, blocked: RolloutState) -> list[Sequence[Filter]]:
        pinned = {pin.workload for pin in self._pins}
        if blocked is self._blocked and any(start.workload in pinned for start in waiting(blocked)):
            # The pins alone rule this end state out, and they exclude none that has a rollout.
            return [[]]
        return ban_choices(blocked, most_singly=self._params.bans // 2)

    def _ban_starts(self) -> None:
        """Search again with blocked starts forbidden. Bans add up for as long as they lead to blocked end states."""
        banned: list[Filter] = []
        choices = self._ban_choices(self._blocked)
        for _ in range(self._params.bans):
            if not choices or not self._has_time:
                return
            bans = [*banned, *choices.pop(0)]
            restricted = self._search_under(bans)
            if restricted.solution and (blocked := self._try(restricted.solution)):
                banned, choices = bans, self._ban_choices(blocked)
                continue
            self._proved = restricted.finished and not bans
            if restricted.solution:
                return

    def _runners_up_may_help(self) -> bool:
        few_are_blocked = self._blocked.to_start <= self._params.few_blocked_starts
        return self._would_improve(self._wanted) and self._incumbent.finished and not self._proved and few_are_blocked

    def _try_runners_up(self) -> None:
        """Enumerate end states in order of merit, by excluding each that is blocked."""
        params, excluded = self._params, [self._wanted.layout]
        clock = self._run.clock.part(params.runners_up_searches * self._seconds_per_search)
        has_few_replicas = len(self._wanted.layout.workload) <= params.few_replicas
        for _ in range(params.runners_up_of_few if has_few_replicas else params.runners_up):
            if not self._has_time or not clock.left:
                return
            rest = self._search(self._problem, params.runner_up_share, excluded)
            if rest.solution is None or self._try(rest.solution) is None or not rest.finished:
                return
            excluded.append(rest.solution.layout)

    def _buy_spare(self) -> None:
        """Buy a machine that only the detours need. It stays on, as no plan releases what it has bought."""
        layout = self._blocked.target
        for offer in _offers_for_detours(self._blocked)[: self._params.spare_offers]:
            candidates, on = np.append(layout.candidates, offer), np.append(layout.on, True)
            larger = settle(self._problem, candidates, layout.workload, layout.machine, layout.devices, keep_on=on)
            if self._has_time and (solution := self._incumbent.judge(larger)):
                self._try(solution)


def best_reachable(incumbent: Incumbent, wanted: Solution, run: PlanRun) -> Reachable | RolloutState:
    """Return the best end state whose waves could be ordered, or else where the rollout to `wanted` is blocked.

    Args:
        incumbent: The main search's, with its earlier solutions.
        wanted: The end state to try first.
        run: The options, and the time that is left.
    """
    problem = incumbent.problem
    finishing = finishing_seconds(problem, wanted.layout, run.params.finishing, ordered=True)
    before_finishing = run.within(run.clock.left - finishing)
    outcome = run.order(problem, wanted.layout, grace=True)
    if isinstance(outcome, Route):
        return Reachable(wanted, outcome)
    _log.info("no rollout was found to the best end state; trying others")
    others = before_finishing.within(run.params.reachability.share * before_finishing.clock.left)
    return _ReachabilitySearch(incumbent, wanted, outcome, others).run() or outcome
