"""Which offers are worth looking at."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.values import balanced_sizes
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.solve.presolve.anchors import net_room


def host_traits(problem: Problem) -> Ints:
    """Return, for each host, a row of all that rules read of it apart from its sizes, its access and its price."""
    tallies = problem.tallies
    traits = [np.zeros(len(problem.hosts)), problem.gpu_held, *problem.daemons.values()]
    traits += [scope.of_host for scope in tallies.scopes]
    traits += {id(row.eligible): row.eligible for row in tallies.balances}.values()
    if problem.survival and problem.survival.over != "machine":
        traits.append(tallies.scope(problem.survival.over).of_host)
    traits += {id(granted): granted for wishes in problem.wishes.values() for granted, _ in wishes}.values()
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
    offers = np.arange(problem.declared, len(problem.hosts))
    offers = offers[(problem.access[profiles][:, offers] != BARRED).any(axis=0) & (room[offers] >= 0).all(axis=1)]
    quota = {host: each.ceiling for each in problem.quotas for host in each.hosts}
    reserved = {tariff for tariffs in pricing.reservable for tariff in tariffs}
    merits = [room, problem.gpu_count[:, None], problem.access[profiles].T.astype(np.int64)]
    if "balance" in problem.goals:
        merits += [np.stack([size, -committed], axis=1) for _, size, committed in balanced_sizes(problem)]
    merit, traits = np.concatenate(merits, axis=1), host_traits(problem)
    peers: dict[Hashable, list[int]] = defaultdict(list)
    for host in offers[np.lexsort((-merit[offers].sum(axis=1, dtype=np.float64), pricing.list_price[offers]))].tolist():
        if quota.get(host) != 0:
            peers[traits[host].tobytes(), pricing.spend_pool(pricing.tariff_of_host[host])].append(host)
    kept = []
    for cheapest_first in peers.values():
        betters: list[int] = []
        for host in cheapest_first:
            if pricing.tariff_of_host[host] in reserved or not (merit[betters] >= merit[host]).all(axis=1).any():
                kept.append(host)
                betters += [host] * (host not in quota)
    return np.array(sorted(kept), dtype=np.int64)
