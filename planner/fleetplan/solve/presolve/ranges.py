"""Where each workload may be, and in what numbers, as far as the relaxations see it."""

import math
from collections import Counter

import numpy as np

from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.tallies import OUTSIDE, Scope
from fleetplan.solve.incumbent import ObjectiveVector

_MOST_ZONES = 8


def open_candidates(problem: Problem, premise: ObjectiveVector) -> tuple[Ints, Bools]:
    """Return each workload's row, and rows of the candidates open to it. A wish too dear to miss counts as a filter."""
    rows, row_of = list(problem.access != BARRED), problem.profile.copy()
    allowance = dict(zip(problem.goals, premise, strict=False)).get("preferences")
    known: dict[tuple[int, ...], int] = {}
    for workload, preferences in problem.preferences.items() if allowance is not None else ():
        if masks := [granted for granted, weight in preferences if allowance is not None and weight > allowance]:
            key = (row_of[workload], *map(id, masks))
            if key not in known:
                known[key] = len(rows)
                rows.append(np.logical_and.reduce([rows[row_of[workload]], *masks]))
            row_of[workload] = known[key]
    return row_of, np.array(rows, dtype=np.bool_).reshape(len(rows), len(problem.candidates))


def zone_scope(problem: Problem) -> Scope:
    """Return the scope with few domains over which the most replicas must spread."""
    tallies, replicas = problem.tallies, Counter[Scope]()
    for rule, tally, _, _ in tallies.spreads:
        scope = tallies.all[tally].scope
        if rule.weight is None and len(rule.members) == 1 and not scope.per_machine and len(scope.names) <= _MOST_ZONES:
            replicas[scope] += int(problem.high[rule.workload])
    whole = Scope(OUTSIDE, None, False, np.full(len(problem.candidates), OUTSIDE), ())
    return max(replicas, key=replicas.__getitem__, default=whole)


def zone_of_candidate(scope: Scope) -> Ints:
    """Number each candidate's zone as `zone_ranges` does."""
    return scope.of_candidate % (len(scope.names) + 1)


def zone_ranges(problem: Problem, scope: Scope) -> tuple[Ints, Ints]:
    """Return the fewest and the most replicas of each workload in each zone. The last zone is for hosts with none."""
    most = np.repeat(problem.high[:, None], len(scope.names) + 1, axis=1)
    least, confined = np.zeros_like(most), {}
    for rule, tally, _, domains in problem.tallies.spreads:
        if rule.weight is not None or len(rule.members) > 1 or problem.tallies.all[tally].scope is not scope:
            continue
        workload, key = rule.workload, (problem.profile[rule.workload], id(domains))
        if key not in confined:
            confined[key] = np.isin(scope.of_candidate[problem.access[key[0]] != BARRED], domains).all()
        ceiling = problem.high[workload] if rule.max_per_domain is None else rule.max_per_domain
        if rule.max_skew is not None and len(domains) and confined[key]:
            play = (len(domains) - 1) * rule.max_skew
            floor = -((play - int(problem.low[workload])) // len(domains))
            least[workload, domains] = np.maximum(least[workload, domains], floor)
            ceiling = min(ceiling, (int(problem.high[workload]) + play) // len(domains))
        most[workload, domains] = np.minimum(most[workload, domains], ceiling)
    return least, most


def spot_limits(problem: Problem, staying: Bools, least: Ints) -> tuple[Bools, Floats, Floats]:
    """Return the candidates that portions limit, and by workload how many more may be there at `least`, and its share."""
    share_limits = [rule for rule, _ in problem.tallies.share_limits]
    spot = (
        problem.masks.passing(share_limits[0].test)
        if share_limits
        else np.zeros(len(problem.candidates), dtype=np.bool_)
    )
    most, share = np.full(len(least), np.inf), np.ones(len(least))
    for rule in share_limits:
        if rule.test == share_limits[0].test:
            exact, share[rule.workload] = rule.share * int(least[rule.workload]), rule.share
            most[rule.workload] = exact if problem.high[rule.workload] > least[rule.workload] else math.floor(exact)
    settled = np.bincount(problem.running_workload[staying & spot[problem.running_machine]], minlength=len(least))
    return spot, most - settled, share
