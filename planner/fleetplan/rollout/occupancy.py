"""What the machines hold during a rollout, with outdated replicas as they were started.

Unlike a Ledger, it counts a tally only when a changing replica needs it, so a small change to a large fleet is cheap.
"""

from collections.abc import Sequence
from operator import add, gt, sub
from typing import NamedTuple

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.devices import charge, to_devices
from fleetplan.problem.primitives import Bools, Devices, Filter, Ints, Resource, TopologySpread
from fleetplan.problem.problem import STAY_ONLY, Problem
from fleetplan.problem.tallies import OUTSIDE, LimitRow
from fleetplan.problem.tally_table import Tallies
from fleetplan.rollout.outset import Outset, transient_columns
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot, requests_of
from fleetplan.rollout.start_skew import StartSkews
from fleetplan.rollout.versions import Versions, versions_of
from fleetplan_models.quantities import WHOLE_GPU

Obstacle = Filter | Resource | Devices | LimitRow | TopologySpread


class _Size(NamedTuple):
    """What an outdated replica takes: of each resource, and of the devices."""

    demand: list[int]
    gpu_need: int


class _Counts(dict[int, dict[int, int]]):
    """Each tally by bucket, counted from the snapshot on first use."""

    def __init__(self, versions: Versions, origin: Snapshot, buckets: Sequence[Sequence[int]]) -> None:
        self._tallies, self._buckets = versions.tallies.all, buckets
        column = versions.column(origin)
        order = np.argsort(column, kind="stable")
        self._machines = origin.machine[order]
        self._firsts = np.searchsorted(column[order], np.arange(len(versions.workload_of) + 1)).tolist()

    def __missing__(self, tally: int) -> dict[int, int]:
        _, members, weights = self._tallies[tally]
        buckets, counts = self._buckets[tally], self.setdefault(tally, {})
        for member, weight in zip(members, weights, strict=True):
            for machine in self._machines[self._firsts[member] : self._firsts[member + 1]].tolist():
                counts[buckets[machine]] = counts.get(buckets[machine], 0) + weight
        return counts


def _heeded_tallies(tallies: Tallies) -> set[int | None]:
    """Return the tallies of the rules that hold throughout a rollout, and not only at its end."""
    heeded: set[int | None] = set()
    for limit in tallies.limits:
        heeded.update((limit.tally, limit.guard))
    for affinity in tallies.affinities:
        heeded.update((affinity.own, affinity.partners))
    return heeded


