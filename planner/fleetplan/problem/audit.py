"""Hold a whole layout against the primitives, at array speed. The search keeps nothing that fails."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import Counts, expand, int_rows, lookup, sum_by
from fleetplan.problem.devices import held_loads
from fleetplan.problem.goals.values import Goals, measure, moves_by_workload
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ceiling, Ints, Minimum, Pin, Source
from fleetplan.problem.problem import BARRED, STAY_ONLY, Problem
from fleetplan.problem.spread_excess import balance_excess, balance_table
from fleetplan_models.quantities import WHOLE_GPU


class Audit(NamedTuple):
    """The first broken rule found, or else the goals. Fallbacks are not looked at."""

    broken: Source | None
    goals: Goals


@per_object
def limit_table(problem: Problem) -> Ints:
    """Return each limit's tally, its guard's tally (its own if it has no guard) and its ceiling."""
    rows = problem.tallies.limits
    return int_rows([(tally, tally if guard is None else guard, rule.ceiling) for rule, tally, guard in rows], 3)


def _broken_filters(problem: Problem, layout: Layout) -> Iterator[Source]:
    access = problem.access[problem.profile[layout.workload], layout.hosts[layout.bin]]
    wrong = access == BARRED
    if (closed := access == STAY_ONLY).any():
        width = len(layout.hosts)
        pairs = layout.workload * width + layout.bin
        before = np.unique(problem.running_workload * width + problem.running_bin, return_counts=True)
        wrong |= closed & (lookup(*np.unique(pairs, return_counts=True), pairs) > lookup(*before, pairs))
    for replica in np.flatnonzero(wrong):
        host = layout.hosts[layout.bin[replica]]
        filters = problem.filters[layout.workload[replica]]
        yield from (rule.source for rule in filters if not problem.masks.passing(rule.test)[host])


def _broken_sizes(problem: Problem, layout: Layout) -> Iterator[Source]:
    bins = len(layout.hosts)
    over = sum_by(layout.bin, problem.demand[layout.workload], bins) > problem.room[layout.hosts]
    over &= (np.bincount(layout.bin, minlength=bins) > 0)[:, None]
    yield from (problem.resources[column].source for column in np.flatnonzero(over.any(axis=0)))
    if problem.devices:
        users = problem.gpu_need[layout.workload] > 0
        need, masks, places = problem.gpu_need[layout.workload[users]], layout.devices[users], layout.bin[users]
        count, widest = problem.gpu_count[layout.hosts], int(problem.gpu_count.max(initial=0))
        uses = masks[:, None] >> np.arange(widest) & 1
        loads = sum_by(places, uses * np.minimum(need, WHOLE_GPU)[:, None], bins)
        for place in np.flatnonzero(problem.gpu_held[layout.hosts]):
            loads[place, : count[place]] += held_loads(count[place], problem.gpu_held[layout.hosts[place]])
        misnamed = (uses.sum(axis=1) != -(-need // WHOLE_GPU)) | (masks >> count[places] != 0)
        if misnamed.any() or (loads > WHOLE_GPU).any():
            yield problem.devices.source


def _broken_tallies(problem: Problem, counts: Counts, totals: Ints) -> Iterator[Source]:
    tallies = problem.tallies
    tally, guard, ceiling = limit_table(problem).T
    row, at = expand(counts.starts, guard)
    for index in row[counts.at(tally[row], counts.bucket[at]) > ceiling[row]]:
        yield tallies.limits[index].rule.source
    own, partners = int_rows([need[1:] for need in tallies.needs], 2).T
    row, at = expand(counts.starts, own)
    for index in row[counts.at(partners[row], counts.bucket[at]) == 0]:
        yield tallies.needs[index].rule.source
    for rule, counted in tallies.portions:
        if sum(counts.of(counted).values()) > rule.share * int(totals[rule.workload]):
            yield rule.source


def _broken_totals(problem: Problem, layout: Layout, totals: Ints, moves: Ints) -> Iterator[Source]:
    if (totals < problem.low).any():
        yield from (rule.source for rule in problem.all(Minimum) if totals[rule.workload] < rule.replicas)
    for workload in np.flatnonzero((totals > problem.high) & ~problem.is_daemon):
        yield Source.of("replicas", problem.workloads[workload])
    if moves[problem.pinned].any():
        yield from (rule.source for rule in problem.all(Pin) if moves[rule.workload])
    bought = np.bincount(layout.hosts[problem.declared :], minlength=len(problem.hosts))
    yield from (quota.source for quota in problem.quotas if bought[list(quota.hosts)].sum() > quota.ceiling)


def doubtful_workloads(problem: Problem, layout: Layout) -> Bools:
    """Return the workloads that may have a part in a broken rule, where missing replicas and filters are no concern."""
    totals = problem.totals(layout.workload)
    counts = Counts(problem, layout.hosts, layout.workload, layout.bin)
    if any(_broken_sizes(problem, layout)) or any(_broken_tallies(problem, counts, totals)):
        return np.ones(len(totals), dtype=np.bool_)
    doubtful: Bools = totals > problem.high
    for row in np.flatnonzero((balance_excess(problem, layout, counts) > 0) & ~balance_table(problem).soft):
        doubtful[list(problem.tallies.balances[row].rule.members)] = True
    return doubtful


def audit(problem: Problem, layout: Layout) -> Audit:
    totals = problem.totals(layout.workload)
    moves = moves_by_workload(problem, layout)
    counts = Counts(problem, layout.hosts, layout.workload, layout.bin)
    excess = balance_excess(problem, layout, counts)
    uneven = np.flatnonzero((excess > 0) & ~balance_table(problem).soft)
    for faults in (
        _broken_totals(problem, layout, totals, moves),
        _broken_filters(problem, layout),
        _broken_sizes(problem, layout),
        _broken_tallies(problem, counts, totals),
        (problem.tallies.balances[row].rule.source for row in uneven),
    ):
        if broken := next(faults, None):
            return Audit(broken, {})
    goals = measure(problem, layout, excess, moves)
    return Audit(next((rule.source for rule in problem.all(Ceiling) if goals[rule.goal] > rule.most), None), goals)
