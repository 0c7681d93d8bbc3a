"""The cluster's pools, and the instance types that they put on offer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from fleetplan.fleet.resolve.machines import list_price
from fleetplan.importers.kubernetes.labels import KARPENTER_POOLS, NODE_POOL, OS, PoolLabel, pool_of
from fleetplan.importers.kubernetes.nodes.instance_types import NodeTypes
from fleetplan.importers.kubernetes.nodes.node_groups import node_group
from fleetplan.importers.kubernetes.nodes.node_pools import Launcher, is_frozen
from fleetplan.importers.kubernetes.nodes.type_labels import LAUNCHED
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.schema.autoscaling import NodePool
from fleetplan.importers.kubernetes.schema.controllers import Controller
from fleetplan_models.machine import InstanceType, Machine
from fleetplan_models.pool import Pool

_AUTOSCALER = "cluster-autoscaler"


class Pools:
    """The NodePools of the input, and the groups that its nodes' labels name."""

    def __init__(self, cluster: Cluster, machines: Sequence[Machine], zones: Sequence[str], gpu: str | None) -> None:
        """Find the pools.

        Args:
            cluster: The input.
            machines: Its nodes.
            zones: Those that a NodePool can launch in.
            gpu: The resource that counts whole GPUs, if any does.
        """
        members: dict[PoolLabel, list[Machine]] = defaultdict(list)
        for machine in machines:
            if label := pool_of(machine.labels):
                members[label].append(machine)
        entries = {PoolLabel(NODE_POOL, entry.name): entry for entry in cluster.of("NodePool", NodePool).values()}
        self._frozen = {label for label, entry in entries.items() if is_frozen(entry.body)}
        self._launchers = {label: Launcher(entry, members.pop(label, []), machines) for label, entry in entries.items()}
        self._pools = {label: launcher.pool(zones, gpu) for label, launcher in self._launchers.items()}
        autoscaled = any(_AUTOSCALER in name for _, name in cluster.of("Deployment", Controller))
        for label, nodes in members.items():
            taken = any(pool.name == label.name for pool in self._pools.values())
            name = f"{label.name}@{label.key}" if taken else label.name
            pool = node_group(name, label, nodes, _AUTOSCALER if autoscaled else None)
            self._pools[label] = pool if zones else pool.replace(zones=None)

    @property
    def all(self) -> list[Pool]:
        return list(self._pools.values())

    def enrol(self, machine: Machine) -> Machine:
        """Return a node with its pool."""
        label = pool_of(machine.labels)
        if label is None:
            return machine
        keep = {"keep": True} if label in self._frozen else {}
        return machine.model_copy(update={"pool": self._pools[label].name, **keep})

    def stock(self, known: NodeTypes, asked: Mapping[str, set[str]]) -> list[InstanceType]:
        """Give each pool the types of a price list that it can buy, and return all those types.

        Args:
            known: The list's types.
            asked: The node labels that pods read, with the values that they ask for.
        """
        wanted = {label: self._wanted(label, known, asked) for label in self._pools}
        zones: dict[str, set[str | None]] = defaultdict(set)
        for label, names in wanted.items():
            own = self._pools[label].zones
            for name in names:
                zones[name].update([None] if own is None else own)
        described = (known.describe(name, sorted(places, key=str)) for name, places in zones.items())
        types = {kind.name: kind for kind in described if kind}
        # Pools share their types, so the labels that only Karpenter sets are blanked in the others.
        blanks = {key: "" for kind in types.values() for key in kind.labels if key.startswith(LAUNCHED)}
        for label, names in wanted.items():
            pool = self._pools[label]
            labels = pool.labels if label.key in KARPENTER_POOLS else blanks | pool.labels
            self._pools[label] = pool.replace(types=[name for name in names if name in types], labels=labels)
        return list(types.values())

    def _wanted(self, label: PoolLabel, known: NodeTypes, asked: Mapping[str, set[str]]) -> list[str]:
        pool = self._pools[label]
        if pool.labels.get(OS[0], known.prices.system) != known.prices.system:
            return []
        names = self._launchers[label].types(known, asked) if label in self._launchers else pool.types or ()
        return [name for name in names if name in known.prices.types and _is_sold(known.prices.types[name], pool)]


def _is_sold(kind: InstanceType, pool: Pool) -> bool:
    """Whether the list has a price for a type in some market of a pool."""
    return any(
        list_price(kind, zone, market) is not None for zone in kind.sold_in or (None,) for market in pool.markets or ()
    )
