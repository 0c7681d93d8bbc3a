"""The engines for large fleets, forced on. Clocks count work, so no result depends on the machine's speed."""

import random
from fractions import Fraction

import pytest

from fleetplan import Fleet
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from support.optima import KINDS, assert_no_false_bound, assert_sound, known_optimum
from support.random_fleets import random_medium_fleet

ZONES = ["a", "b", "c"]


def large_search(fleet, seconds):
    return search(compile_fleet(fleet), Clock(seconds, repeatable=True), exact=False)


def solved(seconds=3, **document):
    fleet = Fleet.model_validate(document)
    incumbent = large_search(fleet, seconds)
    assert_sound(fleet, incumbent)
    return incumbent


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(25))
def test_it_breaks_no_rule_and_proves_nothing_false(kind, seed):
    fleet, optimum = known_optimum(kind, seed)
    incumbent = large_search(fleet, 0.15)
    if optimum is None:
        assert incumbent.solution is None
    else:
        assert not incumbent.infeasible
        assert_no_false_bound(incumbent, optimum)
    if incumbent.solution:
        assert_sound(fleet, incumbent)


def test_it_finds_most_optima_of_tiny_fleets():
    cases = [case for seed in range(25, 45) if (case := known_optimum("plain", seed))[1]]
    results = [(large_search(fleet, 0.2).solution, optimum) for fleet, optimum in cases]
    assert sum(found is not None and found.objectives[0] == optimum[0] for found, optimum in results) >= 0.9 * len(
        cases
    )


@pytest.mark.parametrize(("kind", "seed"), [("plain", 0), ("purchases", 1), ("extensions", 2), ("survive", 3)])
def test_medium_fleets_get_valid_layouts(kind, seed):
    fleet = random_medium_fleet(seed, **KINDS[kind])
    assert_sound(fleet, large_search(fleet, 0.6))


def cut_into_triplets(machines, seed):
    """Workloads that fill exactly this many machines of 1,000 by 1,000, three to each."""
    dice, workloads = random.Random(seed), []
    for _ in range(machines):
        cuts = [(dice.randint(250, 380), dice.randint(250, 380)) for _ in range(2)]
        for x, y in zip(*((a, b, 1000 - a - b) for a, b in cuts), strict=True):
            workloads.append({"name": f"w{len(workloads)}", "requests": {"x": x, "y": y}})
    return workloads


def test_a_perfect_packing_is_found_and_proved():
    machines = [{"name": "m", "count": 40, "allocatable": {"x": 1000, "y": 1000}}]
    incumbent = solved(policy={"goals": ["machines"]}, machines=machines, workloads=cut_into_triplets(20, 1))
    assert incumbent.solution.goals["machines"] == 20
    assert incumbent.finished


def test_a_fleet_that_first_fit_cannot_fill_gets_a_layout():
    machines = [{"name": "m", "count": 12, "allocatable": {"x": 1000, "y": 1000}}]
    assert solved(machines=machines, workloads=cut_into_triplets(12, 2)).solution.goals["replicas"] == 36


def test_patterns_prove_more_than_volume_does():
    # By volume 27 machines would do, but no machine holds more than two of these.
    workloads = [{"name": "w", "replicas": 75, "max_per_machine": "any", "requests": {"cpu": 36}}]
    machines = [{"name": "m", "count": 60, "allocatable": {"cpu": 100}}]
    incumbent = solved(policy={"goals": ["machines"]}, machines=machines, workloads=workloads)
    assert incumbent.bounds()["machines"] == incumbent.solution.goals["machines"] == 38


def test_gpu_shares_are_packed_device_by_device():
    machines = [{"name": "m", "count": 30, "allocatable": {"cpu": 64}, "gpus": {"count": 2, "model": "A10"}}]
    workloads = [
        {"name": f"w{share}", "replicas": replicas, "max_per_machine": "any", "requests": {"gpu": share / 100}}
        for share, replicas in ((44, 20), (32, 20), (24, 20))
    ]
    assert (
        solved(policy={"goals": ["machines"]}, machines=machines, workloads=workloads).solution.goals["machines"] == 10
    )


def test_purchases_use_the_reservation_and_spread_over_zones():
    types = [
        {"name": name, "zones": ZONES, "allocatable": {"cpu": cpu}, "price": price}
        for name, cpu, price in (("small", 2, 1.5), ("medium", 8, 5), ("large", 16, 8))
    ]
    workloads = [
        {"name": f"w{index}", "replicas": 6, "requests": {"cpu": 2}, "spread": [{"over": "zone", "max_skew": 1}]}
        for index in range(12)
    ]
    commitments = [{"instance_type": "medium", "count": 6, "price": 1}]
    incumbent = solved(policy={"goals": ["cost"]}, instance_types=types, commitments=commitments, workloads=workloads)
    # Six reserved machines hold 48 CPUs, and six large ones the other 96.
    assert incumbent.solution.goals["cost"] == incumbent.bounds()["cost"] == 6 + 6 * 8


