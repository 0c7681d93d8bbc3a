"""Valid inequalities for the covering relaxation: enough of each resource, and enough machines, wherever needed.

An area is a set of classes. Each cut holds an area's machines against the replicas that have nowhere else to go.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.solve.presolve.residual import Residual, group_rows
from fleetplan_models.quantities import WHOLE_GPU

_MOST_AREAS = 80
_MOST_COEFFICIENTS = 200_000
# One area in this many is also taken without its spot machines.
_AREAS_PER_ON_DEMAND_AREA = 4
# Past this many pairs of shape and class, areas follow the filters alone, and not what fits.
_MOST_PAIRS = 4_000_000
# Thresholds of breadth halve from the broadest shape's, this many times, and stay above the least.
_BREADTH_THRESHOLDS = 7
_LEAST_BREADTH = 2
_MOST_GPU_THRESHOLDS = 24
# What a replica with no demand weighs, where the largest demand for a resource weighs 1.
_LEAST_WEIGHT = 1e-3
_EPSILON = 1e-9


class Cuts(NamedTuple):
    """Each row: `supply` @ machines in use by class >= `need` + `extra` @ optional replicas placed by shape."""

    supply: Floats
    need: Floats
    extra: Floats

    @classmethod
    def stack(cls, parts: Iterable["Cuts"]) -> "Cuts":
        """Return the rows of all the parts."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def where(self, chosen: Bools) -> "Cuts":
        """Return the chosen rows."""
        return Cuts(self.supply[chosen], self.need[chosen], self.extra[chosen])

    def divided_by(self, scale: Floats) -> "Cuts":
        """Return the same inequalities, each row divided by its own positive number."""
        return Cuts(self.supply / scale[:, None], self.need / scale, self.extra / scale[:, None])


class _Homes(NamedTuple):
    """`classes[of_shape[shape]]` are the classes on which a shape could run."""

    classes: Bools
    of_shape: Ints


class _Confined(NamedTuple):
    """By area and shape: how many replicas have nowhere else to go, and what share of any optional ones."""

    replicas: Floats
    optional_share: Floats


def fitting(residual: Residual) -> Bools:
    """Return, by shape and class, whether one replica could run there."""
    shapes, classes = residual.shapes, residual.classes
    fits: Bools = shapes.allowed[shapes.reach] & (shapes.zone_high[:, classes.zone] > 0) & (shapes.cap > 0)[:, None]
    for demand, room in zip(shapes.demand.T, classes.room.T, strict=True):
        fits &= demand[:, None] <= room
    return fits


def _homes(residual: Residual) -> _Homes:
    shapes = residual.shapes
    if shapes.count * residual.classes.count > _MOST_PAIRS:
        return _Homes(shapes.allowed, shapes.reach)
    fits = fitting(residual)
    first, of_shape = group_rows(fits)
    return _Homes(fits[first], of_shape)


def _classes_by_zone(residual: Residual) -> Bools:
    zones = np.arange(residual.shapes.zone_low.shape[1])
    in_zone: Bools = residual.classes.zone == zones[:, None]
    return in_zone


