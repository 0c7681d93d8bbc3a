"""Every kind of lower bound, on weighted ranks, against all the valid end states of tiny fleets."""

import random
from fractions import Fraction
from itertools import islice

import pytest

from fleetplan import Fleet
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import volume_cuts
from fleetplan.solve.bounds.evictions import least_displaced
from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.engines import patterns_engine, prove_quick_bounds, suits_column_generation
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.level import Level
from fleetplan.solve.presolve.residual import residual
from fleetplan.verifier import measure_goals
from support.brute_force import valid_end_states
from support.random_fleets import random_fleet

GOALS = ["moves", "preferences", "cost", "replicas", "machines"]
WEIGHTS = [Fraction(1, 4), 1, 3, 730]


def covering_bound(problem, objective, held=()):
    left = residual(problem, held)
    covering = CoveringLp(left)
    covering.add_cuts(volume_cuts(left))
    covering.minimise(objective)
    assert covering.solve(Clock(60)) == "solved"
    return covering.lower_bound(objective)


def weighted_rank(dice, goals):
    return {goal: dice.choice(WEIGHTS) for goal in dice.sample(goals, dice.randint(1, 3))}


@pytest.mark.parametrize("seed", range(40))
def test_no_bound_on_a_weighted_rank_is_above_a_valid_end_state(seed):
    dice = random.Random(seed)
    fleet = random_fleet(seed, purchases=seed % 3 == 0)
    states = [measure_goals(fleet, plan) for plan in valid_end_states(fleet)]
    for first_goals in (GOALS, GOALS, ["cost", "replicas", "machines"]) if states else ():
        problem = compile_fleet(fleet).derive(goals=[weighted_rank(dice, first_goals), weighted_rank(dice, GOALS)])
        clock = Clock(5, repeatable=True)
        incumbent = Incumbent(problem, clock)
        first, second = incumbent.objectives
        optimum = min((first.value(state), second.value(state)) for state in states)

        assert least_displaced(problem) <= min(state["moves"] for state in states)
        assert covering_bound(problem, first) <= optimum[0]
        assert covering_bound(problem, second, optimum[:1]) <= optimum[1]

        prove_simple_bounds(incumbent, optimum)
        level = Level(incumbent, 0, clock, seed)
        level.objective = first
        prove_quick_bounds(level)
        if suits_column_generation(level):
            list(islice(patterns_engine(level), 30))
        assert not incumbent.infeasible
        for bounds, best in zip(incumbent.proofs, optimum, strict=True):
            assert max(bounds.values()) <= best


def test_the_bound_on_a_sum_weighs_its_goals_against_each_other():
    machines = [{"name": "m", "count": 4, "allocatable": {"cpu": 4}, "price": 2}]
    workloads = [{"name": f"w{n}", "requests": {"cpu": 2}, "running": [f"m-{n}"]} for n in range(1, 5)]
    problem = compile_fleet(Fleet.model_validate({"machines": machines, "workloads": workloads}))
    # Two moves save two machines. That pays when a move costs 1, and not when it costs 5.
    assert covering_bound(problem, Objective.of({"cost": 1, "moves": 1})) == 2 * 2 + 2
    assert covering_bound(problem, Objective.of({"cost": 1, "moves": 5})) == 4 * 2


def test_a_large_replica_displaces_the_fewest_that_make_room():
    machines = [{"name": name, "allocatable": {"cpu": 8}} for name in "abc"]
    small = {"name": "small", "replicas": 9, "max_per_machine": "any", "requests": {"cpu": 1}, "running": [*"abc"] * 3}
    large = {"name": "large", "requests": {"cpu": 7}}
    problem = compile_fleet(Fleet.model_validate({"machines": machines, "workloads": [small, large]}))
    assert least_displaced(problem) == 2
    assert Objective.of({"moves": Fraction(1, 4)}).bound_if_displaced(problem, 2) == Fraction(1, 2)
