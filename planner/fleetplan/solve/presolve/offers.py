"""Which offers are worth looking at."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.values import balanced_sizes
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.solve.presolve.anchors import net_room


def candidate_traits(problem: Problem) -> Ints:
    """Return, for each candidate, a row of all that rules read of it apart from its sizes, its access and its price."""
    tallies = problem.tallies
    traits = [np.zeros(len(problem.candidates)), problem.gpu_held, *problem.daemons.values()]
    traits += [scope.of_candidate for scope in tallies.scopes]
    traits += {id(row.eligible): row.eligible for row in tallies.spreads}.values()
    if problem.survival and problem.survival.over != "machine":
        traits.append(tallies.scope(problem.survival.over).of_candidate)
    traits += {
        id(granted): granted for preferences in problem.preferences.values() for granted, _ in preferences
    }.values()
    return np.stack(traits, axis=1).astype(np.int64)


@per_object
def useful_offers(problem: Problem) -> Ints:
    """Return the offers that some best plan can make do with.

    One is dropped if it can host nothing, or if another with no quota is alike to every rule, no smaller, open to all
    that it is open to, and no dearer under any commitment.
    """
    if not problem.fleet.offers:
        return np.zeros(0, dtype=np.int64)
    pricing, room = problem.pricing, net_room(problem)
    profiles = np.unique(problem.profile[problem.high > 0])
    offers = np.arange(problem.declared, len(problem.candidates))
    offers = offers[(problem.access[profiles][:, offers] != BARRED).any(axis=0) & (room[offers] >= 0).all(axis=1)]
    purchase_limit = {candidate: each.ceiling for each in problem.purchase_limits for candidate in each.candidates}
    reserved = {tariff for tariffs in pricing.reservable for tariff in tariffs}
    merits = [room, problem.gpu_count[:, None], problem.access[profiles].T.astype(np.int64)]
    if "balance" in problem.goals:
        merits += [np.stack([size, -committed], axis=1) for _, size, committed in balanced_sizes(problem)]
    merit, traits = np.concatenate(merits, axis=1), candidate_traits(problem)
    peers: dict[Hashable, list[int]] = defaultdict(list)
    for candidate in offers[
        np.lexsort((-merit[offers].sum(axis=1, dtype=np.float64), pricing.list_price[offers]))
    ].tolist():
        if purchase_limit.get(candidate) != 0:
            peers[traits[candidate].tobytes(), pricing.spend_pool(pricing.tariff_of_candidate[candidate])].append(
                candidate
            )
    kept = []
    for cheapest_first in peers.values():
        betters: list[int] = []
        for candidate in cheapest_first:
            if (
                pricing.tariff_of_candidate[candidate] in reserved
                or not (merit[betters] >= merit[candidate]).all(axis=1).any()
            ):
                kept.append(candidate)
                betters += [candidate] * (candidate not in purchase_limit)
    return np.array(sorted(kept), dtype=np.int64)
