"""Hold a whole layout against the primitives, at array speed. The search keeps nothing that fails."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import Counts, expand, int_rows, lookup, sum_by
from fleetplan.problem.devices import held_loads
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.objective import GoalValues
from fleetplan.problem.goals.values import goal_values
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ceiling, Ints, Minimum, Pin, Source
from fleetplan.problem.problem import BARRED, STAY_ONLY, Problem
from fleetplan.problem.spread_excess import spread_excess, spread_table
from fleetplan_models.quantities import WHOLE_GPU


class Audit(NamedTuple):
    """The first broken rule found, or else the goals. Fallbacks are not looked at."""

    broken: Source | None
    goals: GoalValues


@per_object
def limit_table(problem: Problem) -> Ints:
    """Return each limit's tally, its guard's tally (its own if it has no guard) and its ceiling."""
    rows = problem.tallies.limits
    return int_rows([(tally, tally if guard is None else guard, rule.ceiling) for rule, tally, guard in rows], 3)


def _broken_filters(problem: Problem, layout: Layout) -> Iterator[Source]:
    access = problem.access[problem.profile[layout.workload], layout.candidates[layout.machine]]
    wrong = access == BARRED
    if (closed := access == STAY_ONLY).any():
        width = len(layout.candidates)
        pairs = layout.workload * width + layout.machine
        before = np.unique(problem.running_workload * width + problem.running_machine, return_counts=True)
        wrong |= closed & (lookup(*np.unique(pairs, return_counts=True), pairs) > lookup(*before, pairs))
    for replica in np.flatnonzero(wrong):
        candidate = layout.candidates[layout.machine[replica]]
        filters = problem.filters[layout.workload[replica]]
        yield from (rule.source for rule in filters if not problem.masks.passing(rule.test)[candidate])


def _broken_sizes(problem: Problem, layout: Layout) -> Iterator[Source]:
    machines = len(layout.candidates)
    over = sum_by(layout.machine, problem.demand[layout.workload], machines) > problem.room[layout.candidates]
    over &= (np.bincount(layout.machine, minlength=machines) > 0)[:, None]
    yield from (problem.resources[column].source for column in np.flatnonzero(over.any(axis=0)))
    if problem.devices:
        users = problem.gpu_need[layout.workload] > 0
        need, masks, machine_indices = (
            problem.gpu_need[layout.workload[users]],
            layout.devices[users],
            layout.machine[users],
        )
        count, widest = problem.gpu_count[layout.candidates], int(problem.gpu_count.max(initial=0))
        uses = masks[:, None] >> np.arange(widest) & 1
        loads = sum_by(machine_indices, uses * np.minimum(need, WHOLE_GPU)[:, None], machines)
        for machine in np.flatnonzero(problem.gpu_held[layout.candidates]):
            loads[machine, : count[machine]] += held_loads(count[machine], problem.gpu_held[layout.candidates[machine]])
        misnamed = (uses.sum(axis=1) != -(-need // WHOLE_GPU)) | (masks >> count[machine_indices] != 0)
        if misnamed.any() or (loads > WHOLE_GPU).any():
            yield problem.devices.source


def _broken_tallies(problem: Problem, counts: Counts, totals: Ints) -> Iterator[Source]:
    tallies = problem.tallies
    tally, guard, ceiling = limit_table(problem).T
    row, at = expand(counts.starts, guard)
    for index in row[counts.at(tally[row], counts.bucket[at]) > ceiling[row]]:
        yield tallies.limits[index].rule.source
    own, partners = int_rows([need[1:] for need in tallies.affinities], 2).T
    row, at = expand(counts.starts, own)
    for index in row[counts.at(partners[row], counts.bucket[at]) == 0]:
        yield tallies.affinities[index].rule.source
    for rule, counted in tallies.share_limits:
        if sum(counts.of(counted).values()) > rule.share * int(totals[rule.workload]):
            yield rule.source


def _broken_totals(problem: Problem, layout: Layout, totals: Ints, moves: Ints) -> Iterator[Source]:
    if (totals < problem.low).any():
        yield from (rule.source for rule in problem.all(Minimum) if totals[rule.workload] < rule.replicas)
    for workload in np.flatnonzero((totals > problem.high) & ~problem.is_daemon):
        yield Source.of("replicas", problem.workloads[workload])
    if moves[problem.pinned].any():
        yield from (rule.source for rule in problem.all(Pin) if moves[rule.workload])
    bought = np.bincount(layout.candidates[problem.declared :], minlength=len(problem.candidates))
    yield from (
        purchase_limit.source
        for purchase_limit in problem.purchase_limits
        if bought[list(purchase_limit.candidates)].sum() > purchase_limit.ceiling
    )


def doubtful_workloads(problem: Problem, layout: Layout) -> Bools:
    """Return the workloads that may have a part in a broken rule, where missing replicas and filters are no concern."""
    totals = problem.totals(layout.workload)
    counts = Counts(problem, layout.candidates, layout.workload, layout.machine)
    if any(_broken_sizes(problem, layout)) or any(_broken_tallies(problem, counts, totals)):
        return np.ones(len(totals), dtype=np.bool_)
    doubtful: Bools = totals > problem.high
    for row in np.flatnonzero((spread_excess(problem, layout, counts) > 0) & ~spread_table(problem).soft):
        doubtful[list(problem.tallies.spreads[row].rule.members)] = True
    return doubtful


def audit(problem: Problem, layout: Layout) -> Audit:
    measured = Measurement(problem, layout)
    totals, moves, counts, excess = measured.totals, measured.displaced, measured.counts, measured.spread_excess
    uneven = np.flatnonzero((excess > 0) & ~spread_table(problem).soft)
    for faults in (
        _broken_totals(problem, layout, totals, moves),
        _broken_filters(problem, layout),
        _broken_sizes(problem, layout),
        _broken_tallies(problem, counts, totals),
        (problem.tallies.spreads[row].rule.source for row in uneven),
    ):
        if broken := next(faults, None):
            return Audit(broken, {})
    goals = goal_values(measured)
    return Audit(next((rule.source for rule in problem.all(Ceiling) if goals[rule.goal] > rule.most), None), goals)
