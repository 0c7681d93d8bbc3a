"""A whole end state, as arrays."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from fleetplan.problem.devices import UNASSIGNED, charge, pack_or_overload
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.supply import fill_pools
from fleetplan_models.plan import Purchase

# A workload, its machine and its devices.
Replica = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Layout:
    """A whole end state: its machines, and every replica on them."""

    # For each machine: its candidate, and whether it is on. Every bought machine is.
    candidates: Ints
    on: Bools
    # For each replica, daemons too.
    workload: Ints
    machine: Ints
    devices: Ints
    # The count of each reservation.
    commit: tuple[int, ...]
    # Under `survive`: for each lost domain, the replacements.
    fallbacks: Mapping[str, Sequence[Replica]] | None = None

    def replicas(self) -> Iterator[Replica]:
        """Yield each replica as workload, machine and devices."""
        return zip(self.workload.tolist(), self.machine.tolist(), self.devices.tolist(), strict=True)


def as_columns(replicas: Sequence[Replica]) -> tuple[Ints, Ints, Ints]:
    """Return the workloads, machines and devices of some replicas."""
    workload, machines, devices = np.array(replicas, dtype=np.int64).reshape(-1, 3).T.copy()
    return workload, machines, devices


def follows_machines(problem: Problem) -> Bools:
    """Return the workloads whose replicas `settle` works out from the machines alone: daemons that need no device."""
    implied: Bools = problem.is_daemon & (problem.gpu_need == 0)
    return implied


def _assign_devices(problem: Problem, candidates: Ints, workload: Ints, machines: Ints, devices: Ints) -> None:
    """Fill in the UNASSIGNED devices. Where no packing is found, the result overloads a device, as an audit shows."""
    need = problem.gpu_need[workload]
    devices[need == 0] = 0
    if not problem.devices:
        return
    open_machines = np.unique(machines[devices == UNASSIGNED])
    guests = defaultdict(list)
    for replica in np.flatnonzero(np.isin(machines, open_machines) & (need > 0)).tolist():
        guests[int(machines[replica])].append(replica)
    for machine, replicas in guests.items():
        loads = problem.device_loads(candidates[machine])
        floating = [replica for replica in replicas if devices[replica] == UNASSIGNED]
        for replica in set(replicas) - set(floating):
            charge(loads, int(need[replica]), int(devices[replica]))
        devices[floating] = pack_or_overload(loads, need[floating].tolist())


def settle(
    problem: Problem,
    candidates: Ints,
    workload: Ints,
    machines: Ints,
    devices: Ints,
    *,
    keep_on: Bools | None = None,
    commit: tuple[int, ...] | None = None,
) -> Layout:
    """Complete a placement: release or drop the empty machines not in `keep_on`, add daemons, and choose devices.

    Args:
        problem: The problem.
        candidates: Each machine's candidate. Bought machines keep their order, but may be renumbered.
        workload: Each replica's workload. A daemon among them only lends its devices.
        machines: Each replica's machine.
        devices: Each replica's devices, or UNASSIGNED.
        keep_on: The machines that stay on even if they are empty. By default, the cheapest that give each pool its
            minimum, bought if need be.
        commit: The count of each reservation. By default, the cheapest for these machines.
    """
    daemon = problem.is_daemon[workload]
    on = ~problem.releasable[candidates] if keep_on is None else keep_on | ~problem.releasable[candidates]
    on[machines[~daemon]] = True
    if keep_on is None:
        candidates, on = fill_pools(problem, candidates, on)
    parts = [(workload[~daemon], machines[~daemon], devices[~daemon])]
    for each, runs_on in problem.daemons.items():
        hosts = np.flatnonzero(on & runs_on[candidates])
        lent = np.full(len(candidates), UNASSIGNED)
        if problem.gpu_need[each]:
            lent[machines[workload == each]] = devices[workload == each]
        parts.append((np.full(len(hosts), each), hosts, lent[hosts]))
    workload, machines, devices = (np.concatenate(column) for column in zip(*parts, strict=True))
    kept = on | (np.arange(len(candidates)) < problem.declared)
    candidates, on, machines = candidates[kept], on[kept], (np.cumsum(kept) - 1)[machines]
    _assign_devices(problem, candidates, workload, machines, devices)
    if commit is None:
        pricing = problem.pricing
        commit = pricing.choose_commit(pricing.counts(candidates[on])) if pricing.reservations else ()
    return Layout(candidates, on, workload, machines, devices, commit)


def with_only(problem: Problem, layout: Layout, replicas: Bools, *, keep_on: Bools | None = None) -> Layout:
    """Return a layout with only some of its replicas, settled again."""
    kept = layout.workload[replicas], layout.machine[replicas], layout.devices[replicas]
    return settle(problem, layout.candidates, *kept, keep_on=keep_on)


def running_layout(problem: Problem) -> Layout:
    """Return the fleet as it stands, valid or not, with devices assumed where the fleet does not give them."""
    return settle(
        problem,
        np.arange(problem.declared),
        problem.running_workload,
        problem.running_machine,
        problem.running_devices,
        keep_on=np.ones(problem.declared, dtype=np.bool_),
        commit=problem.pricing.least_commit,
    )


def is_running(problem: Problem, layout: Layout) -> bool:
    """Tell whether `layout` lists the running replicas of `problem` in their order, and no others but daemons."""
    ordinary = ~problem.is_daemon[layout.workload]
    is_alike = np.array_equal(layout.workload[ordinary], problem.running_workload)
    return is_alike and np.array_equal(layout.machine[ordinary], problem.running_machine)


def name_machines(problem: Problem, candidates: Sequence[int]) -> tuple[list[str], tuple[Purchase, ...]]:
    """Return every machine's name, and the purchases, each under a name that no machine has."""
    names = [machine.name for machine in problem.fleet.machines]
    taken = set(names) if len(candidates) > problem.declared else set()
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    purchases = []
    for candidate in candidates[problem.declared :]:
        offer = problem.candidates[candidate]
        kind = str(offer.instance_type)
        name = next(name for number in numbers[kind] if (name := f"{kind}-{number}") not in taken)
        taken.add(name)
        names.append(name)
        purchases.append(Purchase(name=name, instance_type=kind, zone=offer.zone, market=offer.market, pool=offer.pool))
    return names, tuple(purchases)
