"""Between counts of machines by class and the bins of a draft."""

from dataclasses import replace

import numpy as np

from fleetplan.problem.goals.values import rank_within
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.kernels.board import NONE
from fleetplan.solve.level import Sketch
from fleetplan.solve.local_search.draft import LEFT_OUT, Draft
from fleetplan.solve.presolve.anchors import anchors
from fleetplan.solve.presolve.residual import NO_CLASS, Residual, group_rows
from fleetplan.solve.presolve.sizes import sizes

# Each replica's group, and rows of group and bin, sorted by group.
Slots = tuple[Ints, Ints]
_MOST_MATCHED = 3000


def open_counts(residual: Residual, draft: Draft) -> Ints:
    kinds = residual.classes.of_host[draft.hosts[draft.open]]
    return np.bincount(kinds[kinds != NO_CLASS], minlength=len(residual.classes.example))


def sketch_counts(residual: Residual, kinds: Ints) -> Ints:
    return np.maximum(residual.classes.least, np.bincount(kinds, minlength=len(residual.classes.least)))


def homes_by_bin(residual: Residual, draft: Draft) -> Ints:
    """Count, for each bin, the replicas that could be at home there."""
    problem = residual.problem
    homes = draft.home[draft.home != NONE]
    return np.bincount(problem.running_bin[homes[anchors(problem).viable[homes]]], minlength=len(draft.hosts))


def attachment(residual: Residual, draft: Draft, random: np.random.Generator) -> Floats:
    """Rank the bins for staying in use: by the replicas that call them home, then by how full they are."""
    size, placed = sizes(residual.problem), draft.bin >= 0
    bulk = (size.demand / size.typical).sum(axis=1)[draft.workload[placed]]
    fill = np.bincount(draft.bin[placed], bulk, len(draft.hosts)) * random.uniform(0.8, 1, len(draft.hosts))
    ranking: Floats = homes_by_bin(residual, draft) + 0.1 * draft.open + 0.8 * fill / max(1e-9, fill.max(initial=0))
    return ranking


def line_up(residual: Residual, draft: Draft, counts: Ints, ranking: Floats) -> Draft:
    """Open so many bins of each class, the highest ranked first, and buy those that are missing."""
    classes, order = residual.classes, np.argsort(-ranking, kind="stable")
    kinds = classes.of_host[draft.hosts[order]]
    opened = np.zeros(len(order), dtype=np.bool_)
    opened[order] = rank_within(kinds) < np.append(counts, 0)[kinds]
    missing = counts - np.bincount(kinds[opened[order]], minlength=len(counts))
    bought = np.repeat(classes.example, missing * (classes.example >= residual.problem.declared))
    return draft.with_bins(opened, bought).compacted(residual.problem)


def _pair_greedily(overlap: Floats) -> Ints:
    """Give each row a column of its own, the rows with the most at stake choosing first."""
    chosen = np.zeros(len(overlap), dtype=np.int64)
    for row in np.argsort(-overlap.max(axis=1), kind="stable").tolist():
        chosen[row] = np.argmax(overlap[row])
        overlap[:, chosen[row]] = -1
    return chosen


def _seat_sketch(residual: Residual, draft: Draft, sketch: Sketch, group_of_shape: Ints, groups: Ints) -> Ints:
    """Return a bin for each machine of a sketch, so that loads go where like replicas are at home."""
    kinds, homes = residual.classes.of_host[draft.hosts], draft.home_bins(residual.problem)
    places, width = np.zeros(len(sketch.kinds), dtype=np.int64), int(group_of_shape.max()) + 1
    for kind in np.unique(sketch.kinds).tolist():
        machines, bins = np.flatnonzero(sketch.kinds == kind), np.flatnonzero(draft.open & (kinds == kind))
        guests = np.flatnonzero(np.isin(homes, bins) & (groups != NO_CLASS))
        if len(guests) and len(bins) <= _MOST_MATCHED:
            present = np.zeros((len(bins), width))
            np.add.at(present, (np.searchsorted(bins, homes[guests]), groups[guests]), 1)
            wanted = np.array([np.bincount(group_of_shape[sketch.loads[each]], minlength=width) for each in machines])
            bins = bins[_pair_greedily(np.sqrt(wanted) @ np.sqrt(present).T)]
        places[machines] = bins[: len(machines)]
    return places


def follow_sketch(residual: Residual, draft: Draft, sketch: Sketch, ranking: Floats) -> tuple[Draft, Slots]:
    """Return the draft with the sketch's machines open and every free replica to be dealt, and the slots for them."""
    problem, shapes = residual.problem, residual.shapes
    draft = line_up(residual, draft, sketch_counts(residual, sketch.kinds), ranking)
    frozen = np.append(residual.staying, False)[draft.home]
    shape = np.where(frozen, NO_CLASS, shapes.of_workload[draft.workload])
    # Shapes that differ only in how they spread share their slots, which leaves the deal more to choose from.
    group_of_shape = group_rows(np.column_stack([shapes.demand, shapes.reach, problem.gpu_need[shapes.example]]))[1]
    groups = np.append(group_of_shape, NO_CLASS)[shape]
    slot_shapes = np.concatenate(sketch.loads)
    places = np.repeat(
        _seat_sketch(residual, draft, sketch, group_of_shape, groups), [len(load) for load in sketch.loads]
    )
    turn = np.empty_like(shape)
    order = np.lexsort((~frozen, draft.workload))
    turn[order] = rank_within(draft.workload[order])
    order = np.lexsort((turn - problem.low[draft.workload], shape))
    place_in_line = np.empty_like(shape)
    place_in_line[order] = rank_within(shape[order])
    wanted = (turn < problem.low[draft.workload]) | (
        place_in_line < np.append(np.bincount(slot_shapes, minlength=len(shapes.low)), 0)[shape]
    )
    bins, homes = np.where(wanted, NONE, LEFT_OUT), draft.home_bins(problem)
    # A replica whose home has a slot for it takes that slot.
    slots = np.sort(group_of_shape[slot_shapes] * len(draft.hosts) + places)
    claims = np.where(
        wanted & ~frozen & np.append(anchors(problem).viable, False)[draft.home], groups * len(draft.hosts) + homes, -1
    )
    taken = np.searchsorted(slots, claims) + rank_within(claims)
    home = taken < np.searchsorted(slots, claims, side="right")
    rows = np.stack(np.divmod(np.delete(slots, taken[home]), len(draft.hosts)), axis=1)
    return replace(draft, bin=np.where(home | frozen, homes, bins)), (groups.clip(0), rows)
