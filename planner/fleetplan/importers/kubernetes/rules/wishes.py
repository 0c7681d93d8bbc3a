"""Preferred pod affinity and anti-affinity, as traffic, soft spread and soft separation."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.rules.relations import AFFINITY, ANTI_AFFINITY
from fleetplan.importers.kubernetes.rules.selection import Selection, workload_selector
from fleetplan.importers.kubernetes.schema.scheduling import PREFERRED, PodAffinity
from fleetplan_models.relations import Flow, Separation, Spread
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Preference

# A wish to be near more workloads than this is met almost anywhere.
_MOST_PARTNERS = 20
_PLACES = 3


class _Wish(NamedTuple):
    """One preferred term."""

    tests: list[Expression]
    peers: list[Group]
    over: str
    weight: Decimal
    field: str


class Wishes:
    """The preferences of one group about other pods."""

    def __init__(self, group: Group, selection: Selection, machines: Machines) -> None:
        self._group, self._selection, self._machines = group, selection, machines
        self._site = group.members[0].site
        self.spread: list[Spread] = []
        self.separate_from: list[Separation] = []
        self.prefer: list[Preference] = []
        self.traffic: list[Flow] = []
        affinity = group.members[0].spec.affinity
        for wish in self._wishes(affinity.pod_anti_affinity, ANTI_AFFINITY):
            self._keep_apart(wish)
        for wish in self._wishes(affinity.pod_affinity, AFFINITY):
            self._draw_together(wish)

    def _wishes(self, affinity: PodAffinity, path: str) -> Iterator[_Wish]:
        for index, preferred in enumerate(affinity.preferred):
            field, term = f"{path}.{PREFERRED}[{index}]", preferred.pod_affinity_term
            tests = self._selection.lasting(self._selection.tests_of(term, self._group, self._site, field))
            peers, over = self._selection.taken_by(tests), self._machines.keys.topology(term.topology_key)
            if peers and not self._machines.none_has(over):
                yield _Wish(tests, peers, over, Decimal(preferred.weight), field)

    def _keep_apart(self, wish: _Wish) -> None:
        if wish.peers != [self._group]:
            selector = workload_selector(wish.tests)
            self.separate_from.append(Separation(selector=selector, over=wish.over, soft=True, weight=wish.weight))
        elif self._group.count > 1:
            self.spread.append(Spread(over=wish.over, max_per_domain=1, soft=True, weight=wish.weight))

    def _draw_together(self, wish: _Wish) -> None:
        group = self._group
        partners = [peer for peer in wish.peers if peer is not group and not peer.daemon and peer.count]
        if len(partners) > _MOST_PARTNERS:
            self._site.lose(wish.field, f"a wish to be near more than {_MOST_PARTNERS} workloads is not carried over")
        elif partners:
            amount = round(wish.weight * group.count / len(partners), _PLACES)
            self.traffic += [Flow(between=(group.name, peer.name), amount=amount, over=wish.over) for peer in partners]
        elif domains := self._present_domains(wish):
            self.prefer.append(Preference(match=(Expression(key=wish.over, values=domains),), weight=wish.weight))
        elif group.count > 1:
            self._site.lose(wish.field, "a wish to be near pods of which none runs is not carried over")

    def _present_domains(self, wish: _Wish) -> tuple[str, ...]:
        """A wish for its own kind draws a pod to where most are, and one for a daemon to wherever that runs."""
        nodes = (self._machines.nodes[name] for peer in wish.peers for name in peer.nodes)
        counts = Counter(filter(None, (node.domain(wish.over) for node in nodes)))
        if any(peer.daemon for peer in wish.peers):
            return tuple(sorted(counts))
        return tuple(domain for domain, _ in counts.most_common(1))
