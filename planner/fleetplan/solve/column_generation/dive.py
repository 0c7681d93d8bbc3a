"""Round the restricted master to whole machines."""

from collections import Counter
from collections.abc import Generator

import numpy as np

from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.generator import ColumnGenerator
from fleetplan.solve.column_generation.master import Pattern
from fleetplan.solve.params.column_generation import DiveParams

# An amount this near a whole number counts as one.
_INTEGRALITY = 1e-4
_EPSILON = 1e-6
# Steps are sized to end within this share of those that there is time for, which leaves a margin.
_SHARE_OF_STEPS = 0.5
_SHORTEST_STEP_SECONDS = 1e-4
_LEAST_STEPS = 1e-3


class Dive:
    """A diving heuristic without backtracking: fix a few columns, price afresh for what is left, and repeat.

    Each instance is for one run.
    """

    def __init__(
        self, generator: ColumnGenerator, random: np.random.Generator, noise: float, params: DiveParams
    ) -> None:
        """Begin with nothing fixed.

        Args:
            generator: Has the master, and prices for it.
            random: Shakes the order of fixing.
            noise: The largest share by which a column's amount is lowered in that order.
            params: Tuning.
        """
        self._generator = generator
        self._master = generator.master
        self._random = random
        self._noise = noise
        self._params = params
        shapes = self._master.residual.shapes
        self._classes = self._master.residual.classes
        # What may still be fixed: machines by class, and replicas by shape in all, by zone and on spot machines.
        self._machines_left = self._classes.most.copy()
        self._left = shapes.high.copy()
        self._left_by_zone = shapes.zone_high.copy()
        most_on_spot = shapes.spot_most + shapes.spot_share * (shapes.high - shapes.low) + _EPSILON
        self._left_on_spot = np.minimum(shapes.high, most_on_spot).astype(np.int64)
        # By pattern: the machines fixed. A barred pattern gets no more.
        self._fixed = Counter[int]()
        self._barred: set[int] = set()
        self._machines: list[Pattern] = []

    def run(self, clock: Clock) -> Generator[None, None, list[Pattern]]:
        """Yield between steps, and return each machine's pattern. Some replicas may be left out if time runs short.

        The master is left with its new columns, and none of them fixed.
        """
        master, full_cap = self._master, self._master.cap
        left_before = clock.left
        while master.solve(clock):
            step_seconds = max(_SHORTEST_STEP_SECONDS, left_before - clock.left)
            left_before = clock.left
            amounts = master.amounts.copy()
            amounts[list(self._fixed)] -= list(self._fixed.values())
            in_use = self._fullest_first(amounts)
            if not self._fix_step(amounts, in_use, self._step_size(amounts.sum(), clock.left / step_seconds)):
                break
            master.cap = np.minimum(full_cap, [self._wanted_on(each) for each in range(self._classes.count)])
            self._bar_overshoots(set(in_use))
            self._reprice(clock)
            yield
        master.cap = full_cap
        for index in self._barred | self._fixed.keys():
            master.patterns[index].machines.SetBounds(0, np.inf)
        return self._machines

    def _fullest_first(self, amounts: Floats) -> list[int]:
        in_use = np.flatnonzero(amounts > _INTEGRALITY)
        shaken = amounts[in_use] * self._random.uniform(1 - self._noise, 1, len(in_use))
        order: list[int] = in_use[np.argsort(-shaken, kind="stable")].tolist()
        return order

    def _step_size(self, machines_left: float, steps_left: float) -> int:
        """Return how many machines to fix, so that steps of the same share would end in time."""
        share_kept = max(1.0, machines_left) ** (-_SHARE_OF_STEPS / max(steps_left, _LEAST_STEPS))
        return max(1, int(max(self._params.least_step, 1 - share_kept) * machines_left))

    def _fix_step(self, amounts: Floats, in_use: list[int], wanted: int) -> bool:
        """Fix every whole machine, then round fractions up until `wanted` are fixed. Return whether any was."""
        before = len(self._machines)
        for index in in_use:
            whole = int(amounts[index] + _INTEGRALITY)
            if whole and (copies := self._most_copies(index)):
                self._fix(index, min(whole, copies))
        for index in in_use:
            if len(self._machines) - before >= wanted:
                break
            if amounts[index] < 1 - _INTEGRALITY and self._most_copies(index):
                self._fix(index, 1)
        return len(self._machines) > before

    def _fix(self, index: int, machines: int) -> None:
        pattern = self._master.patterns[index]
        machine_class, column = pattern.machine_class, pattern.column
        self._fixed[index] += machines
        pattern.machines.SetLb(self._fixed[index])
        self._machines += [pattern] * machines
        self._machines_left[machine_class] -= machines
        np.subtract.at(self._left, column, machines)
        np.subtract.at(self._left_by_zone[:, self._classes.zone[machine_class]], column, machines)
        if self._classes.spot[machine_class]:
            np.subtract.at(self._left_on_spot, column, machines)

    def _wanted_on(self, machine_class: int) -> Ints:
        """Return how many more replicas of each shape may go to a class."""
        wanted: Ints = np.minimum(self._left, self._left_by_zone[:, self._classes.zone[machine_class]])
        return np.minimum(wanted, self._left_on_spot) if self._classes.spot[machine_class] else wanted

    def _most_copies(self, index: int) -> int:
        pattern = self._master.patterns[index]
        shapes, replicas = np.unique(pattern.column, return_counts=True)
        by_replicas = (self._wanted_on(pattern.machine_class)[shapes] // replicas).min()
        return max(0, int(min(self._machines_left[pattern.machine_class], by_replicas)))

    def _bar_overshoots(self, in_use: set[int]) -> None:
        """Bar the columns that hold more of a shape than is left. One in use comes back without the surplus."""
        master = self._master
        columns = [pattern.column for pattern in master.patterns]
        class_of_pattern = np.array([pattern.machine_class for pattern in master.patterns])
        # One entry for each replica of each column. Columns are sorted, so equal keys lie together.
        owner = np.repeat(np.arange(len(columns)), [len(column) for column in columns])
        shape = np.concatenate(columns)
        keys = owner * master.residual.shapes.count + shape
        earlier_copies = np.arange(len(keys)) - np.searchsorted(keys, keys)
        surplus = earlier_copies >= master.cap[class_of_pattern[owner], shape]
        for index in set(owner[surplus].tolist()) - self._barred:
            self._barred.add(index)
            master.patterns[index].machines.SetUb(self._fixed[index])
            if index in in_use:
                master.add(int(class_of_pattern[index]), columns[index][~surplus[owner == index]])

    def _reprice(self, clock: Clock) -> None:
        for _ in range(self._params.rounds):
            if not self._master.solve(clock) or not self._generator.price(clock):
                return