class RolloutOccupancy:
    """The free room, device loads and tallies of every machine, and what they forbid.

    Attributes:
        strict: While true, nothing starts on a machine that is overfull or past a limit, even where the start would
            not make that worse.
        found_broken: Whether any machine was so at the outset, so that `strict` can make a difference.
        free: By machine, what is left of each resource.
        transient: The columns of the resources that a stop does not free.
        loads: By machine, the load on each device. Empty for a fleet without devices.
    """

    def __init__(self, problem: Problem, candidates: Ints, origin: Snapshot, *, strict: bool) -> None:
        self.problem, self.candidates, self.strict = problem, candidates, strict
        self.versions = versions_of(problem)
        self.rows, tallies = self.versions.rows, self.versions.tallies
        self.skews = StartSkews(problem, candidates, origin)
        self.transient = transient_columns(problem)
        by_scope = [scope.buckets(candidates).tolist() for scope in tallies.scopes]
        # For each tally, the bucket of each machine.
        self.buckets: list[list[int]] = [by_scope[tally.scope.index] for tally in tallies.all]
        self.counts = _Counts(self.versions, origin, self.buckets)
        self._heeded = _heeded_tallies(tallies)
        self._has_cordons = bool((problem.access == STAY_ONLY).any())
        self._demand: list[list[int]] = problem.demand.tolist()
        self._gpu_need: list[int] = problem.gpu_need.tolist()
        self._old_sizes: dict[RolloutReplica, _Size] = {}
        self.free: list[list[int]] = (self.versions.capacity[candidates] - self._held(origin)).tolist()
        self.loads = self._device_loads(origin) if problem.devices else []
        # For each machine, the limits on one machine that it broke at the outset.
        self._crowded: dict[int, list[LimitRow]] = {}
        overloaded = any(load > WHOLE_GPU for loads in self.loads for load in loads)
        overfull = any(min(free, default=0) < 0 for free in self.free)
        self.found_broken = overloaded or overfull

    def inherit(self, outset: Outset, gone: Bools) -> None:
        """Take account of what earlier rollouts have left behind, and of the machines that they have released."""
        for machine, amounts in outset.left_behind.items():
            self.free[machine] = list(map(sub, self.free[machine], amounts))
        for machine in np.flatnonzero(gone).tolist():
            self.skews.release(machine)

    def _held(self, origin: Snapshot) -> Ints:
        """Return what is in use on each machine, and note the size of each outdated replica."""
        problem = self.problem
        demand = problem.demand[origin.workload]
        outdated = np.flatnonzero(origin.old != CURRENT)
        for row, replica in zip(outdated.tolist(), origin.replicas(outdated), strict=True):
            requests = requests_of(problem, replica)
            amounts = [requests.get(resource.name, 0) for resource in problem.resources]
            demand[row] = amounts
            self._old_sizes[replica] = _Size(amounts, requests.get("gpu", 0))
        return sum_by(origin.machine, demand, len(self.candidates))

    def _device_loads(self, origin: Snapshot) -> list[list[int]]:
        loads = [self.problem.device_loads(candidate) for candidate in self.candidates.tolist()]
        for replica in origin.replicas(np.flatnonzero(origin.devices)):
            charge(loads[replica.machine], self.gpu_need(replica), replica.devices)
        return loads

    def demand(self, replica: RolloutReplica) -> list[int]:
        """Return what a replica takes of each resource."""
        return self._demand[replica.workload] if replica.old == CURRENT else self._old_sizes[replica].demand

    def freed(self, replica: RolloutReplica) -> list[int]:
        """Return what a replica's stop frees. An outdated one is replaced, and leaves nothing behind to be copied."""
        demand = self.demand(replica)
        if not self.transient or replica.old != CURRENT:
            return demand
        return [0 if column in self.transient else amount for column, amount in enumerate(demand)]

    def leaves_behind(self, workload: int) -> bool:
        """Tell whether a workload's replicas hold a transient resource."""
        return any(self._demand[workload][column] for column in self.transient)

    def counting(self, replica: RolloutReplica) -> Sequence[tuple[int, int]]:
        """Return the tallies that count a replica, with its weight in each."""
        return self.versions.tallies.counting[self.versions.of(replica)]

    def gpu_need(self, replica: RolloutReplica) -> int:
        """Return what a replica takes of the devices, in thousandths."""
        return self._gpu_need[replica.workload] if replica.old == CURRENT else self._old_sizes[replica].gpu_need

    def count(self, tally: int, machine: int) -> int:
        """Return a tally's count in the domain of a machine."""
        bucket = self.buckets[tally][machine]
        return 0 if bucket == OUTSIDE else self.counts[tally].get(bucket, 0)

    def shift(self, replica: RolloutReplica, sign: int) -> None:
        """Add a replica, or with -1 take it away as if it had never been there."""
        self._change(replica, sign, self.demand(replica))

    def vacate(self, replica: RolloutReplica, sign: int = 1) -> None:
        """Take away a replica that has stopped, or with -1 put it back."""
        self._change(replica, -sign, self.freed(replica))

    def _change(self, replica: RolloutReplica, sign: int, amounts: list[int]) -> None:
        machine = replica.machine
        self.free[machine] = list(map(sub if sign > 0 else add, self.free[machine], amounts))
        if self.skews.counting:
            self.skews.shift(replica, sign)
        for tally, weight in self.counting(replica):
            if tally in self._heeded:
                counts, bucket = self.counts[tally], self.buckets[tally][machine]
                counts[bucket] = counts.get(bucket, 0) + sign * weight
        if replica.devices and self.loads:
            charge(self.loads[machine], self.gpu_need(replica), replica.devices, sign)

    def _is_broken(self, limit: LimitRow, machine: int) -> bool:
        return limit.is_broken(self.counts, self.buckets[limit.tally][machine])

    def note_crowding(self, replica: RolloutReplica) -> None:
        """Record the limits that a running replica's machine breaks at the outset."""
        for limit, _ in self.rows[self.versions.of(replica)].limits:
            if limit.rule.over == "machine" and self._is_broken(limit, replica.machine):
                self._crowded.setdefault(replica.machine, []).append(limit)
                self.found_broken = True
            self.found_broken |= self._may_be_near(limit, replica.machine)

    def _may_be_near(self, limit: LimitRow, machine: int) -> bool:
        """Two machines that lack a separation's key may be in one domain, for all that is known."""
        if limit.guard is None or self.buckets[limit.tally][machine] != OUTSIDE:
            return False
        return self.counts[limit.guard].get(OUTSIDE, 0) > 0

    def obstacle(self, replica: RolloutReplica) -> Obstacle | None:
        """Return something that forbids a start on a machine where the workload may run, partners aside."""
        workload, machine = replica.workload, replica.machine
        # This is the ordering's inner loop, so each step is behind a test that costs less than a call.
        if self._has_cordons and (cordon := self._cordon(workload, machine)):
            return cordon
        if any(map(gt, self._demand[workload], self.free[machine])) and (short := self._shortage(workload, machine)):
            return short
        if self.rows[workload].limits and (limit := self._full_limit(workload, machine)):
            return limit
        if self.loads and self._overloads_device(replica):
            return self.problem.devices
        if self.strict and machine in self._crowded and (limit := self._broken_limit(machine)):
            return limit
        return self.skews.obstacle(workload, machine) if self.skews.counting else None

    def _cordon(self, workload: int, machine: int) -> Filter | None:
        """Return the filter that closes a machine to new replicas of a workload."""
        problem = self.problem
        candidate = self.candidates[machine]
        if problem.access[problem.profile[workload], candidate] != STAY_ONLY:
            return None
        return next(rule for rule in problem.filters[workload] if rule.test.check(problem.candidates[candidate]))

    def _shortage(self, workload: int, machine: int) -> Resource | None:
        """Return a resource of which too little is free."""
        sizes = zip(self.problem.resources, self._demand[workload], self.free[machine], strict=True)
        for resource, amount, free in sizes:
            if amount > free and (amount or self.strict):
                return resource
        return None

    def _full_limit(self, workload: int, machine: int) -> LimitRow | None:
        """Return a limit that one more replica would break."""
        for limit, weight in self.rows[workload].limits:
            bucket = self.buckets[limit.tally][machine]
            if limit.blocks(self.counts, bucket, workload, weight):
                return limit
            if bucket == OUTSIDE and self.strict and self._may_be_near(limit, machine):
                return limit
        return None

    def _overloads_device(self, replica: RolloutReplica) -> bool:
        loads = self.loads[replica.machine]
        if self.strict and max(loads, default=0) > WHOLE_GPU:
            return True
        share = min(self._gpu_need[replica.workload], WHOLE_GPU)
        return any(loads[device] + share > WHOLE_GPU for device in to_devices(replica.devices))

    def _broken_limit(self, machine: int) -> LimitRow | None:
        """Return a limit that a machine broke at the outset, and still does."""
        for limit in self._crowded[machine]:
            if self._is_broken(limit, machine):
                return limit
        return None
