"""The value of each goal in a placement, exactly."""

from collections.abc import Callable, Mapping
from fractions import Fraction

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import Counts, lookup, sum_by
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.spread_excess import spread_excess, spread_table
from fleetplan_models.policy import Goal

Goals = Mapping[Goal, Fraction]


def direction(goal: Goal) -> int:
    """Return the sign that turns a goal's value into a loss, where lower is better."""
    return -1 if goal == "replicas" else 1


def rank_within(keys: Ints) -> Ints:
    """Number the entries that share a key 0, 1, 2 and so on, in their order."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(keys)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def match_running(problem: Problem, workload: Ints, machines: Ints, devices: Ints) -> Ints:
    """Pair replicas with running ones on the same machine and devices. Return each one's running position, or -1."""
    floating = np.zeros(len(problem.workloads), dtype=np.bool_)
    floating[problem.running_workload[problem.running_devices == UNASSIGNED]] = True
    masks = np.concatenate([problem.running_devices, np.where(floating[workload], UNASSIGNED, devices)])
    kinds, kind = np.unique(masks, return_inverse=True)
    width = max(problem.declared, int(machines.max(initial=0))) + 1
    pairs = np.concatenate([problem.running_workload * width + problem.running_machine, workload * width + machines])
    _, keys = np.unique(pairs * len(kinds) + kind, return_inverse=True)
    before, after = (part * len(keys) + rank_within(part) for part in np.split(keys, [len(problem.running_machine)]))
    order = np.argsort(before)
    return lookup(before[order], order + 1, after) - 1


def moves_by_workload(problem: Problem, layout: Layout) -> Ints:
    if not len(problem.running_machine):
        return np.zeros_like(problem.keepable)
    staying = match_running(problem, layout.workload, layout.machine, layout.devices) >= 0
    return problem.keepable - problem.totals(layout.workload[staying])


def missed_preferences(problem: Problem, workload: Ints, candidates: Ints) -> Fraction:
    """Return the cost of the wishes that replicas on these candidates miss."""
    if not problem.preferences:
        return Fraction(0)
    order = np.argsort(workload)
    starts = np.searchsorted(workload[order], np.arange(len(problem.workloads) + 1))
    misses: dict[Fraction, int] = {}
    for each, preferences in problem.preferences.items():
        machines = candidates[order[starts[each] : starts[each + 1]]]
        for granted, weight in preferences:
            misses[weight] = misses.get(weight, 0) + len(machines) - int(np.count_nonzero(granted[machines]))
    return sum((weight * count for weight, count in misses.items()), Fraction(0))


@per_object
def _distinct_values(problem: Problem) -> tuple[list[Fraction], Ints]:
    numbers: dict[Fraction, int] = {}
    kinds = np.array([numbers.setdefault(value, len(numbers)) for value in problem.values], dtype=np.int64)
    return list(numbers), kinds


def worth(problem: Problem, replicas: Ints) -> Fraction:
    """Return the `replicas` goal, given each workload's count."""
    values, kinds = _distinct_values(problem)
    counts = sum_by(kinds, replicas, len(values)).tolist()
    return sum((value * count for value, count in zip(values, counts, strict=True)), Fraction(0))


def busy_machines(problem: Problem, layout: Layout) -> Bools:
    """Return the machines that host anything but daemons."""
    return np.bincount(layout.machine[~problem.is_daemon[layout.workload]], minlength=len(layout.candidates)) > 0


@per_object
def balanced_sizes(problem: Problem) -> list[tuple[Ints, Ints, Ints]]:
    """Return, for CPU and for memory: each workload's demand, and each candidate's allocatable and committed."""
    return [
        (
            np.array([workload.requests.get(name, 0) for workload in problem.workloads], dtype=np.int64),
            np.array([(candidate.allocatable or {}).get(name, 0) for candidate in problem.candidates], dtype=np.int64),
            np.array([candidate.committed.get(name, 0) for candidate in problem.candidates], dtype=np.int64),
        )
        for name in ("cpu", "memory")
    ]


def highest_share(problem: Problem, layout: Layout) -> Fraction:
    highest = Fraction(0)
    for demand, allocatable, committed in balanced_sizes(problem):
        used = sum_by(layout.machine, demand[layout.workload], len(layout.candidates)) + committed[layout.candidates]
        size = allocatable[layout.candidates]
        used, size = used[layout.on & (size > 0)], size[layout.on & (size > 0)]
        near = used / size >= (used / size).max(initial=0) - 1e-9
        highest = max(
            [highest, *(Fraction(*pair) for pair in set(zip(used[near].tolist(), size[near].tolist(), strict=True)))]
        )
    return highest


def measure(problem: Problem, layout: Layout, excess: Ints | None = None, moves: Ints | None = None) -> Goals:
    """Return the problem's goals in rank order, then any other that has a ceiling. Pass what is already known."""

    def preferences() -> Fraction:
        total = missed_preferences(problem, layout.workload, layout.candidates[layout.machine])
        if (soft := spread_table(problem).soft).any():
            found = excess
            if found is None:
                found = spread_excess(
                    problem, layout, Counts(problem, layout.candidates, layout.workload, layout.machine)
                )
            for row in np.flatnonzero(soft & (found > 0)):
                total += (problem.tallies.spreads[row].rule.weight or 0) * int(found[row])
        return total

    meters: dict[Goal, Callable[[], int | Fraction]] = {
        "moves": lambda: int((moves_by_workload(problem, layout) if moves is None else moves).sum()),
        "preferences": preferences,
        "cost": lambda: problem.pricing.cost(layout.candidates[layout.on], layout.commit),
        "replicas": lambda: worth(problem, problem.totals(layout.workload)),
        "machines": lambda: int(busy_machines(problem, layout).sum()),
        "balance": lambda: highest_share(problem, layout),
    }
    return {goal: Fraction(meters[goal]()) for goal in dict.fromkeys((*problem.goals, *problem.ceilings))}
