"""The restricted master: a linear program of how many machines of each class carry each known column."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import Cuts, fitting
from fleetplan.solve.clock import Clock
from fleetplan.solve.params.column_generation import MasterParams
from fleetplan.solve.presolve.residual import Residual

# Solution values and dual prices below this are noise.
TINY = 1e-6
# Objectives within this share of each other count as equal.
TOLERANCE = 1e-4
# GLOP starts from its last basis only if the old columns are unchanged, so it may neither presolve nor rescale them.
# No bound rests on this program's precision.
_GLOP_PARAMETERS = "use_preprocessing:false use_scaling:false change_status_to_imprecise:false"
# The row that stands for none. It is always slack, so its dual price is 0.
_NO_ROW = 0
# Keeps a penalty above 0 where the objective or the demand is 0.
_LEAST_SHARE = 1e-3
# A penalty stops rising at this multiple of what leaving every replica out would cost at first.
_MOST_PENALTY_GROWTH = 100
_LEAST_SCALE = 1e-9


class Pattern(NamedTuple):
    """A column in the master: its class, the shape of each replica in it, and the machines that carry it."""

    machine_class: int
    column: Ints
    machines: Term


class _DemandRow(NamedTuple):
    shape: int
    constraint: Term
    shortfall: Term


class RestrictedMaster:
    """The covering relaxation with a column for each known pattern, solved by the primal simplex from its last basis.

    Each row asks for the replicas of a shape: zone by zone if they must spread, and off spot machines. A row may fall
    short at a penalty, which starts near its fair share and rises while it is paid. That boxes in the dual prices, and
    so keeps the first columns sensible.

    Its `value` is no lower bound, since columns may be missing. Only `cut` leads to one.

    Attributes:
        patterns: The columns so far.
        cap: By class and shape: the most that a new column may hold.
        zone_row: By class and shape: the row that a replica there counts in.
        covering_value: The objective under the cuts alone, which no columns can improve on.
        value: The objective. This and what follows are as of the last `solve`.
        duals: Each row's dual price.
        machine_prices: By class: what one more machine would add. A column worth more has a negative reduced cost.
        amounts: By pattern: the machines that carry it.
        short_rows: The rows whose penalty is being paid.
    """

    def __init__(self, residual: Residual, objective: Objective, params: MasterParams) -> None:
        self.residual = residual
        self._objective = objective
        self._params = params
        shapes, classes = residual.shapes, residual.classes
        most = np.minimum(shapes.cap, shapes.zone_high.T[classes.zone])
        self.cap: Ints = np.ascontiguousarray(np.where(fitting(residual).T, most, 0))
        self.zone_row: Ints = np.full(self.cap.shape, _NO_ROW)
        self._on_demand_row: Ints = np.full(self.cap.shape, _NO_ROW)
        self.patterns: list[Pattern] = []
        self._known: set[tuple[int, bytes]] = set()

        self._lp = CoveringLp(residual)
        self._rows: list[_DemandRow] = []
        self._add_row(shape=0, wanted=-1)
        # By class: no more machines carry columns than are in use.
        self._convexity_rows = [self._lp.require(used >= 0) for used in self._lp.used]
        self._lp.minimise(objective)
        self._lp.solver.SetSolverSpecificParametersAsString(_GLOP_PARAMETERS)
        self._penalties: Floats = np.zeros(0)
        self._highest_penalty = 0.0

        self.covering_value = math.inf
        self.value = math.inf
        self.duals: Floats = np.zeros(0)
        self.machine_prices: Floats = np.zeros(0)
        self.amounts: Floats = np.zeros(0)
        self.short_rows: list[int] = []

    def start(self, cuts: Cuts, clock: Clock) -> bool:
        """Add the rows. Return False if even the cuts cannot be met, or time ran out."""
        covering = CoveringLp(self.residual)
        cut_rows = covering.add_cuts(cuts)
        covering.minimise(self._objective)
        if covering.solve(clock) != "solved":
            return False
        self.covering_value = covering.value
        # The cuts that bind steer the first rounds. More would only slow the solver.
        binding = np.array([row.dual_value() > TINY for row in cut_rows], dtype=np.bool_)
        self._lp.add_cuts(cuts.where(binding))
        self._add_demand_rows()
        self._set_first_penalties(covering.counts())
        return True

    def _add_demand_rows(self) -> None:
        shapes, spot = self.residual.shapes, self.residual.classes.spot
        zoned = shapes.zoned
        for shape, low in enumerate(shapes.low.tolist()):
            optional = self._lp.optional.get(shape, 0)
            if zoned[shape]:
                self._add_zone_rows(shape, low + optional)
            else:
                self.zone_row[:, shape] = self._add_row(shape, low + optional)
            spot_most, spot_share = float(shapes.spot_most[shape]), float(shapes.spot_share[shape])
            if math.isfinite(spot_most):
                on_demand = low - spot_most + (1 - spot_share) * optional
                self._on_demand_row[~spot, shape] = self._add_row(shape, on_demand)

    def _add_zone_rows(self, shape: int, replicas: Term) -> None:
        shapes, zone_of_class = self.residual.shapes, self.residual.classes.zone
        in_zone = {
            zone: self._lp.variable(int(shapes.zone_low[shape, zone]), int(shapes.zone_high[shape, zone]))
            for zone in np.unique(zone_of_class).tolist()
        }
        self._lp.require(self._lp.total(in_zone.values()) == replicas)
        for zone, wanted in in_zone.items():
            self.zone_row[zone_of_class == zone, shape] = self._add_row(shape, wanted)

    def _add_row(self, shape: int, wanted: Term) -> int:
        shortfall = self._lp.variable(0, math.inf)
        self._rows.append(_DemandRow(shape, self._lp.require(shortfall >= wanted), shortfall))
        return len(self._rows) - 1

    def _set_first_penalties(self, machines: Floats) -> None:
        """Share the objective out over the replicas by size, as measured against these machines of each class."""
        shapes, objective = self.residual.shapes, self._lp.solver.Objective()
        room = np.maximum(1, machines @ self.residual.classes.room)
        size = (shapes.demand / room).sum(axis=1) + _LEAST_SHARE / shapes.high.sum()
        fair = max(abs(self.covering_value), _LEAST_SHARE) * size / (size @ shapes.high)
        # Where placing a replica gains something, claiming it without a machine must cost more.
        for shape, optional in self._lp.optional.items():
            fair[shape] = max(fair[shape], -objective.GetCoefficient(optional))
        self._penalties = self._params.first_penalty * fair[[row.shape for row in self._rows]]
        self._highest_penalty = _MOST_PENALTY_GROWTH * self._penalties.sum() * shapes.high.max()
        for row, penalty in zip(self._rows, self._penalties.tolist(), strict=True):
            objective.SetCoefficient(row.shortfall, penalty)

    def replica_values(self, machine_class: int, duals: Floats) -> Floats:
        """Return what a replica of each shape is worth on a machine of a class, at these dual prices."""
        values: Floats = duals[self.zone_row[machine_class]] + duals[self._on_demand_row[machine_class]]
        return values

    def add(self, machine_class: int, column: Ints) -> bool:
        """Add a column for a class. Return False if it is empty or already there."""
        key = (machine_class, column.tobytes())
        if not len(column) or key in self._known:
            return False
        self._known.add(key)
        machines = self._lp.variable(0, math.inf)
        self.patterns.append(Pattern(machine_class, column, machines))
        self._convexity_rows[machine_class].SetCoefficient(machines, -1)
        covered = Counter(self.zone_row[machine_class, column].tolist())
        covered.update(self._on_demand_row[machine_class, column].tolist())
        del covered[_NO_ROW]
        for row, replicas in covered.items():
            self._rows[row].constraint.SetCoefficient(machines, replicas)
        return True

    def solve(self, clock: Clock) -> bool:
        """Solve, and read the answer, which the solver forgets at the next change. Return whether there is one."""
        if self._lp.solve(clock) != "solved":
            return False
        self.value = self._lp.value
        self.duals = np.array([row.constraint.dual_value() for row in self._rows]).clip(0)
        self.machine_prices = self._machine_prices()
        self.amounts = np.array([pattern.machines.solution_value() for pattern in self.patterns])
        at_penalty = np.flatnonzero(self.duals >= self._penalties * (1 - TINY)).tolist()
        self.short_rows = [row for row in at_penalty if self._rows[row].shortfall.solution_value() > TINY]
        return True

    def _machine_prices(self) -> Floats:
        classes = self.residual.classes
        convexity_duals = np.array([row.dual_value() for row in self._convexity_rows]).clip(0)
        # A class that is out of use shows its price in its reduced cost instead.
        reduced_costs = np.array([used.reduced_cost() for used in self._lp.used]).clip(0)
        prices: Floats = convexity_duals + np.where(classes.most > classes.least, reduced_costs, 0.0)
        return prices

    @property
    def above_covering(self) -> bool:
        """Whether the columns ask for more than the cuts do. If not, neither pricing nor a cut can gain anything."""
        return self.value > self.covering_value + TOLERANCE * abs(self.value)

    def raise_penalties(self, *, columns_added: bool) -> bool:
        """Raise the penalties that are being paid, faster if no column came to help. Return whether any could rise."""
        growth = self._params.penalty_growth if columns_added else self._params.idle_penalty_growth
        rows = [row for row in self.short_rows if self._penalties[row] < self._highest_penalty]
        for row in rows:
            self._penalties[row] *= growth
            self._lp.solver.Objective().SetCoefficient(self._rows[row].shortfall, self._penalties[row])
        return bool(rows)

    def cut(self, upper_bounds: Floats) -> Cuts:
        """Return Farley's inequality: at the dual prices, the machines in use can carry what the replicas are worth.

        Args:
            upper_bounds: By class, a proved limit on what any column is worth. The best column found is no such limit.
        """
        shapes = self.residual.shapes
        # A zone with no class holds no replica, so any price is right for it.
        by_zone = np.full(shapes.zone_low.shape, self.duals.max())
        by_zone[:, self.residual.classes.zone] = self.duals[self.zone_row].T
        on_demand = self.duals[self._on_demand_row].max(axis=0)

        need = self._least_worth(by_zone)
        need += on_demand @ np.where(on_demand > 0, shapes.low - shapes.spot_most, 0)
        extra = np.where(shapes.has_optional, by_zone.min(axis=1) + on_demand * (1 - shapes.spot_share), 0.0)
        scale = max(upper_bounds.max(), _LEAST_SCALE)
        return Cuts(upper_bounds[None], np.array([need]), extra[None]).divided_by(np.array([scale]))

    def _least_worth(self, price_by_zone: Floats) -> float:
        """Value each shape's minimum: some of it goes where it must, and the rest to the zones of lowest price."""
        shapes = self.residual.shapes
        cheapest_first = np.argsort(price_by_zone, axis=1)
        price = np.take_along_axis(price_by_zone, cheapest_first, axis=1)
        low = np.take_along_axis(shapes.zone_low, cheapest_first, axis=1)
        high = np.take_along_axis(shapes.zone_high, cheapest_first, axis=1)
        rest = shapes.low - low.sum(axis=1)
        rest_so_far = np.minimum(np.cumsum(high - low, axis=1), rest[:, None])
        return float((price * (low + np.diff(rest_so_far, axis=1, prepend=0))).sum())
