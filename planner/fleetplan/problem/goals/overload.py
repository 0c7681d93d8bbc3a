"""`overload`: the use above the soft limits, summed over the machines that are on and over resources."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.problem.cost_model import Term, common_unit
from fleetplan.problem.goals.goal import Goal, mean_cost
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import Amount, IntegerModel, IntegerTerms, LinearModel, most_in_use
from fleetplan.problem.goals.overload_bounds import idle_overload, least_overload, load_of, settled
from fleetplan.problem.goals.search_terms import Overuse, SearchTerms
from fleetplan.problem.goals.soft_limits import SoftLimit, soft_limits
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying


def _overload_on(problem: Problem, layout: Layout, machines: Bools) -> Fraction:
    candidates = layout.candidates[machines]
    parts = (limit.overload(limit.use.in_use(layout)[machines], candidates) for limit in soft_limits(problem))
    return sum(parts, Fraction(0))


class _Heat(NamedTuple):
    """One resource of one machine in an integer model: the demands that may change, and the room for them."""

    limit: SoftLimit
    demands: list[tuple[int, Amount]]
    left: int
    remainder: Fraction
    on: Amount


def _heats(model: IntegerModel) -> Iterator[_Heat]:
    candidates = model.fixed.candidates
    for limit in soft_limits(model.problem):
        whole = limit.whole[candidates]
        left = whole - limit.use.in_use(model.fixed)
        for machine in model.machines[whole[model.machines] < UNLIMITED].tolist():
            remainder = limit.fractions[limit.fraction_of[candidates[machine]]]
            yield _Heat(limit, limit.use.demands_on(model, machine), int(left[machine]), remainder, model.on[machine])


def _priced_excess(model: IntegerModel, heat: _Heat, load: Amount) -> list[tuple[Fraction, Amount]]:
    price, most = heat.limit.price, load.most - heat.left
    if heat.left < 0:
        return [(price, load), (price * (-heat.left - heat.remainder), heat.on)]
    if most <= 0:
        return []
    # The first unit above the whole limit is cheaper by the remainder, so a minimum takes it first.
    steps = [(price * (1 - heat.remainder), 1), (price, most - 1)] if heat.remainder else [(price, most)]
    parts = [(weight, Amount(model.variable(0, size), 0, size)) for weight, size in steps if size]
    model.require(load.term <= heat.left * heat.on.term + sum(amount.term for _, amount in parts))
    return parts


class Overload(Goal):
    """Convex in each machine's load, and exact though a limit is a fraction."""

    name = "overload"
    in_relaxation = True

    def value(self, measured: Measurement) -> Fraction:
        return _overload_on(measured.problem, measured.layout, measured.layout.on)

    def can_vary(self, problem: Problem) -> bool:
        return bool(soft_limits(problem))

    def unit(self, problem: Problem) -> Fraction:
        return common_unit(
            limit.price * step for limit in soft_limits(problem) for step in (Fraction(1), *limit.fractions)
        )

    def typical_cost(self, problem: Problem) -> float:
        sizes = np.zeros(len(problem.workloads))
        for limit in soft_limits(problem):
            sizes += float(limit.price) * limit.use.demand
        return mean_cost(sizes[~problem.is_daemon].tolist())

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        unit = self.unit(problem)
        return unit * math.ceil(least_overload(problem, staying) / unit)

    def candidate_merits(self, problem: Problem) -> Sequence[Ints]:
        return [merit for limit in soft_limits(problem) for merit in (limit.net, limit.fraction_of)]

    def room_caps(self, problem: Problem, most: Fraction) -> Mapping[str, Ints]:
        """No one machine may be further above its limit than the ceiling allows for them all."""
        caps = {}
        for limit in soft_limits(problem):
            allowed = min(max(Fraction(0), most - idle_overload(problem)) / limit.price, Fraction(UNLIMITED))
            further = np.array([math.floor(allowed + fraction) for fraction in limit.fractions])[limit.fraction_of]
            caps[limit.use.name] = (limit.net + further).clip(math.floor(allowed), UNLIMITED)
        return caps

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        parts, largest_row = [], 0
        for heat in _heats(model):
            load = model.weighted(heat.demands)
            if excess := _priced_excess(model, heat, load):
                parts += excess
                largest_row = max(largest_row, load.most + abs(heat.left))
        elsewhere = model.fixed.on.copy()
        elsewhere[model.machines] = False
        return IntegerTerms(parts, _overload_on(model.problem, model.fixed, elsewhere), largest_row)

    def linear_term(self, model: LinearModel) -> Term:
        """What is left to place overloads the machines in use by all that they lack together."""
        problem, terms = model.problem, []
        unplaced = model.sure_replicas - problem.totals(problem.running_workload[model.staying])
        for limit in soft_limits(problem):
            demand, price = limit.use.demand, float(limit.price)
            optional = (price * int(demand[model.example(shape)]) * count for shape, count in model.optional.items())
            wanted = model.total(optional) + price * int(unplaced @ demand)
            all_demand = float(problem.high @ demand)
            free = (limit.threshold - load_of(problem, limit, model.staying)).clip(0, all_demand)
            above = model.variable(0, math.inf)
            model.require(above >= wanted - most_in_use(model, price * free))
            terms += [above, float(settled(problem, limit, model.staying).overload)]
        return model.total(terms)

    def search_terms(self, problem: Problem) -> SearchTerms:
        limits = soft_limits(problem)
        when_idle = np.zeros(len(problem.candidates))
        for limit in limits:
            remainder = np.array(limit.fractions, dtype=np.float64)[limit.fraction_of]
            when_idle += float(limit.price) * (-limit.net - remainder).clip(0)
        when_idle[~problem.releasable] = 0
        return SearchTerms(
            overuses=tuple(
                Overuse(each.use.name, each.use.demand, each.threshold, float(each.price)) for each in limits
            ),
            machine=when_idle if when_idle.any() else None,
            constant=float(idle_overload(problem)),
        )
