"""Which replicas must be counted where, so that rules between workloads are looked up and never scanned."""

from collections import defaultdict
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan_models.custom import CustomLimit
from fleetplan_models.relations import Peer
from fleetplan_models.selectors import WorkloadSelector


class Limit(NamedTuple):
    """A ceiling on a weighted count in each domain of `over`, or in the whole fleet if that is None."""

    rule: str
    subject: str
    over: str | None
    ceiling: int


class Relations:
    """A group is a set of workloads: one workload under its own position, or a selector's under a later number."""

    def __init__(self, fleet: ResolvedFleet) -> None:
        self._fleet = fleet
        self._selectors: dict[str, int] = {}
        self.members: list[frozenset[int]] = [frozenset((at,)) for at in range(len(fleet.workloads))]
        self.titles = [workload.name for workload in fleet.workloads]
        # By workload and domain key, the most replicas of each group; then the same by group, key and workload.
        self.shuns: dict[int, dict[str, dict[int, int]]] = {}
        self.shunned_by: dict[int, dict[str, dict[int, int]]] = {}
        # By workload, each domain key and group that it needs; then by key and group, who needs it.
        self.needs: dict[int, list[tuple[str, int]]] = {}
        self.needed_by: dict[tuple[str, int], set[int]] = {}
        watched: set[tuple[str, int]] = set()
        for at, workload in enumerate(fleet.workloads):
            for separation in workload.spec.separate_from:
                key, group = separation.over, self._peers(separation)
                most = separation.allow + (at in self.members[group])
                limits = self.shuns.setdefault(at, {}).setdefault(key, {})
                limits[group] = min(most, limits.get(group, most))
                self.shunned_by.setdefault(group, {}).setdefault(key, {})[at] = limits[group]
                watched.update(((key, at), (key, group)))
            for colocation in workload.spec.colocate_with:
                key, group = colocation.over, self._peers(colocation)
                self.needs.setdefault(at, []).append((key, group))
                self.needed_by.setdefault((key, group), set()).add(at)
                watched.update(((key, at), (key, group)))
        # By workload, each domain key and group that its replicas are counted under.
        self.counted_in: dict[int, list[tuple[str, int]]] = {}
        for key, group in sorted(watched):
            for member in self.members[group]:
                self.counted_in.setdefault(member, []).append((key, group))
        self.weights = self._weigh()

    def _peers(self, peer: Peer) -> int:
        return self.group(peer.selector) if peer.selector else self._fleet.workload_index[str(peer.workload)]

    def group(self, selector: WorkloadSelector) -> int:
        text = selector.model_dump_json()
        if text not in self._selectors:
            self._selectors[text] = len(self.members)
            self.members.append(frozenset(self._fleet.selected(selector)))
            self.titles.append(str(selector))
        return self._selectors[text]

    def _weigh(self) -> dict[int, list[tuple[Limit, int]]]:
        caps: dict[str | None, set[Limit]] = defaultdict(set)
        for cap in self._fleet.spec.policy.caps:
            caps[cap.category].add(Limit("caps", f"the category {cap.category}", None, cap.max))
        custom = [
            (Limit(rule.name, f"the load under {rule.name} (rule {number})", rule.over, rule.ceiling), rule.weigh)
            for number, rule in enumerate(self._fleet.spec.rules, start=1)
            if isinstance(rule, CustomLimit)
        ]
        weights = {}
        for at, workload in enumerate(self._fleet.workloads):
            found = [(limit, 1) for limit in sorted(caps.get(workload.spec.category, ()))]
            found += [(limit, weight) for limit, weigh in custom if (weight := weigh(workload))]
            if found:
                weights[at] = found
        return weights
