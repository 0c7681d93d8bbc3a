"""Limits that leave a blocked rollout more room, by dropping optional replicas."""

from collections.abc import Iterator

import numpy as np

from fleetplan.operations.plan.restrictions import ROLLOUT_SOURCE
from fleetplan.problem.primitives import Affinity, Limit
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.state import RolloutState


def _lowered_caps(blocked: RolloutState, optional: set[int]) -> list[Limit]:
    """A full cap leaves no room for the surge of any of its members, so lower by one each that blocks a start."""
    lowered = {}
    for start in waiting(blocked):
        obstacle = blocked.occupancy.obstacle(start)
        if not isinstance(obstacle, LimitRow):
            continue
        # The rollout's own copy of a limit counts old replicas apart.
        for limit in blocked.problem.all(Limit) if obstacle.rule.over is None else ():
            if limit.source == obstacle.rule.source and optional.intersection(limit.members):
                lowered[limit] = limit._replace(ceiling=limit.ceiling - 1)
    return list(lowered.values())


def _near_blocked_starts(blocked: RolloutState) -> set[int]:
    """Return the workloads that wait to start, and those that end up on the same machines."""
    target, starts = blocked.target, waiting(blocked)
    on_their_machines = np.isin(target.machine, [start.machine for start in starts])
    return {start.workload for start in starts}.union(target.workload[on_their_machines].tolist())


def _needed_partners(problem: Problem) -> set[int]:
    """A partner's optional replicas may be what lets a required one run."""
    partners: set[int] = set()
    for rule in problem.all(Affinity):
        if problem.low[rule.workload]:
            partners.update(rule.partners)
    return partners


def _at_minimum(problem: Problem, workload: int) -> Limit:
    return Limit(ROLLOUT_SOURCE, (workload,), None, int(problem.low[workload]), "replica")


def optional_replica_limits(blocked: RolloutState) -> Iterator[list[Limit]]:
    """Yield sets of limits, the mildest first.

    Args:
        blocked: Where a rollout stopped. Its end state breaks each set.
    """
    problem = blocked.problem
    above_minimum = problem.totals(blocked.target.workload) > problem.low
    optional = set(np.flatnonzero(above_minimum & ~problem.is_daemon).tolist())
    if caps := _lowered_caps(blocked, optional):
        yield caps
    droppable = frozenset(optional - _needed_partners(problem))
    groups = dict.fromkeys([droppable & _near_blocked_starts(blocked), droppable])
    for group in filter(None, groups):
        yield [_at_minimum(problem, each) for each in sorted(group)]
