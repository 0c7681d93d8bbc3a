"""The plain moves of a large rollout, a whole wave at a time. What they leave goes to the general methods."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import lookup, sum_by
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ints, Transient
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import rank_within
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.rollout.contention import Contention, Replicas
from fleetplan.rollout.releases import daemons_reach_far
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot
from fleetplan.rollout.start_skew import checked_at_start
from fleetplan.rollout.state import Wave

# With fewer moves than this, the general methods are quick enough, and may need fewer waves.
LEAST_MOVES = 5_000
# The share of the moves that must be plain, since the others have their waves afterwards.
_LEAST_PLAIN_SHARE = 0.9
# The waves end once the unfinished workloads outnumber the starts of one this many times.
_TRICKLE = 16


def _entangled(problem: Problem) -> list[int]:
    """Return the workloads whose starts or stops bear on others by more than room and limits."""
    fleet, tallies = problem.fleet, problem.tallies
    found = [fleet.workload_index[name] for budget in fleet.spec.disruption_budgets for name in budget.workloads]
    for spread in checked_at_start(fleet):
        found += spread.members
    for tally in {tally for affinity in tallies.affinities for tally in (affinity.own, affinity.partners)}:
        found += tallies.all[tally].members
    # Two machines that lack a separation's key may be in one domain.
    lacks_key = [OUTSIDE in scope.of_candidate[problem.running_machine] for scope in tallies.scopes]
    for limit in tallies.limits:
        if limit.guard is not None and lacks_key[tallies.all[limit.tally].scope.index]:
            found += (*tallies.all[limit.tally].members, *tallies.all[limit.guard].members)
    return found


@per_object
def plain_workloads(problem: Problem) -> Bools:
    """Return the workloads of `problem` that start before they stop, and wait for nothing but room and limits."""
    specs = [workload.spec for workload in problem.workloads]
    is_unwell = any(spec.outdated for spec in specs) or any(machine.down for machine in problem.fleet.machines)
    if is_unwell or problem.all(Transient) or daemons_reach_far(problem):
        return np.zeros_like(problem.is_daemon)
    starts_first = [
        each.max_surge > 0 and not (each.max_unavailable or each.spec.quorum or each.spec.unready)
        for each in problem.workloads
    ]
    plain: Bools = np.array(starts_first, dtype=np.bool_) & (problem.gpu_need == 0)
    plain[_entangled(problem)] = False
    return plain


def suits_bulk(moves: int, plain_moves: int) -> bool:
    """Tell whether a rollout with so many `moves` is ordered in bulk, if `plain_moves` of them are plain."""
    return plain_moves >= max(LEAST_MOVES, _LEAST_PLAIN_SHARE * moves)


class BulkWaves(NamedTuple):
    """Some waves, after which every workload has as many replicas as before, and those replicas."""

    waves: list[Wave]
    reached: Snapshot


def _running_totals(groups: Ints, amounts: Ints) -> Ints:
    """Add up rows of amounts within each group, in their order."""
    order = np.argsort(groups, kind="stable")
    totals = np.cumsum(amounts[order], axis=0)
    first = np.searchsorted(groups[order], groups[order])
    within = np.empty_like(amounts)
    within[order] = totals - totals[first] + amounts[order][first]
    return within


def _named(replicas: Replicas, rows: Ints) -> list[RolloutReplica]:
    return list(map(RolloutReplica, replicas.workload[rows].tolist(), replicas.machine[rows].tolist()))


class _BulkScheduler:
    """List scheduling on arrays. Each wave starts all that may surge and fits, and stops what has been replaced."""

    def __init__(self, problem: Problem, origin: Snapshot, target: Layout, starts: Replicas, stops: Replicas) -> None:
        self._problem, self._origin, self._starts, self._stops = problem, origin, starts, stops
        self._contention = Contention(problem, target.candidates, origin, starts, stops)
        self._machines = len(target.candidates)
        self._free = problem.capacity[target.candidates] - self._load(origin.workload, origin.machine)
        self._may_surge = np.array([workload.max_surge for workload in problem.workloads], dtype=np.int64)
        # By workload: the replicas that are live beyond its count.
        self._surge = np.zeros_like(self._may_surge)
        self._started = np.zeros(len(starts.workload), dtype=np.bool_)
        self._stopped = np.zeros(len(stops.workload), dtype=np.bool_)

    def _load(self, workload: Ints, machine: Ints) -> Ints:
        return sum_by(machine, self._problem.demand[workload], self._machines)

    def _choose_starts(self, ready: Bools) -> Ints:
        rows = np.flatnonzero(ready & (self._surge < self._may_surge)[self._starts.workload])
        workload, machine = self._starts.workload[rows], self._starts.machine[rows]
        rows = rows[(self._problem.demand[workload] <= self._free[machine]).all(axis=1)]
        workload = self._starts.workload[rows]
        rows = rows[rank_within(workload) < (self._may_surge - self._surge)[workload]]
        # The workloads with the most to do go first, as they decide the number of waves.
        left = self._problem.totals(self._starts.workload[~self._started])
        rows = rows[np.argsort(-left[self._starts.workload[rows]], kind="stable")]
        workload, machine = self._starts.workload[rows], self._starts.machine[rows]
        fit_together = (_running_totals(machine, self._problem.demand[workload]) <= self._free[machine]).all(axis=1)
        return np.asarray(rows[fit_together])

    def _choose_stops(self, awaited: Bools) -> Ints:
        """A leaver goes first if a start waits for it, by a limit or for its room."""
        booked = self._load(self._starts.workload[~self._started], self._starts.machine[~self._started])
        is_pressed = np.asarray((booked > self._free).any(axis=1))
        rows = np.flatnonzero(~self._stopped & (self._surge > 0)[self._stops.workload])
        rows = rows[np.lexsort((~is_pressed[self._stops.machine[rows]], ~awaited[rows]))]
        workload = self._stops.workload[rows]
        return np.asarray(rows[rank_within(workload) < self._surge[workload]])

    def _take(self, starting: Ints, stopping: Ints) -> Wave:
        for replicas, rows, sign in ((self._starts, starting, 1), (self._stops, stopping, -1)):
            self._free -= sign * self._load(replicas.workload[rows], replicas.machine[rows])
            self._surge += sign * self._problem.totals(replicas.workload[rows])
        self._started[starting] = self._stopped[stopping] = True
        return Wave(starts=_named(self._starts, starting), stops=_named(self._stops, stopping))

    def _reached(self) -> Snapshot:
        origin, stopped = self._origin, self._stopped
        seats = origin.workload * self._machines + origin.machine
        vacated = np.unique((self._stops.workload * self._machines + self._stops.machine)[stopped], return_counts=True)
        stays = origin.rows(rank_within(seats) >= lookup(*vacated, seats))
        workload, machine = (column[self._started] for column in self._starts)
        arrived = Snapshot(workload, machine, np.zeros_like(machine), np.full_like(machine, CURRENT))
        return Snapshot(*map(np.concatenate, zip(stays, arrived, strict=True)))

    def run(self, movers: Bools, go_on: Callable[[], bool]) -> BulkWaves:
        """Make waves while they are worth it. Only the `movers` take part, and the last wave only stops."""
        waves: list[Wave] = []
        while True:
            waiting, awaited = self._contention.waits(self._stopped)
            starting = self._choose_starts(movers[self._starts.workload] & ~self._started & ~waiting)
            stopping = self._choose_stops(awaited)
            unfinished = np.count_nonzero(self._problem.totals(self._starts.workload[~self._started])[movers])
            if (len(starting) + len(stopping)) * _TRICKLE <= unfinished or not go_on():
                last = self._take(starting[:0], stopping)
                return BulkWaves([*waves, last] if last else waves, self._reached())
            waves.append(self._take(starting, stopping))


def order_in_bulk(
    problem: Problem, origin: Snapshot, target: Layout, excess: Mapping[RolloutReplica, int], go_on: Callable[[], bool]
) -> BulkWaves | None:
    """Return the waves of most of the plain moves, or None if those are few. Every machine must have been bought.

    Args:
        problem: The rules.
        origin: What runs before the first wave.
        target: The end state.
        excess: The difference between the two.
        go_on: Asked before each wave whether there is still time.
    """
    if len(excess) < LEAST_MOVES:
        return None
    workload, machine, _, _ = np.fromiter(chain.from_iterable(excess), np.int64).reshape(len(excess), -1).T
    counts = np.fromiter(excess.values(), dtype=np.int64)
    starts, stops = (
        Replicas(np.repeat(workload, n), np.repeat(machine, n)) for n in ((-counts).clip(0), counts.clip(0))
    )
    movers = plain_workloads(problem) & (problem.totals(starts.workload) == problem.totals(stops.workload))
    if not suits_bulk(len(starts.workload), int(np.count_nonzero(movers[starts.workload]))):
        return None
    return _BulkScheduler(problem, origin, target, starts, stops).run(movers, go_on)
