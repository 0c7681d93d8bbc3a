"""What is worked out once per fleet, whatever the plan."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.verifier.filters import Filters
from fleetplan.verifier.relations import Relations
from fleetplan.verifier.versions import Versions
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload


@dataclass(frozen=True, slots=True, eq=False)
class IndexedMachine:
    """A declared or bought machine, with its class under the filters."""

    name: str
    resolved: ResolvedMachine
    kind: int


class FleetIndex:
    """A resolved fleet with its machines, offers, daemons and relations ready to be looked up."""

    def __init__(self, fleet: ResolvedFleet, drained: frozenset[str] = frozenset()) -> None:
        self.fleet = fleet
        self.policy = fleet.spec.policy
        self.workloads = fleet.workloads
        self.filters = Filters(fleet, drained)
        self.versions = Versions(fleet)
        self.relations = Relations(fleet, self.versions)
        self.machines = {one.name: IndexedMachine(one.name, one, self.filters.classify(one)) for one in fleet.machines}
        self.offers = {(offer.instance_type, offer.zone, offer.market, offer.pool): offer for offer in fleet.offers}
        self.daemons = [at for at, workload in enumerate(fleet.workloads) if workload.daemon]
        self.gpu = [workload.requests.get("gpu", 0) for workload in fleet.workloads]
        self.running = [Counter(map(self.machines.__getitem__, one.spec.running)) for one in fleet.workloads]
        self._classes_by_domain: dict[str, dict[str, set[int]]] = {}
        self._domains: dict[tuple[int, str, bool], frozenset[str]] = {}
        self._daemons_by_class: dict[int, list[int]] = {}
        self._binders = Counter((port.protocol, port.number) for each in self.versions.all for port in each.ports)
        # Most daemons only take room, so those are added up once for each class of machine.
        self.plain_daemons = frozenset(filter(self._only_takes_room, self.daemons))
        self._overheads: dict[int, tuple[dict[str, int], list[int]]] = {}

    def _only_takes_room(self, daemon: int) -> bool:
        counted = daemon in self.relations.counted_in or daemon in self.relations.weights
        contested = any(self._binders[port.protocol, port.number] > 1 for port in self.versions.all[daemon].ports)
        return not (counted or contested or self.gpu[daemon] or self.workloads[daemon].per_machine == 0)

    def overhead(self, machine: IndexedMachine) -> tuple[dict[str, int], list[int]]:
        """Return what a machine's plain daemons take together, and its other daemons."""
        if machine.kind not in self._overheads:
            load: Counter[str] = Counter()
            for daemon in self.plain_daemons.intersection(self.daemons_on(machine)):
                load.update(self.workloads[daemon].requests)
            others = [daemon for daemon in self.daemons_on(machine) if daemon not in self.plain_daemons]
            self._overheads[machine.kind] = dict(load), others
        return self._overheads[machine.kind]

    def daemons_on(self, machine: IndexedMachine) -> list[int]:
        """Return the daemons that run on a machine while it is on."""
        if machine.kind not in self._daemons_by_class:
            passing = [daemon for daemon in self.daemons if not self.filters.verdict(daemon, machine.kind).failed]
            self._daemons_by_class[machine.kind] = passing
        return self._daemons_by_class[machine.kind]

    def alive(self, workload: int) -> dict[IndexedMachine, int]:
        """Return a workload's running replicas, but for those on machines that are down."""
        return {machine: count for machine, count in self.running[workload].items() if not machine.resolved.down}

    def gives_domain(self, workload: int, kind: int, count_tainted: bool) -> bool:
        """Whether a class of machine gives a workload's spread its domains."""
        return self.filters.verdict(workload, kind).gives_domain[count_tainted]

    def domains(self, workload: int, key: str, count_tainted: bool) -> frozenset[str]:
        """Return the values of a key on the declared machines and offers that give a workload's spread its domains."""
        question = (self.filters.workload_class[workload], key, count_tainted)
        if question not in self._domains:
            self._domains[question] = frozenset(
                value
                for value, classes in self.classes_by_domain(key).items()
                if any(self.gives_domain(workload, kind, count_tainted) for kind in classes)
            )
        return self._domains[question]

    def classes_by_domain(self, key: str) -> dict[str, set[int]]:
        """Return the classes of the declared machines and offers in each domain. An offer's `machine` is empty."""
        if key not in self._classes_by_domain:
            classes = self._classes_by_domain[key] = defaultdict(set)
            for machine in self.fleet.candidates:
                if (value := machine.domain(key)) is not None:
                    classes[value].add(self.filters.classify(machine))
        return self._classes_by_domain[key]


def index_fleet(fleet: Fleet) -> FleetIndex:
    """Return the index of a fleet as it is declared."""
    # The user's own rules may read a store that has changed since the last call.
    return _index(fleet) if fleet.rules else _remembered_index(fleet)


def index_for(fleet: Fleet, plan: Plan) -> FleetIndex:
    """Return the index of a fleet under what a plan was asked: to drain, to migrate, or to leave replicas out."""
    drained = frozenset(plan.job.machines if plan.job and plan.job.kind == "drain" else ())
    if not (drained or plan.migration or plan.left_out):
        return index_fleet(fleet)
    resolved = resolve_fleet(fleet)
    workloads = tuple(_as_asked(workload, plan) for workload in resolved.workloads)
    return FleetIndex(replace(resolved, workloads=workloads), drained)


def _as_asked(workload: ResolvedWorkload, plan: Plan) -> ResolvedWorkload:
    # A migrating appliance is movable, unless it says otherwise itself.
    if plan.migration and plan.migration.workload == workload.name and workload.spec.movable is None:
        workload = replace(workload, movable=True)
    # A plan is excused only what it lists and really lacks, so to list a replica that it places lifts no rule.
    lacking = min(plan.left_out.get(workload.name, 0), workload.low - len(plan.placement.get(workload.name, ())))
    if plan.status == "partial" and lacking > 0:
        workload = replace(workload, low=workload.low - lacking)
        if not workload.low:
            # Left out whole, it has no domains to fill and no majority to keep.
            spread = tuple(each for each in workload.spec.spread if each.soft or not each.min_domains)
            workload = replace(workload, spec=workload.spec.model_copy(update={"spread": spread, "essential": False}))
    return workload


def _index(fleet: Fleet) -> FleetIndex:
    return FleetIndex(resolve_fleet(fleet))


_remembered_index = per_object(_index)
