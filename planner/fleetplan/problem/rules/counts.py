"""How many replicas there are: `replicas`, daemons, `max_per_machine`, `caps` and `quotas`."""

import math
from collections.abc import Iterator

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Daemon, Limit, Minimum, Source
from fleetplan.problem.rules.filters import filters_by_workload
from fleetplan_models.quantities import amounts


def compile_replicas(fleet: ResolvedFleet) -> Iterator[Minimum | Daemon]:
    """Yield each workload's least count, or that it is a daemon."""
    for index, workload in enumerate(fleet.workloads):
        if workload.daemon:
            yield Daemon(Source.of("replicas", workload), index, filters_by_workload(fleet)[index])
        elif workload.low:
            yield Minimum(Source.of("replicas", workload), index, workload.low)


def compile_max_per_machine(fleet: ResolvedFleet) -> Iterator[Limit]:
    """Yield a limit for each workload that has one. A daemon runs once anyway, so only 0 binds it."""
    for index, workload in enumerate(fleet.workloads):
        if workload.per_machine is not None and not (workload.daemon and workload.per_machine):
            source = Source.of("max_per_machine", workload)
            limit = Limit.on_replicas(source, (index,), "machine", workload.per_machine, f"of {workload.name}")
            yield limit._replace(named=workload.name)


def compile_caps(fleet: ResolvedFleet) -> Iterator[Limit]:
    """Yield a limit on the whole fleet for each capped category."""
    for position, cap in enumerate(fleet.spec.policy.caps):
        members = tuple(index for index, each in enumerate(fleet.workloads) if each.spec.category == cap.category)
        source = Source("caps", "policy", "caps", str(position), position)
        yield Limit.on_replicas(source, members, None, cap.max, f"in the category {cap.category}")


def compile_quotas(fleet: ResolvedFleet) -> Iterator[Limit]:
    """Yield a limit on the whole fleet for each resource of each quota, in which a replica weighs its request."""
    for position, quota in enumerate(fleet.spec.policy.quotas):
        for resource, most in amounts(quota.requests, math.floor).items():
            requests = {each: fleet.workloads[each].requests.get(resource) for each in fleet.selected(quota.selector)}
            weights = {each: amount for each, amount in requests.items() if amount}
            source = Source("quotas", "policy", "quotas", f"{position}.requests.{resource}", position)
            what = f"under the quota {quota.name or f'on {quota.selector}'}"
            yield Limit(source, tuple(weights), None, most, what, weights=tuple(weights.values()), resource=resource)
