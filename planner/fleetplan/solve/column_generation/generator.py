"""The loop of column generation: solve the restricted master, and price the columns that its dual prices ask for."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.master import TINY, TOLERANCE, RestrictedMaster
from fleetplan.solve.column_generation.pricing import ExactPricing, Pricer, empty_column
from fleetplan.solve.params.column_generation import PricingParams

_SEEDS = 2**62
# A machine that is free counts as costing this, so that a column's worth can be divided by it.
_LEAST_PRICE = 1e-9


class ColumnGenerator:
    """Column generation with smoothed dual prices (Wentges), and partial pricing over the classes.

    Pricing is heuristic, and exact too while few classes are in play. A column's gain is its worth as a multiple of
    its machine's price, so one with a gain above 1 has a negative reduced cost.
    """

    def __init__(self, master: RestrictedMaster, random: np.random.Generator, params: PricingParams) -> None:
        self.master = master
        self._random = random
        self._params = params
        self._pricer = Pricer(master.residual, int(random.integers(_SEEDS)))
        # By class: the rounds that it still sits out.
        self._resting = np.zeros(master.residual.classes.count, dtype=np.int64)
        self._smoothed_duals: Floats | None = None
        # The rounds that exact pricing still sits out, and how many it will when it next runs out of time.
        self._exact_pause = 0
        self._next_exact_pause = params.first_exact_pause

    def converge(self, clock: Clock, patience: int) -> Iterator[None]:
        """Solve and price, yielding between rounds, until no more is gained.

        Args:
            clock: The time for it.
            patience: After this many stalled rounds pricing tries harder, and in the end it gives up.
        """
        master = self.master
        effort, stalls, best = 1, 0, math.inf
        while master.solve(clock):
            if master.short_rows or master.value < best - TOLERANCE * abs(master.value):
                stalls, best = 0, master.value
            else:
                stalls += 1
            if stalls >= patience:
                effort, stalls = self._params.effort_growth * effort, 0
            settled = not master.short_rows and not master.above_covering
            if settled or effort > self._params.most_effort or not self.price(clock, effort):
                return
            yield

    def price(self, clock: Clock, effort: int = 1) -> bool:
        """Make one round of pricing on the solved master. Return whether that changed it.

        Args:
            clock: The time for it.
            effort: How many times the usual tries the heuristic gets. Above 1, no class sits out.
        """
        added = self._price_exactly(clock) + self._price_heuristically(clock, effort)
        if not added and not self.master.short_rows:
            self._exact_pause = 0
            added = self._price_heuristically(clock, self._params.effort_growth * effort) or self._price_exactly(clock)
        raised = self.master.raise_penalties(columns_added=added > 0)
        return added > 0 or raised

    def proved_cut(self, clock: Clock) -> Cuts | None:
        """Return the cut that the solved master's dual prices prove, or None if time runs out.

        It rests on branch and bound's upper bounds, never on the columns that were found.
        """
        classes = self.master.residual.classes.count
        seconds = min(self._params.bound_seconds, self._params.bound_share * clock.left / classes)
        upper_bounds = []
        for machine_class in range(classes):
            if not clock.left:
                return None
            upper_bounds.append(self._exact(machine_class, seconds, clock).upper_bound)
        return self.master.cut(np.array(upper_bounds))

    def _machine_price(self, machine_class: int) -> float:
        return float(self.master.machine_prices[machine_class]) + _LEAST_PRICE

    def _gain(self, machine_class: int, column: Ints) -> float:
        worth = self.master.replica_values(machine_class, self.master.duals)[column].sum()
        return float(worth) / self._machine_price(machine_class)

    def _price_heuristically(self, clock: Clock, effort: int) -> int:
        """Price each class once, and then the most gainful ones again and again. Return how many columns were added."""
        master, params = self.master, self._params
        duals, starts, tries = self._smooth_duals(effort), self._columns_in_use(), params.tries * effort

        def find(machine_class: int) -> Ints:
            values, start = master.replica_values(machine_class, duals), self._start(starts[machine_class])
            return self._pricer.heuristic(machine_class, values, master.cap[machine_class], start, tries, clock)

        self._resting -= 1
        awake = np.flatnonzero((self._resting <= 0) | (effort > 1)).tolist()
        first_found = {machine_class: find(machine_class) for machine_class in awake if clock.left}
        gains = {machine_class: self._gain(machine_class, column) for machine_class, column in first_found.items()}
        most_columns = max(params.least_columns, int(params.columns_per_row * len(duals)))
        queue = deque(self._choose_classes(gains, most_columns // 2))

        added = 0
        while queue and added < most_columns and clock.left:
            machine_class = queue.popleft()
            column = first_found.pop(machine_class) if machine_class in first_found else find(machine_class)
            if self._gain(machine_class, column) > 1 + TINY and master.add(machine_class, column):
                # Each column makes its rows less tempting, so that one round's columns complement each other.
                duals[master.zone_row[machine_class, column]] *= params.dual_discount
                queue.append(machine_class)
                added += 1
        return added

    def _smooth_duals(self, effort: int) -> Floats:
        """Return a copy of the prices to search at: halfway from the last ones, or the true ones when trying harder."""
        if self._smoothed_duals is None or effort > 1:
            self._smoothed_duals = self.master.duals
        else:
            self._smoothed_duals = (self._smoothed_duals + self.master.duals) / 2
        return self._smoothed_duals.copy()

    def _columns_in_use(self) -> dict[int, list[Ints]]:
        by_class = defaultdict(list)
        for index in np.flatnonzero(self.master.amounts > TINY).tolist():
            pattern = self.master.patterns[index]
            by_class[pattern.machine_class].append(pattern.column)
        return by_class

    def _start(self, in_use: list[Ints]) -> Ints:
        """A column in use has no reduced cost, so any improvement on it is a gain."""
        if in_use and self._random.random() < self._params.warm_start_chance:
            return in_use[self._random.integers(len(in_use))]
        return empty_column()

    def _choose_classes(self, gains: dict[int, float], most: int) -> list[int]:
        """Return the most gainful classes. Each of the others sits out, the longer the further it is behind them."""
        params = self._params
        gainful = sorted((each for each, gain in gains.items() if gain > 1 + TINY), key=lambda each: -gains[each])
        par = gains[gainful[most]] if len(gainful) > most else 1.0
        for machine_class, gain in gains.items():
            rest = min(params.most_rest, params.least_rest + params.rest_per_gap * (1 - gain / par))
            self._resting[machine_class] = 0 if gain >= params.near_par * par else int(rest)
        return gainful[:most]

    def _exact(self, machine_class: int, seconds: float, clock: Clock) -> ExactPricing:
        master = self.master
        values = master.replica_values(machine_class, master.duals)
        cutoff = float(master.machine_prices[machine_class])
        return self._pricer.exact(machine_class, values, master.cap[machine_class], cutoff, seconds, clock)

    def _price_exactly(self, clock: Clock) -> int:
        """Add the very best columns while they can be proved in time, and else ever more rarely. Return how many."""
        params = self._params
        awake = np.flatnonzero(self._resting <= 0).tolist()
        self._exact_pause -= 1
        if len(awake) > params.exact_classes or self._exact_pause >= 0 or self.master.short_rows:
            return 0
        added = 0
        for machine_class in awake:
            found = self._exact(machine_class, params.exact_seconds, clock)
            if self.master.add(machine_class, found.column):
                added += 1
            possible_gain = found.upper_bound / self._machine_price(machine_class)
            if possible_gain > (1 + TOLERANCE) * max(1.0, self._gain(machine_class, found.column)):
                self._exact_pause = self._next_exact_pause
                self._next_exact_pause = min(params.longest_exact_pause, 2 * self._next_exact_pause)
                break
        return added
