"""Nodes as machines."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from fleetplan.importers.kubernetes.labels import (
    ARCH,
    HOSTNAME,
    INSTANCE_TYPE,
    REGION,
    ZONE,
    NodeKeys,
    first_of,
    native_label,
)
from fleetplan.importers.kubernetes.quantities import HUGE_PAGES, NATIVE_NAMES, spelled, whole_units
from fleetplan.importers.kubernetes.reading.cluster import Entry
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.scheduling import Taint
from fleetplan_models.limits import MAX_GPUS, MAX_QUANTITY
from fleetplan_models.machine import InstanceType, Machine
from fleetplan_models.quantities import Quantity

# The resources that count whole GPUs, each with the label that gives their model.
GPU_RESOURCES = {"nvidia.com/gpu": "nvidia.com/gpu.product", "amd.com/gpu": "amd.com/gpu.product-name"}
CORDON = "node.kubernetes.io/unschedulable"
_KUBELET_MAX_PODS = 110
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_KEEP = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt")
_SPOT = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}


def is_control_plane(labels: Mapping[str, str]) -> bool:
    return any(role in labels for role in _CONTROL_PLANE)


def taints_of(node: Node) -> dict[str, Taint]:
    """Return a node's taints by their native names, its cordon among them."""
    cordon = [Taint(key=CORDON, effect="NoSchedule")] if node.spec.unschedulable else []
    return {str(taint): taint for taint in (*node.spec.taints, *cordon)}


def gpu_resource(nodes: Collection[Node]) -> str | None:
    """Return the one resource that becomes `gpu`. Any other maker's GPUs stay a plain count, as do time slices."""
    most = {name: max(_allocatable(node).get(name, 0) for node in nodes) // 1000 for name in GPU_RESOURCES}
    if not any(most.values()):
        return next(iter(GPU_RESOURCES))
    return next((name for name, count in most.items() if 0 < count <= MAX_GPUS), None)


def _allocatable(node: Node) -> dict[str, int]:
    return node.status.allocatable or node.status.capacity


def _capacity(amounts: Mapping[str, int]) -> dict[str, Quantity]:
    return {
        NATIVE_NAMES.get(name, name): spelled(name, min(whole_units(name, amount, math.floor), MAX_QUANTITY))
        for name, amount in amounts.items()
        if name in (*NATIVE_NAMES, "pods") or (amount and ("/" in name or name.startswith(HUGE_PAGES)))
    }


def _sizes(entry: Entry[Node], gpu: str | None) -> dict[str, Any]:
    node = entry.body
    amounts = dict(_allocatable(node))
    if not amounts:
        entry.site.lose("status.allocatable", "is absent, so the machine takes any request")
        return {}
    if "pods" not in amounts:
        entry.site.note("status.allocatable.pods", f"is absent; the kubelet's default of {_KUBELET_MAX_PODS} is taken")
        amounts["pods"] = _KUBELET_MAX_PODS * 1000
    sizes: dict[str, Any] = {}
    if gpu and (count := amounts.pop(gpu, 0) // 1000):
        model = node.metadata.labels.get(GPU_RESOURCES[gpu])
        sizes["gpus"] = {"count": count, "model": model} if model else {"count": count}
    sizes["allocatable"] = allocatable = _capacity(amounts)
    advertised = _capacity({name: size for name, size in node.status.capacity.items() if name in NATIVE_NAMES})
    sizes["nominal"] = {name: size for name, size in advertised.items() if size != allocatable.get(name)}
    return sizes


def _price(entry: Entry[Node], spot: bool, prices: Mapping[str, InstanceType]) -> dict[str, Any]:
    name = first_of(entry.body.metadata.labels, INSTANCE_TYPE)
    kind, field = prices.get(name or ""), f"metadata.labels.{INSTANCE_TYPE[0]}"
    if kind and spot and kind.spot_price is not None:
        return {"price": kind.spot_price}
    if not kind or (kind.price is None and kind.price_per_month is None):
        cause = f"the catalog has no price for {name!r}" if name else "is absent"
        entry.site.lose(field, f"{cause}, so the machine costs nothing and is never released")
        return {}
    if spot:
        entry.site.note(field, "the catalog has no spot price, so this spot node is priced on demand")
    return {"price": kind.price, "price_per_month": kind.price_per_month}


def machine_of(
    entry: Entry[Node], keys: NodeKeys, gpu: str | None, prices: Mapping[str, InstanceType] | None
) -> Machine:
    """Return a Node as a machine.

    Args:
        entry: The Node.
        keys: Which labels stand for a machine's own fields.
        gpu: The resource that counts whole GPUs, if any does.
        prices: A catalog's types by name, or None if there is no catalog.
    """
    node, labels = entry.body, entry.body.metadata.labels
    taints = taints_of(node)
    kept = {native_label(key): value for key, value in ({HOSTNAME: entry.name} | labels).items()}
    if keys.selecting(HOSTNAME) == "machine":
        del kept[HOSTNAME]
    # A preference reads labels, not taints.
    soft = {name: "" for name, taint in taints.items() if taint.effect == "PreferNoSchedule"}
    spot = any(labels.get(key) == value for key, value in _SPOT.items())
    provider, found, _ = node.spec.provider_id.partition("://")
    fields = {
        "name": entry.name,
        "provider": found and provider,
        "region": first_of(labels, REGION),
        "zone": first_of(labels, ZONE),
        "arch": first_of(labels, ARCH),
        "instance_type": first_of(labels, INSTANCE_TYPE),
        "taints": [name for name in taints if name not in soft],
        "labels": kept | soft,
        "market": spot and "spot",
        "keep": is_control_plane(labels) or any(node.metadata.annotations.get(key) in ("true", True) for key in _KEEP),
        **_sizes(entry, gpu),
    }
    price = {} if prices is None else _price(entry, spot, prices)
    given = {key: value for key, value in fields.items() if value}
    return entry.site.build(Machine, given | {key: value for key, value in price.items() if value is not None})
