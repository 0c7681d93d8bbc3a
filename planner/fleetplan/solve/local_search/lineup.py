"""Between counts of machines by class and the machines of a draft."""

from dataclasses import replace

import numpy as np

from fleetplan.problem.goals.values import rank_within
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.staying import anchors
from fleetplan.solve.kernels.board import NONE
from fleetplan.solve.level import PatternSolution
from fleetplan.solve.local_search.draft import LEFT_OUT, Draft
from fleetplan.solve.presolve.residual import NO_CLASS, Residual, group_rows
from fleetplan.solve.presolve.sizes import sizes

# Each replica's group, and rows of group and machine, sorted by group.
Slots = tuple[Ints, Ints]
_MOST_MATCHED = 3000


def open_counts(residual: Residual, draft: Draft) -> Ints:
    kinds = residual.classes.of_candidate[draft.candidates[draft.open]]
    return np.bincount(kinds[kinds != NO_CLASS], minlength=len(residual.classes.example))


def sketch_counts(residual: Residual, kinds: Ints) -> Ints:
    return np.maximum(residual.classes.least, np.bincount(kinds, minlength=len(residual.classes.least)))


def homes_by_machine(residual: Residual, draft: Draft) -> Ints:
    """Count, for each machine, the replicas that could be at home there."""
    problem = residual.problem
    homes = draft.home[draft.home != NONE]
    return np.bincount(problem.running_machine[homes[anchors(problem).viable[homes]]], minlength=len(draft.candidates))


def attachment(residual: Residual, draft: Draft, random: np.random.Generator) -> Floats:
    """Rank the machines for staying in use: by the replicas that call them home, then by how full they are."""
    size, placed = sizes(residual.problem), draft.machine >= 0
    bulk = (size.demand / size.typical).sum(axis=1)[draft.workload[placed]]
    fill = np.bincount(draft.machine[placed], bulk, len(draft.candidates)) * random.uniform(
        0.8, 1, len(draft.candidates)
    )
    ranking: Floats = homes_by_machine(residual, draft) + 0.1 * draft.open + 0.8 * fill / max(1e-9, fill.max(initial=0))
    return ranking


def line_up(residual: Residual, draft: Draft, counts: Ints, ranking: Floats) -> Draft:
    """Open so many machines of each class, the highest ranked first, and buy those that are missing."""
    classes, order = residual.classes, np.argsort(-ranking, kind="stable")
    kinds = classes.of_candidate[draft.candidates[order]]
    opened = np.zeros(len(order), dtype=np.bool_)
    opened[order] = rank_within(kinds) < np.append(counts, 0)[kinds]
    missing = counts - np.bincount(kinds[opened[order]], minlength=len(counts))
    bought = np.repeat(classes.example, missing * (classes.example >= residual.problem.declared))
    return draft.with_machines(opened, bought).compacted(residual.problem)


def _pair_greedily(overlap: Floats) -> Ints:
    """Give each row a column of its own, the rows with the most at stake choosing first."""
    chosen = np.zeros(len(overlap), dtype=np.int64)
    for row in np.argsort(-overlap.max(axis=1), kind="stable").tolist():
        chosen[row] = np.argmax(overlap[row])
        overlap[:, chosen[row]] = -1
    return chosen


def _seat_sketch(
    residual: Residual, draft: Draft, pattern_solution: PatternSolution, group_of_shape: Ints, groups: Ints
) -> Ints:
    """Return a machine for each machine of a sketch, so that loads go where like replicas are at home."""
    kinds, homes = residual.classes.of_candidate[draft.candidates], draft.home_machines(residual.problem)
    machine_numbers, width = np.zeros(len(pattern_solution.kinds), dtype=np.int64), int(group_of_shape.max()) + 1
    for kind in np.unique(pattern_solution.kinds).tolist():
        machines, machine_indices = (
            np.flatnonzero(pattern_solution.kinds == kind),
            np.flatnonzero(draft.open & (kinds == kind)),
        )
        guests = np.flatnonzero(np.isin(homes, machine_indices) & (groups != NO_CLASS))
        if len(guests) and len(machine_indices) <= _MOST_MATCHED:
            present = np.zeros((len(machine_indices), width))
            np.add.at(present, (np.searchsorted(machine_indices, homes[guests]), groups[guests]), 1)
            wanted = np.array(
                [np.bincount(group_of_shape[pattern_solution.loads[each]], minlength=width) for each in machines]
            )
            machine_indices = machine_indices[_pair_greedily(np.sqrt(wanted) @ np.sqrt(present).T)]
        machine_numbers[machines] = machine_indices[: len(machines)]
    return machine_numbers


def follow_sketch(
    residual: Residual, draft: Draft, pattern_solution: PatternSolution, ranking: Floats
) -> tuple[Draft, Slots]:
    """Return the draft with the sketch's machines open and every free replica to be dealt, and the slots for them."""
    problem, shapes = residual.problem, residual.shapes
    draft = line_up(residual, draft, sketch_counts(residual, pattern_solution.kinds), ranking)
    frozen = np.append(residual.staying, False)[draft.home]
    shape = np.where(frozen, NO_CLASS, shapes.of_workload[draft.workload])
    # Shapes that differ only in how they spread share their slots, which leaves the deal more to choose from.
    group_of_shape = group_rows(np.column_stack([shapes.demand, shapes.reach, problem.gpu_need[shapes.example]]))[1]
    groups = np.append(group_of_shape, NO_CLASS)[shape]
    slot_shapes = np.concatenate(pattern_solution.loads)
    machine_indices = np.repeat(
        _seat_sketch(residual, draft, pattern_solution, group_of_shape, groups),
        [len(load) for load in pattern_solution.loads],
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
    machines, homes = np.where(wanted, NONE, LEFT_OUT), draft.home_machines(problem)
    # A replica whose home has a slot for it takes that slot.
    slots = np.sort(group_of_shape[slot_shapes] * len(draft.candidates) + machine_indices)
    claims = np.where(
        wanted & ~frozen & np.append(anchors(problem).viable, False)[draft.home],
        groups * len(draft.candidates) + homes,
        -1,
    )
    taken = np.searchsorted(slots, claims) + rank_within(claims)
    home = taken < np.searchsorted(slots, claims, side="right")
    rows = np.stack(np.divmod(np.delete(slots, taken[home]), len(draft.candidates)), axis=1)
    return replace(draft, machine=np.where(home | frozen, homes, machines)), (groups.clip(0), rows)
