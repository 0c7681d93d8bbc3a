"""The tallies' rows, looked up by workload."""

from typing import NamedTuple

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import AffinityRow, LimitRow, ShareLimitRow, SpreadRow


class Rows(NamedTuple):
    """The rows that one more replica of a workload can break."""

    # Each with the workload's weight in it; 0 where it is only the guard.
    limits: list[tuple[LimitRow, int]]
    affinities: list[AffinityRow]
    spreads: list[SpreadRow]
    share_limits: list[ShareLimitRow]


@per_object
def rows_by_workload(problem: Problem) -> list[Rows]:
    """Return the rows of each workload."""
    tallies = problem.tallies
    rows = [Rows([], [], [], []) for _ in problem.workloads]
    for limit in tallies.limits:
        for member, weight in limit.rule.weighted_members():
            rows[member].limits.append((limit, weight))
        if limit.rule.guard is not None and limit.rule.guard not in limit.rule.members:
            rows[limit.rule.guard].limits.append((limit, 0))
    for affinity in tallies.affinities:
        rows[affinity.rule.workload].affinities.append(affinity)
    for spread in (row for row in tallies.spreads if row.rule.weight is None):
        for member in spread.rule.members:
            rows[member].spreads.append(spread)
    for share_limit in tallies.share_limits:
        rows[share_limit.rule.workload].share_limits.append(share_limit)
    return rows
