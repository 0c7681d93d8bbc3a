"""`risk`: the zones and machines that workloads give up, and the replicas that start where no size is known."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.exposure import Breadth, breadths_at_stake, running_on, unsized, unsized_arrivals
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import Amount, IntegerModel, IntegerTerms
from fleetplan.problem.goals.risk_bounds import unavoidable_risk
from fleetplan.problem.goals.search_terms import NO_ROW, AssignmentCost, DomainShortfall, SearchTerms
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying


def _modelled_shortfalls(model: IntegerModel, breadth: Breadth) -> Iterator[Amount]:
    for workload in model.totals:
        if wanted := int(breadth.at_stake[workload]):
            counts = model.by_domain(workload, breadth.over).values()
            if sum(count.least > 0 for count in counts) < wanted:
                short = Amount(model.variable(0, wanted), 0, wanted)
                model.require(short.term + model.weighted((1, model.any_of(count)) for count in counts).term >= wanted)
                yield short


def _modelled_arrivals(model: IntegerModel) -> Iterator[Amount]:
    found, candidates = unsized(model.problem), model.fixed.candidates
    pairs = [pair for pair in model.placed if found.workloads[pair[0]] and found.candidates[candidates[pair[1]]]]
    before = running_on(model.problem, *np.array(pairs, dtype=np.int64).reshape(-1, 2).T)
    for (workload, machine), running in zip(pairs, before.tolist(), strict=True):
        fixed = model.by_domain(workload, "machine")[machine].least
        yield model.excess(model.placed[workload, machine], max(0, running - fixed))


class Risk(Goal):
    """It ranks first unless it is listed, so it must cost nothing where nothing is at stake."""

    name = "risk"
    safeguard = True

    def value(self, measured: Measurement) -> Fraction:
        problem, layout = measured.problem, measured.layout
        short = sum(int(breadth.shortfall(problem, layout).sum()) for breadth in breadths_at_stake(problem))
        return Fraction(short + len(unsized_arrivals(problem, layout)))

    def can_vary(self, problem: Problem) -> bool:
        return bool(breadths_at_stake(problem) or unsized(problem).workloads.any())

    def unit(self, problem: Problem) -> Fraction:
        return Fraction(1)

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        return Fraction(unavoidable_risk(problem).total)

    def candidate_traits(self, problem: Problem) -> Sequence[Bools | Ints]:
        zones = [problem.tallies.scope(breadth.over).of_candidate for breadth in breadths_at_stake(problem)]
        return [*zones, unsized(problem).candidates]

    def required_domains(self, problem: Problem, most: Fraction) -> Mapping[str, Ints]:
        unavoidable = unavoidable_risk(problem)
        spare = max(0, int(most) - unavoidable.total)
        return {
            breadth.over: (breadth.at_stake - unavoidable.shortfalls[breadth.over] - spare).clip(0)
            for breadth in breadths_at_stake(problem)
        }

    def required_candidates(self, problem: Problem, most: Fraction) -> Mapping[int, Sequence[Bools]]:
        """With no risk to spare, a workload keeps off the unsized machines unless it runs there or has no choice."""
        found, unavoidable = unsized(problem), unavoidable_risk(problem)
        if most >= unavoidable.total + 1:
            return {}
        confined = found.workloads & (unavoidable.arrivals == 0)
        confined[problem.running_workload[found.candidates[problem.running_machine]]] = False
        return dict.fromkeys(np.flatnonzero(confined).tolist(), (~found.candidates,))

    def room_caps(self, problem: Problem, most: Fraction) -> Mapping[str, Ints]:
        """An unsized machine holds what runs there, and no more new replicas than the ceiling allows."""
        found, caps = unsized(problem), {}
        for rule in problem.resources if found.workloads.any() else ():
            running = sum_by(problem.running_machine, rule.demand[problem.running_workload], len(problem.candidates))
            new = min(max(0, int(most)) * int(rule.demand.max()), UNLIMITED)
            caps[rule.name] = np.where(found.candidates, running + new, UNLIMITED)
        return caps

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        problem = model.problem
        amounts, elsewhere = list(_modelled_arrivals(model)), len(unsized_arrivals(problem, model.fixed))
        for breadth in breadths_at_stake(problem):
            amounts += _modelled_shortfalls(model, breadth)
            elsewhere += int(np.delete(breadth.shortfall(problem, model.fixed), list(model.totals)).sum())
        return IntegerTerms([(Fraction(1), amount) for amount in amounts], Fraction(elsewhere))

    def search_terms(self, problem: Problem) -> SearchTerms:
        found = unsized(problem)
        arrival = AssignmentCost(np.where(found.workloads, 0, NO_ROW), found.candidates[None].astype(np.float64))
        return SearchTerms(
            arrival=arrival if found.workloads.any() else None,
            domain_shortfalls=tuple(
                DomainShortfall(each.over, each.at_stake, 1.0) for each in breadths_at_stake(problem)
            ),
        )
