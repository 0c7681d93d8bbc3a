"""When, in a rollout, each machine is released."""

import numpy as np

from fleetplan.problem.primitives import Affinity, Bools, Limit
from fleetplan.problem.problem import Problem
from fleetplan.rollout.state import Wave


def daemons_reach_far(problem: Problem) -> bool:
    """Tell whether a daemon counts in a rule beyond its own machine, so that the time of a release matters."""
    if not problem.daemons:
        return False
    counted: set[int] = set()
    for limit in problem.all(Limit):
        if limit.over != "machine":
            counted.update(limit.members)
    for affinity in problem.all(Affinity):
        if affinity.over != "machine":
            counted.update(affinity.partners)
    return not counted.isdisjoint(problem.daemons)


def _releases_due(leaving: Bools, waves: list[Wave]) -> dict[int, int]:
    """Return the machines that are yet to be released, each with the number of waves until its last stop is over."""
    due = dict.fromkeys(np.flatnonzero(leaving).tolist(), 0)
    if not due:
        return due
    for number, wave in enumerate(waves, start=1):
        for replica in wave.stops:
            if replica.machine in due:
                due[replica.machine] = number
        for machine in wave.releases:
            del due[machine]
    return due


def add_releases(problem: Problem, leaving: Bools, waves: list[Wave], max_parallel: int | None) -> list[Wave]:
    """Release each machine in the first wave with room after its last stop.

    Args:
        problem: The rules.
        leaving: The machines to release.
        waves: The rollout, which is changed and returned.
        max_parallel: The most actions in one wave.
    """
    due = _releases_due(leaving, waves)
    number = len(waves) if due and daemons_reach_far(problem) else 0
    for machine in sorted(due, key=due.__getitem__):
        number = max(number, due[machine])
        while number < len(waves) and max_parallel is not None and len(waves[number]) >= max_parallel:
            number += 1
        if number == len(waves):
            waves.append(Wave())
        waves[number].releases.append(machine)
    return waves
