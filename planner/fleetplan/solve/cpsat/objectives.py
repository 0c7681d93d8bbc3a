"""Each goal as a whole-number objective over a region's variables."""

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import LinearExpr

from fleetplan.problem.cost_model import CostModel, MachinesOn, Term, common_unit, model_cost, money_unit
from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.values import balanced_sizes, busy_machines, missed_preferences, worth
from fleetplan.solve.cpsat.occupancy import Amount, known, new_amount, total, weighted
from fleetplan.solve.cpsat.packing import fit_within
from fleetplan.solve.cpsat.placement import Placement
from fleetplan_models.policy import Goal

# Beyond this an objective is no longer exact in the solver's floats, so amounts are rounded down to a coarser unit.
_LARGEST_OBJECTIVE = 2**50
_SHARE_STEPS = 10_000


class Objective(NamedTuple):
    """A layout's loss is never below `unit * term + offset` at its least, and equals it unless units were rounded."""

    term: Term
    unit: Fraction
    offset: Fraction = Fraction(0)
    # The sum of the coefficients' sizes.
    heft: int = 0


def _workable(unit: Fraction, largest: Fraction) -> Fraction:
    return max(unit, largest / _LARGEST_OBJECTIVE)


def _linear(parts: Sequence[tuple[Fraction, Amount]], offset: Fraction) -> Objective:
    offset += sum(weight * amount.least for weight, amount in parts if amount.least == amount.most)
    parts = [(weight, amount) for weight, amount in parts if amount.least < amount.most]
    unit = common_unit(weight for weight, _ in parts)
    unit = _workable(unit, sum((abs(weight) * amount.most for weight, amount in parts), Fraction(0)))
    weights = [math.floor(weight / unit) for weight, _ in parts]
    term = LinearExpr.weighted_sum([amount.term for _, amount in parts], weights)
    return Objective(term, unit, offset, sum(map(abs, weights)))


class Objectives:
    def __init__(self, placement: Placement) -> None:
        self._placement, self._problem, self._region = placement, placement.problem, placement.region
        self._built: dict[Goal, Objective] = {}

    def __getitem__(self, goal: Goal) -> Objective:
        if goal not in self._built:
            self._built[goal] = getattr(self, f"_{goal}")()
        return self._built[goal]

    @property
    def heft(self) -> int:
        return max((objective.heft for objective in self._built.values()), default=0)

    @property
    def commit(self) -> list[Term] | None:
        return self._bill[0].commit if "cost" in self._built else None

    def hold(self, goal: Goal, loss: Fraction, *, strictly: bool = False) -> None:
        """Keep a goal's loss at or below a value, or `strictly` below."""
        model = self._placement.model
        if goal == "balance":
            for demands, taken, size, on in self._shares:
                most = math.ceil(loss * size) - 1 if strictly else math.floor(loss * size)
                fit_within(model, demands, most - taken, on)
        else:
            term, unit, offset, _ = self[goal]
            steps = (loss - offset) / unit
            model.add(term <= max(-(2**60), min(2**60, math.ceil(steps) - 1 if strictly else math.floor(steps))))

    def _moves(self) -> Objective:
        placement = self._placement
        unsettled = Fraction(int((self._problem.keepable - placement.fixed_stays).sum()))
        return _linear([(Fraction(-1), stay) for stay in placement.stays.values()], unsettled)

    def _preferences(self) -> Objective:
        problem, candidates, fixed = self._problem, self._region.candidates, self._region.fixed
        parts = list(self._placement.excess)
        for (workload, machine), amount in self._placement.placed.items():
            parts += [
                (weight, amount)
                for granted, weight in problem.preferences.get(workload, ())
                if not granted[candidates[machine]]
            ]
        return _linear(parts, missed_preferences(problem, fixed.workload, candidates[fixed.machine]))

    def _replicas(self) -> Objective:
        totals = self._placement.totals
        others = self._region.fixed_totals.copy()
        others[list(totals)] = 0
        parts = [(-self._problem.values[workload], count) for workload, count in totals.items()]
        return _linear(parts, -worth(self._problem, others))

    def _machines(self) -> Objective:
        elsewhere = busy_machines(self._problem, self._region.fixed)
        elsewhere[self._region.machines] = False
        return _linear([(Fraction(1), used) for used in self._placement.used.values()], Fraction(int(elsewhere.sum())))

    @cached_property
    def _bill(self) -> tuple[CostModel, Fraction]:
        pricing, region, model = self._problem.pricing, self._region, self._placement.model
        elsewhere = region.fixed.on.copy()
        elsewhere[region.machines] = False
        on = defaultdict(
            list, {tariff: [known(n)] for tariff, n in pricing.counts(region.candidates[elsewhere]).items()}
        )
        for machine, amount in self._placement.on.items():
            on[int(pricing.tariff_of_candidate[region.candidates[machine]])].append(amount)
        counts = {tariff: total(amounts) for tariff, amounts in on.items()}
        dearest = pricing.bill({tariff: n.most for tariff, n in counts.items()}, [0] * len(pricing.reservations)).total
        dearest += sum(deal.span[1] * Fraction(deal.price) for deal in pricing.reservations)
        unit = _workable(money_unit(pricing, counts), dearest)
        bill = model_cost(
            pricing,
            {tariff: MachinesOn(count.term, count.most) for tariff, count in counts.items()},
            lambda money: max(-(2**60), math.floor(money / unit)),
            lambda low, high: model.new_int_var(low, high, ""),
            model.add,
        )
        return bill, unit

    def _cost(self) -> Objective:
        bill, unit = self._bill
        varying = [(weight, term) for weight, term, _ in bill.charges if not isinstance(term, int)]
        settled = bill.fixed + sum(weight * term for weight, term, _ in bill.charges if isinstance(term, int))
        term = LinearExpr.weighted_sum([term for _, term in varying], [weight for weight, _ in varying])
        return Objective(
            term, unit, settled * unit, sum(abs(weight) for weight, _ in varying) * len(self._region.machines)
        )

    @cached_property
    def _shares(self) -> list[tuple[list[tuple[int, Amount]], int, int, Amount]]:
        """For each machine's CPU and memory: the demands on it, what is taken anyway, its size, and whether it is on."""
        placement, region, found = self._placement, self._region, []
        for demand, allocatable, committed in balanced_sizes(self._problem):
            taken = (
                sum_by(region.fixed.machine, demand[region.fixed.workload], len(region.candidates))
                + committed[region.candidates]
            )
            for machine in region.machines[np.flatnonzero(allocatable[region.candidates[region.machines]])].tolist():
                demands = [(int(demand[each]), amount) for each, amount in placement.state.by_machine[machine]]
                found.append(
                    (demands, int(taken[machine]), int(allocatable[region.candidates[machine]]), placement.on[machine])
                )
        return found

    def _balance(self) -> Objective:
        """Return the highest share, rounded down to a step. `hold` is what proves the exact value."""
        model = self._placement.model
        loads = [(weighted([*demands, (taken, on)]), size) for demands, taken, size, on in self._shares]
        steps = new_amount(model, max((load.most * _SHARE_STEPS // size for load, size in loads), default=0))
        for load, size in loads:
            model.add(_SHARE_STEPS * load.term <= size * steps.term + size - 1)
        return Objective(
            steps.term, Fraction(1, _SHARE_STEPS), heft=_SHARE_STEPS * max((load.most for load, _ in loads), default=0)
        )
