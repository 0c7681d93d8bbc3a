"""The rules that hold throughout a rollout, with each old replica counted as what it was started with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.fleet.state.versions import TRAITS
from fleetplan.problem.primitives import Affinity, Ints, Limit
from fleetplan.problem.problem import Problem
from fleetplan.problem.rows import Rows, rows_by_workload
from fleetplan.problem.rules.affinity import compile_colocation, compile_separation
from fleetplan.problem.rules.counts import compile_caps, compile_quotas
from fleetplan.problem.rules.ports import compile_ports
from fleetplan.problem.tally_table import Tallies
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot
from fleetplan_models.quantities import amounts
from fleetplan_models.relations import Peer
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Outdated

# The rules that read what a replica was started with. The others count it as one of its workload.
_BY_VERSION = {
    "host_ports": compile_ports,
    "caps": compile_caps,
    "quotas": compile_quotas,
    "separate_from": compile_separation,
    "colocate_with": compile_colocation,
}


@dataclass(frozen=True, eq=False)
class _FleetOfVersions(ResolvedFleet):
    """A fleet in which each older version is a workload. To name a workload is to name its older versions too."""

    older: Mapping[int, list[int]] = field(default_factory=dict)

    def peers(self, peer: Peer) -> list[int]:
        taken = super().peers(peer)
        return taken if peer.selector else [*taken, *self.older.get(taken[0], ())]


class Versions(NamedTuple):
    """The tallies of a rollout, whose members are versions. A workload's current version has the workload's number.

    Attributes:
        tallies: The limits and affinities.
        rows: Those that one more replica of each version can break.
        capacity: By candidate and resource, what may be used at any time.
        workload_of: The workload of each version.
        of_outdated: By workload and position in its `outdated`, the version, where that is not the current one.
    """

    tallies: Tallies
    rows: list[Rows]
    capacity: Ints
    workload_of: list[int]
    of_outdated: Mapping[tuple[int, int], int]

    def of(self, replica: RolloutReplica) -> int:
        """Return a replica's version."""
        if replica.old == CURRENT:
            return replica.workload
        return self.of_outdated.get((replica.workload, replica.old), replica.workload)

    def column(self, snapshot: Snapshot) -> Ints:
        """Return the version of each replica of a snapshot."""
        if not self.of_outdated:
            return snapshot.workload
        versions, outdated = snapshot.workload.copy(), np.flatnonzero(snapshot.old != CURRENT)
        versions[outdated] = list(map(self.of, snapshot.replicas(outdated)))
        return versions


def _older(fleet: ResolvedFleet, workload: ResolvedWorkload, old: Outdated, number: int) -> ResolvedWorkload | None:
    """Return an outdated replica as a workload, unless the tallies cannot tell it from a current one."""
    traits = {
        trait: own for trait in TRAITS if (own := getattr(old, trait)) not in (None, getattr(workload.spec, trait))
    }
    requests = amounts(old.requests) if "requests" in old.model_fields_set else workload.requests
    if not traits and (requests == workload.requests or not fleet.spec.policy.quotas):
        return None
    if "separate_from" in traits:
        # It may shun a workload that has since been removed.
        rules = traits["separate_from"]
        traits["separate_from"] = tuple(
            each for each in rules if each.selector or each.workload in fleet.workload_index
        )
    spec = workload.spec.model_copy(update={**traits, "running": (), "running_devices": None, "outdated": ()})
    return replace(workload, name=f"the old {workload.name} ({number})", spec=spec, requests=requests)


def _number_versions(fleet: ResolvedFleet) -> tuple[_FleetOfVersions, dict[tuple[int, int], int]]:
    versions, older, of_outdated = list(fleet.workloads), dict[int, list[int]](), {}
    for index, workload in enumerate(fleet.workloads):
        numbers: dict[str, int | None] = {}
        for position, old in enumerate(workload.spec.outdated):
            kind = old.model_dump_json(exclude={"machine", "devices"}, exclude_unset=True)
            if kind not in numbers:
                version = _older(fleet, workload, old, len(numbers) + 1)
                numbers[kind] = len(versions) if version else None
                if version:
                    older.setdefault(index, []).append(len(versions))
                    versions.append(version)
            if number := numbers[kind]:
                of_outdated[index, position] = number
    same = {each.name: getattr(fleet, each.name) for each in fields(fleet)}
    same["workloads"] = tuple(versions)
    return _FleetOfVersions(**same, older=older), of_outdated


def _with_older(limit: Limit, older: Mapping[int, list[int]]) -> Limit:
    weights = dict(limit.weighted_members())
    weights |= {version: weight for member, weight in weights.items() for version in older.get(member, ())}
    members = tuple(sorted(weights))
    return limit._replace(members=members, weights=limit.weights and tuple(map(weights.__getitem__, members)))


def _rules(problem: Problem, fleet: _FleetOfVersions) -> Iterator[Limit | Affinity]:
    for limit in problem.all(Limit):
        if limit.source.rule not in _BY_VERSION:
            yield _with_older(limit, fleet.older)
    for compile_rule in _BY_VERSION.values():
        yield from (rule for rule in compile_rule(fleet) if isinstance(rule, Limit | Affinity))


@per_object
def _as_written(fleet: ResolvedFleet) -> Problem:
    return Problem(replace(fleet))


@per_object
def versions_of(problem: Problem) -> Versions:
    """Return the rules of a problem's rollouts. A job eases what was broken before it, but not for starts."""
    strict = _as_written(problem.fleet) if problem.fleet.job else problem
    fleet, of_outdated = _number_versions(problem.fleet)
    counted = Problem(fleet, _rules(strict, fleet)) if of_outdated else strict
    owners = {version: workload for (workload, _), version in of_outdated.items()}
    workload_of = [owners.get(version, version) for version in range(len(fleet.workloads))]
    return Versions(counted.tallies, rows_by_workload(counted), strict.capacity, workload_of, of_outdated)
