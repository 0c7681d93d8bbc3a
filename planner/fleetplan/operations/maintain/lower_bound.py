"""A proved floor on the rounds of a maintenance."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.operations.maintain.round import may_be_down, votes_in
from fleetplan.problem.primitives import UNLIMITED, Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.solve.presolve.anchors import machine_caps


def _rounds(machines: int, at_once: int) -> int:
    return -(-machines // max(1, at_once))


def _by_capacity(problem: Problem, chosen: Ints, must_be_up: Ints) -> Iterator[int]:
    """The machines that are up hold all that must stay up."""
    for column in range(len(problem.resources)):
        capacity, demand = problem.capacity[: problem.declared, column], problem.demand[:, column]
        if (capacity >= UNLIMITED // 2).any():
            continue
        room = capacity - sum(demand[daemon] * reach[: problem.declared] for daemon, reach in problem.daemons.items())
        # A machine that is overfull now may stay so.
        held = np.bincount(problem.running_machine, demand[problem.running_workload], problem.declared).astype(np.int64)
        room = np.maximum(room, held)
        spare = int(room.sum() - demand @ must_be_up)
        yield _rounds(len(chosen), int(np.searchsorted(np.cumsum(np.sort(room[chosen])), spare, side="right")))
        yield _rounds(int(room[chosen].sum()), spare) if spare > 0 else 1


def _by_workload(problem: Problem, chosen: Ints, must_be_up: Ints) -> Iterator[int]:
    """A workload keeps enough of the machines that may host it."""
    eligible = problem.access[:, : problem.declared] != BARRED
    counts, among_chosen, caps = eligible.sum(axis=1), eligible[:, chosen].sum(axis=1), machine_caps(problem)
    is_chosen = set(chosen.tolist())
    for workload in np.flatnonzero(must_be_up).tolist():
        homes, profile = Counter(machine for machine, _ in problem.running[workload]), problem.profile[workload]
        if not problem.workloads[workload].movable:
            yield _rounds(sum(homes[machine] for machine in homes.keys() & is_chosen), may_be_down(problem, workload))
        elif eligible[profile, list(homes)].all():
            needed = _rounds(int(must_be_up[workload]), max(int(caps[workload]), *homes.values()))
            yield _rounds(int(among_chosen[profile]), int(counts[profile]) - needed)


def fewest_rounds(problem: Problem, machines: Sequence[int]) -> int:
    if not machines:
        return 0
    chosen = np.array(machines, dtype=np.int64)
    up = [max(0, len(live) - may_be_down(problem, at)) for at, live in enumerate(problem.running)]
    must_be_up = np.array(up, dtype=np.int64)
    voters = Counter(group for machine in machines if (group := votes_in(problem.candidates[machine])))
    return max(
        [1, *voters.values(), *_by_capacity(problem, chosen, must_be_up), *_by_workload(problem, chosen, must_be_up)]
    )
