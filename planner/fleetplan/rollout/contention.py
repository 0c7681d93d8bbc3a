"""Which starts a limit makes wait, and for which stops, worked out once for a whole rollout.

Were every start made before any stop, some buckets of some limits would be overfull. A start that counts in one waits
until every leaver that counts there has stopped. The bucket then holds part of the end state, and so keeps its limit.
"""

from typing import NamedTuple

import numpy as np

from fleetplan.problem.audit import overfull_buckets
from fleetplan.problem.counts import Counts, expand, int_rows, lookup, membership
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.rollout.snapshot import Snapshot


class Replicas(NamedTuple):
    """Some replicas, as columns."""

    workload: Ints
    machine: Ints


class _Counted(NamedTuple):
    """Pairs of a replica and a contested counter in which it counts. A counter is one tally in one bucket."""

    replica: Ints
    counter: Ints


class Contention:
    """The overfull buckets of one rollout.

    Args:
        problem: The rules.
        candidates: The candidate of each machine.
        origin: What runs before it.
        starts: Every start.
        stops: Every stop.
    """

    def __init__(self, problem: Problem, candidates: Ints, origin: Snapshot, starts: Replicas, stops: Replicas) -> None:
        self._problem = problem
        everyone = np.concatenate([origin.workload, starts.workload]), np.concatenate([origin.machine, starts.machine])
        self._counts = Counts(problem, candidates, *everyone)
        keys = []
        for row, bucket in overfull_buckets(problem, self._counts):
            limit = problem.tallies.limits[row]
            guard = limit.tally if limit.guard is None else limit.guard
            keys.append([tally * self._counts.width + bucket for tally in (limit.tally, guard)])
        self._keys, counters = np.unique(int_rows(keys, 2), return_inverse=True)
        # For each overfull bucket: the counter of its limit's members, and that of its guard.
        self._pairs = counters.reshape(-1, 2)
        self._starts, self._stops = self._counted(starts), self._counted(stops)
        self._sizes = len(starts.workload), len(stops.workload)

    def _counted(self, replicas: Replicas) -> _Counted:
        members = membership(self._problem)
        replica, at = expand(members.starts, replicas.workload)
        tally = members.tally[at]
        bucket = self._counts.buckets[members.scope_of_tally[tally], replicas.machine[replica]]
        counter = lookup(self._keys, np.arange(len(self._keys)) + 1, tally * self._counts.width + bucket) - 1
        contested = (counter >= 0) & (bucket != OUTSIDE)
        return _Counted(replica[contested], counter[contested])

    def waits(self, stopped: Bools) -> tuple[Bools, Bools]:
        """Return the starts that must still wait, and the stops that they wait for, once those `stopped` are over."""
        has_leaver = np.zeros(len(self._keys), dtype=np.bool_)
        has_leaver[self._stops.counter[~stopped[self._stops.replica]]] = True
        closed = np.zeros_like(has_leaver)
        closed[self._pairs[has_leaver[self._pairs].any(axis=1)]] = True
        waiting, awaited = (np.zeros(size, dtype=np.bool_) for size in self._sizes)
        waiting[self._starts.replica[closed[self._starts.counter]]] = True
        awaited[self._stops.replica[closed[self._stops.counter]]] = True
        return waiting, awaited
