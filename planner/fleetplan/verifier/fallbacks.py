"""`survive`: lose each domain in turn, start the plan's replacements, and judge the result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fleetplan.verifier.devices import Devices, can_pack, device_fault
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.index import Fault, IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan_models.plan import Plan

# A workload, a machine, and the replica's devices if the plan gives them.
Replacement = tuple[int, IndexedMachine, Devices | None]


def check_fallbacks(end: EndState, plan: Plan, occupancy: Occupancy) -> Iterator[Fault]:
    key = end.index.policy.survive
    if key is None:
        return
    domains: dict[str, list[IndexedMachine]] = defaultdict(list)
    for machine in end.on:
        if (domain := machine.resolved.domain(key)) is None:
            yield "survive", f"{machine.name} has no {key}"
        else:
            domains[domain].append(machine)
    counts = [end.count(at) for at in range(len(end.placed))]
    for workload, count in zip(end.index.workloads, counts, strict=True):
        if domains and workload.spec.essential and workload.spec.quorum and workload.high and not count:
            yield "survive", f"{workload.name} has no replicas, and so no majority to keep"
    for domain, machines in domains.items():
        loss = _Loss(end, occupancy, machines)
        named, devices = (plan.fallbacks or {}).get(domain, {}), (plan.fallback_devices or {}).get(domain, {})
        for message in (*loss.read(named, devices), *loss.check_counts(counts), *loss.check_starts()):
            yield "survive", f"after losing {key} {domain}: {message}"


class _Loss:
    def __init__(self, end: EndState, occupancy: Occupancy, machines: Sequence[IndexedMachine]) -> None:
        self._end, self._index, self._occupancy = end, end.index, occupancy
        self._machines = set(machines)
        self._lost = [
            (workload, machine, count) for machine in machines for workload, count in occupancy.tenants[machine].items()
        ]
        self._replacements: list[Replacement] = []

    def read(self, named: Mapping[str, Sequence[str]], devices: Mapping[str, Sequence[Sequence[int]]]) -> Iterator[str]:
        for name, machines in named.items():
            at = self._index.fleet.workload_index.get(name)
            if at is None:
                yield f"{name} is not a declared workload"
                continue
            workload, lists = self._index.workloads[at], devices.get(name)
            if machines and (workload.daemon or workload.spec.on_failure == "drop"):
                yield f"{name} is not one to replace"
                continue
            if lists is not None and len(lists) != len(machines):
                yield f"{name} has {len(machines)} replacements and {len(lists)} lists of devices"
                lists = None
            for position, target in enumerate(machines):
                machine = self._end.machines.get(target)
                if machine is None or machine in self._machines or machine in self._end.released:
                    yield f"{name} is replaced on {target}, which is not on"
                elif lists is not None and (
                    fault := device_fault(self._index.gpu[at], lists[position], machine.resolved)
                ):
                    yield f"{name} on {target} {fault}"
                else:
                    self._replacements.append((at, machine, None if lists is None else frozenset(lists[position])))

    def check_counts(self, counts: Sequence[int]) -> Iterator[str]:
        lost: Counter[int] = Counter()
        for at, _, count in self._lost:
            lost[at] += count
        gained = Counter(at for at, _, _ in self._replacements)
        for at in lost | gained:
            workload, left = self._index.workloads[at], counts[at] - lost[at]
            if gained[at] and left + gained[at] > workload.high:
                yield f"{workload.name} would have {left + gained[at]} replicas, above {workload.high}"
            if workload.daemon or not workload.spec.essential:
                continue
            if workload.spec.quorum and lost[at] and 2 * left <= counts[at]:
                yield f"{workload.name} keeps {left} of {counts[at]} replicas, which is no majority"
            if workload.spec.on_failure == "replace" and left + gained[at] < workload.low:
                yield f"{workload.name} regains only {left + gained[at]} of {workload.low} replicas"

    def check_starts(self) -> list[str]:
        if not self._replacements:
            return []
        occupancy = self._occupancy
        faults: list[Fault] = []
        unstated: dict[IndexedMachine, list[tuple[int, int]]] = defaultdict(list)
        self._shift(1)
        for workload, machine, devices in self._replacements:
            faults += occupancy.check_start(workload, machine)
            faults += occupancy.check_partners(workload, machine)
            faults += occupancy.check_devices(machine, devices or ())
            if devices is None and self._index.gpu[workload]:
                unstated[machine].append((self._index.gpu[workload], 1))
        for machine, replicas in unstated.items():
            if not can_pack(([left] for left in occupancy.free_shares(machine)), replicas):
                faults.append(("gpu", f"no devices of {machine.name} were found to fit the replacements"))
        self._shift(-1)
        return [f"{message} ({rule})" for rule, message in faults]

    def _shift(self, sign: int) -> None:
        for workload, machine, count in self._lost:
            self._occupancy.add(workload, machine, -sign * count)
        for workload, machine, devices in self._replacements:
            self._occupancy.add(workload, machine, sign)
            self._occupancy.take_devices(workload, machine, devices or frozenset(), sign)
