"""Order the way to an end state: the quick methods first, and the thorough one where they fail."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.deadlock import DeadlockBreaker
from fleetplan.rollout.exhaustive import resolve_deadlock
from fleetplan.rollout.obstacles import is_hopeless
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot, difference, standing
from fleetplan.rollout.state import RolloutState, Wave
from fleetplan.rollout.sweep import Sweep

# Up to this many actions, every order is searched from the start. Up to the second, knots are searched one by one.
_FEW_ACTIONS = 24
_SMALL_KNOT = 40
# Up to this many actions, a second method is tried even when the first has found a way.
_CHEAP_ACTIONS = 2000


class Route(NamedTuple):
    origin: Snapshot
    target: Layout
    waves: list[Wave]


def _daemons_reach_far(problem: Problem) -> bool:
    """Tell whether a daemon counts in a rule beyond its own machine, so that the time of a release matters."""
    rows = [(row.rule.members, row.rule.over) for row in problem.tallies.limits] if problem.daemons else []
    rows += [(row.rule.partners, row.rule.over) for row in problem.tallies.affinities]
    return any(over != "machine" and not problem.daemons.keys().isdisjoint(counted) for counted, over in rows)


def _add_releases(problem: Problem, target: Layout, waves: list[Wave], cap: int | None) -> list[Wave]:
    """Release each machine in the first wave with room after its last stop."""
    due = dict.fromkeys(np.flatnonzero(~target.on).tolist(), 0)
    for number, wave in enumerate(waves if due else (), start=1):
        due.update({piece.machine: number for piece in wave.stops if piece.machine in due})
        for machine in wave.releases:
            del due[machine]
    number = len(waves) if due and _daemons_reach_far(problem) else 0
    for machine in sorted(due, key=due.__getitem__):
        number = max(number, due[machine])
        while number < len(waves) and cap is not None and len(waves[number]) >= cap:
            number += 1
        if number == len(waves):
            waves.append(Wave())
        waves[number].releases.append(machine)
    return waves


def _all_at_once(
    problem: Problem, origin: Snapshot, target: Layout, excess: Mapping[RolloutReplica, int]
) -> list[Wave] | None:
    """Where nothing stops, the fleet only fills towards a valid end state, so all starts are safe together."""
    if any(count > 0 for count in excess.values()) or (not target.on.all() and _daemons_reach_far(problem)):
        return None
    before, after = (problem.totals(each.workload) for each in (origin, target))
    if any(problem.workloads[at].spec.quorum for at in np.flatnonzero((before > 0) & (after > before + 1))):
        return None
    starts = [piece for piece, count in excess.items() for _ in range(-count)]
    return list(filter(None, [Wave(buys=list(range(problem.declared, len(target.candidates)))), Wave(starts=starts)]))


def _sweep(stage: RolloutState, go_on: Callable[[], bool], hold_back: bool = False) -> bool:
    sweep = Sweep(stage, hold_back=hold_back)
    return sweep.run(DeadlockBreaker(sweep), go_on)


def _replay(stage: RolloutState, waves: Sequence[Wave]) -> RolloutState:
    for wave in waves:
        stage.wave.buys += wave.buys
        for piece in wave.starts:
            stage.begin(piece)
        for piece in wave.stops:
            stage.end(piece)
        stage.close()
    return stage


def _buy_all(stage: RolloutState) -> RolloutState:
    bought = list(range(stage.problem.declared, len(stage.target.candidates)))
    step = stage.cap or len(bought) or 1
    return _replay(stage, [Wave(buys=bought[first : first + step]) for first in range(0, len(bought), step)])


def _effort(stage: RolloutState) -> tuple[int, int]:
    return sum(map(len, stage.waves)), len(stage.waves)


def order(
    problem: Problem,
    target: Layout,
    *,
    max_parallel: int | None = None,
    go_on: Callable[[], bool] = lambda: True,
    origin: Snapshot | None = None,
    lead_in: Sequence[Wave] = (),
    thorough: bool = True,
) -> Route | RolloutState:
    """Return the waves to a valid end state, or else the stage at which the ordering stuck.

    It starts from `origin`, by default what is running, and takes the waves of `lead_in` first, unchecked.
    Unless `thorough`, it tries only the quick methods.
    """
    start = standing(problem, target) if origin is None else origin
    excess = difference(problem, start, target)

    def route(waves: list[Wave]) -> Route:
        return Route(start, target, _add_releases(problem, target, waves, max_parallel))

    def fresh(wary: bool = True) -> RolloutState:
        return _replay(RolloutState(problem, start, target, excess, max_parallel, wary), lead_in)

    if not lead_in and (not excess or max_parallel is None):
        waves = _all_at_once(problem, start, target, excess)
        if waves is not None and all(len(wave) <= (max_parallel or len(wave)) for wave in waves):
            return route(waves)
    stage = fresh()
    actions = stage.to_start + stage.to_stop
    done = _sweep(stage, go_on)
    detoured = sum(len(wave.starts) + len(wave.stops) for wave in stage.waves) > actions
    grows = (problem.totals(target.workload) > stage.pace.steady).any()
    if grows and go_on() and (not done or (detoured and actions <= _CHEAP_ACTIONS)):
        other = fresh()
        if _sweep(other, go_on, hold_back=True) and (not done or _effort(other) < _effort(stage)):
            stage, done = other, True
    if done:
        return route(stage.waves)
    if is_hopeless(stage):
        return stage
    if thorough and actions <= _FEW_ACTIONS and not lead_in:
        for wary in (True, False) if stage.occupancy.found_broken else (True,):
            if resolve_deadlock(other := _buy_all(fresh(wary)), 0, go_on):
                return route(other.waves)
        if len(target.machine) <= _FEW_ACTIONS:
            return stage
    while go_on():
        left = stage.to_start + stage.to_stop
        if not thorough or left > _SMALL_KNOT or not resolve_deadlock(stage, left - 1, go_on):
            if not (stage.occupancy.wary and stage.occupancy.found_broken):
                break
            stage.occupancy.wary = False
        if _sweep(stage, go_on):
            return route(stage.waves)
    return stage
