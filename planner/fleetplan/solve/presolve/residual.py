"""Aggregation: what is left to decide once the replicas that must stay have stayed, with like things collapsed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import ObjectiveVector
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import Scope
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.pools import pool_numbers, pool_sizes
from fleetplan.solve.presolve.ranges import (
    Reach,
    SpotLimits,
    fleet_wide_weights,
    open_candidates,
    spot_limits,
    zone_of_candidate,
    zone_ranges,
    zone_scope,
)
from fleetplan.solve.presolve.sizes import sizes

# The class of a candidate that is of no use, and the shape of a workload with nothing left to place.
NO_CLASS = -1
# Workloads that need more machines than this are banded by how many, in so many bands for each doubling.
_FEW_MACHINES = 8
_BANDS_PER_DOUBLING = 2


@dataclass(frozen=True, eq=False)
class Classes:
    """Machines and offers that the relaxations cannot tell apart. All but `of_candidate` is by class.

    Attributes:
        of_candidate: Each candidate's class, or `NO_CLASS`.
        example: One of its candidates.
        room: By resource: what one machine has left.
        zone: Its zone.
        spot: Whether share limits count the replicas on it.
        most: How many of its machines can be used.
        least: How many must be.
    """

    of_candidate: Ints
    example: Ints
    room: Ints
    zone: Ints
    spot: Bools
    most: Ints
    least: Ints

    @property
    def count(self) -> int:
        """How many classes there are."""
        return len(self.example)


@dataclass(frozen=True, eq=False)
class Shapes:
    """Replicas that the relaxations cannot tell apart. All but `of_workload` and `allowed` is by shape.

    Attributes:
        of_workload: Each workload's shape, or `NO_CLASS`.
        example: One of its workloads.
        demand: By resource: what one replica takes.
        low: The fewest replicas left to place.
        high: The most.
        value: The worth of each replica beyond `low`.
        cap: The most that one machine may hold.
        spread_over: The fewest machines that some workload of the shape needs.
        zone_low: By zone: the fewest there.
        zone_high: By zone: the most there.
        spot_most: The most on spot machines when `low` are placed, or infinity.
        spot_share: The share of further replicas that may be on spot machines.
        reach: Its row of `allowed`.
        allowed: By row and class: whether the class is open.
    """

    of_workload: Ints
    example: Ints
    demand: Ints
    low: Ints
    high: Ints
    value: Floats
    cap: Ints
    spread_over: Ints
    zone_low: Ints
    zone_high: Ints
    spot_most: Floats
    spot_share: Floats
    reach: Ints
    allowed: Bools

    @property
    def count(self) -> int:
        """How many shapes there are."""
        return len(self.example)

    @property
    def has_optional(self) -> Bools:
        """Whether each shape may have more replicas than `low`."""
        return self.high > self.low

    @property
    def zoned(self) -> Bools:
        """Whether each shape's replicas are limited zone by zone."""
        return _is_zoned(self.high, self.zone_low, self.zone_high)


@dataclass(frozen=True, eq=False)
class Residual:
    """A relaxation of a problem within some ceilings.

    Attributes:
        problem: The problem.
        ceilings: Its own, and the values at which the earlier ranks are held.
        staying: Over the running replicas: those that stay in every layout within the ceilings.
        sure_replicas: By workload: those, and the fewest that are left to place.
        classes: The machines.
        shapes: The replicas that are left to place.
    """

    problem: Problem
    ceilings: Ceilings
    staying: Bools
    sure_replicas: Ints
    classes: Classes
    shapes: Shapes


class _Unplaced(NamedTuple):
    """By workload: the replicas that stay, and the ranges of those left to place, in all, by zone and by machine."""

    settled: Ints
    low: Ints
    high: Ints
    zone_low: Ints
    zone_high: Ints
    cap: Ints


def group_rows(rows: NDArray[np.generic]) -> tuple[Ints, Ints]:
    """Return the first of each distinct row, and each row's position among those."""
    rows = np.ascontiguousarray(rows)
    whole = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, group = np.unique(whole, return_index=True, return_inverse=True)
    return first, group


def _is_zoned(high: Ints, zone_low: Ints, zone_high: Ints) -> Bools:
    return np.asarray(((zone_low > 0) | (zone_high < high[:, None])).any(axis=1))


def _unplaced(problem: Problem, staying: Bools, scope: Scope, required: Mapping[str, Ints]) -> _Unplaced:
    zone_low, zone_high = zone_ranges(problem, scope, required)
    settled_by_zone = np.zeros_like(zone_low)
    zones = zone_of_candidate(scope)[problem.running_machine[staying]]
    np.add.at(settled_by_zone, (problem.running_workload[staying], zones), 1)
    settled = settled_by_zone.sum(axis=1)

    high = (problem.high - settled).clip(0)
    zone_low = (zone_low - settled_by_zone).clip(0, high[:, None])
    zone_high = (zone_high - settled_by_zone).clip(0, high[:, None])
    low = np.maximum(problem.low - settled, zone_low.sum(axis=1))
    cap = np.minimum(machine_caps(problem), problem.high - np.maximum(0, required.get("machine", 0) - 1))
    return _Unplaced(settled, low, high, zone_low, zone_high, np.minimum(cap, high))


