"""Inequalities that the machines in use must meet: enough of each resource, and enough machines, wherever needed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.solve.presolve.residual import Residual, group_rows
from fleetplan_models.quantities import WHOLE_GPU

_MOST_AREAS = 80
_BREADTHS, _MOST_THRESHOLDS = 7, 24
_MOST_COEFFICIENTS = 200_000
_MOST_PAIRS = 4_000_000


class Cuts(NamedTuple):
    """Each row: `supply` @ machines in use by class >= `need` + `extra` @ optional replicas placed by shape."""

    supply: Floats
    need: Floats
    extra: Floats

    def joined(self, other: "Cuts") -> "Cuts":
        return Cuts(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


def fitting(residual: Residual) -> Bools:
    """Return, by shape and class, whether one replica could run there."""
    shapes, classes = residual.shapes, residual.classes
    fits: Bools = shapes.allowed[shapes.reach] & (shapes.zone_high[:, classes.zone] > 0) & (shapes.cap > 0)[:, None]
    for demand, room in zip(shapes.demand.T, classes.room.T, strict=True):
        fits &= demand[:, None] <= room
    return fits


def _areas(homes: Bools, weight: Floats, zones: Bools, most: int) -> Bools:
    """Choose sets of classes: all of them, the homes of the most demand, and each of those within each zone."""
    heaviest = homes[np.argsort(-weight, kind="stable")[: max(1, most // (1 + len(zones)))]]
    areas = np.vstack([homes.any(axis=0), heaviest])
    areas = np.vstack([areas, *(areas & zone for zone in zones)])
    return areas[np.sort(group_rows(areas)[0])]


def _confined(residual: Residual, areas: Bools, homes: Bools, home: Ints, in_zone: Bools) -> tuple[Floats, Floats]:
    """Return, by area and shape, how many replicas have nowhere else to go, and what share of any further ones."""
    shapes = residual.shapes

    def inside(classes: Bools) -> Bools:
        found: Bools = ((~areas & classes).astype(np.float32) @ homes.T.astype(np.float32) == 0)[:, home]
        return found

    within = np.stack([inside(zone) for zone in in_zone], axis=2)
    replicas = np.maximum((shapes.zone_low * within).sum(axis=2), shapes.low - (shapes.zone_high * ~within).sum(axis=2))
    on_demand = np.where(inside(~residual.classes.spot), shapes.low - shapes.spot_most, -np.inf)
    by_spot = (on_demand >= replicas) & ~within.all(axis=2)
    return np.where(by_spot, on_demand, replicas), np.where(by_spot, 1 - shapes.spot_share, within.all(axis=2))


def _resource_cuts(residual: Residual, areas: Bools, replicas: Floats, further: Floats) -> Iterator[Cuts]:
    shapes = residual.shapes
    further = further * (shapes.high > shapes.low)
    for demand, room in zip(shapes.demand.T.astype(np.float64), residual.classes.room.T, strict=True):
        # A machine counts for no more than it could hold of these replicas.
        most = np.minimum(shapes.cap, np.ceil(replicas + further * (shapes.high - shapes.low))) @ demand
        yield Cuts(areas * np.minimum(room, most[:, None]), replicas @ demand, further * demand)


def _breadth_cuts(residual: Residual, areas: Bools, replicas: Floats) -> Iterator[Cuts]:
    """Workloads that must spread over many machines get little from a few large ones, so count them apart."""
    breadth = residual.shapes.low / np.maximum(1, residual.shapes.cap)
    levels = [level for level in breadth.max() / 2 ** np.arange(_BREADTHS) if level > 2]
    for chosen in {(breadth >= level).tobytes(): breadth >= level for level in levels}.values():
        if not chosen.all():
            yield from _resource_cuts(residual, areas, replicas * chosen, np.zeros(replicas.shape))


def _device_cuts(residual: Residual) -> Iterator[Cuts]:
    """Shares below some size may count as nothing, if those that leave less than that size count as a whole device."""
    problem, shapes, classes = residual.problem, residual.shapes, residual.classes
    need, devices = problem.gpu_need[shapes.example], problem.gpu_count[classes.example].astype(np.float64)
    for least in np.unique(WHOLE_GPU + 1 - need[(2 * need > WHOLE_GPU) & (need < WHOLE_GPU)])[
        :_MOST_THRESHOLDS
    ].tolist():
        weight = (
            np.where(need < least, 0, np.where(need > WHOLE_GPU - least, np.maximum(need, WHOLE_GPU), need)) / WHOLE_GPU
        )
        yield Cuts(devices[None], np.array([shapes.low @ weight]), (weight * (shapes.high > shapes.low))[None])


def volume_cuts(residual: Residual) -> Cuts:
    shapes, classes = residual.shapes, residual.classes
    count = len(classes.example)
    if not len(shapes.low) or not count:
        return Cuts(np.zeros((1, count)), np.array([float(shapes.low.any())]), np.zeros((1, len(shapes.low))))
    homes, home = shapes.allowed, shapes.reach
    if len(shapes.low) * count <= _MOST_PAIRS:
        first, home = group_rows(fits := fitting(residual))
        homes = fits[first]
    in_zone = classes.zone == np.arange(shapes.zone_low.shape[1])[:, None]
    zones = in_zone[shapes.zone_low.any(axis=0)]
    share = (shapes.demand / np.maximum(1, shapes.demand.max(axis=0))).sum(axis=1) + 1e-3
    # Demand with few classes to choose from is the likeliest to bind.
    weight = np.bincount(home, share * shapes.high, len(homes)) / (1 + homes.sum(axis=1))
    most = min(_MOST_AREAS, _MOST_COEFFICIENTS // ((count + len(shapes.low)) * (1 + shapes.demand.shape[1])))
    areas = _areas(homes, weight, zones, most)
    if classes.spot.any():
        areas = np.vstack([areas, areas[: max(1, most // 4)] & ~classes.spot])
    replicas, further = _confined(residual, areas, homes, home, in_zone)
    machines = np.maximum(
        np.ceil(replicas / np.maximum(1, shapes.cap) - 1e-9), (further == 1) * shapes.spread_over
    ).max(axis=1)
    parts = [
        Cuts(areas.astype(np.float64), machines, np.zeros(further.shape)),
        *_resource_cuts(residual, areas, replicas, further),
    ]
    broad = np.vstack([areas[0], areas[0] & zones])
    parts += _breadth_cuts(residual, broad, _confined(residual, broad, homes, home, in_zone)[0])
    parts += _device_cuts(residual)
    supply, need, extra = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    wanted = (need > 0) | extra.any(axis=1)
    scale = np.maximum(1.0, supply.max(axis=1))[wanted]
    return Cuts(supply[wanted] / scale[:, None], need[wanted] / scale, extra[wanted] / scale[:, None])
