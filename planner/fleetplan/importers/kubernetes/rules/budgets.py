"""PodDisruptionBudgets, as the disruption controller and the eviction API read them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.member import Member, Pin
from fleetplan.importers.kubernetes.pods.owners import BARE, STATIC, Owner
from fleetplan.importers.kubernetes.pods.pins import REPLICATING, may_surge
from fleetplan.importers.kubernetes.reading.cluster import Cluster, Entry
from fleetplan.importers.kubernetes.schema.controllers import Budget
from fleetplan.importers.kubernetes.schema.pods import Pod
from fleetplan_models.limits import MAX_REPLICAS
from fleetplan_models.quantities import Rounding
from fleetplan_models.selectors import Expression

_WITHOUT_SCALE = ("Job", "DaemonSet", STATIC)


def scaled(value: int | str, total: int, rounding: Rounding) -> int:
    """Return a count, or a percentage of `total`."""
    return value if isinstance(value, int) else min(rounding(Fraction(int(value[:-1]) * total, 100)), MAX_REPLICAS)


@dataclass(eq=False)
class Guard:
    """One budget, with the pods that it selects.

    Attributes:
        entry: The PodDisruptionBudget.
        down: The nodes that are down.
        members: The pods that it selects and that have not ended, daemons aside.
        scaled_by: The owners of all the pods that it selects, whose counts its percentages are taken of.
    """

    entry: Entry[Budget]
    down: set[str]
    members: list[Member] = field(default_factory=list)
    scaled_by: dict[Owner, None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.entry.namespace}/{self.entry.name}"

    @cached_property
    def count(self) -> int:
        return sum(member.count for member in self.members)

    @cached_property
    def healthy(self) -> int:
        return sum(member.serving and member.node not in self.down for member in self.members)

    @property
    def _by_scale(self) -> bool:
        return not isinstance(self.entry.body.spec.min_available, int)

    @cached_property
    def expected(self) -> int:
        """How many pods there should be."""
        if not self._by_scale:
            return self.count
        if any(owner.wanted is None for owner in self.scaled_by) and self.entry.body.status.expected_pods:
            return self.entry.body.status.expected_pods
        return sum(owner.replicas for owner in self.scaled_by)

    def _desired_of(self, expected: int) -> int:
        spec = self.entry.body.spec
        if spec.max_unavailable is not None:
            return max(0, expected - scaled(spec.max_unavailable, expected, math.ceil))
        return scaled(spec.min_available or 0, expected, math.ceil)

    @cached_property
    def desired(self) -> int:
        """How many must stay healthy."""
        return self._desired_of(self.expected)

    @cached_property
    def fault(self) -> str | None:
        """Why the controller cannot work the budget out, and so lets it allow nothing."""
        spec, status = self.entry.body.spec, self.entry.body.status
        if spec.max_unavailable is None and spec.min_available is None:
            return "it has neither minAvailable nor maxUnavailable"
        if not self._by_scale:
            return None
        if kind := next((owner.kind for owner in self.scaled_by if not self._has_scale(owner)), None):
            return f"it selects a pod of a {kind}, whose count it cannot read"
        if (allowed := status.condition("DisruptionAllowed")) and allowed.reason == "SyncFailed":
            return "its controller failed to work it out"
        return None if self.expected else "no controller wants any of its pods"

    def _has_scale(self, owner: Owner) -> bool:
        if owner.kind in _WITHOUT_SCALE:
            return False
        return owner.kind in REPLICATING or bool(self.entry.body.status.expected_pods)

    @property
    def allowance(self) -> int:
        """How many may be down at once when all are up."""
        return 0 if self.fault else max(0, max(self.expected, self.healthy) - self.desired)

    @property
    def frees_unready(self) -> bool:
        """Whether a pod that is not ready may be evicted."""
        if self.entry.body.spec.unhealthy_pod_eviction_policy == "AlwaysAllow":
            return True
        return not self.fault and self.healthy >= max(1, self.desired)

    def refusal(self, member: Member) -> str | None:
        """Return why a ready pod's eviction is refused however the rollout is paced, if it is."""
        if self.fault:
            return self.fault
        if self.healthy > self.desired:
            return None
        if self._stuck:
            return f"it needs {self.desired} healthy pods and has {self.healthy}"
        # One more pod may start first, unless the budget would then want that one too.
        most = self.count + 1 if may_surge(member) else self.count
        wanted = self._desired_of(self.expected + most - self.count)
        return f"it needs all {self.desired} pods" if max(self.desired, wanted) >= most else None

    @cached_property
    def _stuck(self) -> bool:
        """Whether it holds on to a pod that is not ready, which no move would heal."""
        return not self.frees_unready and any(_is_ailing(member, self.down) for member in self.members)


