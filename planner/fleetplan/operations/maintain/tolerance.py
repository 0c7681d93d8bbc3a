"""What may be down while a machine is: how many replicas of a workload, and which voters of a group."""

from collections import defaultdict

from fleetplan.problem.problem import Problem
from fleetplan_models.resolved import ResolvedMachine


def votes_in(machine: ResolvedMachine) -> str | None:
    """Return the sovereign group in which a machine votes. A member is a voter unless it says otherwise."""
    return None if machine.sovereign_role == "non-voter" else machine.sovereign_group


def _can_spare_a_voter(voters: int) -> bool:
    return 2 * (voters - 1) > voters


def may_be_down(problem: Problem, workload: int) -> int:
    """Return how many of a workload's replicas may be down at once, shared budgets aside."""
    resolved = problem.workloads[workload]
    if not resolved.spec.quorum:
        return resolved.max_unavailable
    if _can_spare_a_voter(len(problem.running[workload])):
        return min(resolved.max_unavailable, 1)
    return 0


def small_groups(problem: Problem) -> dict[str, list[int]]:
    """Return the voters of the groups that one voter's absence leaves without a majority."""
    voters = defaultdict(list)
    for position, machine in enumerate(problem.fleet.machines):
        if group := votes_in(machine):
            voters[group].append(position)
    return {group: machines for group, machines in voters.items() if not _can_spare_a_voter(len(machines))}
