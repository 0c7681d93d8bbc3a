"""The tallies' rows, looked up by workload."""

from typing import NamedTuple

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import BalanceRow, LimitRow, NeedRow, PortionRow


class Rows(NamedTuple):
    """The rows that one more replica of a workload can break."""

    # Each with the workload's weight in it; 0 where it is only the guard.
    limits: list[tuple[LimitRow, int]]
    needs: list[NeedRow]
    balances: list[BalanceRow]
    portions: list[PortionRow]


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
    for need in tallies.needs:
        rows[need.rule.workload].needs.append(need)
    for balance in tallies.balances:
        for member in balance.rule.members if balance.rule.weight is None else ():
            rows[member].balances.append(balance)
    for portion in tallies.portions:
        rows[portion.rule.workload].portions.append(portion)
    return rows
