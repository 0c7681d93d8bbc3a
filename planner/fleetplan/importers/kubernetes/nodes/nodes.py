"""Nodes as machines."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from fleetplan.importers.kubernetes.annotations import guard_of
from fleetplan.importers.kubernetes.labels import (
    ARCH,
    HOSTNAME,
    INSTANCE_TYPE,
    REGION,
    ZONE,
    NodeKeys,
    first_of,
    market_of,
    native_label,
)
from fleetplan.importers.kubernetes.quantities import HUGE_PAGES, NATIVE_NAMES, ONE, spelled, whole_units
from fleetplan.importers.kubernetes.reading.cluster import Entry
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.scheduling import Taint
from fleetplan_models.limits import MAX_GPUS, MAX_QUANTITY
from fleetplan_models.machine import Machine
from fleetplan_models.quantities import Quantity

# The resources that count whole GPUs, each with the label that gives their model.
GPU_RESOURCES = {"nvidia.com/gpu": "nvidia.com/gpu.product", "amd.com/gpu": "amd.com/gpu.product-name"}
CORDON = "node.kubernetes.io/unschedulable"
_KUBELET_MAX_PODS = 110
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
# A node has one of these, with the effect NoExecute, while it is dead.
DEATHS = tuple(f"node.kubernetes.io/{cause}" for cause in ("not-ready", "unreachable", "out-of-service"))


def is_down(node: Node) -> bool:
    """Whether a node's kubelet has failed or cannot be reached."""
    ready = node.status.condition("Ready")
    if ready and ready.status != "True":
        return True
    return any(taint.key in DEATHS and taint.effect == "NoExecute" for taint in node.spec.taints)


def hard_taints(taints: Mapping[str, Taint]) -> list[str]:
    return [name for name, taint in taints.items() if taint.effect != "PreferNoSchedule"]


def soft_taint_labels(taints: Mapping[str, Taint]) -> dict[str, str]:
    """A preference reads labels, so each PreferNoSchedule taint becomes one."""
    return {name: "" for name, taint in taints.items() if taint.effect == "PreferNoSchedule"}


def is_control_plane(labels: Mapping[str, str]) -> bool:
    return any(role in labels for role in _CONTROL_PLANE)


def taints_of(node: Node) -> dict[str, Taint]:
    """Return a node's taints by their native names, its cordon among them."""
    cordon = [Taint(key=CORDON, effect="NoSchedule")] if node.spec.unschedulable else []
    return {str(taint): taint for taint in (*node.spec.taints, *cordon)}


def gpu_resource(nodes: Collection[Node]) -> str | None:
    """Return the one resource that becomes `gpu`. Any other maker's GPUs stay a plain count, as do time slices."""
    most = {name: max((_allocatable(node).get(name, 0) for node in nodes), default=0) // ONE for name in GPU_RESOURCES}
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


def _sizes(entry: Entry[Node], gpu: str | None, attachable: Mapping[str, int]) -> dict[str, Any]:
    node = entry.body
    amounts = dict(_allocatable(node))
    if not amounts:
        entry.site.lose("status.allocatable", "is absent, so the machine takes any request")
        return {}
    if "pods" not in amounts:
        entry.site.note("status.allocatable.pods", f"is absent; the kubelet's default of {_KUBELET_MAX_PODS} is taken")
        amounts["pods"] = _KUBELET_MAX_PODS * ONE
    sizes: dict[str, Any] = {}
    if gpu and (count := amounts.pop(gpu, 0) // ONE):
        model = node.metadata.labels.get(GPU_RESOURCES[gpu])
        sizes["gpus"] = {"count": count, "model": model} if model else {"count": count}
    sizes["allocatable"] = allocatable = _capacity({**amounts, **attachable})
    advertised = _capacity({name: size for name, size in node.status.capacity.items() if name in NATIVE_NAMES})
    sizes["nominal"] = {name: size for name, size in advertised.items() if size != allocatable.get(name)}
    return sizes


def machine_of(entry: Entry[Node], keys: NodeKeys, gpu: str | None, attachable: Mapping[str, int]) -> Machine:
    """Return a Node as a machine, as yet with no price and in no pool.

    Args:
        entry: The Node.
        keys: Which labels stand for a machine's own fields.
        gpu: The resource that counts whole GPUs, if any does.
        attachable: The resources that count its attached volumes, in thousandths.
    """
    node, labels = entry.body, entry.body.metadata.labels
    taints = taints_of(node)
    kept = {native_label(key): value for key, value in ({HOSTNAME: entry.name} | labels).items()}
    if keys.selecting(HOSTNAME) == "machine":
        del kept[HOSTNAME]
    provider, found, _ = node.spec.provider_id.partition("://")
    fields = {
        "name": entry.name,
        "provider": found and provider,
        "region": first_of(labels, REGION),
        "zone": first_of(labels, ZONE),
        "arch": first_of(labels, ARCH),
        "instance_type": first_of(labels, INSTANCE_TYPE),
        "taints": hard_taints(taints),
        "labels": kept | soft_taint_labels(taints),
        "keep": is_control_plane(labels) or guard_of(node.metadata) is not None,
        "down": is_down(node),
        **_sizes(entry, gpu, attachable),
    }
    if market_of(labels) == "spot":
        fields["market"] = "spot"
    return entry.site.build(Machine, {key: value for key, value in fields.items() if value})
