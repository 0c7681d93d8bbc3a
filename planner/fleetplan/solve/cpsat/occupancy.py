"""Replicas on machines as CP-SAT terms, and the tallies that follow from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ortools.sat.python.cp_model import CpModel, LinearExpr

from fleetplan.problem.cost_model import Term
from fleetplan.problem.counts import Counts
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE


class Amount(NamedTuple):
    """A term, and bounds on it."""

    term: Term
    least: int
    most: int


NOTHING = Amount(0, 0, 0)


def known(value: int) -> Amount:
    return Amount(value, value, value)


def weighted(parts: Iterable[tuple[int, Amount]]) -> Amount:
    """Add up amounts under weights that are not negative."""
    terms, weights, constant, least, most = [], [], 0, 0, 0
    for weight, amount in parts:
        least, most = least + weight * amount.least, most + weight * amount.most
        if amount.least == amount.most:
            constant += weight * amount.least
        elif weight:
            terms.append(amount.term)
            weights.append(weight)
    if len(terms) == 1 and weights[0] == 1 and not constant:
        return Amount(terms[0], least, most)
    return Amount(LinearExpr.weighted_sum(terms, weights) + constant if terms else constant, least, most)


def total(amounts: Iterable[Amount]) -> Amount:
    return weighted((1, amount) for amount in amounts)


def new_amount(model: CpModel, most: int) -> Amount:
    return Amount(model.new_int_var(0, most, ""), 0, most) if most else NOTHING


def any_of(model: CpModel, amount: Amount) -> Amount:
    """Return 1 where an amount is above 0, else 0."""
    if amount.least > 0 or amount.most == 0:
        return known(int(amount.least > 0))
    if amount.most == 1:
        return amount
    flag = new_amount(model, 1)
    model.add(amount.term <= amount.most * flag.term)
    model.add(amount.term >= flag.term)
    return flag


class Occupancy:
    """`placed` gives the replicas that may vary, by workload and machine, on top of the `fixed` counts."""

    def __init__(
        self, model: CpModel, problem: Problem, fixed: Counts, placed: Mapping[tuple[int, int], Amount]
    ) -> None:
        self.model, self.problem, self.fixed, self.placed = model, problem, fixed, placed
        self.by_machine: dict[int, list[tuple[int, Amount]]] = defaultdict(list)
        # The tallies that can change, and in them the buckets that can.
        self.varying: dict[int, dict[int, list[tuple[int, Amount]]]] = defaultdict(lambda: defaultdict(list))
        tallies, buckets = problem.tallies, fixed.buckets
        for (workload, machine), amount in placed.items():
            self.by_machine[machine].append((workload, amount))
            for tally, weight in tallies.counting[workload]:
                if (bucket := int(buckets[tallies.all[tally].scope.index, machine])) != OUTSIDE:
                    self.varying[tally][bucket].append((weight, amount))
        self._fixed: dict[int, dict[int, int]] = {}
        self._counts: dict[tuple[int, int], Amount] = {}
        self._present: dict[tuple[int, int], Amount] = {}

    def _fixed_counts(self, tally: int) -> dict[int, int]:
        if tally not in self._fixed:
            self._fixed[tally] = self.fixed.of(tally)
        return self._fixed[tally]

    def changing(self, tally: int) -> Iterable[int]:
        return self.varying.get(tally, ())

    def reached(self, tally: int) -> Iterable[int]:
        """Return the buckets where a tally may be above 0."""
        return dict.fromkeys([*self.changing(tally), *self._fixed_counts(tally)])

    def count(self, tally: int, bucket: int) -> Amount:
        if (tally, bucket) not in self._counts:
            parts = self.varying[tally].get(bucket, []) if tally in self.varying else []
            self._counts[tally, bucket] = weighted([*parts, (1, known(self._fixed_counts(tally).get(bucket, 0)))])
        return self._counts[tally, bucket]

    def present(self, tally: int, bucket: int) -> Amount:
        if (tally, bucket) not in self._present:
            self._present[tally, bucket] = any_of(self.model, self.count(tally, bucket))
        return self._present[tally, bucket]
