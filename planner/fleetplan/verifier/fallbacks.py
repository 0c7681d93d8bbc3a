"""`survive`: lose each domain in turn, start the plan's replacements, and judge the result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fleetplan.verifier.devices import Devices, can_pack, device_fault
from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.spread import StartSkew
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedMachine

# A workload, a machine, and the replica's devices if the plan gives them.
Replacement = tuple[int, IndexedMachine, Devices | None]
_SMALLEST_QUORUM = 3
# The subject of a fault that is a loss not survived, as against a fallback that makes no sense.
UNSURVIVED = "unsurvived"


def check_fallbacks(end: EndState, plan: Plan, occupancy: Occupancy) -> Iterator[Fault]:
    """Yield each way in which an end state, with the plan's fallbacks, fails to survive the loss of one domain."""
    policy = end.index.policy
    if not policy.survive_keys:
        return
    whole = _Whole(end)
    for workload, count in zip(end.index.workloads, whole.counts, strict=True):
        if end.on and workload.spec.essential and workload.spec.quorum and workload.high and not count:
            message = f"{workload.name} has no replicas, and so no majority to keep"
            yield Fault("survive", message, workload.name, UNSURVIVED)
    for key in policy.survive_keys:
        yield from _check_key(whole, plan, occupancy, key)


def _check_key(whole: "_Whole", plan: Plan, occupancy: Occupancy, key: str) -> Iterator[Fault]:
    policy = whole.end.index.policy
    domains: dict[str | None, list[IndexedMachine]] = defaultdict(list)
    for machine in whole.end.on:
        domains[machine.resolved.domain(key)].append(machine)
    if len(policy.survive_keys) == 1:
        yield from (Fault("survive", f"{machine.name} has no {key}") for machine in domains.get(None, ()))
    for domain in filter(None, domains):
        for fault in _Loss(whole, occupancy, key, domains[domain]).check(plan, policy.loss_name(key, domain)):
            yield fault._replace(message=f"after losing {key} {domain}: {fault.message}")


class _Whole:
    """What every loss is measured against."""

    def __init__(self, end: EndState) -> None:
        self.end = end
        self.counts = [end.count(at) for at in range(len(end.placed))]
        voters = (machine for machine in end.index.fleet.machines if machine.voter)
        self.voters = Counter(machine.sovereign_group for machine in voters)
        positions = end.index.fleet.workload_index
        self.set_of = {positions[name]: group for group in end.index.fleet.spec.sets for name in group.workloads}
        self._homes: dict[int, list[ResolvedMachine]] = {}
        self._domains: dict[tuple[int, str], set[str]] = {}

    def _homes_of(self, at: int) -> list[ResolvedMachine]:
        """Return the machines and offers that a workload could run on."""
        filters, candidates = self.end.index.filters, self.end.index.fleet.candidates
        if (kind := filters.workload_class[at]) not in self._homes:
            self._homes[kind] = [one for one in candidates if not filters.verdict(at, filters.classify(one)).barred]
        return self._homes[kind]

    def is_confined(self, at: int, key: str, domain: str | None) -> bool:
        """Whether a workload could never run outside one domain, whatever were bought."""
        question = (self.end.index.filters.workload_class[at], key)
        if question not in self._domains:
            self._domains[question] = {machine.domain(key) or "" for machine in self._homes_of(at)}
        return self._domains[question] <= {domain}

    def can_avoid_spot(self, at: int) -> bool:
        """Whether a workload could run on some machine or offer that is not spot."""
        return any(machine.market != "spot" for machine in self._homes_of(at))


