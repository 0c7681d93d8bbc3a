import pytest

from fleetplan import Fleet
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.assignment_lp import best_device_pattern, suits_assignment_lp
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.engines import prove_by_assignment, prove_by_cuts
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.level import Level
from fleetplan.verifier import measure_goals
from support.brute_force import valid_end_states
from support.random_fleets import random_fleet


def bounds_before_and_after(fleet, goal):
    clock = Clock(60)
    incumbent = Incumbent(compile_fleet(fleet).derive(goals=[goal]), clock)
    level = Level(incumbent, 0, clock, seed=0)
    level.objective = incumbent.objectives[0]
    prove_by_cuts(level, level.objective)
    before = incumbent.lower_bound(0)
    if suits_assignment_lp(level.residual):
        list(prove_by_assignment(level))
    return before, incumbent.lower_bound(0)


def test_the_best_pattern_is_not_the_greedy_one():
    assert best_device_pattern({600: 7, 500: 5, 300: 1}) == (10, (500, 500))


def test_it_sees_that_each_machine_is_short_of_another_resource():
    # Ten of each kind of machine have enough of both resources between them, but each holds only two replicas.
    machines = [
        {"name": "a", "count": 10, "allocatable": {"x": 2, "y": 8}},
        {"name": "b", "count": 40, "allocatable": {"x": 8, "y": 2}},
    ]
    workloads = [{"name": "w", "replicas": 50, "max_per_machine": "any", "requests": {"x": 1, "y": 1}}]
    before, after = bounds_before_and_after(Fleet(machines=machines, workloads=workloads), "machines")
    assert before < after == 25


def test_it_packs_shares_device_by_device():
    machines = [{"name": "m", "count": 40, "allocatable": {"cpu": 1}, "gpus": {"count": 1}}]
    workloads = [
        {"name": f"w{share}", "replicas": replicas, "max_per_machine": "any", "requests": {"gpu": share / 100}}
        for share, replicas in ((65, 10), (47, 10), (32, 25))
    ]
    # A device holds 65+32, 47+47, 47+32 or three of 32.
    assert bounds_before_and_after(Fleet(machines=machines, workloads=workloads), "machines")[1] == 20


@pytest.mark.parametrize("seed", range(30))
def test_its_bound_is_above_no_valid_end_state(seed):
    fleet = random_fleet(seed, purchases=seed % 3 == 0)
    states = [measure_goals(fleet, plan) for plan in valid_end_states(fleet)]
    for goal, sign in (("cost", 1), ("machines", 1), ("replicas", -1)) if states else ():
        assert bounds_before_and_after(fleet, goal)[1] <= min(sign * state[goal] for state in states)
