"""A proved lower bound on the rounds of a maintenance."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.operations.maintain.tolerance import may_be_down, votes_in
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.net_room import net_capacity
from fleetplan.problem.primitives import UNLIMITED, Ints
from fleetplan.problem.problem import BARRED, Problem


def _batches(total: int, at_once: int) -> int:
    """Return how many batches take in a total. Each takes at least one."""
    return -(-total // max(1, at_once))


def _by_capacity(problem: Problem, chosen: Ints, must_be_up: Ints) -> Iterator[int]:
    """Yield bounds from the fact that the machines which are up hold all that must stay up."""
    declared = problem.declared
    for column in range(len(problem.resources)):
        if (problem.capacity[:declared, column] >= UNLIMITED // 2).any():
            continue
        demand = problem.demand[:, column]
        held = np.bincount(problem.running_machine, demand[problem.running_workload], declared).astype(np.int64)
        # A machine that is overfull now may stay so.
        room = np.maximum(net_capacity(problem)[:declared, column], held)
        spare = int(room.sum() - demand @ must_be_up)
        smallest_first = np.sort(room[chosen])
        most_at_once = int(np.searchsorted(np.cumsum(smallest_first), spare, side="right"))
        yield _batches(len(chosen), most_at_once)
        if spare > 0:
            yield _batches(int(smallest_first.sum()), spare)


def _by_workload(problem: Problem, chosen: Ints, must_be_up: Ints) -> Iterator[int]:
    """Yield bounds from the fact that a workload keeps enough of the machines that may run it."""
    eligible = problem.access[:, : problem.declared] != BARRED
    eligible_in_all = eligible.sum(axis=1)
    eligible_chosen = eligible[:, chosen].sum(axis=1)
    caps = machine_caps(problem)
    is_chosen = set(chosen.tolist())
    for workload in np.flatnonzero(must_be_up).tolist():
        running = Counter(machine for machine, _ in problem.running[workload])
        profile = problem.profile[workload]
        if not problem.workloads[workload].movable:
            on_chosen = sum(running[machine] for machine in running.keys() & is_chosen)
            yield _batches(on_chosen, may_be_down(problem, workload))
        elif eligible[profile, list(running)].all():
            per_machine = max(int(caps[workload]), *running.values())
            machines_needed = _batches(int(must_be_up[workload]), per_machine)
            yield _batches(int(eligible_chosen[profile]), int(eligible_in_all[profile]) - machines_needed)


def _by_voters(problem: Problem, machines: Sequence[int]) -> Iterator[int]:
    """Yield bounds from the fact that a group loses one voter a round."""
    groups = (votes_in(problem.candidates[machine]) for machine in machines)
    yield from Counter(filter(None, groups)).values()


def _must_be_up(problem: Problem, workload: int) -> int:
    """The bounds take replicas to be alike and up, so they leave out a workload with any that is not."""
    spec, running = problem.workloads[workload].spec, problem.running[workload]
    if spec.unready or spec.outdated or any(problem.candidates[machine].down for machine, _ in running):
        return 0
    return max(0, len(running) - may_be_down(problem, workload))


def fewest_rounds(problem: Problem, machines: Sequence[int], max_down: int, *, replace: bool) -> int:
    """Return a number of rounds that no schedule can beat.

    Args:
        problem: The rules, and what is running.
        machines: Those to take down.
        max_down: The most of them in one round.
        replace: Whether new machines take their place, so that room never limits a round.
    """
    by_count = _batches(len(machines), max_down)
    if replace or not machines:
        return by_count
    chosen = np.array(machines, dtype=np.int64)
    must_be_up = np.array([_must_be_up(problem, each) for each in range(len(problem.workloads))], dtype=np.int64)
    bounds = [
        *_by_voters(problem, machines),
        *_by_capacity(problem, chosen, must_be_up),
        *_by_workload(problem, chosen, must_be_up),
    ]
    return max([by_count, *bounds])
