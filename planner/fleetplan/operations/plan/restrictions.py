"""Further rules that steer a search away from an end state whose rollout is blocked."""

from collections.abc import Sequence

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.placement.net_room import daemon_load
from fleetplan.problem.primitives import UNLIMITED, Filter, Pin, Source, Transient
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.rules.closures import Elsewhere
from fleetplan.problem.staying import anchors
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.obstacles import held_by_pace, is_frozen, waiting
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan.rollout.state import RolloutState

ROLLOUT_SOURCE = Source("waves", "rollout", "", "")


def frozen_pins(problem: Problem) -> list[Pin]:
    """Pin each workload of `problem` that can never move: it is at its fixed count, and may not surge or be down."""
    return [
        Pin(Source.of("max_surge", workload), index)
        for index, workload in enumerate(problem.workloads)
        if is_frozen(workload) and 0 < workload.low == workload.high == len(workload.spec.running)
    ]


def _ban(blocked: RolloutState, start: RolloutReplica) -> Filter:
    """Forbid a start. If it replaces an outdated replica in place, the workload may not stay there either."""
    replaces = any(
        leaver.workload == start.workload and leaver.old != CURRENT for leaver in blocked.leavers[start.machine]
    )
    name = blocked.problem.fleet.machines[start.machine].name
    return Filter(ROLLOUT_SOURCE, start.workload, Elsewhere(frozenset([name]), "no safe way there"), not replaces)


def ban_choices(blocked: RolloutState, most_singly: int) -> list[Sequence[Filter]]:
    """Return sets of bans on the blocked starts, in the order to try them.

    Args:
        blocked: Where a rollout stopped.
        most_singly: With more blocked starts than this, banning all at once comes before banning one at a time.
    """
    starts = [start for start in waiting(blocked) if start.machine < blocked.problem.declared]
    # Those that lack room come before those that only wait their turn.
    starts.sort(key=lambda start: blocked.occupancy.obstacle(start) is None)
    bans = [_ban(blocked, start) for start in starts]
    singly: list[Sequence[Filter]] = [[ban] for ban in bans]
    return [bans, *singly] if len(bans) > most_singly else singly


def free_room_only(problem: Problem) -> list[Transient]:
    """Return rules under which each start of `problem` fits in room that is free today, and so waits for no stop."""
    rules = []
    for resource in problem.resources:
        held = sum_by(problem.running_machine, resource.demand[problem.running_workload], len(problem.candidates))
        # Daemons count as new to their machines.
        spare = np.maximum(resource.capacity - held, daemon_load(problem, resource.demand))
        rules.append(Transient(ROLLOUT_SOURCE, resource.name, resource.demand, np.where(held > 0, spare, UNLIMITED)))
    return rules


def is_held_by_pace(blocked: RolloutState) -> bool:
    """Tell whether a replica that may not stay is kept from leaving by its pace alone, wherever it were to go."""
    problem = blocked.problem
    for workload in held_by_pace(blocked):
        access = problem.access[problem.profile[workload], blocked.target.candidates]
        must_leave = any(access[leaver.machine] == BARRED for leaver in blocked.to_leave(workload))
        if must_leave and problem.low[workload] == problem.high[workload]:
            return True
    return False


def stuck_workloads(blocked: RolloutState) -> list[int]:
    """Return the blocked workloads that could stay as they run: only those in their own way, if any are."""
    problem = blocked.problem
    may_stay = (problem.keepable > 0) & (
        problem.totals(problem.running_workload[anchors(problem).viable]) >= problem.keepable
    )
    stuck, in_own_way = set(), set()
    for start in waiting(blocked):
        if may_stay[start.workload] and (obstacle := blocked.occupancy.obstacle(start)):
            stuck.add(start.workload)
            if isinstance(obstacle, LimitRow) and start.workload in obstacle.rule.members:
                in_own_way.add(start.workload)
    return sorted(in_own_way or stuck)
