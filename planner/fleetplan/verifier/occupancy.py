"""What every machine and domain holds at one moment, and the rules that hold at every moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from fleetplan.verifier.devices import Devices, device_share, free_shares
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import FleetIndex, IndexedMachine
from fleetplan.verifier.relations import Limit
from fleetplan_models.quantities import show_amount


class Occupancy:
    """The replicas, load, ports and devices of every machine, and the counts of every domain.

    Replicas are counted by version. A workload's position is the number of its current version.
    """

    def __init__(self, index: FleetIndex) -> None:
        self.index = index
        self._versions = index.versions.all
        self._titles = index.relations.titles
        self.tenants: dict[IndexedMachine, dict[int, int]] = defaultdict(dict)
        self.load: dict[IndexedMachine, dict[str, int]] = defaultdict(dict)
        self._free_shares: dict[IndexedMachine, list[int]] = {}
        # By machine, protocol and port: the replicas of each version that bind each address.
        self._ports: dict[tuple[IndexedMachine, str, int], Counter[tuple[int, str | None]]] = defaultdict(Counter)
        # By domain key and value: the replicas of each group, for the groups that have any.
        self._groups: dict[tuple[str, str | None], dict[int, int]] = defaultdict(dict)
        self._weights: dict[tuple[Limit, str | None], int] = defaultdict(int)

    @classmethod
    def of(cls, end: EndState) -> Self:
        occupancy = cls(end.index)
        summed = end.index.plain_daemons if end.index.plain_daemons <= end.sound_daemons else frozenset()
        for machine in end.on if summed else ():
            occupancy.add_overhead(machine)
        for workload, placed in enumerate(end.placed):
            for machine, count in () if workload in summed else placed.items():
                occupancy.add(workload, machine, count)
        for workload, machine, position in end.outdated:
            occupancy.add(workload, machine, -1)
            occupancy.add(end.index.versions.of_outdated[workload][position], machine, 1)
        for workload, replicas in end.devices.items():
            for machine, devices in replicas:
                occupancy.take_devices(workload, machine, devices, 1)
        return occupancy

    def add_overhead(self, machine: IndexedMachine) -> None:
        """Add the plain daemons of a machine that holds nothing yet. They are load, and not among its tenants."""
        self.load[machine] = dict(self.index.overhead(machine)[0])

    def add(self, version: int, machine: IndexedMachine, count: int) -> None:
        """Add replicas, or remove them with a negative count."""
        relations, load, tenants = self.index.relations, self.load[machine], self.tenants[machine]
        held = self._versions[version]
        if total := tenants.pop(version, 0) + count:
            tenants[version] = total
        for resource, amount in held.requests.items():
            load[resource] = load.get(resource, 0) + amount * count
        for port in held.ports:
            binders = self._ports[machine, port.protocol, port.number]
            binders[version, port.address] += count
            if not binders[version, port.address]:
                del binders[version, port.address]
        if version in relations.counted_in:
            self._count(relations.counted_in[version], machine, count)
        for limit, weight in relations.weights.get(version, ()):
            self._weights[limit, machine.resolved.domain(limit.over) if limit.over else ""] += weight * count

    def _count(self, watched: Iterable[tuple[str, int]], machine: IndexedMachine, count: int) -> None:
        last_key, groups = None, dict[int, int]()
        for key, group in watched:
            # They are sorted by key, and a replica may be in hundreds of groups.
            if key != last_key:
                last_key, groups = key, self._groups[key, machine.resolved.domain(key)]
            if total := groups.pop(group, 0) + count:
                groups[group] = total

    def hold(self, version: int, machine: IndexedMachine, resources: Iterable[str], count: int) -> None:
        """Take the transient resources that replicas leave behind, or give them back with a negative count."""
        load, requests = self.load[machine], self._versions[version].requests
        for resource in resources:
            load[resource] = load.get(resource, 0) + requests.get(resource, 0) * count

    def used(self, machine: IndexedMachine, resource: str) -> int:
        """Return what a machine's replicas and its `committed` take of a resource."""
        return self.load[machine].get(resource, 0) + machine.resolved.committed.get(resource, 0)

    def replicas(self, workload: int, machine: IndexedMachine) -> int:
        """Return a workload's replicas on a machine, of whatever version."""
        tenants = self.tenants[machine]
        count = tenants.get(workload, 0)
        for version in self.index.versions.older.get(workload, ()):
            count += tenants.get(version, 0)
        return count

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
            used, most = self.used(machine, resource), room.get(resource, 0)
            if used > most and resource != "gpu":
                message = f"{machine.name} holds {show_amount(resource, used)}, and has room for "
                yield Fault("capacity", message + show_amount(resource, most), None, (machine, resource), used - most)

    def check_devices(self, machine: IndexedMachine, devices: Iterable[int]) -> Iterator[Fault]:
        for device in devices:
            if (left := self.free_shares(machine)[device]) < 0:
                message = f"device {device} of {machine.name} is over by {show_amount('gpu', -left)}"
                yield Fault("gpu", message, None, (machine, device), -left)

    def check_filters(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        for rule in self.index.filters.verdict(workload, machine.kind).failed:
            yield Fault(rule, f"{self._titles[workload]} starts on {machine.name}, which {rule} rules out")

    def check_start(self, workload: int, machine: IndexedMachine) -> Iterator[Fault]:
        """Judge a replica that has just been added, by all that it could have made worse but devices and partners."""
        relations = self.index.relations
        yield from self.check_filters(workload, machine)
        wanted = [resource for resource, amount in self._versions[workload].requests.items() if amount]
        yield from self.check_capacity(machine, wanted, machine.resolved.allocatable)
        yield from self.check_company(workload, machine)
        for key, group in relations.counted_in.get(workload, ()):
            owners = relations.shunned_by.get(group, {}).get(key)
            present = self.groups(key, machine)
            if (
                owners
                and present[group] > relations.fewest_allowed[key, group]
                and machine.resolved.domain(key) is not None
            ):
                for owner in owners.keys() & present.keys():
                    if present[group] > owners[owner]:
                        yield self._too_close(owner, group, key, machine)

    def check_company(self, version: int, machine: IndexedMachine) -> Iterator[Fault]:
        """Judge a replica by the other replicas that its own rules keep away."""
        relations, held = self.index.relations, self._versions[version]
        name, most = self._titles[version], self.index.workloads[held.workload].per_machine
        if most is not None and (count := self.replicas(held.workload, machine)) > most:
            yield Fault("max_per_machine", f"{machine.name} has {count} of {name}, above {most}", name, machine, count)
        if held.ports:
            yield from self._check_ports(version, machine)
        if version in relations.shuns:
            yield from self._check_separations(version, machine)
        if version in relations.weights:
            yield from self._check_limits(version, machine)

    def _check_ports(self, version: int, machine: IndexedMachine) -> Iterator[Fault]:
        for port in self._versions[version].ports:
            for (other, address), count in self._ports[machine, port.protocol, port.number].items():
                rivals = count - 1 if other == version else count
                if rivals and (address == port.address or None in (address, port.address)):
                    first, second = sorted((self._titles[version], self._titles[other]))
                    message = f"{first} and {second} both bind {port.protocol}/{port.number} on {machine.name}"
                    yield Fault("host_ports", message, first, (machine, second, port), rivals)

    def _check_separations(self, version: int, machine: IndexedMachine) -> Iterator[Fault]:
        for key, limits in self.index.relations.shuns[version].items():
            if machine.resolved.domain(key) is None:
                yield self._keyless("separate_from", version, machine, key)
                continue
            present = self.groups(key, machine)
            for group in limits.keys() & present.keys():
                if present[group] > limits[group]:
                    yield self._too_close(version, group, key, machine)

    def _check_limits(self, version: int, machine: IndexedMachine) -> Iterator[Fault]:
        for limit, _ in self.index.relations.weights[version]:
            domain = machine.resolved.domain(limit.over) if limit.over else ""
            if domain is not None and (total := self._weights[limit, domain]) > limit.ceiling:
                where = f" in {limit.over} {domain}" if limit.over else ""
                reached, most = (
                    show_amount(limit.resource, n) if limit.resource else n for n in (total, limit.ceiling)
                )
                message = f"{limit.subject} is at {reached}{where}, above {most}"
                yield Fault(limit.rule, message, None, (limit, domain), total)

    def check_partners(self, version: int, machine: IndexedMachine) -> Iterator[Fault]:
        for key, group in self.index.relations.needs.get(version, ()):
            name, domain = self._titles[version], machine.resolved.domain(key)
            if domain is None:
                yield self._keyless("colocate_with", version, machine, key)
            elif group not in (present := self.groups(key, machine)):
                message = f"{name} is in {key} {domain} without {self._titles[group]}"
                yield Fault("colocate_with", message, name, (key, domain, group), present[version])

    def _keyless(self, rule: str, version: int, machine: IndexedMachine, key: str) -> Fault:
        name, count = self._titles[version], self.tenants[machine][version]
        return Fault(rule, f"{name} is on {machine.name}, which has no {key}", name, (machine, key), count)

    def _too_close(self, version: int, group: int, key: str, machine: IndexedMachine) -> Fault:
        relations, present = self.index.relations, self.groups(key, machine)
        itself = 1 if version in relations.members[group] else 0
        count, most = present[group] - itself, relations.shuns[version][key][group] - itself
        name, domain = self._titles[version], machine.resolved.domain(key)
        message = f"{name} shares {key} {domain} with {count} of {self._titles[group]}, and allows {most}"
        return Fault("separate_from", message, name, (key, domain, group), count * present[version])
