"""Between counts of machines by class and the open machines of an assignment."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Floats, Ints, PoolMinimum
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import anchors, rank_within
from fleetplan.problem.supply import fill_pools
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.assignment import Assignment
from fleetplan.solve.local_search.supply_limits import supply_limits
from fleetplan.solve.presolve.residual import NO_CLASS, Residual
from fleetplan.solve.presolve.sizes import sizes

# What being open, and being the fullest, add to a machine's attachment. Together they are less than one home.
_OPEN_WEIGHT, _FILL_WEIGHT = 0.1, 0.8
_FILL_NOISE = 0.2


class Score(NamedTuple):
    """How good a set of machines is, whatever is on them. Lower is better.

    Attributes:
        excess: How far they are past the level's ceilings, and the limits on purchases and pools.
        objective: The level's objective, as far as they decide it.
    """

    excess: Fraction
    objective: Fraction


def excess_of_machines(level: Level, candidates: Ints) -> Fraction:
    """Return how far one machine of each of these candidates, in use, is past a level's ceilings and supply limits."""
    return level.ceilings.excess_of_machines(candidates) + supply_limits(level.problem).excess(candidates)


def _with_idle_machines(problem: Problem, candidates: Ints) -> Ints:
    """Add the candidates of the empty machines that pools keep on to reach their minimums."""
    is_declared = candidates < problem.declared
    machines = np.concatenate([np.arange(problem.declared), candidates[~is_declared]])
    on = np.concatenate([~problem.releasable[: problem.declared], np.ones(np.count_nonzero(~is_declared), np.bool_)])
    on[candidates[is_declared]] = True
    machines, on = fill_pools(problem, machines, on)
    return machines[on]


def score_machines(level: Level, candidates: Ints) -> Score:
    """Return the score of having one machine of each of these candidates in use."""
    problem, value = level.problem, Fraction(0)
    for goal, weight in level.objective.parts:
        if goal.follows_machines:
            pays_for_idle = goal.counts_idle_machines and problem.all(PoolMinimum)
            counted = _with_idle_machines(problem, candidates) if pays_for_idle else candidates
            value += weight * goal.value_of_machines(problem, counted)
    return Score(excess_of_machines(level, candidates), value)


def candidates_of(residual: Residual, counts: Ints) -> Ints:
    """Return the candidate of each machine, given how many each class has. No declared machine comes twice."""
    classes, declared = residual.classes, residual.problem.declared
    class_of = classes.of_candidate[:declared]
    chosen = np.flatnonzero(rank_within(class_of) < np.append(counts, 0)[class_of])
    is_offer = classes.example >= declared
    return np.concatenate([chosen, np.repeat(classes.example[is_offer], counts[is_offer])])


def score_counts(level: Level, counts: Ints) -> Score:
    """Return the score of having so many machines of each class in use."""
    # Like machines may stand for each other, but not when a pool chooses among those that are off.
    if level.problem.all(PoolMinimum):
        return score_machines(level, candidates_of(level.residual, counts))
    return score_machines(level, np.repeat(level.residual.classes.example, counts))


def are_available(residual: Residual, counts: Ints) -> bool:
    """Return whether so many machines of each class exist or may be bought, and include those that must be used."""
    classes = residual.classes
    if (counts < classes.least).any() or (counts > classes.most).any():
        return False
    return not supply_limits(residual.problem).excess(np.repeat(classes.example, counts))


def open_counts(residual: Residual, assignment: Assignment) -> Ints:
    """Count an assignment's open machines by class."""
    machine_class = residual.classes.of_candidate[assignment.open_candidates]
    return np.bincount(machine_class[machine_class != NO_CLASS], minlength=residual.classes.count)


def homes_by_machine(assignment: Assignment) -> Ints:
    """Count, for each machine of an assignment, the replicas that could be at home there."""
    could_stay = assignment.among(anchors(assignment.problem).viable)
    return np.bincount(assignment.home_machine[could_stay], minlength=len(assignment.candidates))


def attachment(assignment: Assignment, random: np.random.Generator) -> Floats:
    """Rank an assignment's machines for staying in use: by their homes, and then by about how full they are."""
    size, placed, machines = sizes(assignment.problem), assignment.placed, len(assignment.candidates)
    bulk = (size.demand / size.typical).sum(axis=1)[assignment.workload[placed]]
    fill = np.bincount(assignment.machine[placed], bulk, machines) * random.uniform(1 - _FILL_NOISE, 1, machines)
    relative_fill = fill / (fill.max(initial=0) or 1)
    tie_break = np.where(assignment.open, _OPEN_WEIGHT, 0) + _FILL_WEIGHT * relative_fill
    ranking: Floats = homes_by_machine(assignment) + tie_break
    return ranking


def with_counts(residual: Residual, assignment: Assignment, counts: Ints, ranking: Floats) -> Assignment:
    """Return an assignment on other machines, buying those that it lacks.

    Args:
        residual: Has the classes.
        assignment: The assignment.
        counts: How many machines of each class are to be open.
        ranking: By machine. In each class, the highest are opened first.
    """
    classes, order = residual.classes, np.argsort(-ranking, kind="stable")
    machine_class = classes.of_candidate[assignment.candidates[order]]
    opened = np.zeros(len(order), dtype=np.bool_)
    opened[order] = rank_within(machine_class) < np.append(counts, 0)[machine_class]
    missing = counts - np.bincount(machine_class[opened[order]], minlength=len(counts))
    is_offer = classes.example >= residual.problem.declared
    bought = np.repeat(classes.example[is_offer], missing[is_offer])
    return assignment.with_machines(opened, bought).compacted()
