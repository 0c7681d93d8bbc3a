"""`movable` and `max_moves`."""

from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Ceiling, Pin, Source
from fleetplan.problem.running import running_replicas


def compile_disturbance(fleet: ResolvedFleet) -> Iterator[Pin | Ceiling]:
    """Yield a pin for each immovable workload that runs, and the ceiling on moves."""
    running = running_replicas(fleet).counts
    for index, workload in enumerate(fleet.workloads):
        if not workload.movable and running[index]:
            yield Pin(Source.of("movable", workload), index)
    if (most := fleet.spec.policy.max_moves) is not None:
        yield Ceiling(Source("max_moves", "policy", "max_moves", ""), "moves", Fraction(most))
