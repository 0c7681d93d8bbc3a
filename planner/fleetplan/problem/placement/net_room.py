"""What a machine has left for replicas once its daemons run."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.immutable import read_only
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints, Source
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import WHOLE_GPU


def daemon_load(problem: Problem, demand: Ints) -> Ints:
    """Return what the daemons take on each candidate.

    Args:
        problem: Says which daemons run where.
        demand: An amount, or a row of amounts, for one replica of each workload.
    """
    load = np.zeros((len(problem.candidates), *demand.shape[1:]), dtype=np.int64)
    for daemon, runs_on in problem.daemons.items():
        if demand[daemon].any():
            load[runs_on] += demand[daemon]
    return load


def less_daemons(problem: Problem, supply: Ints, demand: Ints) -> Ints:
    """Return what each candidate has left of a supply once its daemons run. That may be negative.

    Args:
        problem: Says which daemons run where.
        supply: An amount, or a row of amounts, for each candidate.
        demand: The same for one replica of each workload.
    """
    return supply - daemon_load(problem, demand)


def net_ceiling(problem: Problem, ceiling: int, weights: Iterable[tuple[int, int]]) -> Ints:
    """Return what each candidate's own daemons leave of a limit's ceiling. That may be negative.

    Args:
        problem: Says which daemons run where.
        ceiling: The weight that the limit allows.
        weights: Workloads that it counts, each with the weight of one replica.
    """
    left = np.full(len(problem.candidates), ceiling)
    for workload, weight in weights:
        if workload in problem.daemons:
            left[problem.daemons[workload]] -= weight
    return left


@per_object
def net_room(problem: Problem) -> Ints:
    """Return, by candidate and resource, what replicas may use at the end. A negative entry leaves room for none."""
    return read_only(less_daemons(problem, problem.room, problem.demand))


@per_object
def net_capacity(problem: Problem) -> Ints:
    """Return, by candidate and resource, what replicas may use during a rollout or after a loss: headroom too."""
    return read_only(less_daemons(problem, problem.capacity, problem.demand))


class NetSizes(NamedTuple):
    """Demands and net room, with GPUs as one more resource if the problem has any."""

    # For each resource.
    names: tuple[str, ...]
    sources: tuple[Source, ...]
    # By workload and resource.
    demand: Ints
    # By candidate and resource. A negative entry leaves room for no replica.
    room: Ints

    @property
    def unlimited(self) -> Bools:
        """By candidate and resource, whether no amount is too much."""
        return self.room > UNLIMITED // 2


def net_sizes(problem: Problem, *, end_state: bool = True) -> NetSizes:
    """Return every resource that can be counted in plain sums.

    Args:
        problem: The problem.
        end_state: Whether headroom must stay free.
    """
    names = tuple(rule.name for rule in problem.resources)
    sources = tuple(rule.source for rule in problem.resources)
    room = net_room(problem) if end_state else net_capacity(problem)
    if problem.devices is None:
        return NetSizes(names, sources, problem.demand, room)
    gpus = (WHOLE_GPU * problem.gpu_count - problem.gpu_held).clip(0)
    return NetSizes(
        names=(*names, "gpu"),
        sources=(*sources, problem.devices.source),
        demand=np.column_stack([problem.demand, problem.gpu_need]),
        room=np.column_stack([room, less_daemons(problem, gpus, problem.gpu_need)]),
    )
