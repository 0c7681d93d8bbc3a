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
from fleetplan.problem.tallies import OUTSIDE, BalanceRow, LimitRow, NeedRow, PortionRow, spread_shortfall

Blocker = Filter | Resource | Devices | LimitRow | NeedRow | BalanceRow | PortionRow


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
        self.hosts, self.on = layout.hosts.copy(), layout.on.copy()
        self.free = self._sizes[self.hosts]
        self._buckets: list[list[int]] = [scope.buckets(self.hosts).tolist() for scope in self._tallies.scopes]
        # None of these holds a zero: replicas by bin and workload, by workload and bin, and each tally by bucket.
        self.guests: list[dict[int, int]] = [{} for _ in self.hosts]
        self.places: list[dict[int, int]] = [{} for _ in problem.workloads]
        self.counts: list[dict[int, int]] = [{} for _ in self._tallies.all]
        self.totals = [0] * len(problem.workloads)
        # For each bin, its replicas that use GPUs, as workload and devices.
        self.gpu_guests: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.device_loads = [problem.device_loads(host) if problem.devices else [] for host in self.hosts.tolist()]
        np.subtract.at(self.free, layout.bin, problem.demand[layout.workload])
        for workload, place, devices in layout.replicas():
            self._count(workload, place, devices, 1)

    def bucket(self, tally: int, place: int) -> int:
        return self._buckets[self._tallies.all[tally].scope.index][place]

    def count(self, tally: int, place: int) -> int:
        """Return a tally's count in the bucket of this bin."""
        return self.counts[tally].get(self.bucket(tally, place), 0)

    def _count(self, workload: int, place: int, devices: int, sign: int) -> None:
        _bump(self.guests[place], workload, sign)
        _bump(self.places[workload], place, sign)
        self.totals[workload] += sign
        for tally, weight in self._tallies.counting[workload]:
            if (bucket := self.bucket(tally, place)) != OUTSIDE:
                _bump(self.counts[tally], bucket, sign * weight)
        if need := self._needs[workload]:
            charge(self.device_loads[place], need, devices, sign)
            if sign > 0:
                self.gpu_guests[place].append((workload, devices))
            else:
                self.gpu_guests[place].remove((workload, devices))

    def pick_devices(self, workload: int, place: int) -> int | None:
        """Return devices for one more replica: 0 if it needs none, None if none fit."""
        return best_fit(self.device_loads[place], self._needs[workload]) if self._needs[workload] else 0

    def add(self, workload: int, place: int, devices: int | None = None) -> Replica:
        """Add a replica, on the best-fitting devices unless they are given. Return what `remove` takes."""
        devices = (self.pick_devices(workload, place) or 0) if devices is None else devices
        self.free[place] -= self.problem.demand[workload]
        self._count(workload, place, devices, 1)
        return workload, place, devices

    def remove(self, workload: int, place: int, devices: int) -> None:
        self.free[place] += self.problem.demand[workload]
        self._count(workload, place, devices, -1)

    def replicas_on(self, place: int) -> list[Replica]:
        plain = [(each, place, 0) for each, n in self.guests[place].items() if not self._needs[each] for _ in range(n)]
        return plain + [(each, place, devices) for each, devices in self.gpu_guests.get(place, ())]

    def switch_on(self, place: int) -> bool:
        """Turn a bin on and start its daemons. Return whether they all fit."""
        self.on[place], fit = True, True
        for daemon, reach in self.problem.daemons.items():
            if reach[self.hosts[place]]:
                fit &= self.fits(daemon, place)
                self.add(daemon, place)
        return fit

    def switch_off(self, place: int) -> list[Replica]:
        """Turn a bin off, and return the replicas that were on it, daemons too."""
        replicas = self.replicas_on(place)
        for replica in replicas:
            self.remove(*replica)
        self.on[place] = False
        return replicas

    def append_bin(self, host: int) -> int:
        """Add a bin for an offer, still off, and return its number."""
        place = len(self.hosts)
        self.hosts, self.on = np.append(self.hosts, host), np.append(self.on, False)
        self.free = np.concatenate([self.free, self._sizes[[host]]])
        self.guests.append({})
        self.device_loads.append(self.problem.device_loads(host))
        for scope, buckets in zip(self._tallies.scopes, self._buckets, strict=False):
            bucket = int(scope.of_host[host])
            buckets.append(place if scope.per_machine and bucket != OUTSIDE else bucket)
        return place

    def pop_bin(self) -> None:
        """Undo the last `append_bin`."""
        self.switch_off(len(self.hosts) - 1)
        self.hosts, self.on, self.free = self.hosts[:-1], self.on[:-1], self.free[:-1]
        self.guests.pop()
        self.device_loads.pop()
        for buckets in self._buckets:
            buckets.pop()

    def candidates(self, workload: int) -> Ints:
        """Return, in order, the bins that are on, open to the workload and roomy enough. `fits` has the last word."""
        problem = self.problem
        mask = self.on & (problem.access[problem.profile[workload]][self.hosts] == OPEN)
        for column, amount in enumerate(problem.demand[workload].tolist()):
            mask &= self.free[:, column] >= amount
        if self._needs[workload]:
            mask &= problem.gpu_count[self.hosts] > 0
        return np.flatnonzero(mask)

    def fits(self, workload: int, place: int, *, staying: bool = False) -> bool:
        return next(self.blockers(workload, place, staying=staying), None) is None

    def blockers(self, workload: int, place: int, *, staying: bool = False) -> Iterator[Blocker]:
        """Yield all that forbids one more replica here. A `staying` replica is no new start."""
        problem, rows, host = self.problem, self.rows[workload], self.hosts[place]
        if problem.access[problem.profile[workload], host] < (STAY_ONLY if staying else OPEN):
            for rule in problem.filters[workload]:
                if not (staying and rule.starts_only) and not problem.masks.passing(rule.test)[host]:
                    yield rule
        sizes = zip(problem.resources, problem.demand[workload].tolist(), self.free[place].tolist(), strict=True)
        yield from (resource for resource, amount, free in sizes if amount > free)
        for limit, weight in rows.limits:
            bucket = self.bucket(limit.tally, place)
            binds = limit.guard is None or limit.rule.guard == workload or bucket in self.counts[limit.guard]
            if binds and bucket != OUTSIDE and self.counts[limit.tally].get(bucket, 0) + weight > limit.rule.ceiling:
                yield limit
        if problem.devices and self.pick_devices(workload, place) is None:
            yield problem.devices
        if self.end_state:
            yield from (balance for balance in rows.balances if not self._keeps_balance(balance, place))
            for portion in rows.portions:
                most = math.floor(portion.rule.share * max(problem.low[workload], self.totals[workload] + 1))
                if self.bucket(portion.tally, place) != OUTSIDE and self.count(portion.tally, place) >= most:
                    yield portion
        yield from (need for need in rows.needs if not self.count(need.partners, place))

    def domain_counts(self, row: BalanceRow) -> tuple[dict[int, int], int]:
        """Return a balance's counts in its occupied domains, and how many domains it has."""
        counts = self.counts[row.tally]
        if self._tallies.all[row.tally].scope.per_machine:
            bought = int(row.eligible[self.hosts[self.problem.declared :]].sum())
            return {place: n for place, n in counts.items() if row.eligible[self.hosts[place]]}, len(
                row.domains
            ) + bought
        return {domain: counts[domain] for domain in row.domains.tolist() if domain in counts}, len(row.domains)

    def _keeps_balance(self, row: BalanceRow, place: int) -> bool:
        """Tell whether the replicas still missing after this one could complete the spread."""
        if not row.eligible[self.hosts[place]] or (bucket := self.bucket(row.tally, place)) == OUTSIDE:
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

    def may_buy(self, host: int) -> bool:
        bought = Counter(self.hosts[self.problem.declared :].tolist())
        quotas = (quota for quota in self.problem.quotas if host in quota.hosts)
        return all(sum(bought[each] for each in quota.hosts) < quota.ceiling for quota in quotas)

    def to_layout(self, *, release_empty: bool = True) -> Layout:
        replicas = [replica for place in range(len(self.hosts)) for replica in self.replicas_on(place)]
        return settle(self.problem, self.hosts, *as_columns(replicas), keep_on=None if release_empty else self.on)
