"""The linear program of patterns: how many machines of each class carry which load."""

import math
from typing import NamedTuple

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import Cuts, fitting
from fleetplan.solve.clock import Clock
from fleetplan.solve.presolve.residual import Residual

_MOST_ROWS, _MOST_CLASSES = 1500, 1000
# GLOP starts from its last basis only if the old columns are unchanged, so it may neither presolve nor rescale them.
# No bound rests on this program's precision.
_PARAMETERS = "use_preprocessing:false use_scaling:false change_status_to_imprecise:false"
# The row that stands for none. Its dual is 0.
_NO_ROW = 0
TINY = 1e-6


class Pattern(NamedTuple):
    kind: int
    # The shape of each replica on the machine.
    load: Ints
    machines: Term


def _zoned(residual: Residual) -> Ints:
    shapes = residual.shapes
    return np.flatnonzero((shapes.zone_low > 0).any(axis=1) | (shapes.zone_high < shapes.high[:, None]).any(axis=1))


def suits_patterns(residual: Residual) -> bool:
    shapes = residual.shapes
    rows = len(shapes.low) + len(_zoned(residual)) * (len(np.unique(residual.classes.zone)) - 1)
    return 0 < rows <= _MOST_ROWS and 0 < len(residual.classes.example) <= _MOST_CLASSES


