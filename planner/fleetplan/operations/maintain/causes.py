"""Why a maintenance leaves a machine out."""

from collections.abc import Sequence

from fleetplan.operations.maintain.tolerance import may_be_down
from fleetplan.problem.problem import Problem
from fleetplan_models.conflict import Cause

NO_WAY_BACK = Cause(rule="waves", message="no safe way back to the first placement was found; plan afterwards")


def group_too_small(problem: Problem, group: str, voters: Sequence[int]) -> Cause:
    """Say that a sovereign group with these voters cannot spare one."""
    names = " and ".join(problem.candidates[machine].name for machine in voters)
    noun = "voters" if len(voters) > 1 else "voter"
    consequence = "so it loses its majority with any one; it needs at least 3 voters"
    return Cause(rule="sovereign_group", message=f"the group {group} has only the {noun} {names}, {consequence}")


def workload_in_the_way(problem: Problem, machine: int, workload: int) -> Cause:
    """Say that a workload's replica on a machine can neither go down nor move."""
    resolved = problem.workloads[workload]
    not_down = "has no more replicas to spare" if may_be_down(problem, workload) else "may have no replica down"
    if resolved.movable:
        rule, not_moved = "max_unavailable", "no safe move was found"
    else:
        rule, not_moved = "movable", "it is not movable"
    message = f"{problem.candidates[machine].name} cannot go down: {resolved.name} {not_down}, and {not_moved}"
    return Cause(rule=rule, workload=resolved.name, message=message)


def unfinished_rollout(problem: Problem) -> Cause | None:
    """Name a workload that still has outdated replicas, if there is one."""
    for workload in problem.workloads:
        if workload.spec.outdated:
            message = f"{workload.name} has outdated replicas; finish its rollout first"
            return Cause(rule="revision", workload=workload.name, message=message)
    return None
