"""The tallies' rows, looked up by workload."""

from typing import NamedTuple

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.primitives import TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import AffinityRow, GangRow, LimitRow, ShareLimitRow, SpreadRow, Tally


class Rows(NamedTuple):
    """The rows that one more replica of a workload can break."""

    # Each with the workload's weight in it; 0 where it is only the guard.
    limits: list[tuple[LimitRow, int]]
    affinities: list[AffinityRow]
    spreads: list[SpreadRow]
    share_limits: list[ShareLimitRow]
    gangs: list[GangRow]


def _bound_by(spread: TopologySpread) -> tuple[int, ...]:
    """Return the workloads of which one more replica can break a spread."""
    if spread.weight is not None:
        return ()
    binds_the_end = spread.max_skew is not None or spread.max_per_domain is not None or spread.min_domains
    return spread.members if binds_the_end else (spread.workload,)


def _entries(limit: LimitRow, tally: Tally) -> dict[int, tuple[LimitRow, int]]:
    """Return the row and the weight of each workload that a limit binds. A guard's row has its own rule."""
    entries = {member: (limit, weight) for member, weight in zip(tally.members, tally.weights, strict=True)}
    for rule in limit.alike or (limit.rule,):
        if rule.guard is not None:
            _, weight = entries.get(rule.guard, (limit, 0))
            entries[rule.guard] = limit._replace(rule=rule), weight
    return entries


def each_affinity(problem: Problem) -> list[AffinityRow]:
    """Return a row for each workload's affinity, with that very rule, also where equal ones share their tallies."""
    return [row._replace(rule=rule) for row in problem.tallies.affinities for rule in row.rules]


@per_object
def rows_by_workload(problem: Problem) -> list[Rows]:
    """Return the rows of each workload."""
    tallies = problem.tallies
    rows = [Rows([], [], [], [], []) for _ in problem.workloads]
    for limit in tallies.limits:
        for workload, entry in _entries(limit, tallies.all[limit.tally]).items():
            rows[workload].limits.append(entry)
    for affinity in each_affinity(problem):
        rows[affinity.rule.workload].affinities.append(affinity)
    for spread in tallies.spreads:
        for member in _bound_by(spread.rule):
            rows[member].spreads.append(spread)
    for share_limit in tallies.share_limits:
        rows[share_limit.rule.workload].share_limits.append(share_limit)
    for gang in tallies.gangs:
        rows[gang.rule.workload].gangs.append(gang)
    return rows
