"""`spot`: each workload says what share of it may be on spot machines. Daemons go anywhere."""

from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Filter, ShareLimit, Source
from fleetplan.problem.rules.selection import OneOf
from fleetplan_models.resolved import ResolvedWorkload


def _bound_workloads(fleet: ResolvedFleet) -> list[tuple[int, ResolvedWorkload]]:
    if not any(candidate.market == "spot" for candidate in fleet.candidates):
        return []
    return [(index, workload) for index, workload in enumerate(fleet.workloads) if not workload.daemon]


def compile_spot_filters(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Keep each workload that allows no spot machine off them."""
    for index, workload in _bound_workloads(fleet):
        if not workload.spec.spot:
            yield Filter(Source.of("spot", workload), index, OneOf("market", ("on-demand",)))


def compile_spot_shares(fleet: ResolvedFleet) -> Iterator[ShareLimit]:
    """Yield the share limit of each workload that may be partly on spot machines."""
    for index, workload in _bound_workloads(fleet):
        if 0 < workload.spec.spot < 1:
            yield ShareLimit(
                Source.of("spot", workload), index, OneOf("market", ("spot",)), Fraction(workload.spec.spot)
            )
