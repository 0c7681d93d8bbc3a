"""What is worked out once per fleet, whatever the plan."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.verifier.filters import CORDON, Filters
from fleetplan.verifier.relations import Relations
from fleetplan_models.fleet import Fleet
from fleetplan_models.ports import parse_port
from fleetplan_models.resolved import ResolvedMachine

# A rule's name, and what breaks it.
Fault = tuple[str, str]


@dataclass(frozen=True, slots=True, eq=False)
class IndexedMachine:
    """A declared or bought machine, with its class under the filters."""

    name: str
    resolved: ResolvedMachine
    kind: int


class FleetIndex:
    """A resolved fleet with its machines, offers, daemons and relations ready to be looked up."""

    def __init__(self, fleet: ResolvedFleet) -> None:
        self.fleet = fleet
        self.policy = fleet.spec.policy
        self.workloads = fleet.workloads
        self.filters = Filters(fleet)
        self.relations = Relations(fleet)
        self.machines = {one.name: IndexedMachine(one.name, one, self.filters.classify(one)) for one in fleet.machines}
        self.offers = {(offer.instance_type, offer.zone, offer.market): offer for offer in fleet.offers}
        self.daemons = [at for at, workload in enumerate(fleet.workloads) if workload.daemon]
        self.gpu = [workload.requests.get("gpu", 0) for workload in fleet.workloads]
        self.ports = [tuple(dict.fromkeys(map(parse_port, one.spec.host_ports))) for one in fleet.workloads]
        self.running = [Counter(map(self.machines.__getitem__, one.spec.running)) for one in fleet.workloads]
        self._classes_by_domain: dict[str, dict[str, set[int]]] = {}
        self._domains: dict[tuple[int, str, bool], frozenset[str]] = {}
        self._machine_names: dict[tuple[int, ...], frozenset[str]] = {}

    def daemons_on(self, machine: IndexedMachine) -> list[int]:
        return [daemon for daemon in self.daemons if not self.filters.failed(daemon, machine.kind)]

    def admits(self, workload: int, kind: int, count_tainted: bool) -> bool:
        """Whether a class of machine gives a workload's spread its domains."""
        failed = self.filters.failed(workload, kind)
        return not failed or (count_tainted and failed in (("taints",), (CORDON,)))

    def domains(self, workload: int, key: str, count_tainted: bool) -> frozenset[str]:
        """Return the values of a key on the declared machines and offers that pass a workload's filters."""
        question = (self.filters.workload_class[workload], key, count_tainted)
        if question in self._domains:
            return self._domains[question]
        if key == "machine":
            kinds = tuple(kind for kind in self._names_by_class if self.admits(workload, kind, count_tainted))
            if kinds not in self._machine_names:
                self._machine_names[kinds] = frozenset(name for kind in kinds for name in self._names_by_class[kind])
            found = self._machine_names[kinds]
        else:
            found = frozenset(
                value
                for value, classes in self._classes(key).items()
                if any(self.admits(workload, kind, count_tainted) for kind in classes)
            )
        self._domains[question] = found
        return found

    @cached_property
    def _names_by_class(self) -> dict[int, list[str]]:
        names = defaultdict(list)
        for machine in self.machines.values():
            names[machine.kind].append(machine.name)
        return names

    def _classes(self, key: str) -> dict[str, set[int]]:
        if key not in self._classes_by_domain:
            classes = self._classes_by_domain[key] = defaultdict(set)
            for machine in self.fleet.candidates:
                if (value := machine.domain(key)) is not None:
                    classes[value].add(self.filters.classify(machine))
        return self._classes_by_domain[key]


def index_fleet(fleet: Fleet) -> FleetIndex:
    # The user's own rules may read a store that has changed since the last call.
    return _index(fleet) if fleet.rules else _remembered_index(fleet)


def _index(fleet: Fleet) -> FleetIndex:
    return FleetIndex(resolve_fleet(fleet))


_remembered_index = per_object(_index)
