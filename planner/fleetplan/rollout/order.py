"""Order the way to an end state: the quick methods first, and the thorough one where they fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.bulk import order_in_bulk
from fleetplan.rollout.clearing import clear_for_partners
from fleetplan.rollout.deadlock import DeadlockBreaker
from fleetplan.rollout.exhaustive import resolve_deadlock
from fleetplan.rollout.health import unready_replicas
from fleetplan.rollout.obstacles import is_hopeless
from fleetplan.rollout.outset import Outset
from fleetplan.rollout.releases import add_releases, daemons_reach_far
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot, difference, standing
from fleetplan.rollout.start_skew import checked_at_start
from fleetplan.rollout.state import RolloutState, Wave
from fleetplan.rollout.wave_builder import WaveBuilder

# Up to this many actions, every order is searched from the start.
_FEW_ACTIONS = 24
# With at most this many actions left, deadlocks are searched one by one.
_SMALL_DEADLOCK = 40
# Up to this many actions, a second method is tried even when the first has found a way.
_CHEAP_ACTIONS = 2000


class Route(NamedTuple):
    """A safe way from the replicas of `origin` to the end state `target`."""

    origin: Snapshot
    target: Layout
    waves: list[Wave]


def _quorum_grows_by_several(problem: Problem, origin: Snapshot, target: Layout) -> bool:
    before = problem.totals(origin.workload)
    after = problem.totals(target.workload)
    growing = np.flatnonzero((before > 0) & (after > before + 1))
    return any(problem.workloads[workload].spec.quorum for workload in growing)


def _all_at_once(
    problem: Problem, origin: Snapshot, target: Layout, excess: Mapping[RolloutReplica, int], to_buy: list[int]
) -> list[Wave] | None:
    """Where nothing stops, the fleet only fills towards a valid end state, so all starts are safe together."""
    something_stops = max(excess.values(), default=0) > 0
    releases_matter = not target.on.all() and daemons_reach_far(problem)
    # A job's end state need not be valid.
    each_start_is_judged = bool(excess and (problem.fleet.job or checked_at_start(problem.fleet)))
    if something_stops or releases_matter or each_start_is_judged or _quorum_grows_by_several(problem, origin, target):
        return None
    buying = Wave(buys=to_buy)
    starting = Wave()
    for replica, count in excess.items():
        starting.starts += [replica] * -count
    return list(filter(None, [buying, starting]))


def _build_greedily(state: RolloutState, go_on: Callable[[], bool], *, hold_back: bool = False) -> bool:
    """Add waves by list scheduling and deadlock breaking. Return whether they reach the end state."""
    builder = WaveBuilder(state, hold_back=hold_back)
    return builder.run(DeadlockBreaker(builder), go_on)


def _replay(state: RolloutState, waves: Sequence[Wave]) -> RolloutState:
    for wave in waves:
        state.wave.buys += wave.buys
        state.wave.releases += wave.releases
        state.on[wave.releases] = False
        for replica in wave.starts:
            state.begin(replica)
        for replica in wave.stops:
            state.end(replica)
        state.close()
    return state


def buying_waves(machines: list[int], max_parallel: int | None) -> list[Wave]:
    """Return the waves that buy some machines, and do nothing else."""
    step = max_parallel or len(machines) or 1
    return [Wave(buys=machines[first : first + step]) for first in range(0, len(machines), step)]


def _buy_all(state: RolloutState) -> RolloutState:
    return _replay(state, buying_waves(np.flatnonzero(state.target.on & ~state.on).tolist(), state.max_parallel))


def _fence_all(state: RolloutState) -> RolloutState:
    """Stop what is on machines that are down, and release those for which a replacement waits."""
    for machine in sorted(state.availability.health.down):
        while state.leavers[machine]:
            if state.full:
                state.close()
            state.end(next(iter(state.leavers[machine])))
    while state.wave:
        state.close()
        state.fence()
    return state


def _changes(state: RolloutState) -> int:
    return sum(len(wave.starts) + len(wave.stops) for wave in state.waves)


def _length(state: RolloutState) -> tuple[int, int]:
    """Rank rollouts by their actions, and then by their waves."""
    return sum(map(len, state.waves)), len(state.waves)


def _stop_being_strict(state: RolloutState) -> bool:
    """Allow harmless starts on machines that broke a rule at the outset. Return whether that changes anything."""
    occupancy = state.occupancy
    if not (occupancy.strict and occupancy.found_broken):
        return False
    occupancy.strict = False
    return True


@dataclass(frozen=True)
class _Ordering:
    """The methods of ordering one change, from the quickest to the most thorough. See `order` for the fields."""

    problem: Problem
    origin: Snapshot
    target: Layout
    excess: Mapping[RolloutReplica, int]
    max_parallel: int | None
    go_on: Callable[[], bool]
    lead_in: Sequence[Wave]
    outset: Outset
    search_on: Callable[[], bool]

    def route(self, waves: list[Wave]) -> Route:
        """Return the route of these waves, with its releases."""
        leaving = self.outset.on & ~self.target.on
        return Route(self.origin, self.target, add_releases(self.problem, leaving, waves, self.max_parallel))

    def new_state(self, *, strict: bool = True) -> RolloutState:
        """Return the rollout as it stands after the lead-in."""
        state = RolloutState(
            self.problem, self.origin, self.target, self.excess, self.max_parallel, strict, self.outset
        )
        return _replay(state, self.lead_in)

    def all_at_once(self) -> list[Wave] | None:
        """Return the waves of a change that needs no ordering, if this is one."""
        if self.lead_in or (self.excess and self.max_parallel is not None):
            return None
        waves = _all_at_once(self.problem, self.origin, self.target, self.excess, self.outset.to_buy(self.target))
        if waves and self.max_parallel and max(map(len, waves)) > self.max_parallel:
            return None
        return waves

    def in_bulk(self) -> list[Wave] | None:
        """Return the waves of a large change, if most of it is plain moves and a greedy rollout finishes the rest."""
        if self.lead_in or self.max_parallel is not None or self.outset.unready != unready_replicas(self.problem):
            return None
        bulk = order_in_bulk(self.problem, self.origin, self.target, self.excess, self.go_on)
        if bulk is None:
            return None
        buying = list(filter(None, [Wave(buys=self.outset.to_buy(self.target))]))
        if not (left := difference(self.problem, bulk.reached, self.target)):
            return [*buying, *bulk.waves]
        rest = replace(self, origin=bulk.reached, excess=left, lead_in=buying)
        state, done = rest.greedily(rest.new_state())
        return [*buying, *bulk.waves, *state.waves[len(buying) :]] if done else None

    def by_shortcut(self) -> list[Wave] | None:
        """Return the waves of a change that need not be ordered one action at a time, if this is one."""
        waves = self.all_at_once()
        return self.in_bulk() if waves is None else waves

    def greedily(self, state: RolloutState) -> tuple[RolloutState, bool]:
        """Return the better of two greedy rollouts from a new state, and whether it reaches the end."""
        actions = state.actions_left
        done = _build_greedily(state, self.go_on)
        detoured = _changes(state) > actions
        may_improve = not done or (detoured and actions <= _CHEAP_ACTIONS)
        grows = (self.problem.totals(self.target.workload) > state.availability.steady).any()
        if not (grows and self.go_on() and may_improve):
            return state, done
        held_back = self.new_state()
        if not _build_greedily(held_back, self.go_on, hold_back=True):
            return state, done
        if done and _length(state) <= _length(held_back):
            return state, True
        return held_back, True

    def after_clearing(self) -> list[Wave] | None:
        """Return the waves of a rollout that first stops all it may, if that gets held partners out of the way."""
        state = _fence_all(_buy_all(self.new_state()))
        clear_for_partners(state, self.go_on)
        return state.waves if _build_greedily(state, self.go_on) else None

    def exhaustively(self, *, found_broken: bool) -> list[Wave] | None:
        """Search every order from the start: strictly, and then leniently if a rule was broken at the outset."""
        for strict in (True, False) if found_broken else (True,):
            state = _fence_all(_buy_all(self.new_state(strict=strict)))
            if resolve_deadlock(state, 0, self.search_on):
                return state.waves
        return None

    def with_fewest_detours(self, found: RolloutState) -> list[Wave]:
        """Search for a rollout with fewer detours than one that was found, until there is none."""
        while _changes(found) > sum(map(abs, self.excess.values())):
            state = _fence_all(_buy_all(self.new_state()))
            if not resolve_deadlock(state, 0, self.search_on, fewer_than=_changes(found) - _changes(state)):
                break
            found = state
        return found.waves

    def resume(self, stuck: RolloutState, *, thorough: bool) -> bool:
        """Get past one deadlock after another, going on greedily from each. Return whether the end was reached."""
        while self.go_on():
            left = stuck.actions_left
            resolved = thorough and left <= _SMALL_DEADLOCK and resolve_deadlock(stuck, left - 1, self.search_on)
            if not resolved and not _stop_being_strict(stuck):
                return False
            if _build_greedily(stuck, self.go_on):
                return True
        return False

    def at_last(self, stuck: RolloutState, *, thorough: bool) -> Route | RolloutState:
        """Try the methods that are left for a rollout that is stuck, preferring the one with less downtime."""
        # A search for a gentler way may take all the time, so the sure one is in hand before it begins.
        cleared = self.after_clearing() if stuck.needed_by and not self.lead_in else None
        if self.resume(stuck, thorough=thorough):
            return self.route(stuck.waves)
        return stuck if cleared is None else self.route(cleared)


def order(
    problem: Problem,
    target: Layout,
    *,
    max_parallel: int | None = None,
    go_on: Callable[[], bool] = lambda: True,
    origin: Snapshot | None = None,
    lead_in: Sequence[Wave] = (),
    thorough: bool = True,
    outset: Outset | None = None,
    search_on: Callable[[], bool] | None = None,
) -> Route | RolloutState:
    """Return the waves to a valid end state, or else the state in which the ordering stuck.

    Args:
        problem: The rules, and what is running.
        target: The end state.
        max_parallel: The most actions in one wave.
        go_on: Asked between steps whether there is still time.
        origin: The replicas to start from, if not those that are running.
        lead_in: Waves to take first, unchecked.
        thorough: Whether to search exhaustively where the greedy methods fail.
        outset: What else the first wave finds, if not the fleet as it is declared.
        search_on: Stands in for `go_on` in an exhaustive search, which may be given less time.
    """
    if origin is None:
        origin = standing(problem, target)
    excess, outset = difference(problem, origin, target), outset or Outset.of(problem, target)
    ordering = _Ordering(problem, origin, target, excess, max_parallel, go_on, lead_in, outset, search_on or go_on)
    waves = ordering.by_shortcut()
    if waves is not None:
        return ordering.route(waves)

    state = ordering.new_state()
    has_few_actions = state.actions_left <= _FEW_ACTIONS
    state, done = ordering.greedily(state)
    may_search = thorough and has_few_actions and not lead_in
    if done:
        return ordering.route(ordering.with_fewest_detours(state) if may_search else state.waves)
    if is_hopeless(state):
        return state

    if may_search:
        waves = ordering.exhaustively(found_broken=state.occupancy.found_broken)
        if waves is not None:
            return ordering.route(waves)
        every_order_was_tried = len(target.machine) <= _FEW_ACTIONS
        if every_order_was_tried:
            return state
    return ordering.at_last(state, thorough=thorough)
