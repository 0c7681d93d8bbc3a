"""Where each workload may be, and in what numbers, as far as the relaxations see it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.primitives import Bools, Floats, Ints, Limit
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.tallies import OUTSIDE, Scope, SpreadRow

_MOST_ZONES = 8


class Reach(NamedTuple):
    """`open_to[row_of[workload], candidate]` says whether a replica may end there."""

    row_of: Ints
    open_to: Bools


def open_candidates(problem: Problem, ceilings: Ceilings) -> Reach:
    """Return the candidates that pass each workload's filters, and all that the ceilings require of it."""
    rows, row_of = list(problem.access != BARRED), problem.profile.copy()
    known: dict[tuple[int, ...], int] = {}
    for workload, required in ceilings.required_candidates().items():
        key = (row_of[workload], *map(id, required))
        if key not in known:
            known[key] = len(rows)
            rows.append(np.logical_and.reduce([rows[row_of[workload]], *required]))
        row_of[workload] = known[key]
    return Reach(row_of, np.array(rows, dtype=np.bool_).reshape(len(rows), len(problem.candidates)))


def own_hard_spreads(problem: Problem) -> Iterator[tuple[SpreadRow, Scope]]:
    """Yield each hard spread that counts one workload alone over domains wider than a machine, with its scope."""
    for row in problem.tallies.spreads:
        scope = problem.tallies.all[row.tally].scope
        if row.rule.weight is None and len(row.rule.members) == 1 and not scope.per_machine:
            yield row, scope


def least_per_domain(replicas: int, domains: int, max_skew: int) -> int:
    """Return the fewest replicas that one domain can have, when each of the others has `max_skew` more."""
    return -(((domains - 1) * max_skew - replicas) // domains)


def most_per_domain(replicas: int, domains: int, max_skew: int) -> int:
    """Return the most replicas that one domain can have, when each of the others has `max_skew` fewer."""
    return (replicas + (domains - 1) * max_skew) // domains


def zone_scope(problem: Problem, required: Mapping[str, Ints]) -> Scope:
    """Return the scope with few domains over which the most replicas must spread. Its domains are called zones.

    Args:
        problem: Has the hard spreads.
        required: By domain key, the fewest domains that the ceilings ask of each workload.
    """
    replicas = Counter[Scope]()
    for row, scope in own_hard_spreads(problem):
        if len(scope.names) <= _MOST_ZONES:
            replicas[scope] += int(problem.high[row.rule.workload])
    for over, domains in required.items():
        scope = problem.tallies.scope(over)
        if not scope.per_machine and len(scope.names) <= _MOST_ZONES and (domains > 1).any():
            replicas[scope] += int(problem.high[domains > 1].sum())
    no_zones = Scope(OUTSIDE, None, False, np.full(len(problem.candidates), OUTSIDE), ())
    return max(replicas, key=replicas.__getitem__, default=no_zones)


def zone_of_candidate(scope: Scope) -> Ints:
    """Number each candidate's zone. One more zone, the last, is for the candidates that have none."""
    return np.where(scope.of_candidate == OUTSIDE, len(scope.names), scope.of_candidate)


def _ranges_by_breadth(problem: Problem, scope: Scope, domains: Ints) -> tuple[Ints, Ints]:
    """A workload that needs some zones leaves a replica to each of the others, and has one in each if it needs all."""
    zones, reach = zone_of_candidate(scope), problem.access != BARRED
    reached = np.column_stack([reach[:, zones == zone].any(axis=1) for zone in range(len(scope.names))])
    reached = reached[problem.profile]
    least = np.zeros((len(domains), len(scope.names) + 1), dtype=np.int64)
    least[:, :-1] = reached & (domains >= reached.sum(axis=1))[:, None] & (domains > 0)[:, None]
    return least, np.repeat((problem.high - (domains - 1).clip(0))[:, None], least.shape[1], axis=1)


def zone_ranges(problem: Problem, scope: Scope, required: Mapping[str, Ints]) -> tuple[Ints, Ints]:
    """Return the fewest and the most replicas, by workload and by zone as `zone_of_candidate` numbers them.

    Args:
        problem: Has the hard spreads.
        scope: The zones.
        required: By domain key, the fewest domains that the ceilings ask of each workload.
    """
    most = np.repeat(problem.high[:, None], len(scope.names) + 1, axis=1)
    least = np.zeros_like(most)
    if scope.key is not None and scope.key in required:
        least, most = _ranges_by_breadth(problem, scope, required[scope.key])
    confined: dict[tuple[int, int], bool] = {}
    for row, spread_scope in own_hard_spreads(problem):
        if spread_scope is not scope:
            continue
        rule, domains, workload = row.rule, row.domains, row.rule.workload
        if rule.max_per_domain is not None:
            most[workload, domains] = np.minimum(most[workload, domains], rule.max_per_domain)
        # A skew says nothing of the counts if replicas may also go outside its domains.
        profile = int(problem.profile[workload])
        if (profile, id(domains)) not in confined:
            reached = scope.of_candidate[problem.access[profile] != BARRED]
            confined[profile, id(domains)] = bool(np.isin(reached, domains).all())
        if rule.max_skew is not None and len(domains) and confined[profile, id(domains)]:
            at_least = least_per_domain(int(problem.low[workload]), len(domains), rule.max_skew)
            at_most = most_per_domain(int(problem.high[workload]), len(domains), rule.max_skew)
            least[workload, domains] = np.maximum(least[workload, domains], at_least)
            most[workload, domains] = np.minimum(most[workload, domains], at_most)
    return least, most


def fleet_wide_weights(problem: Problem) -> Iterator[tuple[int, Ints]]:
    """Yield each cap and quota that could hold back optional replicas: its ceiling, and each workload's weight."""
    if (problem.low == problem.high).all():
        return
    for limit in problem.all(Limit):
        if limit.over is None and limit.guard is None:
            weights = np.zeros_like(problem.high)
            weights[list(limit.members)] = limit.weights or 1
            if weights @ problem.high > limit.ceiling:
                yield limit.ceiling, weights


class SpotLimits(NamedTuple):
    """The share limits on one set of candidates, which are called spot.

    Attributes:
        spot: Those candidates.
        most: By workload: how many more replicas may be there at its least count, or infinity.
        share: By workload: the share of any further replicas that may be there.
    """

    spot: Bools
    most: Floats
    share: Floats


def spot_limits(problem: Problem, staying: Bools, least: Ints) -> SpotLimits:
    """Return the share limits that are about the same candidates as the first. The others are relaxed.

    Args:
        problem: The problem.
        staying: The running replicas that stay, and so use up some of their limit.
        least: By workload: the fewest replicas that it has in all.
    """
    most, share = np.full(len(least), np.inf), np.ones(len(least))
    rules = [row.rule for row in problem.tallies.share_limits]
    if not rules:
        return SpotLimits(np.zeros(len(problem.candidates), dtype=np.bool_), most, share)
    spot = problem.masks.passing(rules[0].test)
    for rule in rules:
        if rule.test == rules[0].test:
            workload = rule.workload
            allowed = rule.share * int(least[workload])
            # A fraction may add up to a whole replica once further ones are placed.
            most[workload] = allowed if problem.high[workload] > least[workload] else math.floor(allowed)
            share[workload] = rule.share
    settled = problem.totals(problem.running_workload[staying & spot[problem.running_machine]])
    return SpotLimits(spot, most - settled, share)
