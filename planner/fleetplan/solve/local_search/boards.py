"""Lay a draft out as the arrays that the kernels work on."""

import math

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import starts_of
from fleetplan.problem.primitives import UNLIMITED, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.spread_excess import domains_among
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE, Board
from fleetplan.solve.local_search.aims import Aims
from fleetplan.solve.local_search.draft import LEFT_OUT, Draft
from fleetplan.solve.local_search.tables import tables
from fleetplan.solve.presolve.sizes import sizes


@per_object
def _worth(problem: Problem) -> Floats:
    return np.array([float(value) for value in problem.values], dtype=np.float64)


def _items(problem: Problem, draft: Draft, aims: Aims) -> Ints:
    """Return the draft's replicas, and after them the daemons that rules count."""
    on = np.flatnonzero(draft.open | ~problem.releasable[draft.candidates])
    daemons = [(daemon, on[problem.daemons[daemon][draft.candidates[on]]]) for daemon in tables(problem).daemons]
    count = len(draft.machine)
    items = np.zeros(
        (count + sum(len(machine_indices) for _, machine_indices in daemons), at.UNSAVED + 1), dtype=np.int64
    )
    items[:, at.WORKLOAD] = np.concatenate(
        [draft.workload, *(np.full(len(machine_indices), each) for each, machine_indices in daemons)]
    )
    home = draft.home_machines(problem)
    frozen = np.append(aims.frozen, False)[draft.home]
    frozen |= problem.pinned[draft.workload] & (home != NONE) & (home == draft.machine)
    machines = np.where(frozen, home, np.where(draft.machine == LEFT_OUT, len(draft.candidates), draft.machine))
    items[:, at.BIN] = np.concatenate([machines, *(machine_indices for _, machine_indices in daemons)])
    items[:, at.HOME], items[:, at.FROZEN] = NONE, 1
    items[:count, at.HOME], items[:count, at.FROZEN] = home, frozen
    items[:count, at.HOME_DEVICES] = np.append(problem.running_devices, 0)[draft.home]
    return items


def board_of(problem: Problem, draft: Draft, aims: Aims, seed: int) -> Board:
    static, size, candidates = tables(problem), sizes(problem), draft.candidates
    items, outside = _items(problem, draft, aims), len(candidates)
    kinds, rules, lists = static.kinds.copy(), static.rules.copy(), [static.lists]
    kinds[:, at.FIRST_ITEM] = np.searchsorted(draft.workload, np.arange(len(kinds)))
    machines = np.zeros((outside + 1, at.CLOSED + 1), dtype=np.int64)
    machines[:, [at.HEAD, at.SPOT]] = NONE
    machines[:-1, at.HOST], machines[:-1, at.CLOSED] = candidates, ~draft.open
    machines[:-1, at.GPUS], machines[:-1, at.GPU_HELD] = problem.gpu_count[candidates], problem.gpu_held[candidates]
    counted = draft.open | (np.arange(outside) < problem.declared)
    for rule, row in static.machine_balances.items():
        domains = domains_among(problem, row, candidates)
        rules[rule, at.FIRST_DOMAIN], rules[rule, at.DOMAINS] = sum(map(len, lists)), counted[domains].sum()
        lists.append(domains[counted[domains]])
    scopes = problem.tallies.scopes
    widths = np.array([*(outside if scope.per_machine else len(scope.names) for scope in scopes), 2])
    offsets = starts_of(np.maximum(1, widths[static.scopes]))
    scratch = np.zeros((4, 64 + np.count_nonzero(problem.gpu_need[items[:, at.WORKLOAD]])), dtype=np.int64)
    room = aims.room[candidates]
    tuning = np.zeros(at.BEST_SCORE + 1)
    # A fault grows dearer slowly, so that the walk tries many ways round it before it breaks something else.
    tuning[[at.FOCUS, at.GROWTH, at.DECAY]] = 0.9, 0.002, 0.1
    tuning[at.PATIENCE] = 2000 + 20 * (draft.open.sum() + len(rules) / 8)
    tuning[at.SOFTEST] = aims.prices[at.MOVES] + aims.prices[at.PREFERENCES] * static.misses.max(initial=0) + 1e-6
    tuning[at.SOFT_RULE], tuning[at.BEST_SCORE] = static.rule_numbers[:, at.SOFT].max(initial=0), math.inf
    return Board(
        items=items,
        kinds=kinds,
        machines=machines,
        rules=rules,
        rule_numbers=static.rule_numbers.copy(),
        tallies=np.stack([offsets[:-1], static.scopes], axis=1),
        lists=np.concatenate(lists),
        buckets=np.array([scope.buckets(candidates) for scope in scopes], dtype=np.int64).reshape(len(scopes), outside),
        counts=np.zeros(offsets[-1], dtype=np.int64),
        demand=np.concatenate([size.demand, np.zeros((1, room.shape[1]), dtype=np.int64)]),
        free=np.concatenate([room, np.full((1, room.shape[1]), UNLIMITED)]),
        penalty=np.ones((outside + 1, size.room.shape[1] + 1)),
        scale=1 / size.typical,
        access=problem.access,
        misses=static.misses,
        worth=_worth(problem),
        goals=np.array([(0.0, price, most, 0.0) for price, most in zip(aims.prices, aims.limits, strict=True)]),
        faulty=np.zeros(outside + 1 + len(rules), dtype=np.int64),
        unsaved=np.argsort(items[:, at.BIN], kind="stable"),
        gpu_needs=scratch[0],
        gpu_masks=scratch[1],
        gpu_users=scratch[2],
        gpu_loads=scratch[3],
        status=np.array([seed, 0, 0, 0, 0, 0], dtype=np.int64),
        tuning=tuning,
    )
