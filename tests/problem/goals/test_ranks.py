"""Weighted sums of goals, held against every end state of tiny fleets."""

import random
from fractions import Fraction
from functools import cache
from typing import get_args

import pytest

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import Objective, objectives_of
from fleetplan.problem.goals.rank import Rank
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.incumbent import Incumbent
from fleetplan.verifier import measure_goals
from fleetplan_models.goals import Goal
from support.brute_force import valid_end_states
from support.optima import assert_no_false_bound
from support.random_fleets import random_fleet
from support.shorthand import fleet_of, plan_of

WEIGHTS = (1, 2, 730, Fraction(1, 3))


@cache
def every_outcome(seed):
    """Return a tiny problem under two random weighted ranks, and the goals of each of its valid end states."""
    fleet = random_fleet(seed, purchases=seed % 3 == 0)
    dice = random.Random(seed)
    names = dice.sample(sorted(GOALS), 5)
    ranks = [{name: dice.choice(WEIGHTS) for name in part} for part in (names[:3], names[3:])]
    outcomes = [measure_goals(fleet, plan) for plan in valid_end_states(fleet)]
    return compile_fleet(fleet).derive(goals=ranks), outcomes


def vector(problem, values):
    return tuple(objective.value(values) for objective in objectives_of(problem))


@pytest.mark.parametrize("seed", range(30))
def test_the_exact_model_finds_and_proves_the_least_sum(seed):
    problem, outcomes = every_outcome(seed)
    incumbent = Incumbent(problem, Clock(300))
    prove_whole(incumbent, incumbent.clock, 20_000, 0, 1)
    assert incumbent.finished
    assert incumbent.infeasible == (not outcomes)
    if outcomes:
        best = min(vector(problem, values) for values in outcomes)
        assert incumbent.solution.objectives == best
        assert_no_false_bound(incumbent, best)


def test_every_goal_that_may_be_written_is_defined_and_verified():
    assert set(get_args(Goal)) == set(GOALS) == set(measure_goals(fleet_of("a", {}), plan_of({})))


@pytest.mark.parametrize("name", GOALS)
def test_a_simple_bound_holds_within_any_ceiling_and_values_are_whole_units(name):
    objective, checked = Objective.of(name), 0
    for seed in range(30):
        problem, outcomes = every_outcome(seed)
        for held, value in {(vector(problem, values)[:1], objective.value(values)) for values in outcomes}:
            assert objective.simple_bound(problem, Ceilings(problem, held).staying) <= value, seed
            assert objective.round_up(problem, value) == value, seed
            checked += 1
    assert checked > 30


def test_replicas_count_negatively():
    objective = Objective.of({"cost": 730, "replicas": 5})
    assert objective.value({"cost": Fraction(1), "replicas": Fraction(6)}) == 700
    assert str(objective) == "730*cost+5*replicas"


def test_a_ceiling_on_a_sum_limits_each_goal_in_it():
    fleet = fleet_of({name: {"price": 1, "keep": True} for name in "ab"}, {"w": {"running": ["a"]}})
    problem = compile_fleet(fleet).derive(goals=[{"cost": 10, "moves": 3}])
    assert [Ceilings(problem, (Fraction(most),)).most_displaced for most in (22, 23)] == [0, 1]


def test_a_variant_keeps_its_weights():
    problem = compile_fleet(fleet_of("a", {"w": {}})).derive(goals=[{"cost": 2, "moves": 1}, "machines"]).derive()
    assert [str(rank) for rank in problem.ranks] == ["2*cost+moves", "machines"]
    assert problem.goals == ("cost", "moves", "machines")


@pytest.mark.parametrize("weights", [{}, {"cost": 0}, {"cost": 1, "moves": -1}])
def test_a_rank_needs_positive_weights(weights):
    with pytest.raises(ValueError, match="above 0"):
        Rank.of(weights)
