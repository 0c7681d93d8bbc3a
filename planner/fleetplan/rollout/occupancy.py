"""What the machines hold during a rollout, with outdated replicas at their old size.

Unlike a Ledger, it counts a tally only when a changing replica needs it, so a small change to a large fleet is cheap.
"""

from collections.abc import Sequence
from operator import add, gt, sub

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.devices import charge, to_devices
from fleetplan.problem.primitives import Devices, Filter, Ints, Resource
from fleetplan.problem.problem import STAY_ONLY, Problem
from fleetplan.problem.rows import rows_by_workload
from fleetplan.problem.tallies import OUTSIDE, LimitRow
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot, requests_of
from fleetplan_models.quantities import WHOLE_GPU

Obstacle = Filter | Resource | Devices | LimitRow


class _Counts(dict[int, dict[int, int]]):
    """Each tally by bucket, counted from the snapshot on first use."""

    def __init__(self, problem: Problem, origin: Snapshot, buckets: Sequence[Sequence[int]]) -> None:
        self._tallies, self._buckets = problem.tallies.all, buckets
        order = np.argsort(origin.workload, kind="stable")
        self._machines = origin.machine[order]
        self._firsts = np.searchsorted(origin.workload[order], np.arange(len(problem.workloads) + 1)).tolist()

    def __missing__(self, tally: int) -> dict[int, int]:
        _, members, weights = self._tallies[tally]
        buckets, counts = self._buckets[tally], self.setdefault(tally, {})
        for member, weight in zip(members, weights, strict=True):
            for machine in self._machines[self._firsts[member] : self._firsts[member + 1]].tolist():
                counts[buckets[machine]] = counts.get(buckets[machine], 0) + weight
        return counts


class RolloutOccupancy:
    """While `wary`, nothing starts on a machine that is overfull or crowded, even in a way that it would not worsen."""

    def __init__(self, problem: Problem, candidates: Ints, origin: Snapshot, *, wary: bool) -> None:
        self.problem, self.candidates, self.wary = problem, candidates, wary
        self.rows, tallies = rows_by_workload(problem), problem.tallies
        by_scope = [scope.buckets(candidates).tolist() for scope in tallies.scopes]
        # For each tally, the bucket of each machine.
        self.buckets: list[list[int]] = [by_scope[tally.scope.index] for tally in tallies.all]
        self.counts = _Counts(problem, origin, self.buckets)
        self._heeded = {tally for row in (*tallies.limits, *tallies.affinities) for tally in row[1:]}
        self._has_cordons = bool((problem.access == STAY_ONLY).any())
        self._demand: list[list[int]] = problem.demand.tolist()
        self._gpu_need: list[int] = problem.gpu_need.tolist()
        self._old_sizes: dict[RolloutReplica, tuple[list[int], int]] = {}
        demand = problem.demand[origin.workload]
        outdated = np.flatnonzero(origin.old != CURRENT)
        for row, piece in zip(outdated.tolist(), origin.pieces(outdated), strict=True):
            requests = requests_of(problem, piece)
            demand[row] = sizes = [requests.get(resource.name, 0) for resource in problem.resources]
            self._old_sizes[piece] = sizes, requests.get("gpu", 0)
        self.free: list[list[int]] = (
            problem.capacity[candidates] - sum_by(origin.machine, demand, len(candidates))
        ).tolist()
        self.loads = [problem.device_loads(candidate) for candidate in candidates.tolist()] if problem.devices else []
        for piece in origin.pieces(np.flatnonzero(origin.devices)) if self.loads else ():
            charge(self.loads[piece.machine], self.gpu_need(piece), piece.devices)
        # For each machine, the limits on one machine that it broke at the outset.
        self._crowded: dict[int, list[LimitRow]] = {}
        overloaded = any(load > WHOLE_GPU for loads in self.loads for load in loads)
        # Whether being wary can make any difference.
        self.found_broken = overloaded or any(min(free, default=0) < 0 for free in self.free)

    def demand(self, piece: RolloutReplica) -> list[int]:
        return self._demand[piece.workload] if piece.old == CURRENT else self._old_sizes[piece][0]

    def gpu_need(self, piece: RolloutReplica) -> int:
        return self._gpu_need[piece.workload] if piece.old == CURRENT else self._old_sizes[piece][1]

    def count(self, tally: int, machine: int) -> int:
        bucket = self.buckets[tally][machine]
        return 0 if bucket == OUTSIDE else self.counts[tally].get(bucket, 0)

    def shift(self, piece: RolloutReplica, sign: int) -> None:
        """Add a replica, or with -1 take it away."""
        machine = piece.machine
        self.free[machine] = list(map(sub if sign > 0 else add, self.free[machine], self.demand(piece)))
        for tally, weight in self.problem.tallies.counting[piece.workload]:
            if tally in self._heeded:
                counts, bucket = self.counts[tally], self.buckets[tally][machine]
                counts[bucket] = counts.get(bucket, 0) + sign * weight
        if piece.devices and self.loads:
            charge(self.loads[machine], self.gpu_need(piece), piece.devices, sign)

    def _is_broken(self, limit: LimitRow, machine: int) -> bool:
        over = self.count(limit.tally, machine) > limit.rule.ceiling
        return over and (limit.guard is None or self.count(limit.guard, machine) > 0)

    def note_crowding(self, piece: RolloutReplica) -> None:
        for limit, _ in self.rows[piece.workload].limits:
            if limit.rule.over == "machine" and self._is_broken(limit, piece.machine):
                self._crowded.setdefault(piece.machine, []).append(limit)
                self.found_broken = True
            self.found_broken |= self._may_be_near(limit, piece.machine)

    def _may_be_near(self, limit: LimitRow, machine: int) -> bool:
        """Two machines that lack a separation's key may be in one domain, for all that is known."""
        if limit.guard is None or self.buckets[limit.tally][machine] != OUTSIDE:
            return False
        return self.counts[limit.guard].get(OUTSIDE, 0) > 0

    def obstacle(self, piece: RolloutReplica) -> Obstacle | None:
        """Return something that forbids a start on a machine where the workload may run, partners aside."""
        workload, machine, problem = piece.workload, piece.machine, self.problem
        if self._has_cordons and problem.access[problem.profile[workload], self.candidates[machine]] == STAY_ONLY:
            return next(
                rule
                for rule in problem.filters[workload]
                if rule.test.check(problem.candidates[self.candidates[machine]])
            )
        demand, free = self._demand[workload], self.free[machine]
        if any(map(gt, demand, free)):
            for resource, amount, left in zip(self.problem.resources, demand, free, strict=True):
                if amount > left and (amount or self.wary):
                    return resource
        for limit, weight in self.rows[workload].limits:
            rule, tally, guard = limit
            bucket = self.buckets[tally][machine]
            if bucket == OUTSIDE and self.wary and self._may_be_near(limit, machine):
                return limit
            if bucket == OUTSIDE or self.counts[tally].get(bucket, 0) + weight <= rule.ceiling:
                continue
            if guard is None or rule.guard == workload or self.count(guard, machine):
                return limit
        if self.loads and (piece.devices or self.wary):
            loads, share = self.loads[machine], min(self._gpu_need[workload], WHOLE_GPU)
            overloaded = self.wary and max(loads, default=0) > WHOLE_GPU
            if overloaded or any(loads[device] + share > WHOLE_GPU for device in to_devices(piece.devices)):
                return self.problem.devices
        if self.wary and machine in self._crowded:
            return next((limit for limit in self._crowded[machine] if self._is_broken(limit, machine)), None)
        return None
