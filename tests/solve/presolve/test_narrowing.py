"""Ranges that allow more replicas than there is time to write a plan for."""

from fleetplan import plan
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.presolve.narrowing import narrowed
from fleetplan_models.limits import MAX_REPLICAS
from support.shorthand import fleet_of


def ranged(most, **rest):
    return {"replicas": {"min": 1, "max": most}, "max_per_machine": "any", **rest}


def test_only_the_widest_ranges_are_cut():
    problem = compile_fleet(fleet_of("a", {"few": ranged(101), "many": ranged(900_000), "more": ranged(1_000_000)}))
    assert narrowed(problem, 10_100).high.tolist() == [101, 5_001, 5_001]
    assert narrowed(problem, MAX_REPLICAS) is None


def test_a_range_that_could_never_be_filled_is_left_alone():
    fleet = fleet_of({"a": {"allocatable": {"cpu": 64}}}, {"w": ranged(MAX_REPLICAS, requests={"cpu": 1})})
    assert narrowed(compile_fleet(fleet), 100) is None


def test_a_plan_that_was_held_back_is_bounded_by_the_whole_range():
    found = plan(fleet_of("a", {"w": ranged(MAX_REPLICAS)}), time_limit=0.6, repeatable=True)
    assert (found.status, found.bounds["replicas"]) == ("feasible", MAX_REPLICAS)
    assert 1_000 < found.goals["replicas"] < 20_000


def test_a_plan_that_was_not_held_back_is_still_proved():
    types = [{"name": "t", "price": 1, "allocatable": {"cpu": 16}}]
    fleet = fleet_of({}, {"w": ranged(MAX_REPLICAS, requests={"cpu": 3})}, instance_types=types)
    found = plan(fleet, time_limit=5, repeatable=True)
    assert (found.status, found.goals["cost"], found.goals["replicas"]) == ("optimal", 1, 5)
