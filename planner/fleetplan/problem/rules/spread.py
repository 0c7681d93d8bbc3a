"""`spread`, hard and soft."""

from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Filter, Source, TopologySpread, is_among
from fleetplan.problem.rules import taints
from fleetplan.problem.rules.closures import DOWN, DRAIN
from fleetplan.problem.rules.filters import filters_by_workload
from fleetplan.problem.rules.selection import HasDomain
from fleetplan_models.relations import Spread

# A machine that fails only these still gives a domain to a spread with `count_tainted`.
_LIKE_TAINTS = (taints.RULE, DOWN.rule, DRAIN.rule)


class _Members:
    """Lists whose replicas each spread counts. Spreads that count the same workloads share one tuple."""

    def __init__(self, fleet: ResolvedFleet) -> None:
        self._fleet = fleet
        self._selected: dict[int, tuple[int, ...]] = {}

    def of(self, workload: int, spread: Spread) -> tuple[int, ...]:
        """Return the workload and those that its spread's selector takes, daemons aside, in order."""
        if spread.selector is None:
            return (workload,)
        # Equal selectors share one list.
        taken = self._fleet.selected(spread.selector)
        if id(taken) not in self._selected:
            self._selected[id(taken)] = tuple(each for each in taken if not self._fleet.workloads[each].daemon)
        members = self._selected[id(taken)]
        return members if is_among(workload, members) else tuple(sorted((workload, *members)))


def compile_spread(fleet: ResolvedFleet) -> Iterator[TopologySpread | Filter]:
    """Yield each entry's spread and, for a hard one, a filter for the machines that lack its key."""
    filters, members = filters_by_workload(fleet), _Members(fleet)
    for index, workload in enumerate(fleet.workloads):
        for position, spread in enumerate(workload.spec.spread):
            source = Source.of_entry("spread", workload, position)
            eligible = filters[index]
            if spread.count_tainted:
                eligible = tuple(each for each in eligible if each.source.rule not in _LIKE_TAINTS)
            if not spread.soft and spread.over != "machine":
                yield Filter(source, index, HasDomain(spread.over))
            yield TopologySpread(
                source,
                index,
                members=members.of(index, spread),
                over=spread.over,
                eligible=eligible,
                max_skew=spread.max_skew,
                max_per_domain=spread.max_per_domain,
                min_domains=spread.min_domains or 0,
                weight=Fraction(spread.weight) if spread.soft else None,
                max_skew_at_start=None if spread.soft else spread.max_skew_at_start,
                only_eligible=spread.selector is not None,
                count_tainted=spread.count_tainted,
            )
