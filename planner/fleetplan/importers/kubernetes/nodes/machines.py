"""The look-ups that translating a pod needs, over the nodes of the input or failing those what may be bought."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from fleetplan.fleet.resolve.machines import MachineResolver
from fleetplan.fleet.resolve.offers import resolve_offers
from fleetplan.importers.kubernetes.nodes.inventory import Inventory
from fleetplan.importers.kubernetes.nodes.nodes import GPU_RESOURCES, hard_taints, is_control_plane, soft_taint_labels
from fleetplan.importers.kubernetes.nodes.type_labels import gpu_maker
from fleetplan.importers.kubernetes.schema.scheduling import Taint, Toleration
from fleetplan.problem.rules.selection import selector_tests
from fleetplan_models.fleet import Fleet
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.workload import Required


def admitted(
    required: Required, machines: Iterable[ResolvedMachine], *, heed_taints: bool
) -> Iterator[ResolvedMachine]:
    """Yield the machines that a pod's selectors take."""
    tests, tolerated = [test for _, _, test in selector_tests(required)], set(required.tolerates)
    for machine in machines:
        if heed_taints and not tolerated.issuperset(machine.taints):
            continue
        if not any(test.mismatch(test.read(machine)) for test in tests):
            yield machine


class Machines:
    """An inventory as rules see it."""

    def __init__(self, inventory: Inventory) -> None:
        shop = Fleet(instance_types=tuple(inventory.types), pools=tuple(inventory.pools))
        resolver = MachineResolver(shop)
        self.keys, self.taints = inventory.keys, inventory.taints
        self.nodes = {machine.name: resolver.describe(machine) for machine in inventory.machines}
        self.down = {name for name, node in self.nodes.items() if node.down}
        self.workers = {name for name, node in self.nodes.items() if not is_control_plane(node.labels)} - self.down
        self._offers = list(resolve_offers(shop, resolver))
        self.all = list(self.nodes.values()) or self._offers
        self.hard_taints = tuple(hard_taints(self.taints))
        self.soft_taints = list(soft_taint_labels(self.taints))
        # The resources that become `gpu`, each with the models to keep to where several makers' are on offer.
        self.gpus: dict[str, tuple[str, ...]] = {} if self.nodes else self._models_by_maker()
        if self.nodes and inventory.gpu:
            self.gpus[inventory.gpu] = ()
        self._tolerated: dict[tuple[Toleration, ...], list[Taint]] = {}
        self._lacking: dict[str, int] = {}
        self._selected: dict[tuple[str, bool], list[ResolvedMachine]] = {}
        self._only_spot: dict[str, bool] = {}

    def _models_by_maker(self) -> dict[str, tuple[str, ...]]:
        models = sorted({machine.gpu_model for machine in self.all if machine.gpu_model})
        made = {name: tuple(one for one in models if name == f"{gpu_maker(one)}.com/gpu") for name in GPU_RESOURCES}
        return {name: own if len(own) < len(models) else () for name, own in made.items() if own or not models}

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

    def selected(self, required: Required, *, heed_taints: bool) -> list[ResolvedMachine]:
        """Return what a pod's selectors take: a DaemonSet's nodes, or those that give a spread's domains."""
        key = (required.model_dump_json(), heed_taints)
        if key not in self._selected:
            self._selected[key] = list(admitted(required, self.all, heed_taints=heed_taints))
        return self._selected[key]

    @cached_property
    def _by_market(self) -> dict[str, list[ResolvedMachine]]:
        markets: dict[str, list[ResolvedMachine]] = {"on-demand": [], "spot": []}
        for machine in (*self.nodes.values(), *self._offers):
            markets[machine.market].append(machine)
        return markets

    @property
    def has_spot(self) -> bool:
        return bool(self._by_market["spot"])

    def admits_only_spot(self, required: Required) -> bool:
        """Whether some node or offer would take a pod, and all that would are spot."""
        key = required.model_dump_json()
        if key not in self._only_spot:
            taken = {
                market: any(admitted(required, some, heed_taints=True)) for market, some in self._by_market.items()
            }
            self._only_spot[key] = taken["spot"] and not taken["on-demand"]
        return self._only_spot[key]
