"""`moves`: the running replicas that do not stay on their machine and devices."""

import math
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import IntegerModel, IntegerTerms, LinearModel
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying, anchors


class Moves(Goal):
    """Each displaced replica counts as 1."""

    name = "moves"
    in_relaxation = True
    counts_displaced = True

    def value(self, measured: Measurement) -> Fraction:
        return Fraction(int(measured.displaced.sum()))

    def can_vary(self, problem: Problem) -> bool:
        return len(problem.running_machine) > 0

    def unit(self, problem: Problem) -> Fraction:
        return Fraction(1)

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        return self.bound_if_displaced(problem, anchors(problem).forced_moves)

    def bound_if_displaced(self, problem: Problem, displaced: int) -> Fraction:
        return Fraction(displaced)

    def most_displaced(self, problem: Problem, most: Fraction) -> int:
        return math.floor(most)

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        if_none_stays = int((model.problem.keepable - model.fixed_stays).sum())
        return IntegerTerms([(Fraction(-1), stay) for stay in model.stays.values()], Fraction(if_none_stays))

    def linear_term(self, model: LinearModel) -> Term:
        """A machine out of use takes with it the stays that no other replica can make up for."""
        problem, classes = model.problem, model.classes
        found = anchors(problem)
        stays = np.bincount(problem.running_machine[found.anchored], minlength=problem.declared)
        class_of = classes.of_candidate[: problem.declared]
        closable = np.flatnonzero((class_of >= 0) & (stays > 0))
        closable = closable[classes.least[class_of[closable]] == 0]

        alike = Counter(zip(class_of[closable].tolist(), stays[closable].tolist(), strict=True))
        kept_by_class: dict[int, list[Term]] = defaultdict(list)
        saved = []
        for (machine_class, stays_on_each), machines in alike.items():
            kept = model.variable(0, machines)
            kept_by_class[machine_class].append(kept)
            saved.append(stays_on_each * kept)
        for machine_class, variables in kept_by_class.items():
            model.require(model.total(variables) <= model.used[machine_class])
        return found.forced_moves + int(stays[closable].sum()) - model.total(saved)

    def search_terms(self, problem: Problem) -> SearchTerms:
        return SearchTerms(away=np.ones(len(problem.workloads)))
