"""Sizes as the heuristics see them: each resource net of daemons, and GPUs as resources too."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.placement.net_room import less_daemons, net_sizes
from fleetplan.problem.primitives import UNLIMITED, Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import WHOLE_GPU

_HALF_GPU = WHOLE_GPU // 2
# The total demand is summed in floating point, and must not come out too low.
_ROUNDING_ALLOWANCE = 1.000001


class Sizes(NamedTuple):
    """Every valid machine keeps its replicas' `demand` within its `room`. Resources that nothing asks for are left out.

    Attributes:
        demand: By workload and resource. Daemons have none left.
        room: By candidate and resource.
        usable: The candidates that can take any replica at all.
        typical: For each resource, the mean demand of the replicas that ask for it.
        names: Each resource's name.
    """

    demand: Ints
    room: Ints
    usable: Bools
    typical: Floats
    names: list[str]

    def room_within(self, caps: Iterable[tuple[str, Ints]]) -> Ints:
        """Return a copy of `room`, given resources with the most that replicas may take of each on each candidate."""
        room = self.room.copy()
        for name, most in caps:
            if name in self.names:
                column = self.names.index(name)
                room[:, column] = np.minimum(room[:, column], most)
        return room


def _rounded_gpus(problem: Problem) -> tuple[Ints, Ints]:
    """Return a second GPU demand and room, by a dual feasible function.

    No two shares above a half fit on one device. So each may count as a whole one, if those below count as nothing.
    """
    need = problem.gpu_need
    demand = np.select([need > _HALF_GPU, need == _HALF_GPU], [np.maximum(need, WHOLE_GPU), need], default=0)
    devices = (problem.gpu_count - problem.gpu_held // WHOLE_GPU).clip(0)
    return demand, less_daemons(problem, WHOLE_GPU * devices, demand)


def _typical_demand(problem: Problem, demand: Ints) -> Floats:
    replicas = np.maximum(problem.low, np.minimum(problem.high, 1))
    asking = np.where(demand > 0, replicas[:, None], 0)
    mean: Floats = (demand * asking).sum(axis=0, dtype=np.float64) / np.maximum(1, asking.sum(axis=0))
    return mean


def _tightened(problem: Problem, demand: Ints, room: Ints) -> Ints:
    """Take off the room that can never be used: beyond all demand, or left over from the demands' common factor."""
    all_demand = problem.high.astype(np.float64) @ demand * _ROUNDING_ALLOWANCE
    room = np.minimum(room, np.minimum(UNLIMITED, all_demand).astype(np.int64) + 1)
    common_factor = np.maximum(1, np.gcd.reduce(demand, axis=0))
    tightened: Ints = room - room % common_factor
    return tightened


@per_object
def sizes(problem: Problem) -> Sizes:
    """Return the sizes of a problem's workloads and candidates."""
    net = net_sizes(problem)
    names, demand, room = list(net.names), net.demand, net.room
    if problem.devices:
        gpu_demand, gpu_room = _rounded_gpus(problem)
        names.append("gpu")
        demand = np.column_stack([demand, gpu_demand])
        room = np.column_stack([room, gpu_room])
    demand = np.where(problem.is_daemon[:, None], 0, demand)
    typical = _typical_demand(problem, demand)
    wanted = np.flatnonzero(typical > 0)
    return Sizes(
        demand=np.ascontiguousarray(demand[:, wanted]),
        room=np.ascontiguousarray(_tightened(problem, demand, room)[:, wanted]),
        usable=room.min(axis=1, initial=0) >= 0,
        typical=typical[wanted],
        names=[names[resource] for resource in wanted.tolist()],
    )