def half_full(machines):
    """Each machine of four CPUs runs two replicas of one."""
    return {
        "machines": [{"name": "m", "count": machines, "allocatable": {"cpu": 4}, "price": 1}],
        "workloads": [
            {"name": f"w{index}", "requests": {"cpu": 1}, "running": [f"m-{index // 2 + 1}"]}
            for index in range(2 * machines)
        ],
    }


def test_consolidation_moves_no_more_than_it_must():
    incumbent = solved(policy={"goals": ["cost", "moves"]}, **half_full(60))
    assert (incumbent.solution.goals["cost"], incumbent.solution.goals["moves"]) == (30, 60)
    assert incumbent.finished


def test_a_cap_on_moves_limits_the_saving_and_raises_the_bound():
    incumbent = solved(policy={"goals": ["cost"], "max_moves": 21}, **half_full(60))
    assert incumbent.solution.goals["cost"] == incumbent.bounds()["cost"] == 50


def test_a_budget_below_what_runs_is_met():
    assert solved(policy={"budget": 35}, **half_full(60)).solution.goals["moves"] == 50


def test_a_budget_below_the_volume_is_proved_infeasible():
    assert large_search(Fleet.model_validate({"policy": {"budget": 29}, **half_full(60)}), 3).infeasible


def test_optional_replicas_fill_the_room_by_value():
    machines = [{"name": "m", "count": 20, "allocatable": {"cpu": 10}}]
    workloads = [
        {"name": name, "replicas": {"min": 0, "max": 100}, "max_per_machine": "any", "value": value}
        | {"requests": {"cpu": cpu}}
        for name, cpu, value in (("dense", 6, 8), ("pair", 5, 6), ("filler", 4, 3))
    ]
    incumbent = solved(policy={"goals": ["replicas"]}, machines=machines, workloads=workloads)
    assert incumbent.solution.goals["replicas"] == incumbent.bounds()["replicas"] == 20 * 12


def test_machines_are_bought_where_replicas_prefer_to_be():
    types = [{"name": "t", "zones": ZONES, "allocatable": {"cpu": 4}, "price": 1}]
    workloads = [{"name": f"w{i}", "requests": {"cpu": 1}, "prefer": [{"zones": [ZONES[i % 3]]}]} for i in range(60)]
    incumbent = solved(instance_types=types, workloads=workloads)
    assert (incumbent.solution.goals["preferences"], incumbent.solution.goals["cost"]) == (0, 15)


def test_balance_levels_the_fleet():
    machines = [{"name": "m", "count": 20, "allocatable": {"cpu": 10}}]
    workloads = [{"name": f"w{index}", "requests": {"cpu": 1 + index % 3}} for index in range(60)]
    incumbent = solved(policy={"goals": ["balance"]}, machines=machines, workloads=workloads)
    assert incumbent.solution.goals["balance"] == incumbent.bounds()["balance"] == Fraction(3, 5)


def test_surviving_a_machine_keeps_one_spare():
    incumbent = solved(policy={"goals": ["cost"], "survive": "machine"}, **half_full(40))
    assert incumbent.solution.goals["cost"] == 21


def test_a_long_ring_of_partners_shares_one_machine():
    workloads = [{"name": f"w{index}", "colocate_with": [f"w{(index + 1) % 130}"]} for index in range(130)]
    incumbent = solved(machines=[{"name": "m", "allocatable": {"cpu": 1}}], workloads=workloads)
    assert incumbent.solution.goals["replicas"] == 130


def test_moves_get_their_turn_although_cost_is_never_proved():
    document = half_full(60)
    # A separation that the bound cannot see keeps one more machine on.
    loner = {"name": "loner", "running": ["own"], "separate_from": [each["name"] for each in document["workloads"]]}
    document["machines"].append({"name": "own", "allocatable": {"cpu": 4}, "price": 1})
    incumbent = solved(
        1, policy={"goals": ["cost", "moves"]}, **document | {"workloads": [*document["workloads"], loner]}
    )
    assert incumbent.bounds()["cost"] < incumbent.solution.goals["cost"] == 31
    assert incumbent.bounds()["moves"] >= 58
