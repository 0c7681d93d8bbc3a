"""Hold a whole layout against the primitives, at array speed. The search keeps nothing that fails."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import Counts, expand, lookup, sum_by
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.objective import GoalValues
from fleetplan.problem.goals.values import goal_values
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import (
    Bools,
    Ceiling,
    Ints,
    Keep,
    Minimum,
    Pin,
    PoolLimit,
    PoolMinimum,
    PurchaseLimit,
    Source,
)
from fleetplan.problem.problem import BARRED, STAY_ONLY, Problem
from fleetplan.problem.spread_excess import spread_table
from fleetplan.problem.supply import amount_used, machines_lacking
from fleetplan.problem.tallies import SpreadRow
from fleetplan.problem.transient import overdrawn
from fleetplan_models.quantities import WHOLE_GPU


class Audit(NamedTuple):
    """The first broken rule found, or else the goals. Fallbacks are not looked at."""

    broken: Source | None
    goals: GoalValues


class _LimitTable(NamedTuple):
    """The limits' rows, as columns."""

    tally: Ints
    # The tally whose occupied buckets are those in which the limit binds: its guard's, or else its own.
    binds_in: Ints
    ceiling: Ints


@per_object
def _limit_table(problem: Problem) -> _LimitTable:
    rows = problem.tallies.limits
    return _LimitTable(
        tally=np.array([row.tally for row in rows], dtype=np.int64),
        binds_in=np.array([row.tally if row.guard is None else row.guard for row in rows], dtype=np.int64),
        ceiling=np.array([row.rule.ceiling for row in rows], dtype=np.int64),
    )


def _has_more_than_before(problem: Problem, layout: Layout) -> Bools:
    """Return, for each replica, whether its machine ends with more of its workload than run there now."""
    width = len(layout.candidates)
    pairs = layout.workload * width + layout.machine
    before = np.unique(problem.running_workload * width + problem.running_machine, return_counts=True)
    after = np.unique(pairs, return_counts=True)
    return lookup(*after, pairs) > lookup(*before, pairs)


def _broken_filters(problem: Problem, layout: Layout) -> Iterator[Source]:
    access = problem.access[problem.profile[layout.workload], layout.candidates[layout.machine]]
    wrong = access == BARRED
    if (closed := access == STAY_ONLY).any():
        wrong |= closed & _has_more_than_before(problem, layout)
    for replica in np.flatnonzero(wrong):
        candidate = layout.candidates[layout.machine[replica]]
        filters = problem.filters[layout.workload[replica]]
        yield from (rule.source for rule in filters if not problem.masks.passing(rule.test)[candidate])


