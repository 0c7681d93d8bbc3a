"""`max_count` and `budget`."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Ceiling, PurchaseLimit, Source


def compile_purchases(fleet: ResolvedFleet) -> Iterator[PurchaseLimit | Ceiling]:
    """Yield a limit over the offers of each type that has one, and the ceiling on cost."""
    offers = defaultdict(list)
    for candidate, offer in enumerate(fleet.offers, start=len(fleet.machines)):
        offers[offer.instance_type].append(candidate)
    for kind in fleet.spec.instance_types:
        if kind.max_count is not None and kind.name in offers:
            source = Source("max_count", "instance_types", kind.name, "max_count")
            yield PurchaseLimit(source, tuple(offers[kind.name]), kind.max_count)
    if (budget := fleet.spec.policy.budget) is not None:
        yield Ceiling(Source("budget", "policy", "budget", ""), "cost", Fraction(budget))
