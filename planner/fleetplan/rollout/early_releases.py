"""Release machines ahead of time, where their mere presence blocks a start."""

import numpy as np

from fleetplan.problem.primitives import TopologySpread
from fleetplan.problem.tallies import OUTSIDE, LimitRow
from fleetplan.rollout.occupancy import Obstacle
from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.state import RolloutState


def _release_for_daemons(state: RolloutState, blocked: dict[RolloutReplica, Obstacle]) -> bool:
    """Release the empty machines whose daemons count against a blocked start. Return whether there were any."""
    problem, buckets = state.problem, state.occupancy.buckets
    domains = {
        (obstacle.tally, buckets[obstacle.tally][start.machine])
        for start, obstacle in blocked.items()
        if isinstance(obstacle, LimitRow) and not problem.daemons.keys().isdisjoint(obstacle.rule.members)
    }
    if not domains:
        return False
    for machine in np.flatnonzero(state.on & ~state.target.on).tolist():
        is_near = any(buckets[tally][machine] == bucket for tally, bucket in domains)
        if is_near and (daemons := _daemons_on(state, machine)):
            state.try_release(machine, daemons)
    return bool(state.wave)


def _release_for_skews(state: RolloutState, blocked: dict[RolloutReplica, Obstacle]) -> bool:
    """Release the empty machines that hold down the emptiest domain of a spread. Return whether there were any."""
    spreads = (obstacle for obstacle in blocked.values() if isinstance(obstacle, TopologySpread))
    doomed: set[int] = set()
    for domains in {state.occupancy.skews.counter_of(spread).domains for spread in spreads}:
        lasting = {OUTSIDE, *(domains.of[machine] for machine in np.flatnonzero(state.target.on).tolist())}
        doomed.update(machine for machine, domain in enumerate(domains.of) if domain not in lasting)
    for machine in sorted(doomed):
        state.try_release(machine, _daemons_on(state, machine))
    return bool(state.wave)


def _daemons_on(state: RolloutState, machine: int) -> list[RolloutReplica]:
    origin = state.origin
    rows = np.flatnonzero((origin.machine == machine) & state.problem.is_daemon[origin.workload])
    return list(origin.replicas(rows))


def release_early(state: RolloutState, blocked: dict[RolloutReplica, Obstacle]) -> bool:
    """Fill the open wave, which is empty, with the releases that may help some starts. Return whether there were any.

    Args:
        state: The rollout so far.
        blocked: The starts that wait, each with what forbids it.
    """
    return _release_for_daemons(state, blocked) or _release_for_skews(state, blocked)
