"""Dominance among offers: which of them some best plan can do without."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.objective import ranked_goals
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.primitives import Ints, PurchaseLimit
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.supply import purchase_limits
from fleetplan.solve.presolve.pools import pool_minimums, pool_numbers, pool_sizes


def _goals_that_count(problem: Problem) -> list[Goal]:
    return list(dict.fromkeys([*ranked_goals(problem), *Ceilings(problem).by_goal]))


def _traits(problem: Problem) -> Ints:
    """Return, for each candidate, all that rules and goals read of it apart from its merits and its price."""
    tallies = problem.tallies
    traits = [problem.gpu_held, pool_numbers(problem), *problem.daemons.values()]
    traits += [scope.of_candidate for scope in tallies.scopes]
    traits += {id(row.eligible): row.eligible for row in tallies.spreads}.values()
    if problem.survival:
        traits += [tallies.scope(key).of_candidate for key in problem.survival.keys]
        traits.append(Obligations(problem, problem.survival).spot_spare)
    for goal in _goals_that_count(problem):
        traits += goal.candidate_traits(problem)
    return np.column_stack(traits).astype(np.int64)


def _merits(problem: Problem, profiles: Ints) -> Ints:
    """Return, for each candidate, the figures in which more is never worse."""
    merits = [net_room(problem), problem.gpu_count, problem.access[profiles].T.astype(np.int64)]
    merits += [-sizes for sizes in pool_sizes(problem)]
    for goal in _goals_that_count(problem):
        merits += goal.candidate_merits(problem)
    return np.column_stack(merits)


def _usable_offers(problem: Problem, profiles: Ints) -> Ints:
    """Return the offers that may be bought, and that could host something or fill a pool."""
    usable = (problem.access[profiles] != BARRED).any(axis=0) & (net_room(problem) >= 0).all(axis=1)
    usable |= pool_minimums(problem) > 0
    usable[: problem.declared] = False
    for limit in purchase_limits(problem):
        if limit.ceiling == 0:
            usable[list(limit.candidates)] = False
    return np.flatnonzero(usable)


def _comparable_groups(problem: Problem, offers: Ints) -> Iterable[list[int]]:
    """Group the offers that are alike to every rule, goal and spend commitment. Each group keeps their order."""
    pricing, traits = problem.pricing, _traits(problem)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for offer in offers.tolist():
        spend_pool = pricing.spend_pool(pricing.tariff_of_candidate[offer])
        groups[traits[offer].tobytes(), spend_pool].append(offer)
    return groups.values()


@per_object
def useful_offers(problem: Problem) -> Ints:
    """Return the offers that some best plan can make do with.

    One is dropped if it can host nothing, or if another with no purchase limit is alike to every rule, no smaller, open
    to all that it is open to, and no dearer under any commitment.
    """
    if not problem.fleet.offers:
        return np.zeros(0, dtype=np.int64)
    pricing = problem.pricing
    profiles = np.unique(problem.profile[problem.high > 0])
    offers, merits = _usable_offers(problem, profiles), _merits(problem, profiles)
    cheapest_first = offers[np.lexsort((-merits[offers].sum(axis=1, dtype=np.float64), pricing.list_price[offers]))]
    # A pool's limits are no obstacle, since a substitute is of the same pool and counts for no more in it.
    limited = {offer for limit in problem.all(PurchaseLimit) for offer in limit.candidates}
    reserved = {tariff for tariffs in pricing.reservable for tariff in tariffs}

    kept = []
    for group in _comparable_groups(problem, cheapest_first):
        substitutes: list[int] = []
        for offer in group:
            dominated = (merits[substitutes] >= merits[offer]).all(axis=1).any()
            if dominated and pricing.tariff_of_candidate[offer] not in reserved:
                continue
            kept.append(offer)
            if offer not in limited:
                substitutes.append(offer)
    return np.array(sorted(kept), dtype=np.int64)
