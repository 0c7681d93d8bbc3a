"""Why a maintenance leaves a machine out."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetplan.problem.problem import Problem
from fleetplan_models.conflict import Cause
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.words import listed

NO_WAY_BACK = Cause(rule="waves", message="no safe way back to a valid placement was found, so the schedule is no plan")


class Hindrance(NamedTuple):
    """What keeps a machine out of a round: the rule, a clause that says how, and the workload if it is about one."""

    rule: str
    reason: str
    workload: str | None = None


UNSURVIVED = Hindrance("survive", "without it, no way was found to survive a further loss; add a machine first")
UNORDERED = Hindrance("waves", "no safe order was found for the moves that it needs")


def machine_skipped(problem: Problem, machine: int, hindrance: Hindrance, *, replace: bool) -> Cause:
    """Say that a machine has no round."""
    message = f"{problem.candidates[machine].name} cannot {'be replaced' if replace else 'go down'}: {hindrance.reason}"
    return Cause(rule=hindrance.rule, workload=hindrance.workload, message=message)


def group_too_frail(group: str, voters: Sequence[ResolvedMachine]) -> Cause:
    """Say that a sovereign group with these voters cannot spare one."""
    if down := [machine.name for machine in voters if machine.down]:
        state, remedy = f"has {len(voters)} voters, with {listed(down)} down", "bring those back first"
    else:
        names = " and ".join(machine.name for machine in voters)
        state, remedy = f"has only the {'voters' if len(voters) > 1 else 'voter'} {names}", "it needs at least 3 voters"
    message = f"the group {group} {state}, so it loses its majority with any one; {remedy}"
    return Cause(rule="sovereign_group", message=message)
