"""Loads for the machines of one class, given what each shape is worth there."""

import numpy as np
from ortools.linear_solver import pywraplp

from fleetplan.problem.devices import pack
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.clock import Clock
from fleetplan.solve.kernels.knapsack import Sack, find_load, prove_load
from fleetplan.solve.presolve.residual import Residual
from fleetplan_models.quantities import WHOLE_GPU

_WORK_PER_SECOND = 1.5e8
_LONGEST_LOAD = 1024
_TINY = 1e-9


def _resource_prices(value: Floats, cap: Ints, demand: Ints, room: Ints) -> Floats:
    """Return the shadow price of each resource when replicas may be split."""
    solver = pywraplp.Solver.CreateSolver("GLOP")
    rows, objective = [solver.Constraint(0, 1) for _ in room], solver.Objective()
    scale = np.maximum(1, room)
    for worth, most, shares in zip(value.tolist(), cap.tolist(), (demand / scale).tolist(), strict=True):
        taken = solver.NumVar(0, most, "")
        objective.SetCoefficient(taken, -worth)
        for row, share in zip(rows, shares, strict=True):
            row.SetCoefficient(taken, share)
    solved = solver.Solve() == pywraplp.Solver.OPTIMAL
    prices: Floats = np.array([max(0.0, -row.dual_value()) if solved else 0.0 for row in rows]) / scale
    return prices


class Loader:
    def __init__(self, residual: Residual, seed: int) -> None:
        self._residual, shapes = residual, residual.shapes
        self._gpu = residual.problem.gpu_need[shapes.example]
        self._device_loads = [
            residual.problem.device_loads(candidate) for candidate in residual.classes.example.tolist()
        ]
        self._status = np.array([seed, 0], dtype=np.int64)
        self._space = (
            np.zeros((_LONGEST_LOAD, 2), dtype=np.int64),
            np.zeros((_LONGEST_LOAD, 2), dtype=np.int64),
            np.zeros(_LONGEST_LOAD, dtype=np.int64),
            np.zeros(len(shapes.low), dtype=np.int64),
            np.zeros(shapes.demand.shape[1]),
        )

    def _sack(self, kind: int, value: Floats, cap: Ints) -> Sack:
        devices = WHOLE_GPU - np.array(self._device_loads[kind], dtype=np.int64)
        demand, room = self._residual.shapes.demand, self._residual.classes.room[kind]
        return Sack(value, cap.copy(), demand, self._gpu, room.copy(), devices, *self._space, self._status)

    def _charge(self, clock: Clock) -> None:
        clock.charge(5e-5 + int(self._status[1]) / _WORK_PER_SECOND)
        self._status[1] = 0

    def find(self, kind: int, value: Floats, cap: Ints, start: Ints, tries: int, clock: Clock) -> Ints:
        """Return a good load, as the shape of each replica. The search begins at `start`, which may be empty."""
        sack = self._sack(kind, value, cap)
        size = find_load(
            sack,
            np.flatnonzero((value > _TINY) & (cap > 0)),
            start[np.argsort(-self._gpu[start], kind="stable")],
            tries,
        )
        self._charge(clock)
        return np.sort(sack.best[:size])

    def prove(
        self, kind: int, value: Floats, cap: Ints, floor: float, seconds: float, clock: Clock
    ) -> tuple[float, Ints]:
        """Return what no load is worth more than, and the best load found above `floor`, which may be empty."""
        shapes = np.flatnonzero((value > _TINY) & (cap > 0))
        demand, room = self._residual.shapes.demand[shapes], self._residual.classes.room[kind]
        most = np.where(demand > 0, room // np.maximum(1, demand), cap[shapes, None]).min(axis=1, initial=cap.max())
        most = np.minimum(most, cap[shapes])
        prices = _resource_prices(value[shapes], most, demand, room)
        loss = demand @ prices - value[shapes]
        order = np.argsort(loss, kind="stable")
        gain = np.cumsum((most * -loss.clip(max=0))[order][::-1])[::-1].copy()
        sack, ceiling = self._sack(kind, value, cap), float(prices @ room)
        size = prove_load(sack, shapes[order], loss[order], gain, ceiling, floor, int(seconds * _WORK_PER_SECOND))
        self._charge(clock)
        clock.charge(3e-4 + 1e-5 * len(shapes))
        load = np.sort(sack.best[: max(0, size)])
        # Shapes left out as worthless are still worth a trifle.
        limit = ceiling + gain.max(initial=0) if size < 0 else max(floor, value[load].sum())
        limit += _TINY * (2 + cap.sum())
        needs = self._gpu[load]
        return limit, load if pack(self._device_loads[kind], needs[needs > 0].tolist()) is not None else load[:0]