def _is_starting(member: Member) -> bool:
    """The API asks no budget about a pod that is still Pending."""
    return member.node is not None and member.live.status.phase == "Pending" and not member.live.terminating


def _is_ailing(member: Member, down: set[str]) -> bool:
    """Whether a pod has started on a live node and is not ready."""
    pod = member.live
    started = member.node is not None and member.node not in down and pod.status.phase != "Pending"
    return started and not pod.ready and not pod.terminating


class Budgets:
    """Every budget of the input, and what each pod's budgets say of evicting it."""

    def __init__(
        self, cluster: Cluster, owners: Sequence[Owner], members: Sequence[Member], machines: Machines
    ) -> None:
        """Select each budget's pods.

        Args:
            cluster: The input.
            owners: Every owner, those whose pods have all ended too.
            members: The pods that have not ended, and those yet to be made.
            machines: What they run on.
        """
        self._down = machines.down
        self.guards = [Guard(entry, machines.down) for entry in cluster.of("PodDisruptionBudget", Budget).values()]
        self._index = _SelectorIndex(self.guards)
        self._of: dict[Member, list[Guard]] = {}
        for member in members:
            if member.count or member.node or member.owner.kind == "DaemonSet":
                self._of[member] = self._select(member.owner, member.pod, member)
        for owner in owners:
            for entry in owner.finished:
                self._select(owner, entry.body, None)
        for guard in self.guards:
            if not guard.members and not guard.scaled_by:
                guard.entry.site.note("spec.selector", "selects no pod in the input")

    def _select(self, owner: Owner, pod: Pod, member: Member | None) -> list[Guard]:
        guards = self._index.selecting(owner.namespace, pod.metadata.labels)
        parent = pod.metadata.owner
        managed = parent.controller if parent else owner.kind != BARE
        for guard in guards:
            if managed:
                guard.scaled_by[owner] = None
            if member and owner.kind == "DaemonSet":
                guard.entry.site.lose("spec.selector", "daemons stop with their machines, and do not count for it")
            elif member and not member.leaving:
                guard.members.append(member)
        return guards

    def of(self, member: Member) -> list[Guard]:
        return self._of.get(member, [])

    def pin_of(self, member: Member) -> Pin | None:
        """Return why the eviction API would refuse a pod, however a rollout is ordered. An update never asks."""
        guards = self.of(member)
        if not guards or member.updated or _is_starting(member):
            return None
        if len(guards) > 1:
            names = " and ".join(guard.name for guard in guards)
            return Pin(f"no pod under several PodDisruptionBudgets can be evicted: {names}", may_restart=False)
        (guard,) = guards
        if _is_ailing(member, self._down) and guard.frees_unready:
            return None
        why = guard.refusal(member)
        return Pin(f"PodDisruptionBudget {guard.name} allows no eviction: {why}", may_restart=False) if why else None


class _SelectorIndex:
    """Finds the budgets that select a pod without trying all those of its namespace."""

    def __init__(self, guards: Iterable[Guard]) -> None:
        # By namespace and by one label that the selector needs, if it needs any.
        self._candidates: dict[tuple[str, tuple[str, str] | None], list[Guard]] = defaultdict(list)
        self._tests: dict[Guard, list[Expression]] = {}
        for guard in guards:
            budget = guard.entry.body
            selector = budget.spec.selector
            self._tests[guard] = selector.expressions() if selector else []
            # An empty selector takes the whole namespace, except in the beta API.
            if selector and (self._tests[guard] or budget.api_version != "policy/v1beta1"):
                needed = next(iter(selector.match_labels.items()), None)
                self._candidates[guard.entry.namespace, needed].append(guard)

    def selecting(self, namespace: str, labels: dict[str, str]) -> list[Guard]:
        candidates = (
            guard for label in (None, *labels.items()) for guard in self._candidates.get((namespace, label), ())
        )
        taken = [one for one in candidates if all(test.accepts(labels.get(test.key)) for test in self._tests[one])]
        return sorted(taken, key=lambda guard: guard.name)