class Master:
    """Each row asks for the replicas of a shape: zone by zone if they must spread, and off spot machines.

    A row may fall short for a fine, which starts near its fair share and rises while it is paid. That keeps the duals,
    and so the first loads, sensible.
    """

    def __init__(self, residual: Residual, goal: str) -> None:
        self.residual, self.supply, self._goal = residual, CoveringLp(residual), goal
        self.patterns: list[Pattern] = []
        self._known: set[tuple[int, bytes]] = set()
        shapes, classes, self._solver = residual.shapes, residual.classes, self.supply.solver
        # By class and shape: the most that a load may hold, and the rows that it counts in.
        most = np.minimum(shapes.cap, shapes.zone_high.T[classes.zone])
        self.cap: Ints = np.where(fitting(residual).T, most, 0).copy(order="C")
        self.zone_row, self.on_demand_row = np.full((2, *self.cap.shape), _NO_ROW)
        self._rows: list[Term] = []
        self._shortfalls: list[Term] = []
        self._row_shapes: list[int] = []
        self._add_row(0, -1)
        self._fleets = [self._solver.Add(used >= 0) for used in self.supply.used]
        self._solver.Minimize(self.supply.loss(goal))
        self._solver.SetSolverSpecificParametersAsString(_PARAMETERS)
        # The objective, and what the cuts alone would allow.
        self.value = self.least = math.inf

    def start(self, cuts: Cuts, clock: Clock) -> bool:
        """Add the rows. Return False if even the cuts cannot be met."""
        loose, shapes = CoveringLp(self.residual), self.residual.shapes
        rows = loose.add_cuts(cuts)
        loose.solver.Minimize(loose.loss(self._goal))
        if loose.solve(clock) != "solved":
            return False
        self.least = loose.solver.Objective().Value()
        # The cuts that bind steer the first rounds. More would only slow the solver.
        binding = np.array([row.dual_value() > TINY for row in rows], dtype=np.bool_)
        self.supply.add_cuts(Cuts(*(part[binding] for part in cuts)))
        self._add_demand()
        room = np.maximum(1, loose.counts() @ self.residual.classes.room)
        share = (shapes.demand / room).sum(axis=1) + 1e-3 / shapes.high.sum()
        fair = max(abs(self.least), 1e-3) * share / (share @ shapes.high)
        self._fines = 1.2 * np.maximum(fair, shapes.value * (self._goal == "replicas"))[self._row_shapes]
        self._highest_fine = 100 * self._fines.sum() * shapes.high.max()
        for shortfall, fine in zip(self._shortfalls, self._fines.tolist(), strict=True):
            self._solver.Objective().SetCoefficient(shortfall, fine)
        return True

    def _add_demand(self) -> None:
        shapes, classes = self.residual.shapes, self.residual.classes
        zoned, zones = set(_zoned(self.residual).tolist()), np.unique(classes.zone).tolist()
        for shape, low in enumerate(shapes.low.tolist()):
            optional = self.supply.optional.get(shape, 0)
            if shape in zoned:
                spans = zip(
                    shapes.zone_low[shape, zones].tolist(), shapes.zone_high[shape, zones].tolist(), strict=True
                )
                parts = [self.supply.variable(*span) for span in spans]
                self.supply.require(self._solver.Sum(parts) == low + optional)
                for zone, part in zip(zones, parts, strict=True):
                    self.zone_row[classes.zone == zone, shape] = self._add_row(shape, part)
            else:
                self.zone_row[:, shape] = self._add_row(shape, low + optional)
            if math.isfinite(most := float(shapes.spot_most[shape])):
                wanted = low - most + (1 - float(shapes.spot_share[shape])) * optional
                self.on_demand_row[~classes.spot, shape] = self._add_row(shape, wanted)

    def _add_row(self, shape: int, wanted: Term) -> int:
        self._shortfalls.append(self.supply.variable(0, math.inf))
        self._rows.append(self._solver.Add(self._shortfalls[-1] >= wanted))
        self._row_shapes.append(shape)
        return len(self._rows) - 1

    def values(self, kind: int, duals: Floats) -> Floats:
        """Return what a replica of each shape is worth on a machine of this class."""
        worth: Floats = duals[self.zone_row[kind]] + duals[self.on_demand_row[kind]]
        return worth

    def add(self, kind: int, load: Ints) -> bool:
        if not len(load) or (kind, load.tobytes()) in self._known:
            return False
        self._known.add((kind, load.tobytes()))
        self.patterns.append(Pattern(kind, load, self.supply.variable(0, math.inf)))
        self._fleets[kind].SetCoefficient(self.patterns[-1].machines, -1)
        rows = [*self.zone_row[kind, load].tolist(), *self.on_demand_row[kind, load].tolist()]
        for row in set(rows) - {_NO_ROW}:
            self._rows[row].SetCoefficient(self.patterns[-1].machines, rows.count(row))
        return True

    def solve(self, clock: Clock) -> bool:
        """Solve, and read the answer, which the solver forgets at the next change."""
        if self.supply.solve(clock) != "solved":
            return False
        classes = self.residual.classes
        self.value = self._solver.Objective().Value()
        self.duals: Floats = np.array([row.dual_value() for row in self._rows]).clip(0)
        # What one more machine of each class would add. A class out of use shows that in its reduced cost.
        unused = np.array([used.reduced_cost() for used in self.supply.used]).clip(0) * (classes.most > classes.least)
        self.rents: Floats = np.array([row.dual_value() for row in self._fleets]).clip(0) + unused
        # The machines on each pattern.
        self.amounts: Floats = np.array([pattern.machines.solution_value() for pattern in self.patterns])
        paid = np.flatnonzero(self.duals >= self._fines * (1 - TINY)).tolist()
        self.short = [row for row in paid if self._shortfalls[row].solution_value() > TINY]
        return True

    def raise_fines(self, factor: float) -> int:
        """Raise the fines that are being paid, and return how many could be."""
        rows = [row for row in self.short if self._fines[row] < self._highest_fine]
        for row in rows:
            self._fines[row] *= factor
            self._solver.Objective().SetCoefficient(self._shortfalls[row], self._fines[row])
        return len(rows)

    def cut(self, limits: Floats) -> Cuts:
        """Say that the machines can carry what the replicas are worth, given the most that one of each class can."""
        shapes, classes = self.residual.shapes, self.residual.classes
        by_zone = np.full(shapes.zone_low.shape, self.duals.max())
        by_zone[:, classes.zone] = self.duals[self.zone_row].T
        # Each shape's minimum goes where it must, and the rest of it to the zones where it is worth least.
        order = np.argsort(by_zone, axis=1)
        worth, low, high = (np.take_along_axis(each, order, 1) for each in (by_zone, shapes.zone_low, shapes.zone_high))
        rest = np.minimum(np.cumsum(high - low, axis=1), (shapes.low - low.sum(axis=1))[:, None])
        on_demand = self.duals[self.on_demand_row].max(axis=0)
        need = (worth * (low + np.diff(rest, axis=1, prepend=0))).sum()
        need += on_demand @ np.where(on_demand > 0, shapes.low - shapes.spot_most, 0)
        extra = (worth[:, 0] + on_demand * (1 - shapes.spot_share)) * (shapes.high > shapes.low)
        scale = max(limits.max(), 1e-9)
        return Cuts(limits[None] / scale, np.array([need / scale]), extra[None] / scale)
