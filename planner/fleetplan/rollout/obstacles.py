"""Which of the replicas that are to leave stand in the way of a start."""

from fleetplan.problem.primitives import Filter, Resource
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.occupancy import Obstacle
from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.state import RolloutState
from fleetplan_models.resolved import ResolvedWorkload


def column_of(stage: RolloutState, resource: Resource) -> int:
    return next(column for column, each in enumerate(stage.problem.resources) if each is resource)


def in_the_way(stage: RolloutState, start: RolloutReplica, obstacle: Obstacle) -> list[RolloutReplica]:
    here = stage.leavers[start.machine]
    if isinstance(obstacle, Filter):
        return []
    if isinstance(obstacle, Resource):
        column = column_of(stage, obstacle)
        return [piece for piece in here if stage.occupancy.demand(piece)[column]]
    if not isinstance(obstacle, LimitRow):
        return [piece for piece in here if piece.devices & start.devices] or [piece for piece in here if piece.devices]
    rule = obstacle.rule
    guards = () if rule.guard is None or rule.guard == start.workload else (rule.guard,)
    counted = dict.fromkeys((*rule.members, *guards))
    if rule.over == "machine":
        return [piece for piece in here if piece.workload in counted]
    buckets = stage.occupancy.buckets[obstacle.tally]
    return [
        piece
        for member in counted
        for piece, count in stage.excess.get(member, {}).items()
        if count > 0 and buckets[piece.machine] == buckets[start.machine]
    ]


def is_pressed(stage: RolloutState, piece: RolloutReplica) -> bool:
    """Tell whether what is still to come to a replica's machine needs some of its room."""
    sizes = zip(
        stage.occupancy.demand(piece), stage.occupancy.free[piece.machine], stage.booked[piece.machine], strict=True
    )
    return any(amount and free < booked for amount, free, booked in sizes)


def waiting(stage: RolloutState) -> list[RolloutReplica]:
    return [piece for mine in stage.excess.values() for piece, count in mine.items() if count < 0]


def is_frozen(workload: ResolvedWorkload) -> bool:
    """Tell whether a workload at its full count may neither surge nor be down. One or two voters cannot be down."""
    return not workload.max_surge and (not workload.max_unavailable or (workload.spec.quorum and workload.high <= 2))


def is_hopeless(stage: RolloutState) -> bool:
    """Tell, without a search, that some start can never happen."""
    for piece in waiting(stage):
        workload, pace = stage.problem.workloads[piece.workload], stage.pace
        frozen = is_frozen(workload) and pace.spare(piece.workload) <= 0
        if (frozen and not pace.may_start(piece.workload)) or isinstance(stage.occupancy.obstacle(piece), Filter):
            return True
    return False
