"""Counting arguments that prove a problem infeasible, with no solver and in about the time it takes to compile it."""

from collections.abc import Iterator

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.ceilings import limited_goal
from fleetplan.problem.placement.net_room import net_ceiling
from fleetplan.problem.primitives import Ceiling, Limit, Pin, TopologySpread
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.tallies import OUTSIDE, Tally
from fleetplan.solve.bounds.infeasibility.budget import budget_shortages
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity, Shortage, exceeds, fewest
from fleetplan.solve.bounds.infeasibility.slots import slot_shortages
from fleetplan.solve.bounds.infeasibility.volumes import volume_shortages
from fleetplan_models.quantities import show_amount

__all__ = ["Shortage", "find_shortage"]


def _too_few_replicas(problem: Problem, _: FleetCapacity) -> Iterator[Shortage]:
    """Find a hard spread that asks for more domains than it can have replicas."""
    for rule in problem.all(TopologySpread):
        if rule.weight is not None or not rule.min_domains:
            continue
        if rule.min_domains > problem.high[list(rule.members)].sum():
            name = problem.workloads[rule.workload].name
            yield Shortage(rule.source, (rule.workload,), f"{name} has too few replicas for {rule.min_domains} domains")


def _overfull(problem: Problem, capacity: FleetCapacity) -> Iterator[Shortage]:
    """Find a machine that cannot hold what may never leave it: its daemons, and replicas that are not movable."""
    keeps_all = problem.pinned & (problem.keepable == problem.totals(problem.running_workload))
    staying = keeps_all[problem.running_workload]
    workloads, machines = problem.running_workload[staying], problem.running_machine[staying]
    hosting = np.zeros(len(problem.candidates), dtype=np.bool_)
    for runs_on in problem.daemons.values():
        hosting |= runs_on & ~problem.releasable
    hosting[machines] = True
    free = capacity.room - sum_by(machines, capacity.demand[workloads], len(problem.candidates))
    for machine, resource in np.argwhere((free < 0) & hosting[:, None]).tolist():
        short = show_amount(capacity.names[resource], -int(free[machine, resource]))
        message = f"machine {problem.candidates[machine].name} is {short} short for what may not leave it"
        residents = np.unique(workloads[machines == machine])
        yield Shortage(capacity.sources[resource], tuple(residents.tolist()), message)


def _forced_moves(problem: Problem, capacity: FleetCapacity) -> Iterator[Shortage]:
    """Find replicas that cannot stay where they run, and that a pin or a ceiling forbids to move."""
    workloads, machines = problem.running_workload, problem.running_machine
    may_stay = problem.access[problem.profile[workloads], machines] != BARRED
    may_stay &= (capacity.demand[workloads] <= capacity.room[machines]).all(axis=1)
    forced = (problem.keepable - problem.totals(workloads[may_stay])).clip(0)
    for pin in problem.all(Pin):
        if forced[pin.workload]:
            home = problem.candidates[machines[(workloads == pin.workload) & ~may_stay][0]]
            message = f"{problem.workloads[pin.workload].name} may not move, and cannot stay on {home.name}"
            yield Shortage(pin.source, (pin.workload,), message)
    total = int(forced.sum())
    for ceiling in problem.all(Ceiling):
        allowed = limited_goal(ceiling).most_displaced(problem, ceiling.most)
        if allowed is not None and total > allowed:
            message = f"at most {allowed} may move, and {total:,} cannot stay where they run"
            yield Shortage(ceiling.source, fewest(forced.astype(np.float64), allowed), message)


def _room_under_limit(
    problem: Problem, capacity: FleetCapacity, limit: Limit, tally: Tally, workloads: list[int]
) -> float:
    """Return the weight that a limit allows in all the domains that some of these workloads can reach."""
    reach = capacity.usable & (problem.access[np.unique(problem.profile[workloads])] != BARRED).any(axis=0)
    if not tally.scope.per_machine:
        domains = np.unique(tally.scope.of_candidate[reach & (capacity.copies > 0)])
        return np.inf if OUTSIDE in domains else float(limit.ceiling * len(domains))
    free = net_ceiling(problem, limit.ceiling, zip(tally.members, tally.weights, strict=True))
    return capacity.total(np.where(reach, free.clip(0), 0))


def _crowded_limits(problem: Problem, capacity: FleetCapacity) -> Iterator[Shortage]:
    """Find a limit that several workloads share, and that leaves too few places for them all."""
    for row in problem.tallies.limits:
        limit, tally = row.rule, problem.tallies.all[row.tally]
        if limit.exempt or len(limit.members) == 1 or not problem.tallies.binds_everywhere(row):
            continue
        required = [member for member in tally.members if problem.low[member]]
        wanted = float(problem.low[list(tally.members)] @ np.array(tally.weights, dtype=np.float64))
        room = _room_under_limit(problem, capacity, limit, tally, required)
        if exceeds(wanted, room):
            message = f"{int(wanted):,} are asked for in all, and there is a place for {int(room):,}"
            yield Shortage(limit.source, tuple(required), message, missing=int(wanted - room))


# Those that involve the fewest rules come first.
_ARGUMENTS = (
    _too_few_replicas,
    _overfull,
    slot_shortages,
    _forced_moves,
    _crowded_limits,
    volume_shortages,
    budget_shortages,
)


@per_object
def find_shortage(problem: Problem) -> Shortage | None:
    """Return a proof that no layout is valid, or None, which proves nothing."""
    capacity = FleetCapacity(problem)
    for argument in _ARGUMENTS:
        for shortage in argument(problem, capacity):
            return shortage
    return None
