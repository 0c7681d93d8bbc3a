import json
from pathlib import Path

import pytest

from fleetplan.operations.frontier import caps_between, frontier, thinned
from fleetplan.operations.plan.plan import plan_problem
from fleetplan.verifier import verify
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

# Emptying a costs one move and saves 6; b two and 3; c three and 1. Everything fits on the machine that is kept.
LOADS = {"a": (1, 6), "b": (2, 3), "c": (3, 1)}
FLEET = {
    "machines": [
        {"name": "home", "allocatable": {"cpu": 8}, "price": 5, "keep": True},
        *({"name": name, "allocatable": {"cpu": size}, "price": price} for name, (size, price) in LOADS.items()),
    ],
    "workloads": [
        {"name": f"{name}{n}", "requests": {"cpu": 1}, "running": [name]}
        for name, (size, _) in LOADS.items()
        for n in range(size)
    ],
}


def table(found):
    return [(row.moves, row.hourly) for row in found.rows]


def test_each_row_is_a_verified_plan_that_costs_less_than_the_last():
    fleet = Fleet.model_validate(FLEET)
    found = frontier(fleet, time_limit=3000)
    assert table(found) == [(0, 15), (1, 9), (3, 6), (6, 5)]
    assert [row.share for row in found.rows] == [0, 0.6, 0.9, 1]
    assert found.complete and found.proved and all(row.proved for row in found.rows)
    assert [verify(fleet, row.plan) for row in found.rows] == [[]] * 4


def test_the_caps_may_be_chosen_and_the_policy_caps_them_all():
    fleet = Fleet.model_validate(FLEET)
    assert table(frontier(fleet, moves=[3, 99], time_limit=3000)) == [(0, 15), (3, 6), (6, 5)]
    assert table(frontier(fleet.with_policy(max_moves=2), time_limit=3000)) == [(0, 15), (1, 9)]


def test_savings_count_from_the_first_row_when_the_fleet_must_grow():
    fleet = Fleet.model_validate({"instance_types": [{"name": "t", "price": 1}], "workloads": [{"name": "w"}]})
    found = frontier(fleet, time_limit=3000)
    assert (table(found), found.baseline, found.rows[0].saving) == ([(0, 1)], 730, 0)


@pytest.mark.parametrize("during_a_search", [True, False])
def test_ctrl_c_ends_the_whole_table_with_what_it_has(monkeypatch, during_a_search):
    plans = []

    def interrupted(fleet, problem, clock, **options):
        if len(plans) == 2:
            raise KeyboardInterrupt
        plans.append(plan_problem(fleet, problem, clock, **options))
        if during_a_search:
            clock.stop(interrupted=True)
        return plans[-1]

    monkeypatch.setattr("fleetplan.operations.frontier.plan_problem", interrupted)
    found = frontier(Fleet.model_validate(FLEET), time_limit=3000)
    assert (table(found), found.complete) == ([(0, 15)] if during_a_search else [(0, 15), (6, 5)], False)


@pytest.mark.parametrize(
    ("fewest", "most", "caps"),
    [(0, 0, []), (2, 5, [3, 4]), (0, 400, [12, 25, 50, 100, 200]), (100, 108, [101, 102, 104, 106])],
)
def test_caps_crowd_towards_few_moves(fewest, most, caps):
    assert caps_between(fewest, most) == caps


def test_too_little_time_thins_the_caps_across_their_range():
    assert [thinned([1, 2, 4, 8, 16], most) for most in (1, 2, 9)] == [[4], [2, 8], [1, 2, 4, 8, 16]]


def test_the_command_names_the_knee_and_saves_each_row(run):
    result = run("frontier", FLEET, "--time-limit", 3000, "--moves", "1", "--out", "rows")
    assert result.stdout.endswith("1 move saves 60% of what 6 would.\n")
    assert sorted(path.name for path in Path("rows").iterdir()) == ["moves-0.json", "moves-1.json", "moves-6.json"]
    assert run("verify", "fleet.json", "rows/moves-1.json").exit_code == 0


def test_a_fleet_with_no_plan_has_no_rows(run):
    result = run("frontier", {"workloads": [{"name": "w"}]}, "--time-limit", 3000, "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["rows"], answer["failure"]["status"]) == (1, [], "infeasible")


def test_a_slow_first_plan_leaves_time_for_the_rest(monkeypatch):
    seconds = []

    def unknown_at_first(fleet, problem, clock, **options):
        seconds.append(clock.left)
        return plan_problem(fleet, problem, clock, **options) if seconds[1:] else Plan(status="unknown")

    monkeypatch.setattr("fleetplan.operations.frontier.plan_problem", unknown_at_first)
    assert table(frontier(Fleet.model_validate(FLEET), time_limit=3000))[-1] == (6, 5)
    assert seconds[0] < seconds[1] < 1500


def test_the_cheapest_end_is_tried_again_while_it_saves_nothing(monkeypatch):
    plans = []

    def no_saving_at_first(fleet, problem, clock, **options):
        stale = len(plans) == 1
        plans.append(plans[0].replace(gaps={"cost": 0.5}) if stale else plan_problem(fleet, problem, clock, **options))
        return plans[-1]

    monkeypatch.setattr("fleetplan.operations.frontier.plan_problem", no_saving_at_first)
    assert table(frontier(Fleet.model_validate(FLEET), time_limit=3000))[-1] == (6, 5)
