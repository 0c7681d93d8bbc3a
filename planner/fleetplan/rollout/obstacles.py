"""Which of the replicas that are to leave stand in the way of a start."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from fleetplan.problem.primitives import Filter, Resource, TopologySpread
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
    if limit.guard is not None and rule.guard != start.workload:
        counted |= dict.fromkeys(state.occupancy.versions.tallies.all[limit.guard].members)
    if rule.over == "machine":
        near = list(state.leavers[start.machine])
    else:
        workloads = dict.fromkeys(state.workload_of[version] for version in counted)
        near = state.beside(chain.from_iterable(map(state.to_leave, workloads)), limit.tally, start.machine)
    return [leaver for leaver in near if state.occupancy.versions.of(leaver) in counted]


def _in_same_domain(state: RolloutState, start: RolloutReplica, spread: TopologySpread) -> list[RolloutReplica]:
    domain_of = state.occupancy.skews.counter_of(spread).domains.of
    leavers = chain.from_iterable(map(state.to_leave, spread.members))
    return [leaver for leaver in leavers if domain_of[leaver.machine] == domain_of[start.machine]]


def _using(state: RolloutState, resource: Resource, machine: int) -> list[RolloutReplica]:
    column = column_of(state, resource)
    return [leaver for leaver in state.leavers[machine] if state.occupancy.freed(leaver)[column]]


def _on_devices(state: RolloutState, start: RolloutReplica) -> list[RolloutReplica]:
    """Return the leavers on the devices that a start wants or, failing that, on any of its machine's."""
    on_any = list(filter(attrgetter("devices"), state.leavers[start.machine]))
    on_same = [leaver for leaver in on_any if leaver.devices & start.devices]
    return on_same or on_any


def in_the_way(state: RolloutState, start: RolloutReplica, obstacle: Obstacle) -> list[RolloutReplica]:
    """Return the leavers whose stop would help a start past an obstacle.

    Args:
        state: The rollout so far.
        start: The replica that cannot start.
        obstacle: What the occupancy says forbids it.
    """
    if isinstance(obstacle, Filter):
        return []
    if isinstance(obstacle, LimitRow):
        return _counted_by(state, start, obstacle)
    if isinstance(obstacle, Resource):
        return _using(state, obstacle, start.machine)
    if isinstance(obstacle, TopologySpread):
        return _in_same_domain(state, start, obstacle)
    return _on_devices(state, start)


def is_pressed(state: RolloutState, replica: RolloutReplica) -> bool:
    """Tell whether what is still to come to a replica's machine needs some of its room."""
    sizes = zip(
        state.occupancy.freed(replica),
        state.occupancy.free[replica.machine],
        state.booked[replica.machine],
        strict=True,
    )
    return any(amount and free < booked for amount, free, booked in sizes)


def waiting(state: RolloutState) -> list[RolloutReplica]:
    """Return the replicas that have yet to start."""
    return list(chain.from_iterable(map(state.to_come, state.excess)))


def is_frozen(workload: ResolvedWorkload) -> bool:
    """Tell whether a workload at its full count may neither surge nor be down. An unready replica may always go."""
    if workload.max_surge or workload.spec.unready:
        return False
    needs_every_voter = workload.spec.quorum and workload.high < _LEAST_VOTERS_TO_SPARE_ONE
    return needs_every_voter or not workload.max_unavailable


def _has_no_help(state: RolloutState, workload: int) -> bool:
    """Tell whether no other workload could widen a budget that it shares with this one, by a start."""
    fleet, availability = state.problem.fleet, state.availability
    names = {
        name for number in availability.budgets_of.get(workload, ()) for name in availability.budgets[number].workloads
    }
    others = {fleet.workload_index[name] for name in names} - {workload}
    return not any(fleet.workloads[other].max_surge or availability.may_start(other) for other in others)


def held_by_pace(state: RolloutState) -> Iterator[int]:
    """Yield the workloads of a stuck `state` that may neither surge nor stop a leaver, whatever else is done."""
    availability = state.availability
    if availability.health.down:
        return
    for workload in list(state.excess):
        leavers = state.to_leave(workload)
        is_rigid = not state.problem.workloads[workload].max_surge and not availability.may_start(workload)
        if leavers and is_rigid and not any(map(availability.may_stop, leavers)) and _has_no_help(state, workload):
            yield workload


def is_hopeless(state: RolloutState) -> bool:
    """Tell, without a search, that some start can never happen."""
    availability = state.availability
    for replica in waiting(state):
        workload = replica.workload
        cannot_stop = (
            is_frozen(state.problem.workloads[workload])
            and availability.live[workload] <= availability.steady[workload]
        )
        if cannot_stop and not availability.may_start(workload) and not availability.health.down:
            return True
        if isinstance(state.occupancy.obstacle(replica), Filter):
            return True
    return next(held_by_pace(state), None) is not None
