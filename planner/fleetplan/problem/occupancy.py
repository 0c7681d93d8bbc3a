"""What one machine can hold, and which machines hold anything."""

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints
from fleetplan.problem.problem import Problem


@per_object
def machine_caps(problem: Problem) -> Ints:
    """Return the most replicas of each workload that the limits let one machine hold."""
    caps = np.where(problem.is_daemon, 1, problem.high)
    for row in problem.tallies.limits:
        if row.rule.over not in ("machine", None):
            continue
        tally = problem.tallies.all[row.tally]
        for member, weight in zip(tally.members, tally.weights, strict=True):
            if row.rule.guard in (None, member):
                caps[member] = min(caps[member], row.rule.ceiling // weight)
    return caps


@per_object
def net_room(problem: Problem) -> Ints:
    """Return what each candidate has left for replicas once its daemons run. A negative entry leaves room for none."""
    room = problem.room.copy()
    for daemon, reach in problem.daemons.items():
        room[reach & (room < UNLIMITED // 2).any(axis=1)] -= problem.demand[daemon]
    return room


def busy_machines(problem: Problem, layout: Layout) -> Bools:
    """Return the machines of a layout that host anything but daemons."""
    hosts = layout.machine[~problem.is_daemon[layout.workload]]
    return np.bincount(hosts, minlength=len(layout.candidates)) > 0
