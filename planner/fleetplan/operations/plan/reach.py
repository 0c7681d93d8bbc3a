"""When the best end state cannot be reached, find the best one that can."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fleetplan.operations.plan.drop_optional import optional_replica_limits
from fleetplan.operations.plan.effort import Effort, finishing_seconds
from fleetplan.problem.layout import Layout, settle
from fleetplan.problem.primitives import Filter, Pin, Primitive, Source
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.rollout.elsewhere import Elsewhere
from fleetplan.rollout.obstacles import is_frozen, waiting
from fleetplan.rollout.order import Route
from fleetplan.rollout.retreat import retreat
from fleetplan.rollout.snapshot import Piece
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.portfolio.search import search

_RETREATS = 3
_BANS = 12
# So many end states are tried in order of merit: on a fleet of a few replicas, and on any other with a proved optimum.
_FEW_REPLICAS, _RUNNERS_UP_OF_FEW, _RUNNERS_UP = 10, 400, 16
_SPARE_OFFERS = 4
# A further search gets a few times as long as the first took, or these seconds if that is more.
_LEAST_PATIENCE = 5.0
# With more starts stuck than this, the runners-up are stuck too.
_FEW_STUCK = 10


class _Reach:
    def __init__(self, incumbent: Incumbent, effort: Effort) -> None:
        self.incumbent, self.problem, self.effort = incumbent, incumbent.problem, effort
        self._patience = max(_LEAST_PATIENCE, 3 * effort.clock.now)
        # Whether it is proved that nothing better can be reached.
        self.settled = False
        self.reached: tuple[Solution, Route] | None = None

    @property
    def in_time(self) -> bool:
        return self.effort.clock.left > 0 and not self.effort.clock.interrupted

    def promises(self, found: Solution) -> bool:
        return self.reached is None or found.objectives < self.reached[0].objectives

    def attempt(self, found: Solution, near: Route | None = None, *, grace: bool = False) -> RolloutState | None:
        """Order an end state if it would be the best yet. Return where that stuck, if it did."""
        if not self.promises(found):
            return None
        outcome = self.effort.order(self.problem, found.layout, near, grace=grace)
        if isinstance(outcome, RolloutState):
            return outcome
        self.reached = found, outcome
        return None

    def give_up_moves(self, stuck: RolloutState | None) -> None:
        for _ in range(0 if self.problem.survival else _RETREATS):
            if (
                stuck is None
                or (near := retreat(stuck)) is None
                or (found := self.incumbent.judge(near.target)) is None
            ):
                return
            stuck = self.attempt(found, near, grace=True)
            # Ordered afresh, it takes none of the detours that led nowhere.
            if stuck is None and self.reached and self.reached[0] is found and self.in_time:
                again = self.effort.order(self.problem, found.layout)
                self.reached = found, again if isinstance(again, Route) else self.reached[1]

    def try_earlier(self) -> None:
        """The first layouts of a search are nearest to what runs, so the line between the two kinds is bisected."""
        earlier = [found for found in self.incumbent.history if self.promises(found)]
        if earlier and self.reached is None:
            self.attempt(earlier.pop(0), grace=True)
        while earlier and self.in_time:
            middle = len(earlier) // 2
            earlier = earlier[:middle] if self.attempt(earlier[middle]) else earlier[middle + 1 :]

    def search(self, problem: Problem, share: float, exclude: Sequence[Layout] = ()) -> Incumbent:
        effort, clock = self.effort, self.effort.clock
        start = [self.reached[0].layout] if self.reached else []
        return search(
            problem,
            clock.part(min(clock.left * share, self._patience)),
            seed=effort.seed,
            workers=effort.workers,
            start=start,
            exclude=exclude,
        )

    def _search_under(self, more: Sequence[Primitive]) -> Incumbent:
        narrowed = Problem(self.problem.fleet, [*self.problem.primitives, *more], self.problem.goals)
        narrowed.releasable = self.problem.releasable
        return self.search(narrowed, 0.4)

    def shed_optional(self, stuck: RolloutState) -> None:
        for limits in optional_replica_limits(stuck):
            if (
                self.reached is None
                and self.in_time
                and (found := self._search_under([*self._pins(), *limits]).solution)
            ):
                self.attempt(found)

    def _bans(self, stuck: RolloutState, starts: Sequence[Piece]) -> list[Filter]:
        source, machines = Source("waves", "rollout", "", ""), self.problem.fleet.machines
        replacing = {piece[:2] for start in starts for piece in stuck.leavers[start.machine] if piece.old >= 0}
        return [
            Filter(
                source,
                start.workload,
                Elsewhere(frozenset([machines[start.machine].name]), "no safe way there"),
                start[:2] not in replacing,
            )
            for start in starts
        ]

    def _pins(self) -> list[Pin]:
        """A workload at its fixed count that may neither surge nor be down can never move."""
        return [
            Pin(Source.of("max_surge", each), at)
            for at, each in enumerate(self.problem.workloads)
            if is_frozen(each) and 0 < each.low == each.high == len(each.spec.running)
        ]

    def ban_starts(self, first: RolloutState) -> None:
        """Search again with stuck starts forbidden: one at a time, or all at once where they are many."""
        banned: list[Pin | Filter] = [*self._pins()]
        pinned = {pin.workload for pin in banned}
        stuck, choices = first, None
        for _ in range(_BANS):
            if choices is None:
                starts = [piece for piece in waiting(stuck) if piece.machine < self.problem.declared]
                bans = self._bans(stuck, sorted(starts, key=lambda piece: stuck.occupancy.obstacle(piece) is None))
                choices = [bans] * (len(bans) > _BANS // 2) + [[ban] for ban in bans]
                if pinned & {piece.workload for piece in waiting(stuck)} and stuck is first:
                    choices = [[]]
            if not choices or not self.in_time:
                return
            rules = [*banned, *choices.pop(0)]
            rest = self._search_under(rules)
            if rest.solution and (again := self.attempt(rest.solution)):
                stuck, banned, choices = again, rules, None
                continue
            self.settled = rest.finished and all(isinstance(rule, Pin) for rule in rules)
            if rest.solution:
                return

    def try_runners_up(self, first: Layout) -> None:
        excluded, clock = [first], self.effort.clock.part(2 * self._patience)
        for _ in range(_RUNNERS_UP_OF_FEW if len(first.workload) <= _FEW_REPLICAS else _RUNNERS_UP):
            if not self.in_time or not clock.left:
                return
            rest = self.search(self.problem, 0.5, excluded)
            if rest.solution is None or self.attempt(rest.solution) is None or not rest.finished:
                return
            excluded.append(rest.solution.layout)

    def buy_spare(self, stuck: RolloutState) -> None:
        """Buy a machine that only the detours need. It stays on, as no plan releases what it has bought."""
        problem, layout = self.problem, stuck.target
        useful = np.zeros(len(problem.candidates), dtype=np.bool_)
        for workload in {piece.workload for start in waiting(stuck) for piece in stuck.leavers[start.machine]}:
            roomy = (problem.capacity >= problem.demand[workload]).all(axis=1)
            useful |= roomy & (problem.access[problem.profile[workload]] == OPEN)
        offers = np.flatnonzero(useful[problem.declared :]) + problem.declared
        for candidate in offers[np.argsort(problem.pricing.list_price[offers], kind="stable")][:_SPARE_OFFERS]:
            candidates, on = np.append(layout.candidates, candidate), np.append(layout.on, True)
            larger = settle(problem, candidates, layout.workload, layout.machine, layout.devices, keep_on=on)
            if self.in_time and (found := self.incumbent.judge(larger)):
                self.attempt(found)


def reach(incumbent: Incumbent, found: Solution, effort: Effort) -> tuple[Solution, Route] | RolloutState:
    """Return the best end state that was ordered, with its route, or else where the way to `found` stuck."""
    clock = effort.clock
    own = clock.part(clock.left - finishing_seconds(incumbent.problem, found.layout, ordered=True))
    outcome = effort.order(incumbent.problem, found.layout, grace=True)
    if isinstance(outcome, Route):
        return found, outcome
    # The rest of the time is for naming the way out, should nothing be found.
    others = _Reach(incumbent, replace(effort, clock=own.part(own.left * 0.85)))
    others.give_up_moves(outcome)
    others.try_earlier()
    others.shed_optional(outcome)
    if others.promises(found):
        others.ban_starts(outcome)
    if others.promises(found) and incumbent.finished and not others.settled and outcome.to_start <= _FEW_STUCK:
        others.try_runners_up(found.layout)
    if others.reached is None and not others.settled and not incumbent.problem.survival:
        others.buy_spare(outcome)
    return others.reached or outcome
