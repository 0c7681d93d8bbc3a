"""`colocate_with` and `separate_from`."""

from collections.abc import Iterator

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Affinity, Filter, Limit, Source
from fleetplan.problem.rules.selection import HasDomain


def compile_colocation(fleet: ResolvedFleet) -> Iterator[Affinity | Filter]:
    for index, workload in enumerate(fleet.workloads):
        for position, rule in enumerate(workload.spec.colocate_with):
            source = Source.of("colocate_with", workload, f"colocate_with[{position}]")
            if rule.over != "machine":
                yield Filter(source, index, HasDomain(rule.over))
            partners = tuple(fleet.peers(rule))
            if index not in partners:
                yield Affinity(source, index, partners, rule.over, str(rule))


def compile_separation(fleet: ResolvedFleet) -> Iterator[Limit | Filter]:
    for index, workload in enumerate(fleet.workloads):
        for position, rule in enumerate(workload.spec.separate_from):
            source = Source.of("separate_from", workload, f"separate_from[{position}]")
            if rule.over != "machine":
                yield Filter(source, index, HasDomain(rule.over))
            others = tuple(fleet.peers(rule))
            # A replica does not count against itself.
            ceiling = rule.allow + (index in others)
            yield Limit(source, others, rule.over, ceiling, f"replica of {rule}", None if others == (index,) else index)