class _Loss:
    """The loss of one domain's machines, with the replacements that the plan gives for it."""

    def __init__(self, whole: _Whole, occupancy: Occupancy, key: str, machines: Sequence[IndexedMachine]) -> None:
        self._whole, self._end, self._index, self._occupancy = whole, whole.end, whole.end.index, occupancy
        self._key, self._domain = key, machines[0].resolved.domain(key)
        self._machines = set(machines)
        self._lost = [
            (version, machine, count) for machine in machines for version, count in occupancy.tenants[machine].items()
        ]
        self._replacements: list[Replacement] = []

    def check(self, plan: Plan, name: str) -> Iterator[Fault]:
        named, devices = (plan.fallbacks or {}).get(name, {}), (plan.fallback_devices or {}).get(name, {})
        yield from (Fault("survive", message) for message in self.read(named, devices))
        lost: Counter[int] = Counter()
        for version, _, count in self._lost:
            lost[self._index.versions.all[version].workload] += count
        gained = Counter(at for at, _, _ in self._replacements)
        for at in lost | gained:
            yield from self._check_workload(at, lost[at], gained[at])
        yield from self._check_sets(lost, gained)
        yield from self._check_voters()
        yield from self._check_spares()
        for fault in self._check_starts():
            yield Fault("survive", f"{fault.message} ({fault.rule})")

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

    def _check_workload(self, at: int, lost: int, gained: int) -> Iterator[Fault]:
        workload, count = self._index.workloads[at], self._whole.counts[at]
        name, left = workload.name, count - lost
        if gained and left + gained > workload.high:
            yield Fault("survive", f"{name} would have {left + gained} replicas, above {workload.high}")
        if workload.daemon or not workload.spec.essential:
            return
        if workload.spec.quorum and lost and 2 * left <= count:
            yield Fault("survive", f"{name} keeps {left} of {count} replicas, which is no majority", name, UNSURVIVED)
        if workload.spec.on_failure == "replace" and left + gained < workload.low and not self._waits(at):
            message = f"{name} regains only {left + gained} of {workload.low} replicas"
            yield Fault("survive", message, name, UNSURVIVED)

    def _waits(self, at: int) -> bool:
        """A member of a set that is bound to the lost domain waits for it, while the other members serve."""
        return at in self._whole.set_of and self._whole.is_confined(at, self._key, self._domain)

    def _check_sets(self, lost: Counter[int], gained: Counter[int]) -> Iterator[Fault]:
        index, set_of = self._index, self._whole.set_of
        hit = {set_of[at].name: at for at in lost if at in set_of and index.workloads[at].spec.essential}
        for name, member in hit.items():
            group, workload = set_of[member], index.workloads[member].name
            members = {index.fleet.workload_index[each] for each in group.workloads}
            count = sum(self._whole.counts[at] for at in members)
            left = count - sum(lost[at] for at in members)
            if group.quorum and 2 * left <= count:
                message = f"the set {name} keeps {left} of {count} replicas, which is no majority"
                yield Fault("survive", message, workload, UNSURVIVED)
            elif not left and not any(gained[at] for at in members) and self._waits(member):
                yield Fault("survive", f"the set {name} has no replica left", workload, UNSURVIVED)

    def _check_voters(self) -> Iterator[Fault]:
        lost = Counter(machine.resolved.sovereign_group for machine in self._machines if machine.resolved.voter)
        for group in sorted(filter(None, lost)):
            size = self._whole.voters[group]
            if size >= _SMALLEST_QUORUM and 2 * (left := size - lost[group]) <= size:
                message = f"the group {group} keeps {left} of {size} voters, which is no majority"
                yield Fault("survive", message, None, UNSURVIVED)

    def _check_spares(self) -> Iterator[Fault]:
        """A spot machine may be taken back just when it is needed, so it is no spare."""
        index = self._index
        for at, machine, _ in self._replacements:
            if machine.resolved.market == "spot" and machine.resolved.releasable:
                tenants = (version for version, count in self._occupancy.tenants[machine].items() if count)
                stands_by = all(index.workloads[index.versions.all[version].workload].daemon for version in tenants)
                if stands_by and self._whole.can_avoid_spot(at):
                    name = index.workloads[at].name
                    yield Fault("survive", f"{name} is replaced on {machine.name}, a spot machine that only stands by")

    def _check_starts(self) -> list[Fault]:
        if not self._replacements:
            return []
        occupancy = self._occupancy
        faults = list(self._check_skew())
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
                faults.append(Fault("gpu", f"no devices of {machine.name} were found to fit the replacements"))
        self._shift(-1)
        return faults

    def _check_skew(self) -> Iterator[Fault]:
        """Replacements start one by one, the emptiest domain first, so they are judged once all have started."""
        gained: dict[int, Counter[IndexedMachine]] = defaultdict(Counter)
        for at, machine, _ in self._replacements:
            gained[at][machine] += 1

        def placed(at: int) -> Counter[IndexedMachine]:
            left = {machine: count for machine, count in self._end.placed[at].items() if machine not in self._machines}
            return Counter(left) + gained.get(at, Counter())

        skew = StartSkew(self._index, self._end.on, placed, placed, self._machines)
        for at, targets in gained.items():
            yield from skew.check(at, targets)

    def _shift(self, sign: int) -> None:
        for version, machine, count in self._lost:
            self._occupancy.add(version, machine, -sign * count)
        for workload, machine, devices in self._replacements:
            self._occupancy.add(workload, machine, sign)
            self._occupancy.take_devices(workload, machine, devices or frozenset(), sign)
