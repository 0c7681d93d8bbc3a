"""A fleet as Nodes and bare Pods."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from benchmarks.peers.base import Skipped
from benchmarks.peers.greedy import Sizes
from benchmarks.peers.statement import Statement
from conformance.client import Object
from fleetplan.problem.primitives import Affinity, Bools, Limit
from fleetplan.problem.problem import OPEN

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_HOSTNAME = "kubernetes.io/hostname"
_UNITS = {"cpu": "m", "memory": "Mi"}
_TIERS = 10
# The most that a preferred term may weigh.
_MOST_WEIGHT = 100


def _selector(workloads: Iterable[int]) -> Object:
    return {"matchExpressions": [{"key": "workload", "operator": "In", "values": [f"w{each}" for each in workloads]}]}


def _preferred_term(label: str, weight: int) -> Object:
    return {"weight": weight, "preference": {"matchExpressions": [{"key": label, "operator": "Exists"}]}}


class KubeObjects:
    """Nodes are `m0`, `m1` and so on. With `packing`, pods also prefer the nodes that give most room for the price."""

    def __init__(self, stated: Statement, *, packing: bool) -> None:
        self.stated, self.problem = stated, stated.problem
        self.resources = [
            size.name if size.name in _UNITS else f"fleetplan.test/size{number}"
            for number, size in enumerate(stated.sizes)
        ]
        self._labels: list[dict[str, str]] = [{_HOSTNAME: f"m{machine}"} for machine in range(len(stated.candidates))]
        self._marks: dict[bytes, str] = {}
        self._keys: dict[str | None, str] = {"machine": _HOSTNAME}
        self._specs: dict[int, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self._open = [self._mark(access == OPEN) for access in stated.access]
        self._cheap_first = list(self._cheaper_tiers()) if packing and stated.goals[0] in ("cost", "machines") else []
        self._add_relations()
        if "preferences" in stated.goals:
            self._add_preferences()

    def _add_preferences(self) -> None:
        for workload, preferences in self.problem.preferences.items():
            heaviest = max(weight for _, weight in preferences) or 1
            self._specs[workload]["preferred"] = [
                _preferred_term(
                    self._mark(granted[self.stated.candidates]), max(1, round(_MOST_WEIGHT * weight / heaviest))
                )
                for granted, weight in preferences
            ]

    def _mark(self, machines: Bools) -> str:
        """Return a label that just these nodes have."""
        if machines.tobytes() not in self._marks:
            label = self._marks[machines.tobytes()] = f"set{len(self._marks)}"
            for machine in np.flatnonzero(machines):
                self._labels[machine][label] = "yes"
        return self._marks[machines.tobytes()]

    def _key(self, over: str | None) -> str:
        if over not in self._keys:
            self._keys[over] = f"domain{len(self._keys)}"
            for labels, bucket in zip(self._labels, self.stated.buckets(over).tolist(), strict=True):
                if bucket >= 0:
                    labels[self._keys[over]] = f"d{bucket}"
        return self._keys[over]

    def _cheaper_tiers(self) -> Iterator[Object]:
        sizes = Sizes(self.problem)
        unit_price = sizes.unit_price(np.flatnonzero(sizes.demand.any(axis=0)))[self.stated.candidates]
        for most in np.unique(np.quantile(unit_price, np.arange(1, _TIERS) / _TIERS, method="lower")):
            if (unit_price > most).any():
                yield _preferred_term(self._mark(unit_price <= most), _MOST_WEIGHT // _TIERS)

    def _add_relations(self) -> None:
        for rule in self.stated.limits:
            self._add_limit(rule)
        for affinity in self.problem.all(Affinity):
            term = {"topologyKey": self._key(affinity.over), "labelSelector": _selector(affinity.partners)}
            self._specs[affinity.workload]["near"].append(term)
            if len(self._specs[affinity.workload]["near"]) > 1:
                raise Skipped("pod affinity cannot ask for two different partners")
        for row in self.stated.spreads:
            spread: Object = {"topologyKey": self._key(row.rule.over), "labelSelector": _selector(row.rule.members)}
            if not row.rule.max_skew:
                raise Skipped("a topology spread needs a skew of at least 1")
            spread |= {"maxSkew": row.rule.max_skew, "whenUnsatisfiable": "DoNotSchedule"}
            self._specs[row.rule.workload]["spreads"].append(spread)
        for workload, most in self.stated.per_machine.items():
            if most != 1:
                raise Skipped("anti-affinity cannot allow several replicas on a machine, but not all")
            self._add_apart(workload, [workload], "machine")

    def _add_apart(self, workload: int, others: Iterable[int], over: str | None) -> None:
        self._specs[workload]["apart"].append({"topologyKey": self._key(over), "labelSelector": _selector(others)})

    def _add_limit(self, rule: Limit) -> None:
        owners = rule.members if rule.guard is None else (rule.guard,)
        # Anti-affinity allows none of the members, but for the pod itself.
        allowed = 1 if owners[0] in rule.members else 0
        if rule.weights or rule.ceiling != allowed:
            raise Skipped(f"anti-affinity cannot allow some replicas but not all, as `{rule.source.rule}` does here")
        for owner in owners:
            self._add_apart(owner, rule.members, rule.over)

    def _amounts(self, amounts: Iterable[int]) -> dict[str, str]:
        pairs = zip(self.resources, amounts, strict=True)
        return {name: f"{amount}{_UNITS.get(name, '')}" for name, amount in pairs if amount}

    def node(self, machine: int) -> Object:
        room = self._amounts(size.room[machine] for size in self.stated.sizes) | {"pods": str(self.problem.high.sum())}
        metadata = {"name": f"m{machine}", "labels": self._labels[machine]}
        return {"kind": "Node", "metadata": metadata, "status": {"allocatable": room}}

    def pod(self, name: str, workload: int, machine: int | None) -> Object:
        """Return a replica that waits to be scheduled, or that is already on a machine."""
        rules, asked = self._specs[workload], self._amounts(size.demand[workload] for size in self.stated.sizes)
        spec = {
            "containers": [{"name": "a", "image": "a", "resources": {"requests": asked, "limits": asked}}],
            "nodeName": "" if machine is None else f"m{machine}",
            "nodeSelector": {self._open[self.problem.profile[workload]]: "yes"},
            "topologySpreadConstraints": rules["spreads"],
        }
        affinity = {
            "nodeAffinity": {_PREFERRED: self._cheap_first or rules["preferred"]},
            "podAffinity": {_REQUIRED: rules["near"]},
            "podAntiAffinity": {_REQUIRED: rules["apart"]},
        }
        spec["affinity"] = {kind: terms for kind, terms in affinity.items() if any(terms.values())}
        return {"kind": "Pod", "metadata": {"name": name, "labels": {"workload": f"w{workload}"}}, "spec": spec}
