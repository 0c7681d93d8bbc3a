"""A plan's end state with its names looked up. Whatever makes no sense is a fault, and is left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fleetplan.verifier.devices import Devices, device_fault
from fleetplan.verifier.index import Fault, FleetIndex, IndexedMachine
from fleetplan_models.plan import Plan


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
    commit: list[int] = field(default_factory=list)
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
    return end


def _read_purchases(end: EndState, plan: Plan) -> None:
    for purchase in plan.buy:
        offer = end.index.offers.get((purchase.instance_type, purchase.zone, purchase.market))
        if not purchase.name or purchase.name in end.machines:
            end.faults.append(("buy", f"{purchase.name!r} is not a new name for a bought machine"))
        elif offer is None:
            where = f"in {purchase.zone}" if purchase.zone else "without a zone"
            end.faults.append(("buy", f"{purchase.market} {purchase.instance_type} is not on offer {where}"))
        else:
            resolved = replace(offer, name=purchase.name)
            end.machines[purchase.name] = IndexedMachine(purchase.name, resolved, end.index.filters.classify(resolved))
            end.bought.append(end.machines[purchase.name])


def _read_releases(end: EndState, plan: Plan) -> None:
    for name, times in Counter(plan.release).items():
        machine = end.index.machines.get(name)
        if machine is None:
            end.faults.append(("release", f"{name} is released, but is not a declared machine"))
            continue
        end.released.add(machine)
        if times > 1:
            end.faults.append(("release", f"{name} is released {times} times"))
        if not machine.resolved.releasable:
            why = (
                "keep" if machine.resolved.keep else "something committed" if machine.resolved.committed else "no price"
            )
            end.faults.append(("release", f"{name} cannot be released: it has {why}"))


def _read_placement(end: EndState, plan: Plan) -> None:
    named = plan.placement.keys() | plan.gpu_devices.keys()
    for name in sorted(named - end.index.fleet.workload_index.keys()):
        end.faults.append(("placement", f"{name} is not a declared workload"))
    for at, workload in enumerate(end.index.workloads):
        names = plan.placement.get(workload.name, ())
        end.placed.append(_read_machines(end, workload.name, names))
        lists = plan.gpu_devices.get(workload.name, ())
        if end.index.gpu[at] or any(lists):
            _read_devices(end, at, names, lists)


def _read_machines(end: EndState, workload: str, names: Sequence[str]) -> dict[IndexedMachine, int]:
    placed: dict[IndexedMachine, int] = {}
    for name in names:
        machine = end.machines.get(name)
        if machine is None:
            end.faults.append(("placement", f"{workload} is on {name}, which is neither declared nor bought"))
        elif machine in end.released:
            end.faults.append(("release", f"{name} is released, but hosts {workload}"))
        else:
            placed[machine] = placed.get(machine, 0) + 1
    return placed


def _read_devices(end: EndState, at: int, names: Sequence[str], lists: Sequence[Sequence[int]]) -> None:
    workload = end.index.workloads[at].name
    if len(lists) != len(names):
        end.faults.append(("gpu", f"{workload} has {len(names)} replicas and {len(lists)} lists of devices"))
    for name, devices in zip(names, lists, strict=False):
        machine = end.machines.get(name)
        if machine is None or machine not in end.placed[at]:
            continue
        if fault := device_fault(end.index.gpu[at], devices, machine.resolved):
            end.faults.append(("gpu", f"{workload} on {name} {fault}"))
        else:
            end.devices.setdefault(at, []).append((machine, frozenset(devices)))


def _read_commit(end: EndState, plan: Plan) -> None:
    reservations = end.index.fleet.reservations
    end.commit = [reservation.span[0] for reservation in reservations]
    if plan.commit is None:
        return
    if len(plan.commit) != len(reservations):
        end.faults.append(("commit", f"commit has {len(plan.commit)} counts for {len(reservations)} reservations"))
        return
    for at, (count, reservation) in enumerate(zip(plan.commit, reservations, strict=True)):
        low, high = reservation.span
        end.commit[at] = min(max(count, low), high)
        if not low <= count <= high:
            end.faults.append(("commit", f"{count} {reservation.instance_type} are reserved, outside {low} to {high}"))
