"""The assignment relaxation: how many replicas of each shape go to each class, whose machines pool their room.

The volume cuts look at one resource and one area at a time. This sees them all at once, and GPUs device by device, so
it is stronger where filters overlap.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.primitives import Floats
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import Cuts, fitting
from fleetplan.solve.clock import Clock
from fleetplan.solve.presolve.residual import Residual
from fleetplan_models.quantities import WHOLE_GPU

# Past this many pairs of a shape and a class that it fits, the program is too slow to solve often.
_MOST_PAIRS = 12_000
_LEAST_GAIN = 1e-6
_LEAST_SCALE = 1e-9
# Counted work.
_SECONDS_PER_PAIR = 3e-5


class DevicePattern(NamedTuple):
    """The shares on one GPU device, and what they are worth together."""

    worth: float
    shares: tuple[int, ...]


def _undominated(patterns: Iterable[tuple[int, DevicePattern]]) -> dict[int, DevicePattern]:
    kept, best = {}, -math.inf
    for taken, pattern in sorted(patterns):
        if pattern.worth > best:
            kept[taken], best = pattern, pattern.worth
    return kept


def best_device_pattern(worth_by_share: Mapping[int, float]) -> DevicePattern:
    """Fill one device as valuably as can be: an unbounded knapsack, solved exactly by dynamic programming."""
    # The patterns that no other beats in both room and worth, by the room that they take.
    frontier = {0: DevicePattern(0.0, ())}
    for share, worth in worth_by_share.items():
        if worth > 0:
            frontier = _undominated(
                (taken + copies * share, DevicePattern(rest.worth + copies * worth, rest.shares + (share,) * copies))
                for taken, rest in frontier.items()
                for copies in range((WHOLE_GPU - taken) // share + 1)
            )
    return max(frontier.values())


class _ClassRows(NamedTuple):
    """The rows of one class.

    Attributes:
        resources: For each resource, its replicas take no more than its machines have, counted in machines.
        devices: Whole devices and device patterns are no more than its machines have.
        shares: For each share of a device, its replicas are no more than the device patterns hold.
    """

    resources: list[Term]
    devices: Term
    shares: dict[int, Term]


class AssignmentLp:
    """A linear relaxation with a variable for each shape and class, and device patterns by column generation."""

    def __init__(self, residual: Residual, objective: Objective) -> None:
        problem, classes = residual.problem, residual.classes
        self._shapes = shapes = residual.shapes
        self._fits = fitting(residual)
        self._room = classes.room
        self._gpu_need = problem.gpu_need[shapes.example]
        self._devices = (problem.gpu_count - problem.gpu_held // WHOLE_GPU).clip(0)[classes.example]
        self._lp = CoveringLp(residual)
        self._demand_rows = [self._lp.solver.Constraint(low, math.inf) for low in shapes.low.tolist()]
        for shape, optional in self._lp.optional.items():
            self._demand_rows[shape].SetCoefficient(optional, -1)
        self._class_rows = [self._add_class(machine_class) for machine_class in range(classes.count)]
        self._lp.minimise(objective)

    def _row_within(self, machine_class: int, per_machine: int) -> Term:
        row = self._lp.solver.Constraint(0, math.inf)
        row.SetCoefficient(self._lp.used[machine_class], per_machine)
        return row

    def _machines_taken(self, machine_class: int) -> Floats:
        """Return, by shape and resource, the share of one machine that a replica takes."""
        taken: Floats = self._shapes.demand / np.maximum(1, self._room[machine_class])
        return taken

    def _add_class(self, machine_class: int) -> _ClassRows:
        taken = self._machines_taken(machine_class)
        resources = [self._row_within(machine_class, 1) for _ in range(taken.shape[1])]
        rows = _ClassRows(resources, self._row_within(machine_class, int(self._devices[machine_class])), {})
        for shape in np.flatnonzero(self._fits[:, machine_class]).tolist():
            placed, need = self._lp.variable(0, math.inf), int(self._gpu_need[shape])
            self._demand_rows[shape].SetCoefficient(placed, 1)
            for row, share in zip(resources, taken[shape].tolist(), strict=True):
                row.SetCoefficient(placed, -share)
            if need >= WHOLE_GPU:
                rows.devices.SetCoefficient(placed, -(need // WHOLE_GPU))
            elif need:
                self._share_row(rows, need).SetCoefficient(placed, -1)
        return rows

    def _share_row(self, rows: _ClassRows, share: int) -> Term:
        if share not in rows.shares:
            rows.shares[share] = self._lp.solver.Constraint(0, math.inf)
            self._add_pattern(rows, (share,) * (WHOLE_GPU // share))
        return rows.shares[share]

    def _add_pattern(self, rows: _ClassRows, shares: tuple[int, ...]) -> None:
        devices = self._lp.variable(0, math.inf)
        rows.devices.SetCoefficient(devices, -1)
        for share, replicas in Counter(shares).items():
            rows.shares[share].SetCoefficient(devices, replicas)

    def _gainful_patterns(self) -> list[tuple[_ClassRows, tuple[int, ...]]]:
        found = []
        for rows in self._class_rows:
            pattern = best_device_pattern({share: row.dual_value() for share, row in rows.shares.items()})
            if pattern.worth > rows.devices.dual_value() + _LEAST_GAIN:
                found.append((rows, pattern.shares))
        return found

    def proved_cut(self, clock: Clock) -> Generator[None, None, Cuts | None]:
        """Yield between rounds, and return the cut that the last dual prices prove, if there were any in time."""
        clock.charge(_SECONDS_PER_PAIR * np.count_nonzero(self._fits))
        cut = None
        while self._lp.solve(clock) == "solved":
            # The solver forgets its answer at the next change.
            cut, patterns = self._cut(), self._gainful_patterns()
            if not patterns:
                break
            for rows, shares in patterns:
                self._add_pattern(rows, shares)
            yield
        return cut

    def _cut(self) -> Cuts:
        """Farley's inequality. It holds at any prices, so it rests on neither the patterns nor the solver's care."""
        worth = np.array([row.dual_value() for row in self._demand_rows]).clip(0)
        supply = np.array([self._most_worth(machine_class, worth) for machine_class in range(len(self._room))])
        extra = np.where(self._shapes.has_optional, worth, 0.0)
        cut = Cuts(supply[None], np.array([worth @ self._shapes.low]), extra[None])
        return cut.divided_by(np.array([max(supply.max(), _LEAST_SCALE)]))

    def _most_worth(self, machine_class: int, worth: Floats) -> float:
        """Bound what one machine's replicas are worth: the price of its room, and their worth above that price."""
        prices = np.array([row.dual_value() for row in self._class_rows[machine_class].resources]).clip(0)
        surplus = (worth - self._machines_taken(machine_class) @ prices).clip(0)
        surplus[~self._fits[:, machine_class]] = 0
        by_share: dict[int, float] = defaultdict(float)
        for shape in np.flatnonzero((self._gpu_need > 0) & (surplus > 0)).tolist():
            need = int(self._gpu_need[shape])
            share, devices = min(need, WHOLE_GPU), max(1, need // WHOLE_GPU)
            by_share[share] = max(by_share[share], surplus[shape] / devices)
        on_devices = self._devices[machine_class] * best_device_pattern(by_share).worth
        without_devices = np.where(self._gpu_need == 0, surplus, 0) @ self._shapes.cap
        return float(prices.sum() + on_devices + without_devices)


def suits_assignment_lp(residual: Residual) -> bool:
    """Return whether there is something to assign, and the program would be small enough."""
    return 0 < int(np.count_nonzero(fitting(residual))) <= _MOST_PAIRS
