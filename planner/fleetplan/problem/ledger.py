"""A placement that changes one replica at a time, and knows what blocks the next one."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from fleetplan.problem.devices import best_fit, charge
from fleetplan.problem.layout import Layout, Replica, as_columns, settle
from fleetplan.problem.primitives import Devices, Filter, Ints, Resource
from fleetplan.problem.problem import OPEN, STAY_ONLY, Problem
from fleetplan.problem.rows import rows_by_workload
from fleetplan.problem.tallies import OUTSIDE, AffinityRow, LimitRow, ShareLimitRow, SpreadRow, spread_shortfall

Blocker = Filter | Resource | Devices | LimitRow | AffinityRow | SpreadRow | ShareLimitRow


def _bump(counts: dict[int, int], key: int, change: int) -> None:
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        del counts[key]


class Ledger:
    """`add` and `remove` check nothing, so a ledger can hold a fleet that already breaks a rule.

    With `end_state` false, only the rules that hold throughout a rollout block a replica.
    """

    def __init__(self, problem: Problem, layout: Layout, *, end_state: bool = True) -> None:
        self.problem, self.end_state = problem, end_state
        self.rows = rows_by_workload(problem)
        self._sizes = problem.room if end_state else problem.capacity
        self._tallies = problem.tallies
        self._needs: list[int] = problem.gpu_need.tolist()
        self.candidates, self.on = layout.candidates.copy(), layout.on.copy()
        self.free = self._sizes[self.candidates]
        self._buckets: list[list[int]] = [scope.buckets(self.candidates).tolist() for scope in self._tallies.scopes]
        # None of these holds a zero: replicas by machine and workload, by workload and machine, and each tally by bucket.
        self.guests: list[dict[int, int]] = [{} for _ in self.candidates]
        self.machines_of: list[dict[int, int]] = [{} for _ in problem.workloads]
        self.counts: list[dict[int, int]] = [{} for _ in self._tallies.all]
        self.totals = [0] * len(problem.workloads)
        # For each machine, its replicas that use GPUs, as workload and devices.
        self.gpu_guests: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.device_loads = [
            problem.device_loads(candidate) if problem.devices else [] for candidate in self.candidates.tolist()
        ]
        np.subtract.at(self.free, layout.machine, problem.demand[layout.workload])
        for workload, machine, devices in layout.replicas():
            self._count(workload, machine, devices, 1)

    def bucket(self, tally: int, machine: int) -> int:
        return self._buckets[self._tallies.all[tally].scope.index][machine]

    def count(self, tally: int, machine: int) -> int:
        """Return a tally's count in the bucket of this machine."""
        return self.counts[tally].get(self.bucket(tally, machine), 0)

    def _count(self, workload: int, machine: int, devices: int, sign: int) -> None:
        _bump(self.guests[machine], workload, sign)
        _bump(self.machines_of[workload], machine, sign)
        self.totals[workload] += sign
        for tally, weight in self._tallies.counting[workload]:
            if (bucket := self.bucket(tally, machine)) != OUTSIDE:
                _bump(self.counts[tally], bucket, sign * weight)
        if need := self._needs[workload]:
            charge(self.device_loads[machine], need, devices, sign)
            if sign > 0:
                self.gpu_guests[machine].append((workload, devices))
            else:
                self.gpu_guests[machine].remove((workload, devices))

    def pick_devices(self, workload: int, machine: int) -> int | None:
        """Return devices for one more replica: 0 if it needs none, None if none fit."""
        return best_fit(self.device_loads[machine], self._needs[workload]) if self._needs[workload] else 0

    def add(self, workload: int, machine: int, devices: int | None = None) -> Replica:
        """Add a replica, on the best-fitting devices unless they are given. Return what `remove` takes."""
        devices = (self.pick_devices(workload, machine) or 0) if devices is None else devices
        self.free[machine] -= self.problem.demand[workload]
        self._count(workload, machine, devices, 1)
        return workload, machine, devices

    def remove(self, workload: int, machine: int, devices: int) -> None:
        self.free[machine] += self.problem.demand[workload]
        self._count(workload, machine, devices, -1)

    def replicas_on(self, machine: int) -> list[Replica]:
        plain = [
            (each, machine, 0) for each, n in self.guests[machine].items() if not self._needs[each] for _ in range(n)
        ]
        return plain + [(each, machine, devices) for each, devices in self.gpu_guests.get(machine, ())]

    def switch_on(self, machine: int) -> bool:
        """Turn a machine on and start its daemons. Return whether they all fit."""
        self.on[machine], fit = True, True
        for daemon, reach in self.problem.daemons.items():
            if reach[self.candidates[machine]]:
                fit &= self.fits(daemon, machine)
                self.add(daemon, machine)
        return fit

    def switch_off(self, machine: int) -> list[Replica]:
        """Turn a machine off, and return the replicas that were on it, daemons too."""
        replicas = self.replicas_on(machine)
        for replica in replicas:
            self.remove(*replica)
        self.on[machine] = False
        return replicas

    def append_machine(self, candidate: int) -> int:
        """Add a machine for an offer, still off, and return its number."""
        machine = len(self.candidates)
        self.candidates, self.on = np.append(self.candidates, candidate), np.append(self.on, False)
        self.free = np.concatenate([self.free, self._sizes[[candidate]]])
        self.guests.append({})
        self.device_loads.append(self.problem.device_loads(candidate))
        for scope, buckets in zip(self._tallies.scopes, self._buckets, strict=False):
            bucket = int(scope.of_candidate[candidate])
            buckets.append(machine if scope.per_machine and bucket != OUTSIDE else bucket)
        return machine

    def pop_machine(self) -> None:
        """Undo the last `append_bin`."""
        self.switch_off(len(self.candidates) - 1)
        self.candidates, self.on, self.free = self.candidates[:-1], self.on[:-1], self.free[:-1]
        self.guests.pop()
        self.device_loads.pop()
        for buckets in self._buckets:
            buckets.pop()

    def open_machines(self, workload: int) -> Ints:
        """Return, in order, the machines that are on, open to the workload and roomy enough. `fits` has the last word."""
        problem = self.problem
        mask = self.on & (problem.access[problem.profile[workload]][self.candidates] == OPEN)
        for column, amount in enumerate(problem.demand[workload].tolist()):
            mask &= self.free[:, column] >= amount
        if self._needs[workload]:
            mask &= problem.gpu_count[self.candidates] > 0
        return np.flatnonzero(mask)

    def fits(self, workload: int, machine: int, *, staying: bool = False) -> bool:
        return next(self.blockers(workload, machine, staying=staying), None) is None

    def blockers(self, workload: int, machine: int, *, staying: bool = False) -> Iterator[Blocker]:
        """Yield all that forbids one more replica here. A `staying` replica is no new start."""
        problem, rows, candidate = self.problem, self.rows[workload], self.candidates[machine]
        if problem.access[problem.profile[workload], candidate] < (STAY_ONLY if staying else OPEN):
            for rule in problem.filters[workload]:
                if not (staying and rule.starts_only) and not problem.masks.passing(rule.test)[candidate]:
                    yield rule
        sizes = zip(problem.resources, problem.demand[workload].tolist(), self.free[machine].tolist(), strict=True)
        yield from (resource for resource, amount, free in sizes if amount > free)
        for limit, weight in rows.limits:
            bucket = self.bucket(limit.tally, machine)
            binds = limit.guard is None or limit.rule.guard == workload or bucket in self.counts[limit.guard]
            if binds and bucket != OUTSIDE and self.counts[limit.tally].get(bucket, 0) + weight > limit.rule.ceiling:
                yield limit
        if problem.devices and self.pick_devices(workload, machine) is None:
            yield problem.devices
        if self.end_state:
            yield from (balance for balance in rows.spreads if not self._keeps_balance(balance, machine))
            for share_limit in rows.share_limits:
                most = math.floor(share_limit.rule.share * max(problem.low[workload], self.totals[workload] + 1))
                if (
                    self.bucket(share_limit.tally, machine) != OUTSIDE
                    and self.count(share_limit.tally, machine) >= most
                ):
                    yield share_limit
        yield from (need for need in rows.affinities if not self.count(need.partners, machine))

    def domain_counts(self, row: SpreadRow) -> tuple[dict[int, int], int]:
        """Return a balance's counts in its occupied domains, and how many domains it has."""
        counts = self.counts[row.tally]
        if self._tallies.all[row.tally].scope.per_machine:
            bought = int(row.eligible[self.candidates[self.problem.declared :]].sum())
            return {machine: n for machine, n in counts.items() if row.eligible[self.candidates[machine]]}, len(
                row.domains
            ) + bought
        return {domain: counts[domain] for domain in row.domains.tolist() if domain in counts}, len(row.domains)

    def _keeps_balance(self, row: SpreadRow, machine: int) -> bool:
        """Tell whether the replicas still missing after this one could complete the spread."""
        if not row.eligible[self.candidates[machine]] or (bucket := self.bucket(row.tally, machine)) == OUTSIDE:
            return True
        rule = row.rule
        counts, domains = self.domain_counts(row)
        missing = sum(max(0, int(self.problem.low[member]) - self.totals[member]) for member in rule.members)
        # Past the minimum, a replica may also mend a spread that is already uneven.
        allowed = missing - 1 if missing else max(0, spread_shortfall(rule, counts, domains) - 1)
        counts[bucket] = counts.get(bucket, 0) + 1
        if rule.max_per_domain is not None and counts[bucket] > rule.max_per_domain:
            return False
        return spread_shortfall(rule, counts, domains) <= allowed

    def may_buy(self, candidate: int) -> bool:
        bought = Counter(self.candidates[self.problem.declared :].tolist())
        purchase_limits = (
            purchase_limit for purchase_limit in self.problem.purchase_limits if candidate in purchase_limit.candidates
        )
        return all(
            sum(bought[each] for each in purchase_limit.candidates) < purchase_limit.ceiling
            for purchase_limit in purchase_limits
        )

    def to_layout(self, *, release_empty: bool = True) -> Layout:
        replicas = [replica for machine in range(len(self.candidates)) for replica in self.replicas_on(machine)]
        return settle(self.problem, self.candidates, *as_columns(replicas), keep_on=None if release_empty else self.on)
