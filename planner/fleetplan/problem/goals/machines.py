"""`machines`: how many machines host anything but daemons."""

import math
from fractions import Fraction

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import IntegerModel, IntegerTerms, LinearModel
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.occupancy import busy_machines
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying


class Machines(Goal):
    """Each busy machine counts as 1, whatever its size or price."""

    name = "machines"
    follows_machines = True
    in_relaxation = True
    suits_columns = True
    tie_break = True

    def value(self, measured: Measurement) -> Fraction:
        return Fraction(int(busy_machines(measured.problem, measured.layout).sum()))

    def value_of_machines(self, problem: Problem, candidates: Ints) -> Fraction:
        return Fraction(len(candidates))

    def unit(self, problem: Problem) -> Fraction:
        return Fraction(1)

    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        occupied = len(np.unique(problem.running_machine[staying.replicas]))
        return Fraction(max(occupied, 1) if problem.low.any() else occupied)

    def most_bought(self, problem: Problem, most: Fraction, offers: Ints, wanted: Ints) -> Ints:
        # A spare under `survive` hosts nothing, so it does not count.
        return wanted if problem.survival else np.minimum(wanted, math.floor(most))

    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        elsewhere = busy_machines(model.problem, model.fixed)
        elsewhere[model.machines] = False
        return IntegerTerms([(Fraction(1), used) for used in model.used.values()], Fraction(int(elsewhere.sum())))

    def linear_term(self, model: LinearModel) -> Term:
        return model.total(model.used)

    def search_terms(self, problem: Problem) -> SearchTerms:
        return SearchTerms(machine=np.ones(len(problem.candidates)))
