"""`colocate_with` and `separate_from`."""

from collections.abc import Iterator

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Affinity, Filter, Limit, Source
from fleetplan.problem.rules.selection import HasDomain


def compile_colocation(fleet: ResolvedFleet) -> Iterator[Affinity | Filter]:
    """Yield an affinity for each entry, and a filter for the machines that lack its key."""
    for index, workload in enumerate(fleet.workloads):
        for position, rule in enumerate(workload.spec.colocate_with):
            source = Source.of_entry("colocate_with", workload, position)
            if rule.over != "machine":
                yield Filter(source, index, HasDomain(rule.over))
            partners = tuple(fleet.peers(rule))
            if index not in partners:
                yield Affinity(source, index, partners, rule.over, str(rule))


def compile_separation(fleet: ResolvedFleet) -> Iterator[Limit | Filter]:
    """Yield a limit for each entry, guarded by its workload, and a filter for the machines that lack its key."""
    for index, workload in enumerate(fleet.workloads):
        for position, rule in enumerate(workload.spec.separate_from):
            source = Source.of_entry("separate_from", workload, position)
            if rule.over != "machine":
                yield Filter(source, index, HasDomain(rule.over))
            others = tuple(fleet.peers(rule))
            # A replica does not count against itself.
            ceiling = rule.allow + 1 if index in others else rule.allow
            limit = Limit.on_replicas(source, others, rule.over, ceiling, f"of {rule}")
            yield limit._replace(guard=None if others == (index,) else index, named=rule.workload)
