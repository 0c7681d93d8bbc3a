"""`spread`, hard and soft."""

from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Filter, Source, TopologySpread
from fleetplan.problem.rules import taints
from fleetplan.problem.rules.filters import filters_by_workload
from fleetplan.problem.rules.selection import HasDomain


def compile_spread(fleet: ResolvedFleet) -> Iterator[TopologySpread | Filter]:
    """Yield each entry's spread and, for a hard one, a filter for the machines that lack its key."""
    filters = filters_by_workload(fleet)
    for index, workload in enumerate(fleet.workloads):
        for position, spread in enumerate(workload.spec.spread):
            source = Source.of_entry("spread", workload, position)
            selected = fleet.selected(spread.selector) if spread.selector else ()
            others = [other for other in selected if other != index and not fleet.workloads[other].daemon]
            eligible = filters[index]
            if spread.count_tainted:
                eligible = tuple(each for each in eligible if each.source.rule != taints.RULE)
            if not spread.soft and spread.over != "machine":
                yield Filter(source, index, HasDomain(spread.over))
            yield TopologySpread(
                source,
                index,
                members=tuple(sorted((index, *others))),
                over=spread.over,
                eligible=eligible,
                max_skew=spread.max_skew,
                max_per_domain=spread.max_per_domain,
                min_domains=spread.min_domains or 0,
                weight=Fraction(spread.weight) if spread.soft else None,
            )