def _areas(residual: Residual, homes: _Homes, zones: Bools) -> Bools:
    """Choose the areas: every class of use, the homes likeliest to bind, and those by zone and without spot."""
    shapes, classes = residual.shapes, residual.classes
    coefficients_per_area = (classes.count + shapes.count) * (1 + shapes.demand.shape[1])
    most = min(_MOST_AREAS, _MOST_COEFFICIENTS // coefficients_per_area)

    # Demand with few classes to choose from is the likeliest to bind.
    weight = (shapes.demand / np.maximum(1, shapes.demand.max(axis=0))).sum(axis=1) + _LEAST_WEIGHT
    demand = np.bincount(homes.of_shape, weight * shapes.high, len(homes.classes))
    crowding = demand / (1 + homes.classes.sum(axis=1))
    most_crowded = np.argsort(-crowding, kind="stable")[: max(1, most // (1 + len(zones)))]

    areas = np.vstack([homes.classes.any(axis=0), homes.classes[most_crowded]])
    areas = np.vstack([areas, *(areas & zone for zone in zones)])
    distinct, _ = group_rows(areas)
    areas = areas[np.sort(distinct)]
    if classes.spot.any():
        areas = np.vstack([areas, areas[: max(1, most // _AREAS_PER_ON_DEMAND_AREA)] & ~classes.spot])
    return areas


def _contains(areas: Bools, homes: _Homes, among: Bools) -> Bools:
    """Return, by area and shape, whether the area has all of the shape's homes that are among some classes."""
    homes_outside = (among & ~areas).astype(np.float32) @ homes.classes.T.astype(np.float32)
    contained: Bools = (homes_outside == 0)[:, homes.of_shape]
    return contained


def _confined(residual: Residual, areas: Bools, homes: _Homes) -> _Confined:
    """Take, for each area and shape, the sharper of what its zone ranges and its spot limit force."""
    shapes = residual.shapes
    has_zone = np.stack([_contains(areas, homes, zone) for zone in _classes_by_zone(residual)], axis=2)
    has_every_home = has_zone.all(axis=2)
    least_inside = np.where(has_zone, shapes.zone_low, 0).sum(axis=2)
    most_outside = np.where(has_zone, 0, shapes.zone_high).sum(axis=2)
    by_zones = np.maximum(least_inside, shapes.low - most_outside)

    has_on_demand = _contains(areas, homes, ~residual.classes.spot)
    by_spot = np.where(has_on_demand, shapes.low - shapes.spot_most, -np.inf)
    spot_decides = (by_spot >= by_zones) & ~has_every_home
    return _Confined(
        replicas=np.where(spot_decides, by_spot, by_zones),
        optional_share=np.where(spot_decides, 1 - shapes.spot_share, np.where(has_every_home, 1.0, 0.0)),
    )


def _cardinality_cuts(residual: Residual, areas: Bools, confined: _Confined) -> Cuts:
    """An area has enough machines for the shape that its cap spreads the widest."""
    shapes = residual.shapes
    by_cap = np.ceil(confined.replicas / np.maximum(1, shapes.cap) - _EPSILON)
    by_workload = np.where(confined.optional_share == 1, shapes.spread_over, 0)
    machines = np.maximum(by_cap, by_workload).max(axis=1)
    return Cuts(areas.astype(np.float64), machines, np.zeros(confined.replicas.shape))


def _resource_cuts(residual: Residual, areas: Bools, confined: _Confined) -> Iterator[Cuts]:
    """An area has enough of each resource. A machine counts for no more than it could hold of the confined replicas."""
    shapes = residual.shapes
    optional_share = np.where(shapes.has_optional, confined.optional_share, 0.0)
    most_confined = np.ceil(confined.replicas + optional_share * (shapes.high - shapes.low))
    most_on_one = np.minimum(shapes.cap, most_confined)
    for demand, room in zip(shapes.demand.T.astype(np.float64), residual.classes.room.T, strict=True):
        useful_room = np.minimum(room, (most_on_one @ demand)[:, None])
        yield Cuts(np.where(areas, useful_room, 0.0), confined.replicas @ demand, optional_share * demand)


def _breadth_cuts(residual: Residual, areas: Bools, confined: _Confined) -> Iterator[Cuts]:
    """Workloads that must spread over many machines get little from a few large ones, so count them apart."""
    breadth = residual.shapes.low / np.maximum(1, residual.shapes.cap)
    thresholds = breadth.max() / 2 ** np.arange(_BREADTH_THRESHOLDS)
    selections = [breadth >= threshold for threshold in thresholds[thresholds > _LEAST_BREADTH]]
    for broad in {each.tobytes(): each for each in selections}.values():
        if not broad.all():
            replicas = np.where(broad, confined.replicas, 0.0)
            yield from _resource_cuts(residual, areas, _Confined(replicas, np.zeros(replicas.shape)))


def _device_cuts(residual: Residual) -> Iterator[Cuts]:
    """Dual feasible functions: shares below a threshold count as nothing, and those that leave less as a whole GPU."""
    problem, shapes = residual.problem, residual.shapes
    need = problem.gpu_need[shapes.example]
    devices = problem.gpu_count[residual.classes.example].astype(np.float64)
    large_shares = need[(2 * need > WHOLE_GPU) & (need < WHOLE_GPU)]
    for threshold in np.unique(WHOLE_GPU + 1 - large_shares)[:_MOST_GPU_THRESHOLDS].tolist():
        too_small, too_large = need < threshold, need > WHOLE_GPU - threshold
        weight = np.select([too_small, too_large], [0, np.maximum(need, WHOLE_GPU)], default=need) / WHOLE_GPU
        extra = np.where(shapes.has_optional, weight, 0.0)
        yield Cuts(devices[None], np.array([shapes.low @ weight]), extra[None])


def volume_cuts(residual: Residual) -> Cuts:
    """Return inequalities that the machines in use meet in every layout of a residual problem."""
    shapes, classes = residual.shapes, residual.classes
    if not shapes.count or not classes.count:
        # One row with no supply, which cannot be met if any replica must be placed.
        need = 1.0 if shapes.low.any() else 0.0
        return Cuts(np.zeros((1, classes.count)), np.array([need]), np.zeros((1, shapes.count)))

    homes = _homes(residual)
    zones = _classes_by_zone(residual)[shapes.zone_low.any(axis=0)]
    areas = _areas(residual, homes, zones)
    confined = _confined(residual, areas, homes)
    anywhere = homes.classes.any(axis=0)
    wide_areas = np.vstack([anywhere, anywhere & zones])
    cuts = Cuts.stack(
        [
            _cardinality_cuts(residual, areas, confined),
            *_resource_cuts(residual, areas, confined),
            *_breadth_cuts(residual, wide_areas, _confined(residual, wide_areas, homes)),
            *_device_cuts(residual),
        ]
    )
    cuts = cuts.where((cuts.need > 0) | cuts.extra.any(axis=1))
    return cuts.divided_by(np.maximum(1.0, cuts.supply.max(axis=1)))
