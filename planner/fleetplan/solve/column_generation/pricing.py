"""The pricing problem: the most valuable column for one machine of a class, at given dual prices."""

from typing import NamedTuple

import numpy as np
from ortools.linear_solver import pywraplp

from fleetplan import _core
from fleetplan.problem.devices import pack
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.clock import Clock
from fleetplan.solve.presolve.residual import Residual
from fleetplan_models.quantities import WHOLE_GPU

# What the core takes for no difference in value.
_EPSILON = 1e-9
# Counted work.
_WORK_PER_SECOND = 1.5e8
_CALL_SECONDS = 5e-5
_RELAXATION_SECONDS = 3e-4
_RELAXATION_SECONDS_PER_SHAPE = 1e-5


def empty_column() -> Ints:
    """Return a column with no replicas."""
    return np.zeros(0, dtype=np.int64)


class ExactPricing(NamedTuple):
    """What branch and bound found.

    Attributes:
        upper_bound: No column is worth more. This holds even if the search was cut short.
        column: The best one found above the cutoff. It is empty if there is none, or if it did not fit the devices.
    """

    upper_bound: float
    column: Ints


def _resource_prices(value: Floats, most: Ints, demand: Ints, room: Ints) -> Floats:
    """Return the dual price of each resource in the knapsack's linear relaxation."""
    solver = pywraplp.Solver.CreateSolver("GLOP")
    rows = [solver.Constraint(0, 1) for _ in room]
    scale = np.maximum(1, room)
    for worth, copies, shares in zip(value.tolist(), most.tolist(), (demand / scale).tolist(), strict=True):
        taken = solver.NumVar(0, copies, "")
        solver.Objective().SetCoefficient(taken, -worth)
        for row, share in zip(rows, shares, strict=True):
            row.SetCoefficient(taken, share)
    if solver.Solve() != pywraplp.Solver.OPTIMAL:
        # Any prices give a true bound, if a weak one.
        return np.zeros(len(room))
    prices: Floats = np.array([max(0.0, -row.dual_value()) for row in rows]) / scale
    return prices


def _most_copies(cap: Ints, demand: Ints, room: Ints) -> Ints:
    """Return how many replicas of each shape one machine could hold, with nothing else on it."""
    by_resource = np.where(demand > 0, room // np.maximum(1, demand), cap[:, None])
    most: Ints = np.column_stack([cap, by_resource]).min(axis=1)
    return most


class Pricer:
    """Solves a bounded multidimensional knapsack: heuristically by ruin and recreate, or by branch and bound.

    A column is the shape of each replica on one machine, in ascending order.
    """

    def __init__(self, residual: Residual, seed: int) -> None:
        problem = residual.problem
        self._demand = residual.shapes.demand
        self._room = residual.classes.room
        self._gpu_need = problem.gpu_need[residual.shapes.example]
        self._device_loads = [problem.device_loads(candidate) for candidate in residual.classes.example.tolist()]
        self._free_devices = [WHOLE_GPU - np.array(loads, dtype=np.int64) for loads in self._device_loads]
        self._random = np.random.default_rng(seed)

    def heuristic(self, machine_class: int, value: Floats, cap: Ints, start: Ints, tries: int, clock: Clock) -> Ints:
        """Return a good column. That it finds no better one proves nothing.

        Args:
            machine_class: The class of the machine to fill.
            value: What a replica of each shape is worth.
            cap: How many of each shape may be taken.
            start: The column to begin from, which may be empty.
            tries: How many times to ruin and recreate.
            clock: Is charged for the work.
        """
        largest_gpu_first = start[np.argsort(-self._gpu_need[start], kind="stable")]
        knapsack = self._knapsack(machine_class, value, cap)
        found = _core.ruin_and_recreate(knapsack, largest_gpu_first, tries, self._random.bit_generator.random_raw())
        clock.charge(_CALL_SECONDS + found.work / _WORK_PER_SECOND)
        return np.sort(found.column)

    def exact(
        self, machine_class: int, value: Floats, cap: Ints, cutoff: float, seconds: float, clock: Clock
    ) -> ExactPricing:
        """Bound the value of every column, and look for the best one.

        Args:
            machine_class: The class of the machine to fill.
            value: What a replica of each shape is worth.
            cap: How many of each shape may be taken.
            cutoff: Columns worth no more than this are of no interest.
            seconds: The counted work to allow.
            clock: Is charged for the work.
        """
        room = self._room[machine_class]
        worthwhile = (value > _EPSILON) & (cap > 0)
        most = np.where(worthwhile, _most_copies(cap, self._demand, room), 0)
        prices = _resource_prices(value[worthwhile], most[worthwhile], self._demand[worthwhile], room)
        clock.charge(_RELAXATION_SECONDS + _RELAXATION_SECONDS_PER_SHAPE * int(worthwhile.sum()))

        search = _core.BranchAndBound(self._knapsack(machine_class, value, cap), prices, most)
        found = search.solve(cutoff, int(seconds * _WORK_PER_SECOND))
        clock.charge(_CALL_SECONDS + found.work / _WORK_PER_SECOND)

        column = np.sort(found.column)
        upper_bound = max(cutoff, float(value[column].sum())) if found.proved else search.root_bound
        # The search prunes within its tolerance, and each replica left out as worthless is still worth a trifle.
        upper_bound += _EPSILON * (2 + int(cap.sum()))
        return ExactPricing(upper_bound, column if self._fits_devices(machine_class, column) else empty_column())

    def _knapsack(self, machine_class: int, value: Floats, cap: Ints) -> _core.Knapsack:
        return _core.Knapsack(
            value=value,
            cap=cap,
            demand=self._demand,
            gpu_need=self._gpu_need,
            room=self._room[machine_class],
            free_devices=self._free_devices[machine_class],
        )

    def _fits_devices(self, machine_class: int, column: Ints) -> bool:
        needs = self._gpu_need[column]
        return pack(self._device_loads[machine_class], needs[needs > 0].tolist()) is not None
