"""Google's machine reassignment problem, from the ROADEF/EURO 2012 challenge."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from benchmarks.fleets.packings import Document
from benchmarks.public.files import Downloads
from benchmarks.public.packing import numbered
from fleetplan_models.errors import InputError

# The challenge prices a move in three ways. A fleet has one weight for them all.
_MOVE_WEIGHT = 150


class _Service(NamedTuple):
    least_locations: int
    dependencies: list[int]


def _take(numbers: Iterator[int], count: int) -> list[int]:
    return list(islice(numbers, count))


def _machines(numbers: Iterator[int], resources: int) -> Iterator[Document]:
    count = next(numbers)
    for number in range(count):
        neighbourhood, location = _take(numbers, 2)
        capacity, safety_capacity = _take(numbers, resources), _take(numbers, resources)
        _take(numbers, count)  # The cost of a move to each machine.
        yield {
            "name": f"m{number}",
            "zone": f"z{location}",
            "labels": {"hood": f"h{neighbourhood}"},
            "allocatable": numbered(capacity),
            "soft_limit": numbered(safety_capacity),
        }


def _of_service(service: int) -> Document:
    return {"selector": {"labels": {"app": f"s{service}"}}}


def _rules(number: int, service: _Service, processes: int) -> Document:
    rules: Document = {
        "colocate_with": [_of_service(other) | {"over": "hood"} for other in sorted(set(service.dependencies))]
    }
    if processes > 1:
        rules["separate_from"] = [_of_service(number)]
    if service.least_locations > 1:
        rules["spread"] = [_of_service(number) | {"over": "zone", "min_domains": service.least_locations}]
    return rules


def roadef(files: Downloads, instance: str) -> Document:
    """Lower the load above the safety capacities, in few moves. Each process is a workload."""
    numbers = map(int, files.text(f"model_{instance}.txt").split())
    resources = [_take(numbers, 2) for _ in range(next(numbers))]
    machines = list(_machines(numbers, len(resources)))
    services = [_Service(next(numbers), _take(numbers, next(numbers))) for _ in range(next(numbers))]
    processes = [_take(numbers, len(resources) + 2) for _ in range(next(numbers))]
    weights = {weight for _, weight in resources}
    if next(numbers) or len(weights) > 1:
        raise InputError(f"model_{instance}.txt: a fleet states neither a balance cost nor unequal load weights")

    sizes = Counter(service for service, *_ in processes)
    homes = files.text(f"assignment_{instance}.sol").split()
    workloads = []
    for number, ((service, *requirements, _), home) in enumerate(zip(processes, homes, strict=True)):
        workload = {"name": f"p{number}", "labels": {"app": f"s{service}"}, "requests": numbered(requirements)}
        workload |= {"running": [f"m{home}"], "rollout": {"max_unavailable": 1}}
        workloads.append(workload | _rules(service, services[service], sizes[service]))
    transient = [f"r{number}" for number, (is_transient, _) in enumerate(resources) if is_transient]
    policy = {"goals": [{"overload": weights.pop(), "moves": _MOVE_WEIGHT}], "transient": transient}
    return {"policy": policy, "machines": machines, "workloads": workloads}
