"""Further rules that steer a search away from an end state whose rollout is blocked."""

from collections.abc import Sequence

from fleetplan.problem.primitives import Filter, Pin, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.closures import Elsewhere
from fleetplan.rollout.obstacles import is_frozen, waiting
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
