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
    tallies = problem.tallies
    rows = [Rows([], [], [], []) for _ in problem.workloads]
    for limit in tallies.limits:
        _, members, weights = tallies.all[limit.tally]
        for member, weight in zip(members, weights, strict=True):
            rows[member].limits.append((limit, weight))
        if limit.rule.guard is not None and limit.rule.guard not in members:
            rows[limit.rule.guard].limits.append((limit, 0))
    for need in tallies.affinities:
        rows[need.rule.workload].affinities.append(need)
    for balance in tallies.spreads:
        for member in balance.rule.members if balance.rule.weight is None else ():
            rows[member].spreads.append(balance)
    for share_limit in tallies.share_limits:
        rows[share_limit.rule.workload].share_limits.append(share_limit)
    return rows
