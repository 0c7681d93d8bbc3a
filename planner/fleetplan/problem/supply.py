"""How many machines the limits on purchases and pools leave to be had, and how many a pool still needs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import lookup
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints, PoolLimit, PoolMinimum, PurchaseLimit, Transient
from fleetplan.problem.problem import Problem

SupplyLimit = PurchaseLimit | PoolLimit


class Allowance(NamedTuple):
    """How many more machines of one candidate a limit allows."""

    limit: SupplyLimit
    machines: int


def amount_used(limit: SupplyLimit, on: Ints) -> int:
    """Return how much of a limit is taken, given the candidate of each machine that is on."""
    if isinstance(limit, PoolLimit):
        return int(lookup(limit.candidates, limit.sizes, on).sum())
    return int(np.isin(on, limit.candidates).sum())


def machines_lacking(rule: PoolMinimum, on: Ints) -> int:
    """Return how far a pool is short of its minimum, given the candidate of each machine that is on."""
    return max(0, rule.machines - int(np.isin(on, rule.candidates).sum()))


def _implied_by(problem: Problem, limit: PoolLimit) -> PurchaseLimit:
    """Return how many of its smallest offers a pool has room for beside the machines that must stay."""
    left = limit.ceiling - int(limit.sizes[~problem.releasable[limit.candidates]].sum())
    counted = (limit.candidates >= problem.declared) & (limit.sizes > 0)
    smallest = int(limit.sizes[counted].min(initial=UNLIMITED))
    return PurchaseLimit(limit.source, tuple(limit.candidates[counted].tolist()), max(0, left) // smallest)


@per_object
def purchase_limits(problem: Problem) -> tuple[PurchaseLimit, ...]:
    """Return the limits on what may be bought, with those that the pools' limits imply."""
    return *problem.all(PurchaseLimit), *(_implied_by(problem, limit) for limit in problem.all(PoolLimit))


@per_object
def _limits_by_candidate(problem: Problem) -> Mapping[int, list[tuple[SupplyLimit, int]]]:
    """Return the limits that each candidate counts in, each with what one machine counts for."""
    found: dict[int, list[tuple[SupplyLimit, int]]] = defaultdict(list)
    for purchase_limit in problem.all(PurchaseLimit):
        for offer in purchase_limit.candidates:
            found[offer].append((purchase_limit, 1))
    for limit in problem.all(PoolLimit):
        counted = limit.sizes > 0
        for candidate, size in zip(limit.candidates[counted].tolist(), limit.sizes[counted].tolist(), strict=True):
            found[candidate].append((limit, size))
    return dict(found)


def allowances(problem: Problem, on: Ints, candidate: int) -> Iterator[Allowance]:
    """Yield what each limit on a candidate leaves.

    Args:
        problem: Has the limits.
        on: The candidate of each machine that is on.
        candidate: An offer, or a declared machine that is off.
    """
    for limit, size in _limits_by_candidate(problem).get(candidate, ()):
        yield Allowance(limit, max(0, limit.ceiling - amount_used(limit, on)) // size)


def _fillers(problem: Problem, rule: PoolMinimum) -> list[int]:
    """Return a pool's candidates that may stand empty, the cheapest first. Of equals, those in service come first."""
    may_idle: Bools = np.all(net_room(problem) >= np.minimum(0, problem.room), axis=1)
    for transient in problem.all(Transient):
        may_idle &= transient.spare >= 0
    members = rule.candidates[may_idle[rule.candidates]]
    machines = (problem.candidates[member] for member in members)
    out_of_service = np.array([machine.down or machine.name in problem.fleet.drained for machine in machines])
    order: list[int] = members[np.lexsort((out_of_service, problem.pricing.list_price[members]))].tolist()
    return order


@per_object
def _fillers_by_pool(problem: Problem) -> list[tuple[PoolMinimum, list[int]]]:
    return [(rule, _fillers(problem, rule)) for rule in problem.all(PoolMinimum)]


def fill_pools(problem: Problem, candidates: Ints, on: Bools) -> tuple[Ints, Bools]:
    """Greedily keep on, or buy, the cheapest empty machines that bring each pool to its minimum.

    Args:
        problem: Has the pools.
        candidates: Each machine's candidate.
        on: Whether each is on.

    Returns:
        The same two, with any new machines at the end. A pool may still be short, where a limit is in the way.
    """
    on = on.copy()
    for rule, fillers in _fillers_by_pool(problem):
        lacking = machines_lacking(rule, candidates[on])
        for filler in fillers:
            if not lacking:
                break
            is_offer = filler >= problem.declared
            if not is_offer and on[filler]:
                continue
            allowed = min((each.machines for each in allowances(problem, candidates[on], filler)), default=UNLIMITED)
            added = min(allowed, lacking if is_offer else 1)
            if is_offer:
                candidates = np.append(candidates, np.full(added, filler))
                on = np.append(on, np.ones(added, dtype=np.bool_))
            else:
                on[filler] = added > 0
            lacking -= added
    return candidates, on
