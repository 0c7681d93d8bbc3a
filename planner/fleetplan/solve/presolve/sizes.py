"""Sizes as the heuristics see them: each resource net of daemons, and GPUs as resources too."""

from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.primitives import UNLIMITED, Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.presolve.anchors import net_room
from fleetplan_models.quantities import WHOLE_GPU


class Sizes(NamedTuple):
    """Every valid machine keeps its replicas' `demand` within its `room`. Daemons have no demand left."""

    demand: Ints
    room: Ints
    # The candidates that can take any replica at all.
    usable: Bools
    # For each resource, the mean demand of the replicas that ask for it.
    typical: Floats
    names: list[str]


@per_object
def sizes(problem: Problem) -> Sizes:
    demand, room = [problem.demand], [net_room(problem)]
    if problem.devices:
        need = problem.gpu_need
        # No two shares above a half fit on one device, so counting each as a whole one gives a second, sharper limit.
        halves = np.where(
            need >= WHOLE_GPU, need, np.sign(2 * need - WHOLE_GPU).clip(-1) * WHOLE_GPU // 2 + WHOLE_GPU // 2
        )
        for weights, held in ((need, problem.gpu_held), (halves, problem.gpu_held // WHOLE_GPU * WHOLE_GPU)):
            daemons = sum(weights[daemon] * reach for daemon, reach in problem.daemons.items())
            demand.append(weights[:, None])
            room.append((WHOLE_GPU * problem.gpu_count - held - daemons)[:, None])
    demands, rooms = np.concatenate(demand, axis=1) * ~problem.is_daemon[:, None], np.concatenate(room, axis=1)
    asked = np.maximum(problem.low, np.minimum(problem.high, 1))[:, None] * (demands > 0)
    typical = (demands * asked).sum(axis=0, dtype=np.float64) / np.maximum(1, asked.sum(axis=0))
    usable, wanted = rooms.min(axis=1, initial=0) >= 0, typical > 0
    rooms = np.minimum(
        rooms, np.minimum(UNLIMITED, problem.high.astype(np.float64) @ demands * 1.000001).astype(np.int64) + 1
    )
    # What is left over from the demands' common factor can never be used.
    rooms -= rooms % np.maximum(1, np.gcd.reduce(demands, axis=0))
    names = [
        name
        for name, kept in zip([*(rule.name for rule in problem.resources), "gpu", "gpu"], wanted, strict=False)
        if kept
    ]
    return Sizes(
        np.ascontiguousarray(demands[:, wanted]), np.ascontiguousarray(rooms[:, wanted]), usable, typical[wanted], names
    )
