"""Which replicas must be counted where, so that rules between workloads are looked up and never scanned."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.verifier.versions import Version, Versions
from fleetplan_models.custom import CustomLimit
from fleetplan_models.quantities import amounts
from fleetplan_models.relations import Colocation, Peer, Separation
from fleetplan_models.selectors import WorkloadSelector


class Limit(NamedTuple):
    """A ceiling on a weighted count in each domain of `over`, or in the whole fleet if that is None."""

    rule: str
    subject: str
    over: str | None
    ceiling: int
    # What is counted, if it is an amount of some resource.
    resource: str | None = None


def _takes(selector: WorkloadSelector, version: Version) -> bool:
    labelled = all(version.labels.get(key) == value for key, value in selector.labels.items())
    return labelled and all(test.accepts(version.labels.get(test.key)) for test in selector.match)


class Relations:
    """A group is a set of versions: each version alone under its own number, and the others under later numbers."""

    def __init__(self, fleet: ResolvedFleet, versions: Versions) -> None:
        self._fleet, self._versions = fleet, versions
        self._named_groups: dict[Hashable, int] = {}
        self.members: list[frozenset[int]] = [frozenset((number,)) for number in range(len(versions.all))]
        self.titles = [fleet.workloads[version.workload].name for version in versions.all]
        # By version and domain key, the most replicas of each group; then the same by group, key and version.
        self.shuns: dict[int, dict[str, dict[int, int]]] = {}
        self.shunned_by: dict[int, dict[str, dict[int, int]]] = {}
        # By domain key and group: the most replicas that its strictest separation allows.
        self.fewest_allowed: dict[tuple[str, int], int] = {}
        # By version, each soft separation with the group that it avoids.
        self.avoids: dict[int, list[tuple[Separation, int]]] = {}
        # By version, each domain key and group that it needs; then by key and group, who needs it.
        self.needs: dict[int, list[tuple[str, int]]] = {}
        self.needed_by: dict[tuple[str, int], set[int]] = {}
        # By workload, the keys over which all its replicas share one domain.
        self.gangs: dict[int, list[str]] = {}
        self._watched: set[tuple[str, int]] = set()
        for number, version in enumerate(versions.all):
            for separation in version.separations:
                self._separate(number, separation)
            for colocation in fleet.workloads[version.workload].spec.colocate_with:
                self._colocate(number, colocation)
        # By version, each domain key and group that its replicas are counted under.
        self.counted_in: dict[int, list[tuple[str, int]]] = {}
        for watched in sorted(self._watched):
            for member in self.members[watched[1]]:
                self.counted_in.setdefault(member, []).append(watched)
        self.weights = self._weigh()

    def _separate(self, version: int, separation: Separation) -> None:
        # An old replica may shun a workload that has since been removed.
        if separation.workload is not None and separation.workload not in self._fleet.workload_index:
            return
        key, group = separation.over, self._peers(separation)
        self._watched.add((key, group))
        if separation.soft:
            self.avoids.setdefault(version, []).append((separation, group))
            return
        most = separation.allow + 1 if version in self.members[group] else separation.allow
        limits = self.shuns.setdefault(version, {}).setdefault(key, {})
        limits[group] = min(most, limits.get(group, most))
        self.shunned_by.setdefault(group, {}).setdefault(key, {})[version] = limits[group]
        self.fewest_allowed[key, group] = min(most, self.fewest_allowed.get((key, group), most))
        self._watched.add((key, version))

    def _colocate(self, version: int, colocation: Colocation) -> None:
        key = colocation.over
        if colocation.workload == self.titles[version]:
            self.gangs.setdefault(version, []).append(key)
            return
        group = self._peers(colocation)
        self.needs.setdefault(version, []).append((key, group))
        self.needed_by.setdefault((key, group), set()).add(version)
        self._watched.update(((key, version), (key, group)))

    def _peers(self, peer: Peer) -> int:
        if peer.selector:
            return self.group(peer.selector)
        at = self._fleet.workload_index[str(peer.workload)]
        if at not in self._versions.older:
            return at
        if at not in self._named_groups:
            self._named_groups[at] = self._add_group([at, *self._versions.older[at]], self.titles[at])
        return self._named_groups[at]

    def group(self, selector: WorkloadSelector) -> int:
        """Return the group of the versions that a selector takes."""
        key = (tuple(selector.labels.items()), selector.match)
        if key not in self._named_groups:
            every = self._versions.all
            older = [old for old in range(len(self._fleet.workloads), len(every)) if _takes(selector, every[old])]
            self._named_groups[key] = self._add_group([*self._fleet.selected(selector), *older], str(selector))
        return self._named_groups[key]

    def _add_group(self, members: list[int], title: str) -> int:
        self.members.append(frozenset(members))
        self.titles.append(title)
        return len(self.members) - 1

    def _weigh(self) -> dict[int, list[tuple[Limit, int]]]:
        weights = defaultdict(list)
        for version, limit, weight in (*self._caps(), *self._quotas(), *self._custom_limits()):
            if weight:
                weights[version].append((limit, weight))
        return dict(weights)

    def _caps(self) -> Iterator[tuple[int, Limit, int]]:
        caps: dict[str | None, set[Limit]] = defaultdict(set)
        for cap in self._fleet.spec.policy.caps:
            caps[cap.category].add(Limit("caps", f"the category {cap.category}", None, cap.max))
        for number, version in enumerate(self._versions.all):
            for limit in sorted(caps.get(version.category, ())):
                yield number, limit, 1

    def _quotas(self) -> Iterator[tuple[int, Limit, int]]:
        for position, quota in enumerate(self._fleet.spec.policy.quotas, start=1):
            title = f"quota {quota.name or position} on {quota.selector}"
            for resource, most in amounts(quota.requests, math.floor).items():
                limit = Limit("quotas", title, None, most, resource)
                for number in self.members[self.group(quota.selector)]:
                    yield number, limit, self._versions.all[number].requests.get(resource, 0)

    def _custom_limits(self) -> Iterator[tuple[int, Limit, int]]:
        for position, rule in enumerate(self._fleet.spec.rules, start=1):
            if isinstance(rule, CustomLimit):
                limit = Limit(rule.name, f"the load under {rule.name} (rule {position})", rule.over, rule.ceiling)
                for number, version in enumerate(self._versions.all):
                    yield number, limit, rule.weigh(self._fleet.workloads[version.workload])
