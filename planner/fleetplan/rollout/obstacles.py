"""Which of the replicas that are to leave stand in the way of a start."""

from fleetplan.problem.primitives import Filter, Resource
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.occupancy import Obstacle
from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.state import RolloutState
from fleetplan_models.resolved import ResolvedWorkload

_LEAST_VOTERS_TO_SPARE_ONE = 3


def column_of(state: RolloutState, resource: Resource) -> int:
    """Return a resource's column in the problem's demands and capacities."""
    return next(column for column, each in enumerate(state.problem.resources) if each is resource)


def _counted_by(state: RolloutState, start: RolloutReplica, limit: LimitRow) -> list[RolloutReplica]:
    """Return the leavers that count towards a limit, or that bring it into force, in the domain of a start."""
    rule = limit.rule
    counted = dict.fromkeys(rule.members)
    if rule.guard is not None and rule.guard != start.workload:
        counted[rule.guard] = None
    if rule.over == "machine":
        return [leaver for leaver in state.leavers[start.machine] if leaver.workload in counted]
    buckets = state.occupancy.buckets[limit.tally]
    return [
        replica
        for member in counted
        for replica, count in state.excess.get(member, {}).items()
        if count > 0 and buckets[replica.machine] == buckets[start.machine]
    ]


def in_the_way(state: RolloutState, start: RolloutReplica, obstacle: Obstacle) -> list[RolloutReplica]:
    """Return the leavers whose stop would help a start past an obstacle.

    Args:
        state: The rollout so far.
        start: The replica that cannot start.
        obstacle: What the occupancy says forbids it.
    """
    here = state.leavers[start.machine]
    if isinstance(obstacle, Filter):
        return []
    if isinstance(obstacle, LimitRow):
        return _counted_by(state, start, obstacle)
    if isinstance(obstacle, Resource):
        column = column_of(state, obstacle)
        return [leaver for leaver in here if state.occupancy.demand(leaver)[column]]
    on_same_devices = [leaver for leaver in here if leaver.devices & start.devices]
    return on_same_devices or [leaver for leaver in here if leaver.devices]


def is_pressed(state: RolloutState, replica: RolloutReplica) -> bool:
    """Tell whether what is still to come to a replica's machine needs some of its room."""
    sizes = zip(
        state.occupancy.demand(replica),
        state.occupancy.free[replica.machine],
        state.booked[replica.machine],
        strict=True,
    )
    return any(amount and free < booked for amount, free, booked in sizes)


def waiting(state: RolloutState) -> list[RolloutReplica]:
    """Return the replicas that have yet to start."""
    return [replica for mine in state.excess.values() for replica, count in mine.items() if count < 0]


def is_frozen(workload: ResolvedWorkload) -> bool:
    """Tell whether a workload at its full count may neither surge nor be down."""
    if workload.max_surge:
        return False
    needs_every_voter = workload.spec.quorum and workload.high < _LEAST_VOTERS_TO_SPARE_ONE
    return needs_every_voter or not workload.max_unavailable


def is_hopeless(state: RolloutState) -> bool:
    """Tell, without a search, that some start can never happen."""
    availability = state.availability
    for replica in waiting(state):
        workload = replica.workload
        cannot_stop = is_frozen(state.problem.workloads[workload]) and availability.spare(workload) <= 0
        if cannot_stop and not availability.may_start(workload):
            return True
        if isinstance(state.occupancy.obstacle(replica), Filter):
            return True
    return False
