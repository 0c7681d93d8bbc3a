"""The versions of a workload: the one that the fleet asks for, and each older one that still runs."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan_models.ports import Port, parse_port
from fleetplan_models.quantities import amounts
from fleetplan_models.relations import Separation
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Outdated


class Version(NamedTuple):
    """What a replica holds from its start to its stop."""

    workload: int
    requests: Mapping[str, int]
    ports: tuple[Port, ...]
    labels: Mapping[str, str]
    separations: tuple[Separation, ...]
    category: str | None


def _ports(written: tuple[str, ...]) -> tuple[Port, ...]:
    return tuple(dict.fromkeys(map(parse_port, written)))


def _current(at: int, workload: ResolvedWorkload) -> Version:
    spec = workload.spec
    return Version(at, workload.requests, _ports(spec.host_ports), spec.labels, spec.separate_from, spec.category)


def _older(current: Version, old: Outdated) -> Version:
    return Version(
        current.workload,
        amounts(old.requests) if "requests" in old.model_fields_set else current.requests,
        current.ports if old.host_ports is None else _ports(old.host_ports),
        current.labels if old.labels is None else old.labels,
        current.separations if old.separate_from is None else old.separate_from,
        old.category or current.category,
    )


def _identity(version: Version) -> Hashable:
    tables = tuple(version.requests.items()), tuple(version.labels.items())
    separations = tuple(separation.model_dump_json() for separation in version.separations)
    return version.workload, tables, version.ports, separations, version.category


class Versions:
    """Numbers the versions. A workload's current version has its own position, and older ones come after all those."""

    def __init__(self, fleet: ResolvedFleet) -> None:
        self.all = [_current(at, workload) for at, workload in enumerate(fleet.workloads)]
        # By workload: its older versions, and the version of each entry of its `outdated`.
        self.older: dict[int, list[int]] = {}
        self.of_outdated: dict[int, list[int]] = {}
        numbers: dict[Hashable, int] = {}
        for at, workload in enumerate(fleet.workloads):
            for old in workload.spec.outdated:
                version = _older(self.all[at], old)
                key = _identity(version)
                if key not in numbers:
                    numbers[key] = len(self.all)
                    self.older.setdefault(at, []).append(len(self.all))
                    self.all.append(version)
                self.of_outdated.setdefault(at, []).append(numbers[key])
