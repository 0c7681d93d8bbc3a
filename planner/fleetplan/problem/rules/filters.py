"""The filters: rules that look only at what a machine is. They also decide a spread's domains and a daemon's reach."""

from collections.abc import Callable, Iterable, Iterator

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.primitives import Filter, Source
from fleetplan.problem.rules.architecture import compile_architectures
from fleetplan.problem.rules.closures import compile_down, compile_drain
from fleetplan.problem.rules.constraints import compile_constraints
from fleetplan.problem.rules.custom import compile_custom_filters
from fleetplan.problem.rules.selection import selector_tests
from fleetplan.problem.rules.spot import compile_spot_filters
from fleetplan.problem.rules.taints import compile_taints


def compile_required(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Yield a filter for each axis of each workload's `required`."""
    for index, workload in enumerate(fleet.workloads):
        required = workload.spec.required
        for rule, field, test in selector_tests(required):
            yield Filter(Source.of(rule, workload, f"required.{field}"), index, test, required.starts_only)


FILTERS: tuple[Callable[[ResolvedFleet], Iterable[Filter]], ...] = (
    compile_required,
    compile_taints,
    compile_spot_filters,
    compile_constraints,
    compile_architectures,
    compile_down,
    compile_drain,
    compile_custom_filters,
)


@per_object
def filters_by_workload(fleet: ResolvedFleet) -> list[tuple[Filter, ...]]:
    """Return each workload's filters."""
    found: list[list[Filter]] = [[] for _ in fleet.workloads]
    for rule in FILTERS:
        for primitive in rule(fleet):
            found[primitive.workload].append(primitive)
    return [tuple(filters) for filters in found]


def compile_filters(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Yield every workload's filters."""
    for filters in filters_by_workload(fleet):
        yield from filters
