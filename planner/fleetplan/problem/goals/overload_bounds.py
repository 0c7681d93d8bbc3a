"""Lower bounds on `overload`."""

import math
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.goal import safely_below
from fleetplan.problem.goals.soft_limits import SoftLimit, soft_limits
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.placement.ordering import bulk
from fleetplan.problem.primitives import Bools, Ints, Transient
from fleetplan.problem.problem import BARRED, OPEN, Problem
from fleetplan.problem.staying import Staying, anchors

# The largest workloads are held against every candidate, up to this many of them and this many pairs.
_MOST_WORKLOADS, _MOST_PAIRS = 1_000, 1_000_000


def idle_overload(problem: Problem) -> Fraction:
    """Return what daemons and commitments alone cause on the machines that cannot be released."""
    kept = np.flatnonzero(~problem.releasable)
    return sum((limit.overload(limit.use.when_idle[kept], kept) for limit in soft_limits(problem)), Fraction(0))


def load_of(problem: Problem, limit: SoftLimit, replicas: Bools) -> Ints:
    """Return what some of the running replicas take on each candidate."""
    demand = limit.use.demand[problem.running_workload[replicas]]
    return sum_by(problem.running_machine[replicas], demand, len(problem.candidates))


class Settled(NamedTuple):
    """The overload that some staying replicas make sure of, and what each candidate then has left of `whole`."""

    overload: Fraction
    left: Ints


def settled(problem: Problem, limit: SoftLimit, staying: Bools) -> Settled:
    """Return what some of the running replicas settle by staying."""
    used = limit.use.when_idle + load_of(problem, limit, staying)
    on = np.union1d(np.flatnonzero(~problem.releasable), problem.running_machine[staying])
    return Settled(limit.overload(used[on], on), limit.whole - used)


def _bound_by_volume(problem: Problem, limit: SoftLimit, staying: Bools) -> Fraction:
    """The other replicas add what no machine has room for in one piece, and what all machines together lack."""
    overload, left = settled(problem, limit, staying)
    unplaced = (problem.low - problem.totals(problem.running_workload[staying])).clip(0)
    if not unplaced.any():
        return overload
    reach = problem.access != BARRED
    rounded_up = left + np.array([math.ceil(fraction) for fraction in limit.fractions])[limit.fraction_of]
    widest = np.where(reach, rounded_up.clip(0), 0).max(axis=1, initial=0)[problem.profile]
    fitting = np.minimum(limit.use.demand, widest)
    above = Fraction(int(unplaced @ (limit.use.demand - fitting)))
    cool = np.flatnonzero((left >= 0) & reach[np.unique(problem.profile[unplaced > 0])].any(axis=0))
    if (cool < problem.declared).all():
        above += max(Fraction(0), int(unplaced @ fitting) - limit.total(left[cool], cool))
    return overload + limit.price * above


def _bound_by_spare_moves(problem: Problem, spare_moves: int) -> Fraction:
    """Count what the running replicas still cause once the spare moves are spent on those that relieve most."""
    anchored = anchors(problem).anchored
    workload, machines = problem.running_workload[anchored], problem.running_machine[anchored]
    overload, relief = np.zeros(len(problem.candidates)), np.zeros(len(machines))
    for limit in soft_limits(problem):
        above = (load_of(problem, limit, anchored) - limit.threshold).clip(0)
        overload += float(limit.price) * above
        relief += float(limit.price) * np.minimum(limit.use.demand[workload], above[machines])
    # Together, a machine's replicas relieve no more than its overload.
    order = np.lexsort((-relief, machines))
    machines, relief = machines[order], relief[order]
    before = np.cumsum(relief) - relief
    by_larger = before - before[np.searchsorted(machines, machines)]
    relief = (overload[machines] - by_larger).clip(0, relief)
    return idle_overload(problem) + safely_below(overload.sum(), np.sort(relief)[::-1][:spare_moves].sum())


def _open_to_one_more(problem: Problem, workload: int) -> Bools:
    """Return the candidates that could end with more replicas of a workload than run there."""
    is_open: Bools = problem.access[problem.profile[workload]] == OPEN
    is_open &= (net_room(problem) >= problem.demand[workload]).all(axis=1)
    for rule in problem.all(Transient):
        is_open &= rule.spare >= rule.demand[workload]
    for machine, replicas in Counter(machine for machine, _ in problem.running[workload]).items():
        is_open[machine] &= replicas < machine_caps(problem)[workload]
    return is_open


class _Largest(NamedTuple):
    """What the largest workloads prove: the running replicas that have nowhere else to go, and a bound."""

    stuck: Bools
    overload: Fraction


@per_object
def _largest(problem: Problem) -> _Largest:
    """Beside the stuck replicas, each other one adds at least what it would alone on the machine that suits it best."""
    count = min(_MOST_WORKLOADS, _MOST_PAIRS // max(1, len(problem.candidates)))
    workloads = [each for each in np.argsort(-bulk(problem))[:count].tolist() if problem.low[each]]
    homes = {workload: _open_to_one_more(problem, workload) for workload in workloads}
    is_stuck = np.zeros(len(problem.workloads), dtype=np.bool_)
    for workload, is_open in homes.items():
        is_stuck[workload] = problem.low[workload] >= len(problem.running[workload]) and not is_open.any()
    stuck = is_stuck[problem.running_workload]

    limits = soft_limits(problem)
    prices = np.array([float(limit.price) for limit in limits])
    demand = np.column_stack([limit.use.demand for limit in limits])
    free = np.column_stack([(limit.threshold - load_of(problem, limit, stuck)).clip(0) for limit in limits])
    added = 0.0
    for workload, is_open in homes.items():
        is_open[[machine for machine, _ in problem.running[workload]]] = True
        if is_open.any() and not is_stuck[workload]:
            added += problem.low[workload] * ((demand[workload] - free[is_open]).clip(0) @ prices).min()
    return _Largest(stuck, sum(settled(problem, limit, stuck).overload for limit in limits) + safely_below(added, 0))


def least_overload(problem: Problem, staying: Staying) -> Fraction:
    """Return a lower bound on the overload of the layouts in which these replicas stay."""
    if not soft_limits(problem):
        return Fraction(0)
    stuck, by_largest = _largest(problem)
    by_volume = sum(_bound_by_volume(problem, limit, staying.replicas | stuck) for limit in soft_limits(problem))
    by_moves = _bound_by_spare_moves(problem, staying.spare_moves) if staying.spare_moves else 0
    return Fraction(max(by_largest, by_volume, by_moves))