def _classes(
    problem: Problem, ceilings: Ceilings, open_to: Bools, zone: Ints, spot: Bools, most_bought: int
) -> Classes:
    size, candidates, staying = sizes(problem), len(problem.candidates), ceilings.staying.replicas
    homes = problem.running_machine[staying]
    room = size.room_within(ceilings.room_caps())
    room -= sum_by(homes, size.demand[problem.running_workload[staying]], candidates)
    occupied = np.bincount(homes, minlength=candidates) > 0
    declared = np.flatnonzero((size.usable | occupied)[: problem.declared])
    members = np.concatenate([declared, useful_offers(problem)])

    # Each offer is a class of its own, so that purchase limits can name it.
    offer = np.arange(candidates)
    offer[: problem.declared] = 0
    # The row of ones leaves something to compare when nothing is left to place.
    _, access = group_rows(np.packbits(np.vstack([open_to, np.ones(candidates, dtype=np.bool_)]).T, axis=1))
    price = (problem.pricing.tariff_of_candidate, problem.releasable)
    pool = (pool_numbers(problem), *pool_sizes(problem))
    gpus = (problem.gpu_count, problem.gpu_held)
    traits = np.column_stack([room, occupied, offer, access, zone, spot, *price, *pool, *gpus])
    first, class_of_member = group_rows(traits[members])

    example = members[first]
    machines = np.bincount(class_of_member, minlength=len(first))
    of_candidate = np.full(candidates, NO_CLASS)
    of_candidate[members] = class_of_member
    return Classes(
        of_candidate=of_candidate,
        example=example,
        room=room[example].clip(0),
        zone=zone[example],
        spot=spot[example],
        most=np.where(example >= problem.declared, most_bought, machines),
        least=np.where(occupied[example], machines, 0),
    )


def _breadth_band(machines: Ints) -> Ints:
    """A workload that needs many machines keeps a shape apart from those that need few, so that its cap still binds."""
    band = _BANDS_PER_DOUBLING * np.log2(np.maximum(1, machines))
    return np.where(machines > _FEW_MACHINES, band, 0).astype(np.int64)


def _shapes(
    problem: Problem, unplaced: _Unplaced, reach: Reach, spot: SpotLimits, classes: Classes, apart: list[Ints]
) -> Shapes:
    """Group the workloads that have replicas left to place. `reach.row_of` covers only those.

    Those with optional replicas must also agree in each figure of `apart`.
    """
    wanting = np.flatnonzero(unplaced.high)
    low, high = unplaced.low[wanting], unplaced.high[wanting]
    zone_low, zone_high = unplaced.zone_low[wanting], unplaced.zone_high[wanting]
    demand, spot_share = sizes(problem).demand[wanting], spot.share[wanting]
    cap = unplaced.cap[wanting]
    machines = -(-low // np.maximum(1, cap))
    value = np.where(high > low, [float(problem.values[workload]) for workload in wanting.tolist()], 0.0)

    traits = (
        problem.gpu_need[wanting],
        reach.row_of,
        _breadth_band(machines),
        value.view(np.int64),
        _is_zoned(high, zone_low, zone_high),
        spot_share.view(np.int64),
        *(np.where(high > low, figure[wanting], 0) for figure in apart),
    )
    first, shape = group_rows(np.column_stack([demand, *traits]))
    count = len(first)
    of_workload = np.full(len(problem.workloads), NO_CLASS)
    of_workload[wanting] = shape
    spread_over = np.zeros(count, dtype=np.int64)
    np.maximum.at(spread_over, shape, machines)
    return Shapes(
        of_workload=of_workload,
        example=wanting[first],
        demand=demand[first],
        low=sum_by(shape, low, count),
        high=sum_by(shape, high, count),
        value=value[first],
        cap=sum_by(shape, cap, count),
        spread_over=spread_over,
        zone_low=sum_by(shape, zone_low, count),
        zone_high=sum_by(shape, zone_high, count),
        spot_most=np.bincount(shape, spot.most[wanting], count).astype(np.float64),
        spot_share=spot_share[first],
        reach=reach.row_of[first],
        allowed=reach.open_to[:, classes.example],
    )


def residual(problem: Problem, held: ObjectiveVector, *, coarse: bool = False) -> Residual:
    """Aggregate a problem.

    Args:
        problem: The problem.
        held: The most that each of the first ranks may be.
        coarse: Whether to make fewer classes and shapes, by not telling them apart for quotas or for the domains that
            the ceilings require.
    """
    ceilings = Ceilings(problem, held)
    required = {} if coarse else ceilings.required_domains()
    quotas = [] if coarse else [weights for _, weights in fleet_wide_weights(problem)]
    scope, staying = zone_scope(problem, required), ceilings.staying.replicas
    unplaced = _unplaced(problem, staying, scope, required)
    sure_replicas = unplaced.settled + unplaced.low
    spot = spot_limits(problem, staying, sure_replicas)

    everyone = open_candidates(problem, ceilings)
    rows, row_of = np.unique(everyone.row_of[unplaced.high > 0], return_inverse=True)
    reach = Reach(row_of, everyone.open_to[rows])

    classes = _classes(problem, ceilings, reach.open_to, zone_of_candidate(scope), spot.spot, int(unplaced.high.sum()))
    shapes = _shapes(problem, unplaced, reach, spot, classes, quotas)
    return Residual(problem, ceilings, staying, sure_replicas, classes, shapes)
