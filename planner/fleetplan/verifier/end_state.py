"""A plan's end state with its names looked up. Whatever makes no sense is a fault, and is left out."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from fleetplan.verifier.devices import Devices, device_fault
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import FleetIndex, IndexedMachine
from fleetplan_models.plan import Plan, Purchase
from fleetplan_models.resolved import ResolvedMachine

# A plan's amounts of money are floats.
MONEY_TOLERANCE = Fraction(1, 10**9)


@dataclass
class EndState:
    """The machines that are on after a plan, what each workload has on them, and what is committed to."""

    index: FleetIndex
    # Every declared or bought machine, released ones too.
    machines: dict[str, IndexedMachine]
    bought: list[IndexedMachine] = field(default_factory=list)
    released: set[IndexedMachine] = field(default_factory=set)
    on: list[IndexedMachine] = field(default_factory=list)
    # By workload: its replicas on each machine, and the machine and devices of each that has valid devices.
    placed: list[dict[IndexedMachine, int]] = field(default_factory=list)
    devices: dict[int, list[tuple[IndexedMachine, Devices]]] = field(default_factory=dict)
    # Those of `placed` that stay outdated, as a job may leave them: by workload, machine and position in `outdated`.
    outdated: list[tuple[int, IndexedMachine, int]] = field(default_factory=list)
    # The daemons that run exactly once on each machine that should have them.
    sound_daemons: set[int] = field(default_factory=set)
    commit: list[int] = field(default_factory=list)
    spend: list[Fraction] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def count(self, workload: int) -> int:
        return sum(self.placed[workload].values())


def read_end_state(index: FleetIndex, plan: Plan) -> EndState:
    end = EndState(index, dict(index.machines))
    _read_purchases(end, plan)
    _read_releases(end, plan)
    end.on = [machine for machine in end.machines.values() if machine not in end.released]
    _read_placement(end, plan)
    _read_commit(end, plan)
    _read_spend(end, plan)
    if plan.job:
        _read_outdated(end, plan)
    return end


def as_it_stands(index: FleetIndex) -> EndState:
    """Return the end state of a plan that does nothing."""
    end = EndState(index, dict(index.machines), on=list(index.machines.values()))
    end.placed = [dict(running) for running in index.running]
    homes = _daemon_homes(end)
    for daemon in index.daemons:
        end.placed[daemon] = homes[index.filters.workload_class[daemon]].placed
    end.sound_daemons = set(index.daemons)
    for at, workload in enumerate(index.workloads):
        spec = workload.spec
        end.outdated += [(at, index.machines[old.machine], position) for position, old in enumerate(spec.outdated)]
        if index.gpu[at] and spec.running_devices is not None and not spec.outdated:
            _read_devices(end, at, spec.running, spec.running_devices)
    _read_commit(end, Plan())
    _read_spend(end, Plan())
    return end


def _read_outdated(end: EndState, plan: Plan) -> None:
    actions = (action for wave in plan.waves or () for action in wave)
    stops = Counter((one.workload, one.machine) for one in actions if one.action == "stop" and one.outdated)
    for at, workload in enumerate(end.index.workloads):
        room = Counter(end.placed[at]) if workload.spec.outdated else Counter()
        for position, old in enumerate(workload.spec.outdated):
            machine = end.machines[old.machine]
            if stops[workload.name, old.machine]:
                stops[workload.name, old.machine] -= 1
            elif room[machine]:
                room[machine] -= 1
                end.outdated.append((at, machine, position))


def _read_purchases(end: EndState, plan: Plan) -> None:
    for purchase in plan.buy:
        offer = end.index.offers.get((purchase.instance_type, purchase.zone, purchase.market, purchase.pool))
        if not purchase.name or purchase.name in end.machines:
            end.faults.append(Fault("buy", f"{purchase.name!r} is not a new name for a bought machine"))
        elif offer is None:
            end.faults.append(Fault("buy", _not_on_offer(purchase, pooled=bool(end.index.fleet.spec.pools))))
        else:
            resolved = replace(offer, name=purchase.name)
            end.machines[purchase.name] = IndexedMachine(purchase.name, resolved, end.index.filters.classify(resolved))
            end.bought.append(end.machines[purchase.name])


def _not_on_offer(purchase: Purchase, *, pooled: bool) -> str:
    where = f"in {purchase.zone}" if purchase.zone else "without a zone"
    if purchase.pool is not None:
        where += f" to the pool {purchase.pool}"
    elif pooled:
        where += " outside a pool"
    return f"{purchase.market} {purchase.instance_type} is not on offer {where}"


def _why_kept(machine: ResolvedMachine) -> str:
    if machine.keep:
        return "it has keep"
    if machine.voter:
        return f"it is a voter of {machine.sovereign_group}"
    return "it has something committed" if machine.committed else "it has no price"


def _read_releases(end: EndState, plan: Plan) -> None:
    for name, times in Counter(plan.release).items():
        machine = end.index.machines.get(name)
        if machine is None:
            end.faults.append(Fault("release", f"{name} is released, but is not a declared machine"))
            continue
        end.released.add(machine)
        if times > 1:
            end.faults.append(Fault("release", f"{name} is released {times} times"))
        if not machine.resolved.releasable:
            end.faults.append(Fault("release", f"{name} cannot be released: {_why_kept(machine.resolved)}"))
        if plan.job and (plan.job.keep or name not in plan.job.machines):
            end.faults.append(Fault("release", f"{name} is released, which this {plan.job.kind} was not asked to do"))


class _Homes(NamedTuple):
    """The machines that should each run one replica of a daemon, and their names."""

    placed: dict[IndexedMachine, int]
    names: set[str]


def _daemon_homes(end: EndState) -> dict[int, _Homes]:
    """Return where the daemons of each class of workload should run."""
    filters, homes = end.index.filters, {}
    for kind in {filters.workload_class[daemon] for daemon in end.index.daemons}:
        machines = [machine for machine in end.on if not filters.verdict(kind, machine.kind).failed]
        homes[kind] = _Homes(dict.fromkeys(machines, 1), {machine.name for machine in machines})
    return homes


def _read_placement(end: EndState, plan: Plan) -> None:
    named = plan.placement.keys() | plan.gpu_devices.keys()
    for name in sorted(named - end.index.fleet.workload_index.keys()):
        end.faults.append(Fault("placement", f"{name} is not a declared workload"))
    homes = _daemon_homes(end)
    for at, workload in enumerate(end.index.workloads):
        names = plan.placement.get(workload.name, ())
        home = homes[end.index.filters.workload_class[at]] if workload.daemon else None
        if home is not None and len(names) == len(home.names) and home.names == set(names):
            end.sound_daemons.add(at)
            end.placed.append(home.placed)
        else:
            end.placed.append(_read_machines(end, workload.name, names))
        lists = plan.gpu_devices.get(workload.name, ())
        if end.index.gpu[at] or any(lists):
            _read_devices(end, at, names, lists)


def _read_machines(end: EndState, workload: str, names: Sequence[str]) -> dict[IndexedMachine, int]:
    placed: dict[IndexedMachine, int] = {}
    for name in names:
        machine = end.machines.get(name)
        if machine is None:
            end.faults.append(Fault("placement", f"{workload} is on {name}, which is neither declared nor bought"))
        elif machine in end.released:
            end.faults.append(Fault("release", f"{name} is released, but hosts {workload}"))
        else:
            placed[machine] = placed.get(machine, 0) + 1
    return placed


def _read_devices(end: EndState, at: int, names: Sequence[str], lists: Sequence[Sequence[int]]) -> None:
    workload = end.index.workloads[at].name
    if len(lists) != len(names):
        end.faults.append(Fault("gpu", f"{workload} has {len(names)} replicas and {len(lists)} lists of devices"))
    for name, devices in zip(names, lists, strict=False):
        machine = end.machines.get(name)
        if machine is None or machine not in end.placed[at]:
            continue
        if fault := device_fault(end.index.gpu[at], devices, machine.resolved):
            end.faults.append(Fault("gpu", f"{workload} on {name} {fault}"))
        else:
            end.devices.setdefault(at, []).append((machine, frozenset(devices)))


def _read_commit(end: EndState, plan: Plan) -> None:
    reservations = end.index.fleet.reservations
    end.commit = [reservation.span[0] for reservation in reservations]
    if plan.commit is None:
        return
    if len(plan.commit) != len(reservations):
        end.faults.append(Fault("commit", f"commit has {len(plan.commit)} counts for {len(reservations)} reservations"))
        return
    for at, (count, reservation) in enumerate(zip(plan.commit, reservations, strict=True)):
        low, high = reservation.span
        end.commit[at] = min(max(count, low), high)
        if not low <= count <= high:
            end.faults.append(
                Fault("commit", f"{count} {reservation.instance_type} are reserved, outside {low} to {high}")
            )


def _read_spend(end: EndState, plan: Plan) -> None:
    deals = end.index.fleet.spend_commitments
    end.spend = [Fraction(deal.span[0]) for deal in deals]
    if plan.commit_spend is None:
        return
    if len(plan.commit_spend) != len(deals) or not all(map(math.isfinite, plan.commit_spend)):
        end.faults.append(Fault("commit", f"commit_spend should have one amount for each of {len(deals)} commitments"))
        return
    for at, (written, deal) in enumerate(zip(plan.commit_spend, deals, strict=True)):
        amount, (low, high) = Fraction(str(written)), deal.span
        end.spend[at] = min(max(amount, Fraction(low)), Fraction(high))
        if abs(end.spend[at] - amount) > MONEY_TOLERANCE * max(Fraction(1), amount):
            end.faults.append(Fault("commit", f"{written} an hour goes to {deal.title}, outside {low} to {high}"))
