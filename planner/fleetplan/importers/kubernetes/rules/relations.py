"""The hard rules between pods, and the running pods that break them.

The scheduler checks such a rule only when it binds a pod, so a pod that breaks one stays. A plan holds every replica
to its rules. So such a stray becomes an immovable workload without them, and keeps others off its domain.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.importers.kubernetes.labels import OWNER
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.member import Member
from fleetplan.importers.kubernetes.pods.owners import STATIC
from fleetplan.importers.kubernetes.rules.selection import Selection, in_namespace, takes
from fleetplan.importers.kubernetes.schema.pods import PodSpec
from fleetplan.importers.kubernetes.schema.scheduling import REQUIRED
from fleetplan_models.selectors import Expression

AFFINITY = "affinity.podAffinity"
ANTI_AFFINITY = "affinity.podAntiAffinity"


class Relation(NamedTuple):
    """Other pods, the key of the domains that a pod shares with them or avoids, and the field that says so."""

    tests: tuple[Expression, ...]
    over: str
    field: str


class Relations:
    """The required affinities and anti-affinities of every group."""

    def __init__(self, groups: Sequence[Group], selection: Selection, machines: Machines) -> None:
        self._selection, self._machines = selection, machines
        self._counts: dict[tuple[tuple[Expression, ...], str], Counter[str | None]] = {}
        # A daemon takes no rules, so the pods that it shuns shun it instead.
        self._from_daemons: dict[Group, list[Relation]] = defaultdict(list)
        # By group and key, the domains that strays keep it from.
        self._closed: dict[Group, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for group in groups:
            if group.daemon or group.members[0].stray:
                for relation in self.own_shunned(group, group.members[0].spec):
                    self._hand_over(group, relation)

    def _hand_over(self, holder: Group, relation: Relation) -> None:
        own = (Expression(key=OWNER, values=(holder.owner.name,)), in_namespace(holder.owner.namespace))
        domains = {self._machines.nodes[node].domain(relation.over) for node in holder.nodes}
        for peer in self._selection.taken_by(relation.tests):
            if holder.daemon:
                self._from_daemons[peer].append(relation._replace(tests=own, field=ANTI_AFFINITY))
            else:
                self._closed[peer][relation.over].update(domain for domain in domains if domain is not None)

    def own_shunned(self, group: Group, spec: PodSpec) -> Iterator[Relation]:
        """Yield the required anti-affinities of a spec of a group's."""
        for index, term in enumerate(spec.affinity.pod_anti_affinity.required):
            field = f"{ANTI_AFFINITY}.{REQUIRED}[{index}]"
            tests = self._selection.tests_of(term, group, group.members[0].site, field)
            yield Relation(tuple(tests), self._machines.keys.topology(term.topology_key), field)

    def shunned(self, group: Group) -> list[Relation]:
        """Return what a group must keep away from."""
        return [*self.own_shunned(group, group.members[0].spec), *dict.fromkeys(self._from_daemons.get(group, ()))]

    def needed(self, group: Group) -> list[Relation]:
        """Return what a group must be near. The scheduler counts only pods that match all the terms."""
        member, field = group.members[0], f"{AFFINITY}.{REQUIRED}"
        terms = member.spec.affinity.pod_affinity.required
        each = (self._selection.tests_of(term, group, member.site, f"{field}[{at}]") for at, term in enumerate(terms))
        tests = [test for own in each for test in own]
        keys = dict.fromkeys(self._machines.keys.topology(term.topology_key) for term in terms)
        return [Relation(tuple(self._selection.lasting(tests)), key, field) for key in keys]

    def closed_to(self, group: Group) -> Iterator[Expression]:
        """Yield the tests that keep a group's new pods away from the strays that shun them."""
        for key, domains in self._closed.get(group, {}).items():
            if domains:
                yield Expression(key=key, operator="NotIn", values=tuple(sorted(domains)))

    def _present(self, relation: Relation) -> Counter[str | None]:
        """Count the pods of a relation that are to stay, in each domain."""
        key = (relation.tests, relation.over)
        if key not in self._counts:
            members = (member for peer in self._selection.taken_by(relation.tests) for member in self._settled(peer))
            self._counts[key] = Counter(self._domain(member, relation.over) for member in members)
        return self._counts[key]

    def _settled(self, group: Group) -> list[Member]:
        live = (member for member in group.members if member.node and member.node not in self._machines.down)
        return [member for member in live if not member.leaving and not member.updated]

    def _domain(self, member: Member, key: str) -> str | None:
        return self._machines.nodes[member.node].domain(key) if member.node else None

    def strays(self, group: Group) -> list[Member]:
        """Return the running pods of a group that could not start where they are, for the pods around them."""
        if group.daemon:
            return []
        scheduled = group.owner.kind != STATIC
        shunned = [each for each in self.shunned(group) if self.has_effect(each)]
        needed = [each for each in self.needed(group) if scheduled and not takes(each.tests, group)]
        spreads = [each for each in group.members[0].spec.topology_spread_constraints if scheduled and each.hard]
        keys = [each.over for each in (*shunned, *needed)]
        keys += (
            key
            for each in spreads
            if not self._machines.none_has(key := self._machines.keys.topology(each.topology_key))
        )
        return [
            member
            for member in (self._settled(group) if keys else ())
            if any(self._domain(member, key) is None for key in keys)
            or any(self._others_beside(member, group, each) for each in shunned)
            or not all(self._others_beside(member, group, each) for each in needed)
        ]

    def _others_beside(self, member: Member, group: Group, relation: Relation) -> int:
        present = self._present(relation)[self._domain(member, relation.over)]
        return present - 1 if takes(relation.tests, group) else present

    def has_effect(self, shunned: Relation) -> bool:
        """Whether an anti-affinity selects some pod, over a key that some node has."""
        return bool(self._selection.taken_by(shunned.tests)) and not self._machines.none_has(shunned.over)
