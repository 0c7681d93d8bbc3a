"""The machines' side of the fleet: the nodes, their prices and pools, and what may be bought."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fleetplan.importers.kubernetes.labels import NodeKeys
from fleetplan.importers.kubernetes.nodes.attachments import attach_limits
from fleetplan.importers.kubernetes.nodes.instance_types import NodeTypes
from fleetplan.importers.kubernetes.nodes.node_pools import pool_taints
from fleetplan.importers.kubernetes.nodes.nodes import gpu_resource, machine_of, taints_of
from fleetplan.importers.kubernetes.nodes.offers import asked_labels, describe_as_nodes, without_burstable
from fleetplan.importers.kubernetes.nodes.pools import Pools
from fleetplan.importers.kubernetes.nodes.prices import Prices
from fleetplan.importers.kubernetes.nodes.type_labels import LAUNCHED
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.autoscaling import NodePool
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.pods import PodSpec
from fleetplan.importers.kubernetes.schema.scheduling import Taint
from fleetplan_models.machine import Catalog, Gpus, InstanceType, Machine
from fleetplan_models.pool import Pool


@dataclass
class Inventory:
    """What pods can run on.

    Attributes:
        keys: Which node labels stand for a machine's own fields.
        gpu: The resource that counts whole GPUs on the nodes, if any does.
        taints: Those of the nodes and the pools, by their native names.
        machines: The nodes.
        pools: Their pools, and the NodePools that have no node yet.
        types: What may be bought.
        catalog: The price list that gives just these types, if the fleet can name it in their place.
        currency: That of the prices, if the list tells it.
    """

    keys: NodeKeys
    gpu: str | None
    taints: dict[str, Taint]
    machines: list[Machine]
    pools: list[Pool] = field(default_factory=list)
    types: list[InstanceType] = field(default_factory=list)
    catalog: Catalog | None = None
    currency: str | None = None


def read_inventory(cluster: Cluster, specs: Sequence[PodSpec], catalog: Catalog | None, site: Site) -> Inventory:
    """Return the nodes of the input, and what its pools can buy. With neither, a catalog's types are on offer.

    Args:
        cluster: The input.
        specs: Its pods and templates, which tell the labels that an offer needs.
        catalog: A price list.
        site: Where to report on the price list.
    """
    nodes = list(cluster.of("Node", Node).values())
    inventory = _unpriced(cluster)
    if catalog and not nodes:
        catalog = describe_as_nodes(catalog, specs, site)
    zones = catalog.zones if catalog and catalog.zones else sorted({one.zone for one in inventory.machines if one.zone})
    pools = Pools(cluster, inventory.machines, zones, inventory.gpu)
    inventory.machines = list(map(pools.enrol, inventory.machines))
    if catalog:
        prices, asked = Prices(catalog, nodes), asked_labels(specs)
        known = NodeTypes(prices, inventory.machines, inventory.gpu, asked)
        inventory.currency, inventory.types = prices.currency, pools.stock(known, asked)
        declared = {kind.name: kind for kind in inventory.types}
        inventory.machines = [
            _apart_from_type(machine.model_copy(update=prices.of_node(entry)), declared)
            for entry, machine in zip(nodes, inventory.machines, strict=True)
        ]
        if not nodes and not pools.all:
            _offer_all(inventory, catalog, known, asked)
        elif not pools.all:
            site.note(
                "", "offers nothing, since no node is in a node group or NodePool that says what a new one is like"
            )
    inventory.pools = pools.all
    return inventory


def _unpriced(cluster: Cluster) -> Inventory:
    nodes = list(cluster.of("Node", Node).values())
    keys = NodeKeys({entry.name: entry.body.metadata.labels for entry in nodes})
    gpu, attachable = gpu_resource([entry.body for entry in nodes]), attach_limits(cluster, nodes)
    taints = {name: taint for entry in nodes for name, taint in taints_of(entry.body).items()}
    for pool in cluster.of("NodePool", NodePool).values():
        taints |= pool_taints(pool.body)
    return Inventory(keys, gpu, taints, [machine_of(entry, keys, gpu, attachable[entry.name]) for entry in nodes])


def _apart_from_type(machine: Machine, declared: Mapping[str, InstanceType]) -> Machine:
    """A machine takes what it leaves out from a declared type, so it must say where it differs."""
    kind = declared.get(machine.instance_type or "")
    unpriced = machine.price is None and machine.price_per_month is None
    if (kind and unpriced) or (declared and not machine.allocatable):
        return Machine(**{name: getattr(machine, name) for name in machine.model_fields_set - {"instance_type"}})
    return machine.replace(gpus=Gpus(count=0)) if kind and kind.gpus and not machine.gpus else machine


def _offer_all(inventory: Inventory, catalog: Catalog, known: NodeTypes, asked: Mapping[str, set[str]]) -> None:
    listed = list(known.prices.types.values())
    catalog = without_burstable(catalog, listed, asked)
    inventory.types = [kind for kind in listed if kind.name not in catalog.exclude]
    by_type = [key for key in asked if key.startswith(LAUNCHED)]
    if not by_type:
        inventory.catalog = catalog
        return
    for position, kind in enumerate(inventory.types):
        labels = {key: value for key in by_type if (value := known.labels(kind.name).get(key))}
        inventory.types[position] = kind.replace(labels=kind.labels | labels)
