"""What the replicas that are new to a machine take of its transient resources."""

from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import int_rows, lookup, sum_by
from fleetplan.problem.holdings import Holdings
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ints, Transient
from fleetplan.problem.problem import Problem
from fleetplan.problem.running import holders
from fleetplan.problem.staying import rank_within


@per_object
def _held_pairs(problem: Problem) -> tuple[Ints, Ints]:
    """Return the sorted pairs of machine and workload that hold something, as numbers, and how many replicas do."""
    width = len(problem.workloads)
    pairs = sorted(
        (machine * width + workload, count)
        for machine, counts in holders(problem.fleet).items()
        for workload, count in counts.items()
    )
    keys, counts = int_rows(pairs, 2).T
    return keys, counts


def arrivals(problem: Problem, layout: Layout) -> Bools:
    """Return the replicas of a layout that are beyond those of their workload which hold room on their machine."""
    pairs = layout.machine * len(problem.workloads) + layout.workload
    return rank_within(pairs) >= lookup(*_held_pairs(problem), pairs)


def overdrawn(problem: Problem, layout: Layout) -> list[Transient]:
    """Return the transient resources of which some machine that is on has too little."""
    if not (rules := problem.all(Transient)):
        return []
    new = arrivals(problem, layout)

    def is_broken(rule: Transient) -> bool:
        taken = sum_by(layout.machine[new], rule.demand[layout.workload[new]], len(layout.candidates))
        return bool(np.any(layout.on & (taken > rule.spare[layout.candidates])))

    return list(filter(is_broken, rules))


class Claim(NamedTuple):
    """What one more replica asks of a transient resource, on a machine that others have left.

    Attributes:
        wanted: What it takes. That is nothing where it returns to what its own workload left behind.
        free: What the machine has left for replicas that are new to it.
        leavers: The workloads that still hold what they left behind.
    """

    wanted: int
    free: int
    leavers: list[int]


def claim_on(holdings: Holdings, rule: Transient, workload: int, machine: int) -> Claim | None:
    """Return the claim of one more replica, or None where nothing has left, and so capacity says it all."""
    before, guests = holders(holdings.problem.fleet).get(machine, {}), holdings.guests[machine]
    leavers = [each for each, count in before.items() if count > guests.get(each, 0) and rule.demand[each]]
    if not leavers:
        return None
    arrived = sum(max(0, count - before.get(guest, 0)) * int(rule.demand[guest]) for guest, count in guests.items())
    wanted = 0 if workload in leavers else int(rule.demand[workload])
    return Claim(wanted, int(rule.spare[holdings.candidates[machine]]) - arrived, leavers)


def overdraws(holdings: Holdings, rule: Transient, workload: int, machine: int) -> bool:
    """Tell whether one more replica would take what those that have left a machine still hold."""
    claim = claim_on(holdings, rule, workload, machine)
    return claim is not None and claim.wanted > claim.free
