"""`colocate_with` and `separate_from`."""

from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Affinity, Filter, Gang, Limit, SoftSeparation, Source, is_among
from fleetplan.problem.rules.selection import HasDomain
from fleetplan_models.relations import Peer


class _Peers:
    """Lists the workloads that a relation names. Equal selectors share one tuple."""

    def __init__(self, fleet: ResolvedFleet) -> None:
        self._fleet = fleet
        self._by_selection: dict[int, tuple[int, ...]] = {}

    def of(self, peer: Peer) -> tuple[int, ...]:
        """Return the workloads, in order."""
        taken = self._fleet.peers(peer)
        if peer.selector is None:
            return tuple(taken)
        if id(taken) not in self._by_selection:
            self._by_selection[id(taken)] = tuple(taken)
        return self._by_selection[id(taken)]


def compile_colocation(fleet: ResolvedFleet) -> Iterator[Affinity | Gang | Filter]:
    """Yield an affinity or a gang for each entry, and a filter for the machines that lack its key."""
    peers = _Peers(fleet)
    for index, workload in enumerate(fleet.workloads):
        for position, rule in enumerate(workload.spec.colocate_with):
            source = Source.of_entry("colocate_with", workload, position)
            if rule.over != "machine":
                yield Filter(source, index, HasDomain(rule.over))
            partners = peers.of(rule)
            if rule.workload == workload.name:
                yield Gang(source, index, rule.over)
            elif not is_among(index, partners):
                yield Affinity(source, index, partners, rule.over, str(rule))


def compile_separation(fleet: ResolvedFleet) -> Iterator[Limit | SoftSeparation | Filter]:
    """Yield each entry's rule. A hard one is a limit guarded by its workload, and bars machines that lack its key."""
    peers = _Peers(fleet)
    for index, workload in enumerate(fleet.workloads):
        for position, rule in enumerate(workload.spec.separate_from):
            source = Source.of_entry("separate_from", workload, position)
            others = peers.of(rule)
            # A replica does not count against itself.
            ceiling = rule.allow + 1 if is_among(index, others) else rule.allow
            if rule.soft:
                yield SoftSeparation(source, index, others, rule.over, ceiling, Fraction(rule.weight), str(rule))
                continue
            if rule.over != "machine":
                yield Filter(source, index, HasDomain(rule.over))
            limit = Limit.on_replicas(source, others, rule.over, ceiling, f"of {rule}")
            yield limit._replace(guard=None if others == (index,) else index, named=rule.workload)
