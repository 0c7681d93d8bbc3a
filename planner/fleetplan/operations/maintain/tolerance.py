"""What may be down at once: how many machines, how many replicas of a workload, and which voters of a group."""

import math
import re
from collections import defaultdict
from fractions import Fraction

from fleetplan.problem.problem import Problem
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.resolved import ResolvedMachine

DEFAULT_MAX_DOWN = "25%"
_AMOUNT = re.compile(r"(?P<count>[0-9]{1,9})|(?P<percent>[0-9]{1,3}(\.[0-9]{1,9})?) *%")


def most_down(max_down: int | str, machines: int) -> int:
    """Return how many machines a round may take, given a count or a percentage of all, which is rounded up."""
    if written := _AMOUNT.fullmatch(str(max_down).strip()):
        if written["count"] and int(written["count"]):
            return int(written["count"])
        if written["percent"] and 0 < (share := Fraction(written["percent"]) / 100) <= 1:
            return max(1, math.ceil(share * machines))
    message = f"is {max_down!r}, and should be a whole number from 1, or a percentage above 0 and up to 100, as in 10%"
    raise InputError(Diagnostic(field="--max-down", message=message))


def votes_in(machine: ResolvedMachine) -> str | None:
    """Return the sovereign group that loses a vote while a machine is maintained. One that is down has none to lose."""
    return machine.sovereign_group if machine.voter and not machine.down else None


def _can_spare_a_voter(up: int, voters: int) -> bool:
    return 2 * (up - 1) > voters


def may_be_down(problem: Problem, workload: int) -> int:
    """Return how many of a healthy workload's replicas may be down at once, shared budgets aside."""
    resolved, replicas = problem.workloads[workload], len(problem.running[workload])
    if not resolved.spec.quorum:
        return resolved.max_unavailable
    return min(resolved.max_unavailable, 1) if _can_spare_a_voter(replicas, replicas) else 0


def frail_groups(problem: Problem) -> dict[str, list[ResolvedMachine]]:
    """Return the voters of the groups that one more voter's absence leaves without a majority."""
    voters = defaultdict(list)
    for machine in problem.fleet.machines:
        if machine.voter:
            voters[str(machine.sovereign_group)].append(machine)
    return {
        group: machines
        for group, machines in voters.items()
        if not _can_spare_a_voter(sum(not machine.down for machine in machines), len(machines))
    }
