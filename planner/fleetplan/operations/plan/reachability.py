"""Find the best end state that has a safe rollout. It is nearly always the incumbent."""

import logging
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from fleetplan.operations.plan.drop_optional import optional_replica_limits
from fleetplan.operations.plan.finishing import finishing_seconds
from fleetplan.operations.plan.restrictions import (
    ROLLOUT_SOURCE,
    ban_choices,
    free_room_only,
    frozen_pins,
    is_held_by_pace,
    stuck_workloads,
)
from fleetplan.operations.plan.route_trials import Reachable, RouteTrials
from fleetplan.operations.plan.run import PlanRun
from fleetplan.operations.plan.ties import shortest_route
from fleetplan.problem.goals.objective import leading_rank
from fleetplan.problem.layout import settle
from fleetplan.problem.primitives import Ceiling, Filter, Ints, Pin, Primitive
from fleetplan.problem.problem import OPEN
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.order import Route
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.incumbent import Incumbent, Solution

_log = logging.getLogger(__package__)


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
        self._trials = RouteTrials(incumbent, run)
        self._pins = frozen_pins(self._problem)
        self._random = np.random.default_rng(run.options.seed)
        self._excluded = [wanted.layout]
        # Whether the best end state that could have a rollout has been tried.
        self._exhausted = False

    def run(self) -> Reachable | None:
        """Try each heuristic, the cheapest first. With no rollout yet, go on for as long as there is time."""
        trials = self._trials
        trials.give_up_moves(self._blocked, grace=True)
        self._try_earlier_incumbents()
        if trials.best is None and is_held_by_pace(self._blocked):
            return None
        self._pin_stuck_workloads()
        self._drop_optional_replicas()
        if trials.best is None:
            self._try_fewest_moves(self._pins)
        if self._may_improve:
            self._ban_starts()
        if self._may_improve:
            self._try_under(free_room_only(self._problem))
        if self._may_improve and self._incumbent.finished and self._blocked.to_start <= self._params.few_blocked_starts:
            self._try_runners_up()
        if trials.best is None:
            self._buy_spare()
        while trials.best is None and self._may_improve:
            self._try_again()
        self._close_in()
        return trials.best

    @property
    def _may_improve(self) -> bool:
        return self._trials.has_time and not self._exhausted and self._trials.would_improve(self._wanted)

    def _search_under(self, rules: Sequence[Primitive]) -> Incumbent:
        return self._trials.search(self._problem.derive(add=[*self._pins, *rules]), self._params.restricted_share)

    def _try_under(self, rules: Sequence[Primitive]) -> RolloutState | None:
        solution = self._search_under(rules).solution
        return self._trials.attempt(solution.layout) if solution else None

    def _try_earlier_incumbents(self) -> None:
        """The first incumbents are nearest to what runs, so bisect for the last that has a rollout."""
        trials = self._trials
        earlier = list(filter(trials.would_improve, self._incumbent.history))
        if earlier and trials.best is None:
            trials.order(earlier.pop(0), grace=True)
        while earlier and trials.has_time:
            middle = len(earlier) // 2
            is_blocked = trials.order(earlier[middle]) is not None
            earlier = earlier[:middle] if is_blocked else earlier[middle + 1 :]

    def _drop_optional_replicas(self) -> None:
        for limits in optional_replica_limits(self._blocked):
            if self._trials.best or not self._trials.has_time:
                return
            self._try_under(limits)

    def _try_fewest_moves(self, rules: Sequence[Primitive]) -> RolloutState | None:
        """Rank nothing but `risk` and `moves`, so that no machine is filled for the sake of another goal."""
        if not self._trials.has_time:
            return None
        safeguards = self._problem.ranks[: leading_rank(self._problem)]
        variant = self._problem.derive(add=rules, goals=[*safeguards, "moves"])
        solution = self._trials.search(variant, self._params.fewest_moves_share).solution
        return self._trials.attempt(solution.layout) if solution else None

    def _pin_stuck_workloads(self) -> None:
        """Lazy constraints: whenever a search comes to a blocked end state, pin a stuck workload and search again."""
        if self._incumbent.finished and len(self._wanted.layout.workload) <= self._params.few_replicas:
            return
        pins: list[Pin] = []
        blocked: RolloutState | None = self._blocked
        for _ in range(self._params.pins):
            stuck = stuck_workloads(blocked) if blocked else []
            if not stuck or not self._may_improve:
                return
            # Two that block each other need only one pin, and each pin may rule out the last valid end state.
            chosen = self._random.choice(stuck, (len(stuck) + 1) // 2, replace=False)
            pins += [Pin(ROLLOUT_SOURCE, int(workload)) for workload in chosen]
            variant = self._problem.derive(add=[*self._pins, *pins])
            blocked = self._trials.search_until_blocked(variant, self._params.restricted_share)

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
            if not choices or not self._trials.has_time:
                return
            bans = [*banned, *choices.pop(0)]
            restricted = self._search_under(bans)
            if restricted.solution and (blocked := self._trials.attempt(restricted.solution.layout)):
                banned, choices = bans, self._ban_choices(blocked)
                continue
            self._exhausted = restricted.finished and not bans
            if restricted.solution:
                return

    def _try_runners_up(self) -> None:
        """Enumerate end states in order of merit, by excluding each that is blocked."""
        params, trials = self._params, self._trials
        clock = self._run.clock.part(params.runners_up_searches * trials.seconds_per_search)
        has_few_replicas = len(self._wanted.layout.workload) <= params.few_replicas
        for _ in range(params.runners_up_of_few if has_few_replicas else params.runners_up):
            if not trials.has_time or not clock.left:
                return
            rest = trials.search(self._problem, params.runner_up_share, self._excluded)
            if rest.solution is None or trials.order(rest.solution) is None or not rest.finished:
                self._exhausted = rest.finished
                return
            self._excluded.append(rest.solution.layout)

    def _buy_spare(self) -> None:
        """Buy a machine that only the detours need. It stays on, as no plan releases what it has bought."""
        layout = self._blocked.target
        for offer in _offers_for_detours(self._blocked)[: self._params.spare_offers]:
            candidates, on = np.append(layout.candidates, offer), np.append(layout.on, True)
            if self._trials.has_time:
                replicas = layout.workload, layout.machine, layout.devices
                self._trials.attempt(settle(self._problem, candidates, *replicas, keep_on=on))

    def _try_again(self) -> None:
        """Take other pins, and a random walk of bans from the fewest moves, and go further down the runners-up."""
        self._pin_stuck_workloads()
        self._trials.thorough = True
        bans: list[Primitive] = [*self._pins]
        for _ in range(self._params.bans):
            blocked = None if self._trials.best else self._try_fewest_moves(bans)
            choices = ban_choices(blocked, most_singly=self._params.bans // 2) if blocked else []
            if self._trials.best or not choices:
                break
            bans += choices[self._random.integers(len(choices))]
        if self._trials.best is None and self._incumbent.finished:
            self._try_runners_up()

    def _close_in(self) -> None:
        """Bisect on a cap on moves, between the end state that can be reached and the one that is wanted."""
        trials = self._trials
        if trials.best is None or "moves" not in self._wanted.goals:
            return
        reached, blocked = trials.best.solution.goals["moves"], self._wanted.goals["moves"]
        for _ in range(self._params.bisections):
            if blocked - reached <= 1 or not self._may_improve:
                return
            cap = Fraction((reached + blocked) // 2)
            if self._try_under([Ceiling(ROLLOUT_SOURCE, "moves", cap)]):
                blocked = cap
            else:
                reached = cap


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
        return shortest_route(incumbent, Reachable(wanted, outcome), before_finishing)
    _log.info("no rollout was found to the best end state; trying others")
    others = before_finishing.within(run.params.reachability.share * before_finishing.clock.left)
    return _ReachabilitySearch(incumbent, wanted, outcome, others).run() or outcome
