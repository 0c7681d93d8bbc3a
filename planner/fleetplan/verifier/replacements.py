"""One fallback: the replacements that a plan gives for a loss, and whether they could start."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fleetplan.verifier.devices import Devices, can_pack, device_fault
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.spread import StartSkew
from fleetplan_models.plan import Plan


class Replacements:
    """What starts once some machines of an end state are lost.

    Attributes:
        lost: What those machines held, as version, machine and count.
        started: Each replacement's workload and machine, and its devices if the plan gives them.
    """

    def __init__(self, end: EndState, occupancy: Occupancy, machines: Sequence[IndexedMachine]) -> None:
        self._end, self._index, self._occupancy = end, end.index, occupancy
        self._machines = set(machines)
        self.lost = [
            (version, machine, count) for machine in machines for version, count in occupancy.tenants[machine].items()
        ]
        self.started: list[tuple[int, IndexedMachine, Devices | None]] = []

    def read(self, plan: Plan, loss: str) -> Iterator[str]:
        """Take in a plan's replacements for a loss, and say what is wrong with those that make no sense."""
        named, devices = (plan.fallbacks or {}).get(loss, {}), (plan.fallback_devices or {}).get(loss, {})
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
                    self.started.append((at, machine, None if lists is None else frozenset(lists[position])))

    def check_starts(self) -> list[Fault]:
        """Judge the replacements by the rules that hold throughout. The occupancy is left as it was."""
        if not self.started:
            return []
        occupancy = self._occupancy
        faults = list(self._check_skew())
        unstated: dict[IndexedMachine, list[tuple[int, int]]] = defaultdict(list)
        self._shift(1)
        for workload, machine, devices in self.started:
            faults += occupancy.check_start(workload, machine)
            faults += occupancy.check_partners(workload, machine)
            faults += occupancy.check_devices(machine, devices or ())
            if devices is None and self._index.gpu[workload]:
                unstated[machine].append((self._index.gpu[workload], 1))
        for machine, replicas in unstated.items():
            if not can_pack(([left] for left in occupancy.free_shares(machine)), replicas):
                faults.append(Fault("gpu", f"no devices of {machine.name} were found to fit the replacements"))
        self._shift(-1)
        return faults

    def _check_skew(self) -> Iterator[Fault]:
        """Replacements start one by one, the emptiest domain first, so they are judged once all have started."""
        gained: dict[int, Counter[IndexedMachine]] = defaultdict(Counter)
        for at, machine, _ in self.started:
            gained[at][machine] += 1

        def placed(at: int) -> Counter[IndexedMachine]:
            left = {machine: count for machine, count in self._end.placed[at].items() if machine not in self._machines}
            return Counter(left) + gained.get(at, Counter())

        skew = StartSkew(self._index, self._end.on, placed, placed, self._machines)
        for at, targets in gained.items():
            yield from skew.check(at, targets)

    def _shift(self, sign: int) -> None:
        for version, machine, count in self.lost:
            self._occupancy.add(version, machine, -sign * count)
        for workload, machine, devices in self.started:
            self._occupancy.add(workload, machine, sign)
            self._occupancy.take_devices(workload, machine, devices or frozenset(), sign)
