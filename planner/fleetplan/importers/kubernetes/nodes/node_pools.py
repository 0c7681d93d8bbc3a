"""Karpenter's NodePools: what each may launch, and how much."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from fleetplan.importers.kubernetes.labels import (
    ARCH,
    CAPACITY_TYPE,
    DRIVER_ZONES,
    NODE_POOL,
    OS,
    REGION,
    ZONE,
    native_label,
)
from fleetplan.importers.kubernetes.nodes.instance_types import NodeTypes, shared_labels
from fleetplan.importers.kubernetes.nodes.nodes import hard_taints, soft_taint_labels
from fleetplan.importers.kubernetes.nodes.type_labels import HARDWARE, is_burstable, is_named
from fleetplan.importers.kubernetes.quantities import ONE, spelled_table, whole_units
from fleetplan.importers.kubernetes.reading.cluster import Entry
from fleetplan.importers.kubernetes.schema.autoscaling import NodePool, PoolRequirement
from fleetplan.importers.kubernetes.schema.scheduling import Taint
from fleetplan_models.limits import MAX_GPUS
from fleetplan_models.machine import Machine, Market
from fleetplan_models.pool import Pool
from fleetplan_models.quantities import amounts

_REQUIREMENTS = "spec.template.spec.requirements"
_ZONE_NAMES = (*ZONE, *DRIVER_ZONES)
_PLACES = (*_ZONE_NAMES, *REGION, "topology.k8s.aws/zone-id")


def pool_taints(pool: NodePool) -> dict[str, Taint]:
    """Return the taints that a NodePool's nodes keep, by their native names."""
    return {str(taint): taint for taint in pool.spec.template.spec.taints}


def _to_save(reasons: Sequence[str]) -> bool:
    return not reasons or "Underutilized" in reasons


def is_frozen(pool: NodePool) -> bool:
    """Whether a budget of the NodePool lets no node be taken away, at any time, to save money."""
    return any(
        str(budget.nodes) in ("0", "0%") and not budget.schedule and _to_save(budget.reasons)
        for budget in pool.spec.disruption.budgets
    )


class Launcher:
    """Translates one NodePool."""

    def __init__(self, entry: Entry[NodePool], members: Sequence[Machine], machines: Sequence[Machine]) -> None:
        """Take the NodePool, its own nodes, and those of the whole cluster."""
        self._entry, self._members, self._machines = entry, members, machines
        self._tests = entry.body.spec.template.spec.requirements

    def pool(self, zones: Sequence[str], gpu: str | None) -> Pool:
        """Return the pool, which takes the types that it runs until a price list offers more.

        Args:
            zones: Those that the cluster can have nodes in.
            gpu: The resource that counts whole GPUs, if any does.
        """
        taints, markets = pool_taints(self._entry.body), self._markets()
        labels = self._labels() | soft_taint_labels(taints)
        fields: dict[str, Any] = {"name": self._entry.name, "markets": markets, "autoscaler": "Karpenter"}
        fields["types"] = sorted({machine.instance_type for machine in self._members if machine.instance_type})
        fields["labels"] = labels | {CAPACITY_TYPE: markets[0]} if markets else labels
        if len(markets) > 1:
            fields["spot_labels"] = {CAPACITY_TYPE: "spot"}
        if zones:
            fields["zones"] = list(filter(self._takes_zone, zones))
        if hard := hard_taints(taints):
            fields["taints"] = hard
        return self._entry.site.build(Pool, fields | self._limits(gpu))

    def _markets(self) -> list[Market]:
        tests = [test for test in self._tests if test.key == CAPACITY_TYPE]
        if not tests:
            spot = any(machine.market == "spot" for machine in self._members)
            return ["on-demand", "spot"] if spot else ["on-demand"]
        return [market for market in get_args(Market) if all(test.accepts(market) for test in tests)]

    def _takes_zone(self, zone: str) -> bool:
        known = shared_labels(machine for machine in self._machines if machine.zone == zone)
        known |= dict.fromkeys(_ZONE_NAMES, zone)
        tests = (test for test in self._tests if test.key in _PLACES)
        return all(test.key in known and test.accepts(known[test.key]) for test in tests)

    def _labels(self) -> dict[str, str]:
        labels = self._entry.body.spec.template.metadata.labels | {NODE_POOL: self._entry.name}
        for test in self._tests:
            if test.key.startswith(HARDWARE) or test.key in (*_PLACES, *OS, CAPACITY_TYPE, *labels):
                continue
            if test.operator == "In" and len(test.values) == 1:
                labels[test.key] = test.values[0]
            elif test.operator != "DoesNotExist":
                message = f"Karpenter chooses {test.key} for each node, so a pod that asks for it gets no new node"
                self._entry.site.lose(_REQUIREMENTS, message)
        return {native_label(key): value for key, value in labels.items()}

    def _limits(self, gpu: str | None) -> dict[str, Any]:
        """A pool that has passed a limit only stops growing, so no limit is put below what runs."""
        spec, count = self._entry.body.spec, len(self._members)
        used: Counter[str] = Counter()
        for machine in self._members:
            used.update(amounts((machine.allocatable or {}) | machine.nominal, math.floor))
            used["gpu"] += machine.gpus.count if machine.gpus else 0
        fields: dict[str, Any] = {}
        limits = {}
        for name, most in spec.limits.items():
            native = "gpu" if name == gpu else name
            if name == "nodes":
                fields["max"] = max(count, most // ONE)
            elif native in ("cpu", "memory", "gpu"):
                limits[native] = max(used[native], whole_units(name, most, math.floor))
            else:
                self._entry.site.lose("spec.limits", f"the limit on {name} is not carried over")
        if limits.get("gpu", 0) > MAX_GPUS:
            del limits["gpu"]
            self._entry.site.lose("spec.limits", f"a limit of more than {MAX_GPUS} GPUs is not carried over")
        if spec.replicas is not None:
            fields |= {"min": min(count, spec.replicas), "max": max(count, spec.replicas)}
        return fields | ({"limits": spelled_table(limits)} if limits else {})

    def types(self, known: NodeTypes, asked: Mapping[str, set[str]]) -> list[str]:
        """Return the types of a price list that are known to meet the requirements.

        Args:
            known: The list's types.
            asked: The values that pods ask for, by node label.
        """
        tests = [test for test in self._tests if test.key.startswith(HARDWARE) or test.key in OS]
        if any(machine.arch for machine in self._machines):
            # A type of no known architecture would pass for any.
            tests.append(PoolRequirement.model_validate({"key": ARCH[0], "operator": "Exists"}))
        taken, untold = [], set()
        for name in known.prices.types:
            labels = known.labels(name)
            if all(test.accepts(labels[test.key]) for test in tests if test.key in labels):
                unknown = {test.key for test in tests} - labels.keys()
                untold |= unknown
                if not unknown and (not is_burstable(name) or self._wants_burstable(name, labels, asked)):
                    taken.append(name)
        if untold:
            message = f"the catalog does not tell {', '.join(sorted(untold))}, so only types like those that run pass"
            self._entry.site.lose(_REQUIREMENTS, message)
        return taken

    def _wants_burstable(self, name: str, labels: Mapping[str, str | None], asked: Mapping[str, set[str]]) -> bool:
        running = {machine.instance_type or "" for machine in self._members}
        own = {test.key: set(test.values) for test in self._tests if test.operator == "In"}
        return name in running or is_named(labels, own) or is_named(labels, asked)