def _devices_hold(problem: Problem, layout: Layout) -> bool:
    """Tell whether each replica names as many devices as it needs, all of which exist, and none is overloaded."""
    users = problem.gpu_need[layout.workload] > 0
    need, masks, machines = problem.gpu_need[layout.workload[users]], layout.devices[users], layout.machine[users]
    count = problem.gpu_count[layout.candidates]
    uses = masks[:, None] >> np.arange(problem.gpu_count.max(initial=0)) & 1
    if (uses.sum(axis=1) != -(-need // WHOLE_GPU)).any() or (masks >> count[machines]).any():
        return False
    loads = sum_by(machines, uses * np.minimum(need, WHOLE_GPU)[:, None], len(layout.candidates))
    for machine in np.flatnonzero(problem.gpu_held[layout.candidates]):
        loads[machine, : count[machine]] += np.array(problem.device_loads(layout.candidates[machine]), dtype=np.int64)
    return not (loads > WHOLE_GPU).any()


def _broken_sizes(problem: Problem, layout: Layout) -> Iterator[Source]:
    machines = len(layout.candidates)
    over = sum_by(layout.machine, problem.demand[layout.workload], machines) > problem.room[layout.candidates]
    hosting = np.bincount(layout.machine, minlength=machines) > 0
    yield from (problem.resources[column].source for column in np.flatnonzero(over[hosting].any(axis=0)))
    if problem.devices and not _devices_hold(problem, layout):
        yield problem.devices.source
    yield from (rule.source for rule in overdrawn(problem, layout))


def overfull_buckets(problem: Problem, counts: Counts) -> list[tuple[int, int]]:
    """Return each row of `problem.tallies.limits` with each bucket where `counts` break it, as `is_broken` would."""
    table = _limit_table(problem)
    row, at = expand(counts.starts, table.binds_in)
    broken = counts.at(table.tally[row], counts.bucket[at]) > table.ceiling[row]
    return list(zip(row[broken].tolist(), counts.bucket[at[broken]].tolist(), strict=True))


def _broken_limits(measured: Measurement) -> Iterator[Source]:
    problem, counts = measured.problem, measured.counts
    for index, bucket in overfull_buckets(problem, counts):
        limit = problem.tallies.limits[index]
        present = _workloads_in(measured, limit.tally, bucket)
        yield limit.guarded_by(present.__contains__).rule.source


def unpartnered_buckets(problem: Problem, counts: Counts) -> list[tuple[int, int]]:
    """Return each row of `problem.tallies.affinities` with each bucket where `counts` break it."""
    affinities = problem.tallies.affinities
    own = np.array([affinity.own for affinity in affinities], dtype=np.int64)
    partners = np.array([affinity.partners for affinity in affinities], dtype=np.int64)
    row, at = expand(counts.starts, own)
    alone = counts.at(partners[row], counts.bucket[at]) == 0
    return list(zip(row[alone].tolist(), counts.bucket[at[alone]].tolist(), strict=True))


def _workloads_in(measured: Measurement, tally: int, bucket: int) -> set[int]:
    layout, scope = measured.layout, measured.problem.tallies.all[tally].scope
    return set(layout.workload[measured.counts.buckets[scope.index][layout.machine] == bucket].tolist())


def _broken_affinities(measured: Measurement) -> Iterator[Source]:
    for row, bucket in unpartnered_buckets(measured.problem, measured.counts):
        affinity = measured.problem.tallies.affinities[row]
        present = _workloads_in(measured, affinity.own, bucket)
        yield from (rule.source for rule in affinity.rules if rule.workload in present)


def _broken_tallies(measured: Measurement) -> Iterator[Source]:
    problem, counts = measured.problem, measured.counts
    yield from _broken_limits(measured)
    yield from _broken_affinities(measured)
    yield from (gang.rule.source for gang in problem.tallies.gangs if len(counts.of(gang.tally)) > 1)
    for rule, tally in problem.tallies.share_limits:
        if sum(counts.of(tally).values()) > rule.share * int(measured.totals[rule.workload]):
            yield rule.source


def _broken_totals(measured: Measurement) -> Iterator[Source]:
    problem, totals = measured.problem, measured.totals
    if (totals < problem.low).any():
        yield from (rule.source for rule in problem.all(Minimum) if totals[rule.workload] < rule.replicas)
    for workload in np.flatnonzero((totals > problem.high) & ~problem.is_daemon):
        yield Source.of("replicas", problem.workloads[workload])
    if measured.displaced[problem.pinned].any():
        yield from (rule.source for rule in problem.all(Pin) if measured.displaced[rule.workload])


def _broken_machines(problem: Problem, layout: Layout) -> Iterator[Source]:
    yield from (rule.source for rule in problem.all(Keep) if not layout.on[rule.machine])
    bought = np.bincount(layout.candidates[problem.declared :], minlength=len(problem.candidates))
    for limit in problem.all(PurchaseLimit):
        if bought[list(limit.candidates)].sum() > limit.ceiling:
            yield limit.source
    on = layout.candidates[layout.on]
    yield from (rule.source for rule in problem.all(PoolLimit) if amount_used(rule, on) > rule.ceiling)
    yield from (rule.source for rule in problem.all(PoolMinimum) if machines_lacking(rule, on))


def uneven_spreads(measured: Measurement) -> list[SpreadRow]:
    """Return the hard spreads that a layout breaks."""
    problem = measured.problem
    uneven = (measured.spread_excess > 0) & ~spread_table(problem).soft
    return [problem.tallies.spreads[row] for row in np.flatnonzero(uneven)]


def doubtful_workloads(problem: Problem, layout: Layout) -> Bools:
    """Return the workloads that may have a part in a broken rule, where missing replicas and filters are no concern."""
    measured = Measurement(problem, layout)
    if any(_broken_sizes(problem, layout)) or any(_broken_tallies(measured)):
        return np.ones(len(problem.workloads), dtype=np.bool_)
    doubtful: Bools = measured.totals > problem.high
    for spread in uneven_spreads(measured):
        doubtful[list(spread.rule.members)] = True
    return doubtful


def _broken_rules(measured: Measurement) -> Iterator[Source]:
    problem, layout = measured.problem, measured.layout
    yield from _broken_totals(measured)
    yield from _broken_machines(problem, layout)
    yield from _broken_filters(problem, layout)
    yield from _broken_sizes(problem, layout)
    yield from _broken_tallies(measured)
    yield from (spread.rule.source for spread in uneven_spreads(measured))


def audit(problem: Problem, layout: Layout) -> Audit:
    """Hold a layout against every primitive but `Survival`, and measure its goals if it keeps them."""
    measured = Measurement(problem, layout)
    if broken := next(_broken_rules(measured), None):
        return Audit(broken, {})
    goals = goal_values(measured)
    passed = (rule.source for rule in problem.all(Ceiling) if goals[rule.goal] > rule.most)
    return Audit(next(passed, None), goals)
