"""What is left to decide once the replicas that must stay have stayed, with like things collapsed."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.values import worth
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.incumbent import ObjectiveVector
from fleetplan.solve.presolve.anchors import machine_caps, must_stay
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.ranges import open_candidates, spot_limits, zone_of_candidate, zone_ranges, zone_scope
from fleetplan.solve.presolve.sizes import sizes

NO_CLASS = -1


@dataclass(frozen=True, eq=False)
class Classes:
    """Machines and offers that the relaxations cannot tell apart."""

    of_candidate: Ints
    # One host of each class.
    example: Ints
    room: Ints
    zone: Ints
    spot: Bools
    # How many of its machines can be used, and how many must be.
    most: Ints
    least: Ints


@dataclass(frozen=True, eq=False)
class Shapes:
    """Replicas that the relaxations cannot tell apart. A workload with none left to place has no shape."""

    of_workload: Ints
    example: Ints
    demand: Ints
    low: Ints
    high: Ints
    # The worth of each replica beyond the minimum, and that of all the minimums together.
    value: Floats
    low_worth: Fraction
    # The most that one machine can hold, and the fewest machines that some workload of the shape needs.
    cap: Ints
    spread_over: Ints
    # By shape and zone: the fewest and the most there.
    zone_low: Ints
    zone_high: Ints
    # The most on spot machines at the minimum count, or infinity, and the share of further ones that may be.
    spot_most: Floats
    spot_share: Floats
    # `allowed[reach[shape], class]` says whether the class is open to the shape.
    reach: Ints
    allowed: Bools


@dataclass(frozen=True, eq=False)
class Residual:
    problem: Problem
    premise: ObjectiveVector
    # Over the running replicas.
    staying: Bools
    classes: Classes
    shapes: Shapes

    @property
    def held(self) -> dict[str, Fraction]:
        """The most that each goal may lose, by the premise or by a ceiling."""
        held: dict[str, Fraction] = {str(goal): most for goal, most in self.problem.ceilings.items()}
        for goal, loss in zip(self.problem.goals, self.premise, strict=False):
            held[goal] = min(loss, held.get(goal, loss))
        return held


def group_rows(rows: NDArray[np.generic]) -> tuple[Ints, Ints]:
    """Return the first of each distinct row, and each row's position among those."""
    rows = np.ascontiguousarray(rows)
    whole = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, group = np.unique(whole, return_index=True, return_inverse=True)
    return first, group


def _classes(problem: Problem, staying: Bools, open_to: Bools, zone: Ints, spot: Bools, wanted: int) -> Classes:
    size, candidates = sizes(problem), len(problem.candidates)
    machines = problem.running_machine[staying]
    room = size.room - sum_by(machines, size.demand[problem.running_workload[staying]], candidates)
    forced = np.bincount(machines, minlength=candidates) > 0
    members = np.concatenate([np.flatnonzero((size.usable | forced)[: problem.declared]), useful_offers(problem)])
    # Each offer is a class of its own, so that quotas can name it.
    offer = np.where(np.arange(candidates) >= problem.declared, np.arange(candidates), 0)
    access = group_rows(np.packbits(np.vstack([open_to, np.ones(candidates, dtype=np.bool_)]).T, axis=1))[1]
    traits = (forced, offer, access, zone, spot, problem.pricing.tariff_of_candidate, problem.releasable)
    first, group = group_rows(np.column_stack([room, *traits, problem.gpu_count, problem.gpu_held])[members])
    example, count = members[first], np.bincount(group, minlength=len(first))
    of_candidate = np.full(candidates, NO_CLASS)
    of_candidate[members] = group
    most = np.where(example >= problem.declared, wanted, count)
    return Classes(
        of_candidate, example, room[example].clip(0), zone[example], spot[example], most, count * forced[example]
    )


def residual(problem: Problem, premise: ObjectiveVector) -> Residual:
    staying, scope = must_stay(problem, premise), zone_scope(problem)
    zones = len(scope.names) + 1
    zone = zone_of_candidate(scope)
    settled = np.zeros((len(problem.workloads), zones), dtype=np.int64)
    np.add.at(settled, (problem.running_workload[staying], zone[problem.running_machine[staying]]), 1)
    low, high = ((each - settled.sum(axis=1)).clip(0) for each in (problem.low, problem.high))
    zone_low, zone_high = ((each - settled).clip(0, high[:, None]) for each in zone_ranges(problem, scope))
    low = np.maximum(low, zone_low.sum(axis=1))
    reach, open_to = open_candidates(problem, premise)
    wanting = np.flatnonzero(high)
    rows, reach = np.unique(reach[wanting], return_inverse=True)
    spot, spot_most, spot_share = spot_limits(problem, staying, low + settled.sum(axis=1))
    classes = _classes(problem, staying, open_to[rows], zone, spot, int(high.sum()))
    cap = np.minimum(machine_caps(problem), high)[wanting]
    machines = -(-low[wanting] // np.maximum(1, cap))
    # A workload that needs many machines keeps a shape apart from those that need few, so that its cap still binds.
    breadth = np.where(machines > 8, np.log2(np.maximum(1, machines)) * 2, 0).astype(np.int64)
    value = np.array([float(problem.values[each]) for each in wanting.tolist()]) * (high > low)[wanting]
    demand, spread = (
        sizes(problem).demand[wanting],
        (zone_low > 0).any(axis=1) | (zone_high < high[:, None]).any(axis=1),
    )
    traits = (
        problem.gpu_need[wanting],
        reach,
        breadth,
        value.view(np.int64),
        spread[wanting],
        spot_share[wanting].view(np.int64),
    )
    first, group = group_rows(np.column_stack([demand, *traits]))
    of_workload, spread_over = np.full(len(high), NO_CLASS), np.zeros(len(first), dtype=np.int64)
    of_workload[wanting] = group
    np.maximum.at(spread_over, group, machines)
    low_worth = worth(problem, low)
    low, high, zone_low, zone_high = (
        sum_by(group, each[wanting], len(first)) for each in (low, high, zone_low, zone_high)
    )
    shapes = Shapes(
        of_workload,
        wanting[first],
        demand[first],
        low,
        high,
        value[first],
        low_worth,
        sum_by(group, cap, len(first)),
        spread_over,
        zone_low,
        zone_high,
        np.bincount(group, spot_most[wanting], len(first)).astype(np.float64),
        spot_share[wanting[first]],
        reach[first],
        open_to[rows][:, classes.example],
    )
    return Residual(problem, premise, staying, classes, shapes)
