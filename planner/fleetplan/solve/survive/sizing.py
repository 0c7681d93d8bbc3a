"""The cheapest set of machines that has enough left after any one loss, in plain sums.

It bounds the bill. It also shows which machines are too large to be worth using, since the largest must be matched
by spare room.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import CpModel, IntVar, LinearExpr

from fleetplan.problem.placement.net_room import net_sizes
from fleetplan.problem.primitives import Bools, Floats, Ints, Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.sat import Values, solve
from fleetplan.solve.survive.surviving_capacity import SurvivingCapacity

# The most coefficients of a model that is solved.
_MOST_ENTRIES = 60_000
# Each demand is counted in at most this many steps, and room is rounded up to them.
_STEPS = 10**6
_PRICE_STEPS = 10**6
_MOST_OF_A_KIND = 10**5


class Sizing(NamedTuple):
    """What the model found.

    Attributes:
        least_bill: No layout that survives costs less an hour, at list prices.
        oversize: How many times larger each candidate is than the largest machine of its best solution that serves
            the same demand. It is 0 where that is not known.
        spares: Declared machines that are worth keeping empty, since each could stand in for those largest ones.
    """

    least_bill: Fraction
    oversize: Floats
    spares: Bools


class _Row(NamedTuple):
    """A demand that must be met after each loss of one key, or with no loss if that is None."""

    key: str | None
    amount: int
    room: Ints


def _row(key: str | None, amount: float, room: Floats) -> _Row:
    step = math.ceil(amount / _STEPS)
    return _Row(key, int(amount // step), np.ceil(np.minimum(room, amount) / step).astype(np.int64))


def _rows(problem: Problem, capacities: dict[str, SurvivingCapacity]) -> list[_Row]:
    sizes = net_sizes(problem)
    totals = (problem.low.astype(np.float64) @ sizes.demand).tolist()
    rooms = sizes.room.clip(0).astype(np.float64).T
    rows = [_row(None, amount, room) for amount, room in zip(totals, rooms, strict=True) if amount]
    for key, capacity in capacities.items():
        rows += [_row(key, demand.amount, demand.room) for demand in capacity.demands()]
    return list({(row.key, row.amount, row.room.tobytes()): row for row in rows}.values())


class _CoveringModel:
    """An integer covering program with one count for each kind: candidates alike in price, domains and every row."""

    def __init__(self, problem: Problem, capacities: dict[str, SurvivingCapacity], rows: Sequence[_Row]) -> None:
        self._capacities = capacities
        price = np.array([math.floor((each.price or 0) * _PRICE_STEPS) for each in problem.candidates], dtype=np.int64)
        domains = [capacity.domain_of for key, capacity in capacities.items() if key != "machine"]
        traits = np.array([price, *domains, *(row.room for row in rows)])
        _, self.example, self._kind_of = np.unique(traits, axis=1, return_index=True, return_inverse=True)
        self._price = price[self.example]
        self._least = np.bincount(self._kind_of, ~problem.releasable).astype(np.int64)
        copies = np.bincount(self._kind_of, next(iter(capacities.values())).copies)
        # One more of a kind than fills each of its rows alone is all that can be needed.
        enough = np.max([np.where(row.room > 0, row.amount // row.room.clip(1) + 2, 0) for row in rows], axis=0)
        self._most = np.maximum(self._least, np.minimum(copies, enough[self.example])).astype(np.int64)
        self._rows = rows
        self.model = CpModel()
        self.chosen: Bools | None = None

    @property
    def is_tractable(self) -> bool:
        """Whether the model is small, and its sums are far from overflow."""
        return len(self.example) * len(self._rows) <= _MOST_ENTRIES and self._most.max() <= _MOST_OF_A_KIND

    def build(self) -> None:
        """Add the variables, the rows and the objective."""
        bounds = zip(self._least.tolist(), self._most.tolist(), strict=True)
        self._counts = [self.model.new_int_var(least, most, "") for least, most in bounds]
        self._used = [self._new_used(count) for count in self._counts] if "machine" in self._capacities else []
        for row in self._rows:
            room = row.room[self.example]
            worst_loss = self.model.new_int_var(0, int(room @ self._most), "")
            self.model.add(self._sum(room) - worst_loss >= row.amount)
            if row.key == "machine":
                for kind in np.flatnonzero(room).tolist():
                    self.model.add(worst_loss >= int(room[kind]) * self._used[kind])
            elif row.key is not None:
                capacity = self._capacities[row.key]
                for domain in range(len(capacity.names)):
                    self.model.add(worst_loss >= self._sum(room * (capacity.domain_of[self.example] == domain)))
        self.model.minimize(self._sum(self._price))

    def _new_used(self, count: IntVar) -> IntVar:
        used = self.model.new_bool_var("")
        self.model.add(count == 0).only_enforce_if(~used)
        return used

    def _sum(self, weights: Ints) -> LinearExpr:
        kinds = np.flatnonzero(weights)
        return LinearExpr.weighted_sum([self._counts[kind] for kind in kinds], weights[kinds].tolist())

    def note(self, value: Values) -> bool:
        """Keep a solution's kinds, and ask for a better one."""
        self.chosen = np.array([value(count) > 0 for count in self._counts])[self._kind_of]
        return False


def _oversize(problem: Problem, rows: Sequence[_Row], chosen: Bools | None) -> Floats:
    oversize = np.zeros(len(problem.candidates))
    for row in rows if chosen is not None else ():
        if row.key == "machine":
            oversize = np.maximum(oversize, row.room / row.room[chosen].max(initial=1))
    return oversize


def _spares(problem: Problem, rows: Sequence[_Row], chosen: Bools | None, oversize: Floats) -> Bools:
    """Greedy set cover: for each demand, a machine as large as any that is chosen, unless one is on sale."""
    spares = np.zeros(len(problem.candidates), dtype=np.bool_)
    suitable = problem.releasable & (oversize <= 1)
    by_machine = [row for row in rows if row.key == "machine" and chosen is not None]
    uncovered = [suitable & (row.room >= row.room[chosen].max(initial=1)) for row in by_machine]
    while uncovered := [matches for matches in uncovered if matches.any() and not matches[problem.declared :].any()]:
        spare = np.lexsort((problem.pricing.list_price, -np.sum(uncovered, axis=0)))[0]
        spares[spare] = True
        uncovered = [matches for matches in uncovered if not matches[spare]]
    return spares


def size_fleet(problem: Problem, rule: Survival, clock: Clock, seed: int = 0) -> Sizing | None:
    """Solve the covering model for as long as a clock allows. Return None if it is too large, or proves nothing."""
    capacities = {key: SurvivingCapacity(problem, rule, key) for key in rule.keys}
    rows = _rows(problem, capacities)
    if not rows or not problem.candidates:
        return None
    covering = _CoveringModel(problem, capacities, rows)
    if not covering.is_tractable:
        return None
    covering.build()
    # Presolve is not safe with coefficients as large as these.
    answer = solve(covering.model, clock, seed=seed, workers=1, presolve=False, on_solution=covering.note)
    if answer.bound is None:
        return None
    oversize = _oversize(problem, rows, covering.chosen)
    return Sizing(
        Fraction(max(0, answer.bound), _PRICE_STEPS), oversize, _spares(problem, rows, covering.chosen, oversize)
    )
