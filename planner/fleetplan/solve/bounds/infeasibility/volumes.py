"""Add up what must run on a set of machines, and hold it against what they have."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.tallies import OUTSIDE, Scope
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity, Shortage, exceeds, fewest
from fleetplan_models.quantities import show_amount
from fleetplan_models.words import counted

# Only this many sets of machines are tried in each domain, the most crowded first.
_MOST_POOLS = 24
_MOST_DOMAINS = 32


def _least_in_each(problem: Problem, reach: Bools) -> dict[Scope, list[tuple[Ints, Ints]]]:
    """Return what hard spreads force: for each scope, sets of domains, with each workload's least count in them."""
    found: dict[Scope, dict[bytes, tuple[Ints, Ints]]] = defaultdict(dict)
    confined: dict[tuple[int, int], bool] = {}
    for rule, tally, _, domains in problem.tallies.spreads:
        scope, low = problem.tallies.all[tally].scope, int(problem.low[rule.workload])
        if rule.weight is not None or len(rule.members) > 1 or scope.per_machine or not len(domains):
            continue
        if (key := (problem.profile[rule.workload], id(domains))) not in confined:
            confined[key] = bool(np.isin(scope.of_candidate[reach[key[0]]], [OUTSIDE, *domains]).all())
        others = len(domains) - 1
        least = 0 if rule.max_skew is None else -((others * rule.max_skew - low) // len(domains))
        least = max(least, 0 if rule.max_per_domain is None else low - others * rule.max_per_domain)
        if confined[key] and least > 0 and len(scope.names) <= _MOST_DOMAINS:
            if domains.tobytes() not in found[scope]:
                found[scope][domains.tobytes()] = domains, np.zeros_like(problem.low)
            found[scope][domains.tobytes()][1][rule.workload] = least
    return {scope: list(groups.values()) for scope, groups in found.items()}


def _regions(problem: Problem, reach: Bools) -> Iterator[tuple[Bools, Ints]]:
    """Yield sets of candidates, each with the fewest replicas that every workload must have there."""
    yield np.ones(len(problem.candidates), dtype=np.bool_), problem.low
    for scope, groups in _least_in_each(problem, reach).items():
        for domain in range(len(scope.names)):
            inside = scope.of_candidate == domain
            least = problem.low * (reach[:, ~inside].sum(axis=1) == 0)[problem.profile]
            yield inside, np.max([least, *(counts for domains, counts in groups if domain in domains)], axis=0)


def _place(problem: Problem, candidates: Bools) -> tuple[str, bool]:
    """Name the domain that a set of candidates lies in, and tell whether they are all of it."""
    for key in () if candidates.all() else ("machine", "zone", "region", "provider"):
        values = {problem.candidates[candidate].domain(key) for candidate in np.flatnonzero(candidates).tolist()}
        whole = np.array([candidate.domain(key) in values for candidate in problem.candidates])
        if len(values) == 1 and all(values) and not whole.all():
            return f"{key} {values.pop()}", bool((whole == candidates).all())
    return "the fleet", bool(candidates.all())


def _shortage(problem: Problem, supply: FleetCapacity, pool: Bools, column: int, counts: Ints, has: float) -> Shortage:
    name, demands = supply.names[column], (counts * supply.demand[:, column]).astype(np.float64)
    wanted, machines = int(demands.sum()), int(pool[: problem.declared].sum())
    (machine, whole), replicas = _place(problem, pool), int(counts[demands > 0].sum())
    holders = counted(machines, "machine")
    holders = f"its {holders}" if whole else f"the {holders} open to them"
    holders += " and all that may be bought" if pool[problem.declared :].any() else ""
    message = (
        f"{machine} is {show_amount(name, wanted - int(has))} short: the {counted(replicas, 'replica')} "
        f"that must run there need{'s' * (replicas == 1)} {show_amount(name, wanted)}, "
        f"and {holders} can give {show_amount(name, int(has))}"
    )
    return Shortage(supply.sources[column], fewest(demands, has), message, pool, name, wanted - int(has))


def pool_shortages(problem: Problem, supply: FleetCapacity) -> Iterator[Shortage]:
    reach = problem.access != BARRED
    room = np.where(supply.unlimited, np.inf, supply.room).clip(0)
    room[~supply.usable] = 0
    for region, least in _regions(problem, reach):
        asked = np.zeros((len(reach), len(supply.names)))
        np.add.at(asked, problem.profile, least[:, None] * supply.demand.astype(np.float64))
        profiles = np.flatnonzero(asked.any(axis=1))
        packed = np.packbits(reach[profiles] & region, axis=1)
        crowding = np.array(
            [(asked[each] / np.maximum(1, room[reach[each] & region].sum(axis=0))).max() for each in profiles]
        )
        pools = [*packed[np.argsort(-crowding, kind="stable")[:_MOST_POOLS]], np.packbits(region)]
        found = []
        for bits in {each.tobytes(): each for each in pools}.values():
            within = profiles[~(packed & ~bits).any(axis=1)]
            pool = reach[within].any(axis=0) & region
            for column, wanted in enumerate(asked[within].sum(axis=0).tolist()):
                if exceeds(wanted, has := supply.total(np.where(pool, room[:, column], 0))):
                    found.append((wanted / max(1.0, has), pool, column, within, has))
        if found:
            _, pool, column, within, has = max(found, key=lambda each: each[0])
            yield _shortage(problem, supply, pool, column, least * np.isin(problem.profile, within), has)
