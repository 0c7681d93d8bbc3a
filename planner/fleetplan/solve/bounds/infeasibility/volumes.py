"""Hall's condition on volumes: add up what must run on a set of candidates, and hold it against what they have."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.problem.primitives import Bools, Floats, Ints, TopologySpread
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.tallies import Scope
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity, Shortage, exceeds, fewest
from fleetplan.solve.presolve.ranges import least_per_domain, own_hard_spreads
from fleetplan_models.quantities import show_amount
from fleetplan_models.words import counted

# Only this many sets of candidates are tried in each region, the most crowded first.
_MOST_SETS = 24
_MOST_DOMAINS = 32
# What a message may name a set of candidates by, the narrowest first.
_DOMAIN_KEYS = ("machine", "zone", "region", "provider")


class _Forced(NamedTuple):
    """Some domains, and by workload the fewest replicas that hard spreads put in each of them."""

    domains: Ints
    least: Ints


class _Region(NamedTuple):
    """Some candidates, and by workload the fewest replicas that must run on them."""

    candidates: Bools
    least: Ints


class _Deficit(NamedTuple):
    """The workloads of some access profiles are confined to `candidates`, and want more of a resource than is there."""

    candidates: Bools
    profiles: Ints
    resource: int
    wanted: float
    available: float

    @property
    def severity(self) -> float:
        return self.wanted / max(1.0, self.available)


def _least_in_each(rule: TopologySpread, replicas: int, domains: int) -> int:
    least = 0
    if rule.max_skew is not None:
        least = max(least, least_per_domain(replicas, domains, rule.max_skew))
    if rule.max_per_domain is not None:
        least = max(least, replicas - (domains - 1) * rule.max_per_domain)
    return least


def _forced_by_spreads(problem: Problem, reach: Bools) -> dict[Scope, dict[bytes, _Forced]]:
    """Return what hard spreads force, by scope and set of domains."""
    found: dict[Scope, dict[bytes, _Forced]] = defaultdict(dict)
    confined: dict[tuple[int, int], bool] = {}
    for row, scope in own_hard_spreads(problem):
        workload, domains = row.rule.workload, row.domains
        if not len(domains) or len(scope.names) > _MOST_DOMAINS:
            continue
        profile = int(problem.profile[workload])
        if (profile, id(domains)) not in confined:
            reached = scope.of_candidate[reach[profile]]
            confined[profile, id(domains)] = bool(np.isin(reached, domains).all())
        least = _least_in_each(row.rule, int(problem.low[workload]), len(domains))
        if confined[profile, id(domains)] and least > 0:
            key = domains.tobytes()
            if key not in found[scope]:
                found[scope][key] = _Forced(domains, np.zeros_like(problem.low))
            found[scope][key].least[workload] = least
    return found


def _regions(problem: Problem, reach: Bools) -> Iterator[_Region]:
    """Yield the whole fleet, and then each domain of the scopes in which spreads force something."""
    yield _Region(np.ones(len(problem.candidates), dtype=np.bool_), problem.low)
    for scope, by_domains in _forced_by_spreads(problem, reach).items():
        for domain in range(len(scope.names)):
            inside = scope.of_candidate == domain
            can_leave = np.asarray(reach[:, ~inside].any(axis=1))[problem.profile]
            least = np.where(can_leave, 0, problem.low)
            for forced in by_domains.values():
                if domain in forced.domains:
                    least = np.maximum(least, forced.least)
            yield _Region(inside, least)


def _distinct(packed_sets: Iterable[NDArray[np.uint8]]) -> Iterable[NDArray[np.uint8]]:
    return {bits.tobytes(): bits for bits in packed_sets}.values()


def _deficits(
    problem: Problem, capacity: FleetCapacity, region: _Region, reach: Bools, room: Floats
) -> Iterator[_Deficit]:
    """Try the reach of each crowded profile within a region, and the region as a whole."""
    asked = np.zeros((len(reach), len(capacity.names)))
    np.add.at(asked, problem.profile, region.least[:, None] * capacity.demand.astype(np.float64))
    profiles = np.flatnonzero(asked.any(axis=1))
    asked, homes = asked[profiles], reach[profiles] & region.candidates
    crowding = [(own / np.maximum(1, room[home].sum(axis=0))).max() for own, home in zip(asked, homes, strict=True)]
    most_crowded = np.argsort(-np.array(crowding), kind="stable")[:_MOST_SETS]

    packed_homes = np.packbits(homes, axis=1)
    for bits in _distinct([*packed_homes[most_crowded], np.packbits(region.candidates)]):
        confined = ~(packed_homes & ~bits).any(axis=1)
        candidates = np.asarray(homes[confined].any(axis=0))
        for resource, wanted in enumerate(asked[confined].sum(axis=0).tolist()):
            available = capacity.total(np.where(candidates, room[:, resource], 0))
            if exceeds(wanted, available):
                yield _Deficit(candidates, profiles[confined], resource, wanted, available)


def _enclosing_domain(problem: Problem, candidates: Bools) -> tuple[str, Bools]:
    """Return the name and the candidates of the narrowest domain that holds these, short of the whole fleet."""
    everything = np.ones_like(candidates)
    if candidates.all():
        return "the fleet", everything
    for key in _DOMAIN_KEYS:
        names = {problem.candidates[candidate].domain(key) for candidate in np.flatnonzero(candidates).tolist()}
        if len(names) != 1 or not all(names):
            continue
        members = np.array([candidate.domain(key) in names for candidate in problem.candidates])
        if not members.all():
            return f"{key} {names.pop()}", members
    return "the fleet", everything


def _shortage(problem: Problem, capacity: FleetCapacity, region: _Region, deficit: _Deficit) -> Shortage:
    name, candidates = capacity.names[deficit.resource], deficit.candidates
    counts = np.where(np.isin(problem.profile, deficit.profiles), region.least, 0)
    demands = (counts * capacity.demand[:, deficit.resource]).astype(np.float64)
    wanted, available = int(demands.sum()), int(deficit.available)
    replicas = int(counts[demands > 0].sum())

    domain, members = _enclosing_domain(problem, candidates)
    machines = counted(int(candidates[: problem.declared].sum()), "machine")
    holders = f"its {machines}" if (members == candidates).all() else f"the {machines} open to them"
    if candidates[problem.declared :].any():
        holders += " and all that may be bought"
    need = "needs" if replicas == 1 else "need"
    message = (
        f"{domain} is {show_amount(name, wanted - available)} short: the {counted(replicas, 'replica')} "
        f"that must run there {need} {show_amount(name, wanted)}, "
        f"and {holders} can give {show_amount(name, available)}"
    )
    workloads = fewest(demands, deficit.available)
    return Shortage(capacity.sources[deficit.resource], workloads, message, candidates, name, wanted - available)


def volume_shortages(problem: Problem, capacity: FleetCapacity) -> Iterator[Shortage]:
    """Yield the worst lack of a resource in each region that has one."""
    reach = problem.access != BARRED
    room = np.where(capacity.unlimited, np.inf, capacity.room).clip(0)
    room[~capacity.usable] = 0
    for region in _regions(problem, reach):
        deficits = list(_deficits(problem, capacity, region, reach, room))
        if deficits:
            yield _shortage(problem, capacity, region, max(deficits, key=lambda deficit: deficit.severity))
