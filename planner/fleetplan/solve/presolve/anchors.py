"""Which running replicas cannot stay, and which must, with the floors on every goal that follow at no cost."""

from collections import Counter
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.values import balanced_sizes, direction, missed_preferences, rank_within, worth
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.solve.incumbent import Incumbent, ObjectiveVector


@per_object
def machine_caps(problem: Problem) -> Ints:
    """Return the most replicas of each workload that the limits let one machine hold."""
    caps = np.where(problem.is_daemon, 1, problem.high)
    for rule, tally, _ in problem.tallies.limits:
        if rule.over == "machine" or rule.over is None:
            _, members, weights = problem.tallies.all[tally]
            for member, weight in zip(members, weights, strict=True):
                if rule.guard in (None, member):
                    caps[member] = min(caps[member], rule.ceiling // weight)
    return caps


@per_object
def net_room(problem: Problem) -> Ints:
    """Return what each candidate has left for replicas once its daemons run. A negative entry leaves room for none."""
    room = problem.room.copy()
    for daemon, reach in problem.daemons.items():
        room[reach & (room < UNLIMITED // 2).any(axis=1)] -= problem.demand[daemon]
    return room


class Anchors(NamedTuple):
    # No plan has fewer moves.
    forced_moves: int
    # Over the running replicas: those that could stay, and those that stay in every plan with only the forced moves.
    viable: Bools
    held: Bools


@per_object
def anchors(problem: Problem) -> Anchors:
    workload, machines = problem.running_workload, problem.running_machine
    viable = problem.access[problem.profile[workload], machines] != BARRED
    viable &= (problem.demand[workload] <= net_room(problem)[machines]).all(axis=1)
    surplus = viable & (rank_within(workload * problem.declared + machines) >= machine_caps(problem)[workload])
    viable &= ~surplus
    may_stay = problem.totals(workload[viable])
    has_choice = may_stay > problem.keepable
    # Replicas that crowd one machine differ by their devices, so which of them stay is open.
    has_choice[workload[surplus & (problem.running_devices > 0)]] = True
    return Anchors(int(np.maximum(0, problem.keepable - may_stay).sum()), viable, viable & ~has_choice[workload])


def move_allowance(problem: Problem, premise: ObjectiveVector) -> Fraction | None:
    """Return the most moves that a layout may have, given the losses of the goals ranked first."""
    given = [loss for goal, loss in zip(problem.goals, premise, strict=False) if goal == "moves"]
    return min([*given, *([problem.ceilings["moves"]] if "moves" in problem.ceilings else [])], default=None)


def must_stay(problem: Problem, premise: ObjectiveVector) -> Bools:
    """Return the running replicas that stay in every layout within the premise."""
    found, allowance = anchors(problem), move_allowance(problem, premise)
    if allowance is not None and allowance <= found.forced_moves:
        return found.held
    return found.held & problem.pinned[problem.running_workload]


def _least_wishes(problem: Problem, workload: Ints, machines: Ints) -> Fraction:
    total = missed_preferences(problem, workload, machines)
    unplaced = problem.low - problem.totals(workload)
    for each, preferences in problem.preferences.items():
        reachable = problem.access[problem.profile[each]] != BARRED
        if unplaced[each] > 0:
            total += int(unplaced[each]) * sum(
                weight for granted, weight in preferences if not (granted & reachable).any()
            )
    return total


def _wishes_beyond_reach(problem: Problem, premise: ObjectiveVector) -> Fraction:
    """Return what the running replicas still miss once the moves allowed are spent on the unhappiest."""
    found, allowance = anchors(problem), move_allowance(problem, premise)
    if allowance is None or allowance <= found.forced_moves:
        return Fraction(0)
    wishing = found.held & np.isin(problem.running_workload, list(problem.preferences))
    replicas = zip(problem.running_workload[wishing].tolist(), problem.running_machine[wishing].tolist(), strict=True)
    missed = Counter(
        (each, *(not granted[candidate] for granted, _ in problem.preferences[each])) for each, candidate in replicas
    )
    costs = Counter[Fraction]()
    for (each, *misses), count in missed.items():
        costs[sum((weight for _, weight in compress(problem.preferences[each], misses)), Fraction(0))] += count
    total, moves = Fraction(0), max(0, int(allowance) - found.forced_moves)
    for cost in sorted(costs, reverse=True):
        total, moves = total + cost * max(0, costs[cost] - moves), max(0, moves - costs[cost])
    return total


def _least_cost(problem: Problem, occupied: Ints) -> Fraction:
    pricing = problem.pricing
    on = ~problem.releasable
    on[occupied] = True
    # The counts that `cost` chooses are sure to be the best only for a single range.
    if sum(deal.span[0] < deal.span[1] for deal in pricing.reservations) > 1:
        return pricing.bill({}, pricing.least_commit).total
    return pricing.cost(np.flatnonzero(on))


def _least_share(problem: Problem) -> Fraction:
    """The fullest machine holds at least the largest replica, and at least the mean."""
    shares = [Fraction(0)]
    for demand, allocatable, _ in balanced_sizes(problem):
        if len(allocatable) and allocatable.all():
            shares.append(Fraction(int(demand[problem.low > 0].max(initial=0)), int(allocatable.max())))
            if not problem.fleet.offers:
                shares.append(Fraction(int(demand @ problem.low), int(allocatable.sum())))
    return max(shares)


def prove_simple_bounds(incumbent: Incumbent, losses: ObjectiveVector) -> None:
    """Prove what needs no solver, about every goal, given these losses (or none, for the first goal alone)."""
    problem = incumbent.problem
    for rank, goal in enumerate(problem.goals[: len(losses) + 1]):
        staying = must_stay(problem, losses[:rank])
        workload, machines = problem.running_workload[staying], problem.running_machine[staying]
        match goal:
            case "moves":
                limit = Fraction(anchors(problem).forced_moves)
            case "preferences":
                limit = max(_least_wishes(problem, workload, machines), _wishes_beyond_reach(problem, losses[:rank]))
            case "cost":
                limit = _least_cost(problem, machines)
            case "replicas":
                limit = worth(problem, problem.high)
            case "machines":
                limit = Fraction(max(len(np.unique(machines)), int(problem.low.any())))
            case "balance":
                limit = _least_share(problem)
        incumbent.prove(rank, direction(goal) * limit, losses)
