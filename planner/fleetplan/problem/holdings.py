"""What each machine holds, in a placement that changes one replica at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from fleetplan.problem.counts import split_by, sum_by
from fleetplan.problem.devices import best_fit, charge
from fleetplan.problem.layout import Layout, Replica, as_columns, follows_machines, settle
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE, DomainCounts, SpreadRow

# For each change, a call that takes it back: the function and its arguments.
Journal = list[tuple[Callable[..., object], tuple[Any, ...]]]


def _bump(counts: dict[int, int], key: int, change: int) -> None:
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        del counts[key]


class Holdings:
    """A mutable placement, with every count that a rule reads kept up to date.

    `add` and `remove` check nothing, so it can hold a fleet that already breaks a rule.

    Args:
        problem: The rules.
        layout: The placement to start from.
        end_state: Whether headroom must stay free.

    Attributes:
        candidates: For each machine, the candidate that it is drawn from.
        on: For each machine, whether it is on.
        free: By machine and resource, what is left.
        guests: For each machine, its replicas by workload. It holds no zero, nor do the next two.
        machines_of: For each workload, its replicas by machine.
        counts: For each tally, its count by bucket.
        totals: For each workload, its replicas.
        gpu_guests: For each machine, its replicas that use GPUs, as workload and devices.
        device_loads: For each machine, the load on each device.
        changes: Rises with each change of a replica or a machine, so that what is worked out can be kept until then.
        journal: Where the innermost open `Transaction` collects changes.
    """

    def __init__(self, problem: Problem, layout: Layout, *, end_state: bool = True) -> None:
        self.problem = problem
        self.journal: Journal | None = None
        self.changes = 0
        self._sizes = problem.room if end_state else problem.capacity
        self._tallies = problem.tallies
        self._gpu_need: list[int] = problem.gpu_need.tolist()

        self.candidates = layout.candidates.copy()
        self.on = layout.on.copy()
        self.free = self._sizes[self.candidates]
        self._buckets: list[list[int]] = [scope.buckets(self.candidates).tolist() for scope in self._tallies.scopes]
        self.guests: list[dict[int, int]] = [{} for _ in self.candidates]
        self.machines_of: list[dict[int, int]] = [{} for _ in problem.workloads]
        self.counts: list[dict[int, int]] = [{} for _ in self._tallies.all]
        self.totals = [0] * len(problem.workloads)
        self.gpu_guests: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.device_loads = [
            problem.device_loads(candidate) if problem.devices else [] for candidate in self.candidates.tolist()
        ]
        self.free -= sum_by(layout.machine, problem.demand[layout.workload], len(self.candidates))
        in_bulk = follows_machines(problem)[layout.workload]
        columns = (column[~in_bulk].tolist() for column in (layout.workload, layout.machine, layout.devices))
        for workload, machine, devices in zip(*columns, strict=True):
            self._count(workload, machine, devices, 1)
        self._count_daemons(layout.workload[in_bulk], layout.machine[in_bulk])

    def _count_daemons(self, daemons: Ints, machines: Ints) -> None:
        """Count the replicas of daemons that need no device, which may be millions. Each runs once on a machine."""
        for machine, guests in split_by(machines, daemons):
            self.guests[machine].update(dict.fromkeys(guests.tolist(), 1))
        # All the tables then share one number for each machine.
        numbers = np.arange(len(self.candidates)).astype(object)
        for daemon, hosts in split_by(daemons, machines):
            self.machines_of[daemon] = dict.fromkeys(numbers[hosts].tolist(), 1)
            self.totals[daemon] = len(hosts)
            for tally, weight in self._tallies.counting[daemon]:
                buckets = self._tallies.all[tally].scope.buckets(self.candidates)[hosts]
                counts = self.counts[tally]
                for bucket, count in Counter(buckets[buckets != OUTSIDE].tolist()).items():
                    counts[bucket] = counts.get(bucket, 0) + weight * count

    # Reading

    def bucket(self, tally: int, machine: int) -> int:
        """Return the bucket of a tally that this machine lies in, or OUTSIDE."""
        return self._buckets[self._tallies.all[tally].scope.index][machine]

    def count(self, tally: int, machine: int) -> int:
        """Return a tally's count in the bucket of this machine."""
        return self.counts[tally].get(self.bucket(tally, machine), 0)

    def replicas_on(self, machine: int) -> list[Replica]:
        """Return a machine's replicas, daemons too."""
        replicas = []
        for workload, count in self.guests[machine].items():
            if not self._gpu_need[workload]:
                replicas += [(workload, machine, 0)] * count
        return replicas + [(workload, machine, devices) for workload, devices in self.gpu_guests.get(machine, ())]

    def replicas_of(self, workload: int, machine: int) -> list[Replica]:
        """Return one workload's replicas on a machine."""
        if not self._gpu_need[workload]:
            return [(workload, machine, 0)] * self.guests[machine].get(workload, 0)
        return [(guest, machine, devices) for guest, devices in self.gpu_guests.get(machine, ()) if guest == workload]

    def is_empty(self, machine: int) -> bool:
        """Tell whether a machine runs nothing but daemons."""
        return all(workload in self.problem.daemons for workload in self.guests[machine])

    def pick_devices(self, workload: int, machine: int) -> int | None:
        """Return devices for one more replica: 0 if it needs none, None if none fit."""
        return best_fit(self.device_loads[machine], self._gpu_need[workload]) if self._gpu_need[workload] else 0

    def domain_counts(self, spread: SpreadRow) -> DomainCounts:
        """Return how a spread's replicas lie."""
        counts = self.counts[spread.tally]
        if self._tallies.all[spread.tally].scope.per_machine:
            is_domain = spread.eligible[self.candidates] & self.on
            inside = {machine: count for machine, count in counts.items() if is_domain[machine]}
            domains = int(np.count_nonzero(is_domain))
        else:
            inside = {domain: counts[domain] for domain in spread.domains.tolist() if domain in counts}
            domains = len(spread.domains)
        return DomainCounts(inside, domains, elsewhere=len(counts) - len(inside))

    def to_layout(self, *, release_empty: bool = True) -> Layout:
        """Return the placement as it stands. With `release_empty`, the empty machines that may go are gone."""
        replicas = [
            replica
            for workload in np.flatnonzero(~follows_machines(self.problem)).tolist()
            for machine in self.machines_of[workload]
            for replica in self.replicas_of(workload, machine)
        ]
        replicas.sort(key=itemgetter(1))
        return settle(self.problem, self.candidates, *as_columns(replicas), keep_on=None if release_empty else self.on)

    # Changing

    def on_rollback(self, undo: Callable[..., object], *arguments: object) -> None:
        """Have a function called with these arguments if the open transaction, if any, is rolled back."""
        if self.journal is not None:
            self.journal.append((undo, arguments))

    def _count(self, workload: int, machine: int, devices: int, sign: int) -> None:
        self.changes += 1
        _bump(self.guests[machine], workload, sign)
        _bump(self.machines_of[workload], machine, sign)
        self.totals[workload] += sign
        for tally, weight in self._tallies.counting[workload]:
            if (bucket := self.bucket(tally, machine)) != OUTSIDE:
                _bump(self.counts[tally], bucket, sign * weight)
        if gpu_need := self._gpu_need[workload]:
            charge(self.device_loads[machine], gpu_need, devices, sign)
            if sign > 0:
                self.gpu_guests[machine].append((workload, devices))
            else:
                self.gpu_guests[machine].remove((workload, devices))

    def add(self, workload: int, machine: int, devices: int | None = None) -> Replica:
        """Add a replica, on the best-fitting devices unless they are given. Return what `remove` takes."""
        if devices is None:
            devices = self.pick_devices(workload, machine) or 0
        self.free[machine] -= self.problem.demand[workload]
        self._count(workload, machine, devices, 1)
        self.on_rollback(self.remove, workload, machine, devices)
        return workload, machine, devices

    def remove(self, workload: int, machine: int, devices: int) -> None:
        """Remove a replica that is there."""
        self.free[machine] += self.problem.demand[workload]
        self._count(workload, machine, devices, -1)
        self.on_rollback(self.add, workload, machine, devices)

    def add_inert(self, workloads: Sequence[int], machine: int, sign: int = 1) -> None:
        """Add one replica of each of some workloads that use no device and are in no tally, or with -1 remove it."""
        self.free[machine] -= sign * self.problem.demand[workloads].sum(axis=0)
        for workload in workloads:
            _bump(self.guests[machine], workload, sign)
            _bump(self.machines_of[workload], machine, sign)
            self.totals[workload] += sign
        self.on_rollback(self.add_inert, workloads, machine, -sign)

    def set_on(self, machine: int, on: bool) -> None:
        """Mark a machine as on or off, and start or stop nothing."""
        self.on_rollback(self.set_on, machine, self.on[machine])
        self.on[machine] = on
        self.changes += 1

    def switch_off(self, machine: int) -> list[Replica]:
        """Turn a machine off, and return the replicas that were on it, daemons too."""
        replicas = self.replicas_on(machine)
        # Backwards, so that a rollback puts them back in their order.
        for replica in reversed(replicas):
            self.remove(*replica)
        self.set_on(machine, False)
        return replicas

    def append_machine(self, offer: int) -> int:
        """Add a machine drawn from an offer, still off, and return its number. Only a rollback takes it away."""
        machine = len(self.candidates)
        self.changes += 1
        self.candidates = np.append(self.candidates, offer)
        self.on = np.append(self.on, False)
        self.free = np.concatenate([self.free, self._sizes[[offer]]])
        self.guests.append({})
        self.device_loads.append(self.problem.device_loads(offer))
        for scope, buckets in zip(self._tallies.scopes, self._buckets, strict=False):
            bucket = int(scope.of_candidate[offer])
            buckets.append(machine if scope.per_machine and bucket != OUTSIDE else bucket)
        self.on_rollback(self._drop_last_machine)
        return machine

    def _drop_last_machine(self) -> None:
        self.candidates, self.on, self.free = self.candidates[:-1], self.on[:-1], self.free[:-1]
        self.changes += 1
        self.guests.pop()
        self.device_loads.pop()
        for buckets in self._buckets:
            buckets.pop()
