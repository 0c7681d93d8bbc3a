"""What pods can run on: the nodes of the input, or failing those a catalog's types."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.resolve.machines import MachineResolver
from fleetplan.fleet.resolve.offers import resolve_offers
from fleetplan.importers.kubernetes.labels import NodeKeys
from fleetplan.importers.kubernetes.nodes.nodes import (
    GPU_RESOURCES,
    gpu_resource,
    is_control_plane,
    machine_of,
    taints_of,
)
from fleetplan.importers.kubernetes.reading.cluster import Entry
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.scheduling import Taint, Toleration
from fleetplan.problem.rules.selection import selector_tests
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Catalog, InstanceType
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.workload import Required

_AMD_MODEL = re.compile(r"radeon|instinct|\bmi\d", re.IGNORECASE)


def _offers(types: Sequence[InstanceType]) -> list[ResolvedMachine]:
    shop = Fleet(instance_types=tuple(types))
    return list(resolve_offers(shop, MachineResolver(shop)))


class Machines:
    """The nodes as machines, with the look-ups that translating a pod needs."""

    def __init__(self, nodes: Sequence[Entry[Node]], catalog: Catalog | None) -> None:
        types = expand_catalogs(Fleet(catalogs=(catalog,))).instance_types if catalog else ()
        prices = {kind.name: kind for kind in types} if catalog else None
        gpu = gpu_resource([entry.body for entry in nodes]) if nodes else None
        self.keys = NodeKeys({entry.name: entry.body.metadata.labels for entry in nodes})
        self.declared = [machine_of(entry, self.keys, gpu, prices) for entry in nodes]
        resolver = MachineResolver(Fleet())
        self.nodes = {machine.name: resolver.describe(machine) for machine in self.declared}
        self.workers = {name for name, node in self.nodes.items() if not is_control_plane(node.labels)}
        self.all = list(self.nodes.values()) or _offers(types)
        self.taints = {name: taint for entry in nodes for name, taint in taints_of(entry.body).items()}
        self.soft_taints = [name for name, taint in self.taints.items() if taint.effect == "PreferNoSchedule"]
        # The resources that become `gpu`, each with the models to keep to where several makers' are on offer.
        self.gpus: dict[str, tuple[str, ...]] = {} if nodes else self._models_by_maker()
        if gpu:
            self.gpus[gpu] = ()
        self._tolerated: dict[tuple[Toleration, ...], list[Taint]] = {}
        self._lacking: dict[str, int] = {}
        self._domain_counts: dict[tuple[str, str, bool], int] = {}

    def _models_by_maker(self) -> dict[str, tuple[str, ...]]:
        models = sorted({machine.gpu_model for machine in self.all if machine.gpu_model})
        amd = tuple(model for model in models if _AMD_MODEL.search(model))
        nvidia = tuple(model for model in models if model not in amd)
        return {
            resource: own if len(own) < len(models) else ()
            for resource, own in zip(GPU_RESOURCES, (nvidia, amd), strict=True)
            if own or not models
        }

    @cached_property
    def resources(self) -> set[str]:
        return {resource for machine in self.all for resource in machine.allocatable or ()}

    def tolerated(self, tolerations: tuple[Toleration, ...]) -> list[Taint]:
        if tolerations not in self._tolerated:
            found = [taint for taint in self.taints.values() if any(each.tolerates(taint) for each in tolerations)]
            self._tolerated[tolerations] = found
        return self._tolerated[tolerations]

    def taints_on(self, names: Iterable[str]) -> list[str]:
        return sorted({taint for name in names for taint in self.nodes[name].taints})

    def lacking(self, key: str) -> int:
        """Count the machines that have no value for a key."""
        if key not in self._lacking:
            self._lacking[key] = sum(machine.domain(key) is None for machine in self.all)
        return self._lacking[key]

    def none_has(self, key: str) -> bool:
        return 0 < self.lacking(key) == len(self.all)

    def count_domains(self, required: Required, over: str, *, heed_taints: bool) -> int:
        key = (required.model_dump_json(), over, heed_taints)
        if key not in self._domain_counts:
            machines = self.selected(required, heed_taints=heed_taints)
            self._domain_counts[key] = len({machine.domain(over) for machine in machines})
        return self._domain_counts[key]

    def selected(self, required: Required, *, heed_taints: bool) -> list[ResolvedMachine]:
        """Return what a pod's selectors take: a DaemonSet's nodes, or those that give a spread's domains."""
        tests, tolerated = [test for _, _, test in selector_tests(required)], set(required.tolerates)
        return [
            machine
            for machine in self.all
            if not any(test.mismatch(test.read(machine)) for test in tests)
            and (not heed_taints or tolerated.issuperset(machine.taints))
        ]
