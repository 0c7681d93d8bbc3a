"""`survive`: lose each domain in turn, start the plan's replacements, and judge the result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import IndexedMachine
from fleetplan.verifier.occupancy import Occupancy
from fleetplan.verifier.replacements import Replacements
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedMachine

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
        self._whole, self._index, self._occupancy = whole, whole.end.index, occupancy
        self._key, self._domain = key, machines[0].resolved.domain(key)
        self._machines = machines
        self._replacements = Replacements(whole.end, occupancy, machines)

    def check(self, plan: Plan, name: str) -> Iterator[Fault]:
        yield from (Fault("survive", message) for message in self._replacements.read(plan, name))
        lost: Counter[int] = Counter()
        for version, _, count in self._replacements.lost:
            lost[self._index.versions.all[version].workload] += count
        gained = Counter(at for at, _, _ in self._replacements.started)
        for at in lost | gained:
            yield from self._check_workload(at, lost[at], gained[at])
        yield from self._check_sets(lost, gained)
        yield from self._check_voters()
        yield from self._check_spares()
        for fault in self._replacements.check_starts():
            yield Fault("survive", f"{fault.message} ({fault.rule})")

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
        for at, machine, _ in self._replacements.started:
            if machine.resolved.market == "spot" and machine.resolved.releasable:
                tenants = (version for version, count in self._occupancy.tenants[machine].items() if count)
                stands_by = all(index.workloads[index.versions.all[version].workload].daemon for version in tenants)
                if stands_by and self._whole.can_avoid_spot(at):
                    name = index.workloads[at].name
                    yield Fault("survive", f"{name} is replaced on {machine.name}, a spot machine that only stands by")
