"""What every machine and domain holds at one moment, and the rules that hold at every moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from fleetplan.verifier.devices import Devices, device_share, free_shares
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.filters import CORDON
from fleetplan.verifier.index import Fault, FleetIndex, IndexedMachine
from fleetplan.verifier.relations import Limit
from fleetplan_models.quantities import show_amount


class Occupancy:
    """The replicas, load, ports and devices of every machine, and the counts of every domain."""

    def __init__(self, index: FleetIndex) -> None:
        self.index = index
        self.tenants: dict[IndexedMachine, dict[int, int]] = defaultdict(dict)
        self.load: dict[IndexedMachine, dict[str, int]] = defaultdict(dict)
        self._free_shares: dict[IndexedMachine, list[int]] = {}
        # By machine, protocol and port: the replicas of each workload that bind each address.
        self._ports: dict[tuple[IndexedMachine, str, int], Counter[tuple[int, str | None]]] = defaultdict(Counter)
        # By domain key and value: the replicas of each group, for the groups that have any.
        self._groups: dict[tuple[str, str | None], dict[int, int]] = defaultdict(dict)
        self._weights: dict[tuple[Limit, str | None], int] = defaultdict(int)

    @classmethod
    def of(cls, end: EndState) -> Self:
        occupancy = cls(end.index)
        for workload, placed in enumerate(end.placed):
            for machine, count in placed.items():
                occupancy.add(workload, machine, count)
        for workload, replicas in end.devices.items():
            for machine, devices in replicas:
                occupancy.take_devices(workload, machine, devices, 1)
        return occupancy

    def add(
        self, workload: int, machine: IndexedMachine, count: int, requests: Mapping[str, int] | None = None
    ) -> None:
        """Add replicas, or remove them with a negative count. `requests` stands in for the workload's own."""
        index, load, tenants = self.index, self.load[machine], self.tenants[machine]
        if total := tenants.pop(workload, 0) + count:
            tenants[workload] = total
        for resource, amount in (index.workloads[workload].requests if requests is None else requests).items():
            load[resource] = load.get(resource, 0) + amount * count
        for port in index.ports[workload]:
            binders = self._ports[machine, port.protocol, port.number]
            binders[workload, port.address] += count
            if not binders[workload, port.address]:
                del binders[workload, port.address]
        for key, group in index.relations.counted_in.get(workload, ()):
            groups = self._groups[key, machine.resolved.domain(key)]
            if total := groups.pop(group, 0) + count:
                groups[group] = total
        for limit, weight in index.relations.weights.get(workload, ()):
            self._weights[limit, machine.resolved.domain(limit.over) if limit.over else ""] += weight * count

    def free_shares(self, machine: IndexedMachine) -> list[int]:
        if machine not in self._free_shares:
            self._free_shares[machine] = free_shares(machine.resolved)
        return self._free_shares[machine]

    def take_devices(self, workload: int, machine: IndexedMachine, devices: Devices, count: int) -> None:
        for device in devices:
            self.free_shares(machine)[device] -= device_share(self.index.gpu[workload]) * count

    def groups(self, key: str, machine: IndexedMachine) -> Mapping[int, int]:
        """Return the replicas of each group in a machine's domain."""
        return self._groups[key, machine.resolved.domain(key)]

    def check_capacity(
        self, machine: IndexedMachine, resources: Iterable[str], room: Mapping[str, int] | None
    ) -> Iterator[Fault]:
        if room is None:
            return
        for resource in resources:
            used = self.load[machine].get(resource, 0) + machine.resolved.committed.get(resource, 0)
            if resource != "gpu" and used > (most := room.get(resource, 0)):
                held, limit = show_amount(resource, used), show_amount(resource, most)
                yield "capacity", f"{machine.name} holds {held}, and has room for {limit}"

    def check_devices(self, machine: IndexedMachine, devices: Iterable[int]) -> Iterator[Fault]:
        for device in devices:
            if (left := self.free_shares(machine)[device]) < 0:
                yield "gpu", f"device {device} of {machine.name} is over by {show_amount('gpu', -left)}"

    def check_filters(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        for rule in self.index.filters.failed(workload, machine.kind):
            rule = "taints" if rule == CORDON else rule
            yield rule, f"{self.index.workloads[workload].name} starts on {machine.name}, which {rule} rules out"

    def check_start(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        """Judge a replica that has just been added, by all that it could have made worse but devices and partners."""
        index, resolved = self.index, self.index.workloads[workload]
        yield from self.check_filters(workload, machine)
        wanted = [resource for resource, amount in resolved.requests.items() if amount]
        yield from self.check_capacity(machine, wanted, machine.resolved.allocatable)
        yield from self.check_company(workload, machine)
        for key, group in index.relations.counted_in.get(workload, ()):
            if (owners := index.relations.shunned_by.get(group, {}).get(key)) and machine.resolved.domain(
                key
            ) is not None:
                present = self.groups(key, machine)
                for owner in owners.keys() & present.keys():
                    if present[group] > owners[owner]:
                        yield self._too_close(owner, group, key, machine)

    def check_company(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        """Judge a replica by the other replicas that its own rules keep away."""
        resolved = self.index.workloads[workload]
        if resolved.per_machine is not None and (count := self.tenants[machine][workload]) > resolved.per_machine:
            yield "max_per_machine", f"{machine.name} has {count} of {resolved.name}, above {resolved.per_machine}"
        yield from self._check_ports(workload, machine)
        yield from self._check_separations(workload, machine)
        yield from self._check_limits(workload, machine)

    def _check_ports(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        index, resolved = self.index, self.index.workloads[workload]
        for port in index.ports[workload]:
            for (other, address), count in self._ports[machine, port.protocol, port.number].items():
                if count > (other == workload) and (address == port.address or None in (address, port.address)):
                    pair = " and ".join(sorted((resolved.name, index.workloads[other].name)))
                    yield "host_ports", f"{pair} both bind {port.protocol}/{port.number} on {machine.name}"

    def _check_separations(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        index, resolved = self.index, self.index.workloads[workload]
        for key, limits in index.relations.shuns.get(workload, {}).items():
            if machine.resolved.domain(key) is None:
                yield "separate_from", f"{resolved.name} is on {machine.name}, which has no {key}"
                continue
            present = self.groups(key, machine)
            for group in limits.keys() & present.keys():
                if present[group] > limits[group]:
                    yield self._too_close(workload, group, key, machine)

    def _check_limits(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        for limit, _ in self.index.relations.weights.get(workload, ()):
            domain = machine.resolved.domain(limit.over) if limit.over else ""
            if domain is not None and (total := self._weights[limit, domain]) > limit.ceiling:
                where = f" in {limit.over} {domain}" if limit.over else ""
                yield limit.rule, f"{limit.subject} is at {total}{where}, above {limit.ceiling}"

    def check_partners(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        for key, group in self.index.relations.needs.get(workload, ()):
            name, partner = self.index.workloads[workload].name, self.index.relations.titles[group]
            if machine.resolved.domain(key) is None:
                yield "colocate_with", f"{name} is on {machine.name}, which has no {key}"
            elif group not in self.groups(key, machine):
                yield "colocate_with", f"{name} is in {key} {machine.resolved.domain(key)} without {partner}"

    def _too_close(self, workload: int, group: int, key: str, machine: IndexedMachine) -> Fault:
        relations = self.index.relations
        itself = workload in relations.members[group]
        count, most = self.groups(key, machine)[group] - itself, relations.shuns[workload][key][group] - itself
        shared = f"shares {key} {machine.resolved.domain(key)} with {count} of {relations.titles[group]}"
        return "separate_from", f"{relations.titles[workload]} {shared}, and allows {most}"
