"""`cost`: the hourly bill for commitments and for the machines that are on."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from fleetplan.problem.cost_model import MachinesOn, Term, bill_unit, model_cost, money_unit, workable_unit
from fleetplan.problem.goals.goal import Goal, mean_cost
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import Amount, IntegerModel, IntegerTerms, LinearModel, known, relaxed_machines
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying

# A spend commitment may cover far more than a region could cost. In whole units that must still fit 64 bits.
_LOWEST_INTEGER = -(2**60)


def _added_prices(problem: Problem) -> Floats:
    """Return what using each candidate adds at list price. A machine that cannot be released is paid for anyway."""
    return np.where(problem.releasable, problem.pricing.list_price, 0.0)


def _on_by_tariff(model: IntegerModel) -> dict[int, Amount]:
    """Count the machines that are on, in the region and outside it."""
    pricing, candidates = model.problem.pricing, model.fixed.candidates
    elsewhere = model.fixed.on.copy()
    elsewhere[model.machines] = False
    on: dict[int, list[tuple[int, Amount]]] = defaultdict(list)
    for tariff, count in pricing.counts(candidates[elsewhere]).items():
        on[tariff].append((1, known(count)))
    for machine, is_on in model.on.items():
        on[int(pricing.tariff_of_candidate[candidates[machine]])].append((1, is_on))
    return {tariff: model.weighted(parts) for tariff, parts in on.items()}


class Cost(Goal):
    """The bill, exactly, after reservations and spend commitments."""

    name = "cost"
    follows_machines = True
    counts_idle_machines = True
    in_relaxation = True
    suits_columns = True

    def value(self, measured: Measurement) -> Fraction:
        layout = measured.layout
        return measured.problem.pricing.cost(layout.candidates[layout.on], layout.commit)

    def value_of_machines(self, problem: Problem, candidates: Ints) -> Fraction:
        on = np.concatenate([np.flatnonzero(~problem.releasable), candidates[problem.releasable[candidates]]])
        return problem.pricing.cost(on)

    def can_vary(self, problem: Problem) -> bool:
        return bool(problem.pricing.list_price.any())

    def unit(self, problem: Problem) -> Fraction | None:
        return bill_unit(problem.pricing)

    def typical_cost(self, problem: Problem) -> float:
        return mean_cost(_added_prices(problem).tolist())

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        pricing = problem.pricing
        if not pricing.chooses_best:
            return pricing.bill({}, pricing.least_commit).total
        return self.value_of_machines(problem, np.unique(problem.running_machine[staying.replicas]))

    def bound_if_billed(self, problem: Problem, least_bill: Fraction) -> Fraction:
        return least_bill

    def most_bought(self, problem: Problem, most: Fraction, offers: Ints, wanted: Ints) -> Ints:
        if problem.fleet.spec.commitments:
            return wanted
        affordable = wanted.copy()
        for position, offer in enumerate(offers.tolist()):
            if price := problem.candidates[offer].price:
                affordable[position] = min(most // price, int(wanted[position]))
        return affordable

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        pricing = model.problem.pricing
        machines = {tariff: MachinesOn(on.term, on.most, on.least) for tariff, on in _on_by_tariff(model).items()}
        dearest = pricing.dearest({tariff: on.most for tariff, on in machines.items()})
        unit = workable_unit(money_unit(pricing, machines), dearest)

        def in_units(money: Fraction) -> int:
            return max(_LOWEST_INTEGER, math.floor(money / unit))

        bill = model_cost(pricing, machines, in_units, model.variable, model.require)
        model.commit = bill.commit
        parts = [(charge.rate * unit, Amount(charge.quantity, charge.least, charge.most)) for charge in bill.charges]
        return IntegerTerms(parts, bill.fixed * unit)

    def linear_term(self, model: LinearModel) -> Term:
        bill = model_cost(model.problem.pricing, relaxed_machines(model), float, model.variable, model.require)
        return model.total(float(charge.rate) * charge.quantity for charge in bill.charges) + bill.fixed

    def search_terms(self, problem: Problem) -> SearchTerms:
        return SearchTerms(machine=_added_prices(problem))
