"""Limits that leave a stuck rollout more room, by doing without optional replicas."""

from collections.abc import Iterator

import numpy as np

from fleetplan.problem.primitives import Affinity, Limit, Source
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.state import RolloutState

_SOURCE = Source("waves", "rollout", "", "")


def optional_replica_limits(stuck: RolloutState) -> Iterator[list[Limit]]:
    """Yield sets of limits, the mildest first. The end state that stuck breaks each set."""
    problem, target, starts = stuck.problem, stuck.target, waiting(stuck)
    totals = problem.totals(target.workload)
    spare = set(np.flatnonzero((totals > problem.low) & ~problem.is_daemon).tolist())
    obstacles = (stuck.occupancy.obstacle(piece) for piece in starts)
    caps = dict.fromkeys(each.rule for each in obstacles if isinstance(each, LimitRow) and each.rule.over is None)
    # A full cap leaves no room for the surge of any of its members.
    if lowered := [cap._replace(ceiling=cap.ceiling - 1) for cap in caps if spare.intersection(cap.members)]:
        yield lowered
    near = {piece.workload for piece in starts}
    near.update(target.workload[np.isin(target.machine, [piece.machine for piece in starts])].tolist())
    # A partner's optional replicas may be what lets a required one run.
    spare -= {each for need in problem.all(Affinity) if problem.low[need.workload] for each in need.partners}
    for group in filter(None, dict.fromkeys((frozenset(spare & near), frozenset(spare)))):
        yield [Limit(_SOURCE, (each,), None, int(problem.low[each]), "replica") for each in sorted(group)]
