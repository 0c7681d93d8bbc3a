import _thread

import pytest

from fleetplan.explainer.amend import apply_remedy
from fleetplan.operations.plan.plan import plan, plan_problem
from fleetplan.operations.plan.restrictions import stuck_workloads
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout.order import order
from fleetplan.solve.options import SearchOptions
from fleetplan.solve.params import SearchParams
from fleetplan.solve.params.finishing import FinishingParams
from fleetplan.verifier import verify
from support.orders import best_reachable, crowded_fleet, unhealthy_crowded_fleet
from support.shorthand import fleet_of, plan_of

FULL = {"allocatable": {"cpu": 1}}
OPTIONS = {"workers": 1, "time_limit": 120}


def wants(home, goal, hard=True, **more):
    place = {"required": {"zones": [goal]}} if hard else {"prefer": [{"zones": [goal]}]}
    return {"requests": {"cpu": 1}, "running": home, **place, **more}


def zones(names):
    return {name: FULL | {"zone": name} for name in names}


def test_plans_agree_with_an_exhaustive_search():
    statuses = set()
    for seed in range(50):
        fleet = crowded_fleet(seed)
        found = plan(fleet, **OPTIONS)
        assert (found.status, found.goals) == best_reachable(fleet), seed
        assert bool(found.conflict) != found.succeeded
        statuses.add(found.status)
    assert statuses == {"optimal", "feasible", "blocked", "infeasible"}


def test_plans_agree_with_an_exhaustive_search_where_replicas_are_not_up():
    for seed in range(20):
        fleet = unhealthy_crowded_fleet(seed)
        found = plan(fleet, **OPTIONS)
        assert (found.status, found.goals) == best_reachable(fleet), seed


def test_an_unreachable_optimum_gives_way_and_keeps_its_bound():
    workloads = {"x": wants("a", "b", hard=False), "y": wants("b", "a", hard=False)}
    found = plan(fleet_of(zones("ab"), workloads, policy={"goals": ["preferences"]}), **OPTIONS)
    assert (found.status, found.goals["preferences"], found.bounds["preferences"]) == ("feasible", 2, 0)
    assert found.waves == ()


def test_a_blocked_plan_names_the_cycle_and_ways_out_that_work():
    fleet = fleet_of(zones("ab"), {"x": wants("a", "b"), "y": wants("b", "a")})
    found = plan(fleet, **OPTIONS)
    assert (found.status, found.placement, found.waves) == ("blocked", {}, None)
    assert [cause.message for cause in found.conflict if cause.rule == "capacity"] == [
        "x cannot start on b until y leaves b: too little cpu is free",
        "y cannot start on a until x leaves a: too little cpu is free",
    ]
    assert [remedy.kind for remedy in found.remedies] == ["max_unavailable", "add_machine"]
    assert all(plan(apply_remedy(fleet, remedy), **OPTIONS).succeeded for remedy in found.remedies)


def test_a_blocked_plan_names_the_budget():
    down = {"rollout": {"max_unavailable": 1}}
    budget = {"name": "pair", "workloads": ["x", "y"], "max_unavailable": 0}
    workloads = {"x": wants("a", "b", **down), "y": wants("b", "a", **down)}
    found = plan(fleet_of(zones("ab"), workloads, disruption_budgets=[budget]), **OPTIONS)
    assert any(cause.rule == "disruption_budgets" and "pair" in cause.message for cause in found.conflict)
    assert "disruption_budgets" in [remedy.kind for remedy in found.remedies]


def test_a_machine_is_bought_when_that_alone_opens_a_way():
    offer = FULL | {"name": "t", "price": 1, "zones": ["a"]}
    fleet = fleet_of(zones("ab"), {"x": wants("a", "b"), "y": wants("b", "a")}, instance_types=[offer])
    found = plan(fleet, **OPTIONS)
    assert (found.status, found.goals["cost"], found.bounds["cost"]) == ("feasible", 1, 0)


def test_an_outdated_replica_is_not_replaced_on_a_cordoned_machine():
    old = {"running": "a", "outdated": [{"machine": "a"}], "max_per_machine": 2}
    found = plan(fleet_of({"a": {"taints": ["shut"]}, "b": {}}, {"w": old}, taints={"shut": "repels-new"}), **OPTIONS)
    assert found.placement == {"w": ("b",)}


def test_a_workload_that_may_neither_surge_nor_be_down_stays_while_the_rest_move():
    machines = {f"m{n}": {"price": 20 - n, "allocatable": {"cpu": 2}} for n in range(16)}
    still = {"running": ["m0"], "requests": {"cpu": 1}, "rollout": {"max_surge": 0}}
    fleet = fleet_of(machines, {"still": still, "w": {"running": ["m1"], "requests": {"cpu": 1}}})
    found = plan(fleet, goals=["cost"], **OPTIONS)
    assert (found.status, found.placement) == ("feasible", {"still": ("m0",), "w": ("m0",)})


def test_many_stuck_swaps_do_not_hold_up_the_moves_that_are_free():
    machines, workloads = {}, {}
    for pair in range(15):
        a, b, c, d = (f"{letter}{pair}" for letter in "abcd")
        machines |= {name: {"zone": name, "allocatable": {"cpu": 2 if name in (a, b) else 1}} for name in (a, b, c, d)}
        large = {"requests": {"cpu": 2}}
        workloads |= {f"x{pair}": wants([a], b, False) | large, f"y{pair}": wants([b], a, False) | large}
        workloads[f"z{pair}"] = wants([c], d, False)
    found = plan(fleet_of(machines, workloads, policy={"goals": ["preferences"]}), **OPTIONS)
    assert (found.status, found.goals["preferences"], found.goals["moves"]) == ("feasible", 30, 15)


def test_ctrl_c_returns_the_best_plan_with_its_waves(monkeypatch):
    def interrupted_after_first_fit(best, clock, *_):
        _thread.interrupt_main()
        while not clock.interrupted:
            pass

    monkeypatch.setattr("fleetplan.solve.cpsat.proof.prove_whole", interrupted_after_first_fit)
    machines = {"a": {"taints": ["no-server"], "price": 1}, "b": {"price": 1}, "c": {"price": 2}}
    fleet = fleet_of(machines, {"w": {"running": "a"}}, policy={"goals": ["cost"]})
    found = plan(fleet, **OPTIONS)
    assert (found.status, verify(fleet, found)) == ("feasible", [])
    assert found.waves


def test_no_plan_is_returned_unchecked(monkeypatch):
    monkeypatch.setattr("fleetplan.operations.plan.assemble.actions_of", lambda *_: ())
    with pytest.raises(RuntimeError, match="failed its own check"):
        plan(fleet_of("a", "w"), **OPTIONS)


def test_optional_replicas_give_way_when_they_fill_the_cap_that_a_move_needs():
    machines = {"old": {"taints": ["no-server"]}, "m": {"count": 30}}
    optional = {"replicas": {"min": 0, "max": 20}, "running": [f"m-{n}" for n in range(1, 21)], "category": "build"}
    workloads = {"w": {"running": ["old"], "category": "build"}, "optional": optional}
    found = plan(fleet_of(machines, workloads, policy={"caps": [{"category": "build", "max": 21}]}), **OPTIONS)
    assert (found.status, found.goals["moves"], found.bounds["moves"]) == ("feasible", 2, 1)
    assert len(found.placement["optional"]) == 19


def test_a_blocked_separation_names_both_sides():
    workloads = {"x": {"running": "a", "required": {"nodes": ["b"]}, "separate_from": ["y"]}}
    workloads["y"] = {"running": "b", "required": {"nodes": ["a"]}}
    messages = [cause.message for cause in plan(fleet_of("ab", workloads), **OPTIONS).conflict]
    assert "y cannot start on a until x leaves a: a machine with x may hold no replica of y" in messages


def test_two_voters_that_may_not_surge_stay_while_the_rest_move():
    machines = {f"m{n}": {"price": 20 - n, "allocatable": {"cpu": 2}} for n in range(16)}
    pace = {"max_surge": 0, "max_unavailable": 1}
    voters = {"replicas": 2, "running": ["m0", "m1"], "requests": {"cpu": 1}, "quorum": True, "rollout": pace}
    fleet = fleet_of(machines, {"voters": voters, "w": {"running": ["m2"], "requests": {"cpu": 1}}})
    found = plan(fleet, goals=["cost"], **OPTIONS)
    assert (found.status, found.placement["voters"], found.goals["cost"]) == ("feasible", ("m0", "m1"), 39)


def test_of_two_equal_end_states_the_one_without_a_detour_is_taken():
    memory = {"fw1": 4, "fw2": 4, "v1": 16, "v2": 12, "v3": 8, "v4": 8, "v5": 2}
    workloads = {
        name: {"requests": {"memory": f"{size}G"}, "running": home}
        for (name, size), home in zip(memory.items(), "aabbbcd", strict=True)
    }
    workloads["fw1"]["separate_from"] = ["fw2"]
    fleet = fleet_of({name: {"allocatable": {"memory": "32G"}} for name in "abcd"}, workloads)
    for seed in range(3):
        found = plan(fleet, seed=seed, **OPTIONS)
        assert (found.status, found.goals["moves"], found.detours) == ("optimal", 2, ())


def test_an_idle_machine_is_used_rather_than_released_beside_a_purchase():
    kind = FULL | {"name": "t", "price": 1}
    machines = {"dear": FULL | {"price": 2}, "idle": {"instance_type": "t"}}
    found = plan(fleet_of(machines, {"w": {"running": ["dear"]}}, instance_types=[kind]), goals=["cost"], **OPTIONS)
    assert (found.placement, found.buy) == ({"w": ("idle",)}, ())


def among_bystanders(workloads, **rest):
    """Add so many end states that they cannot all be tried."""
    others = {f"o{n}": {"running": [f"m{n}"], "required": {"zones": ["m"]}} for n in range(4)}
    machines = zones("ab") | {f"m{n}": {"zone": "m", "allocatable": {"cpu": 0.5}} for n in range(4)}
    return fleet_of(machines, workloads | others, **rest)


def test_blocked_is_said_only_once_the_time_is_used():
    options = SearchOptions(time_limit=1, repeatable=True)
    fleet, clock = among_bystanders({"x": wants("a", "b"), "y": wants("b", "a")}), options.start_clock()
    assert plan_problem(fleet, compile_fleet(fleet), clock, options).status == "blocked"
    assert clock.now > 0.6


def test_a_replica_that_its_pace_holds_is_blocked_at_once():
    options = SearchOptions(time_limit=100, repeatable=True)
    held = wants("a", "b", rollout={"max_surge": 0, "max_unavailable": 1})
    fleet = among_bystanders({"x": held}, disruption_budgets=[{"workloads": ["x"], "min_available": 1}])
    clock = options.start_clock()
    assert plan_problem(fleet, compile_fleet(fleet), clock, options).status == "blocked"
    assert clock.now < 10


@pytest.mark.parametrize("policy", [{}, {"survive": "machine"}])
def test_what_runs_validly_is_a_plan_however_short_the_time(policy):
    fleet = fleet_of({name: FULL | {"price": 1} for name in "abc"}, {"w": {"running": "a"}}, policy=policy)
    assert plan(fleet, goals=["cost"], time_limit=1e-6).succeeded


def test_an_end_state_with_no_time_for_its_rollout_gives_way_and_is_noted():
    slow = SearchParams(finishing=FinishingParams(seconds_per_start=1000))
    options = SearchOptions(params=slow, **OPTIONS)
    machines = {"a": {"price": 2}, "b": {"price": 1}}
    fleet = fleet_of(machines, {"w": {"running": "a"}}, policy={"goals": ["cost"]})
    found = plan_problem(fleet, compile_fleet(fleet), options.start_clock(), options)
    assert (found.status, found.placement, [note.kind for note in found.notes]) == ("feasible", {"w": ("a",)}, ["time"])


def test_workloads_that_are_in_their_own_way_are_pinned_and_the_rest_move():
    machines = {f"{zone}{price}": {"zone": zone, "price": price} for zone in "xy" for price in (1, 2, 3)}
    one_a_zone = {"replicas": 2, "running": ["x2", "y2"]}
    workloads = {f"q{n}": one_a_zone | {"separate_from": [{"workload": f"q{n}", "over": "zone"}]} for n in range(6)}
    problem = compile_fleet(fleet_of(machines, workloads | {"w": {"running": ["x3"]}}, policy={"goals": ["cost"]}))
    cheapest = plan_of({name: ["x1", "y1"] for name in workloads} | {"w": ["x1"]})
    assert stuck_workloads(order(problem, layout_of(problem, cheapest), thorough=False)) == list(range(6))
    found = plan(problem.fleet.spec, **OPTIONS)
    assert (found.goals["cost"], found.goals["moves"], found.bounds["cost"]) == (4, 1, 2)


def test_a_price_with_too_many_digits_does_not_keep_the_search_going():
    options = SearchOptions(time_limit=100, repeatable=True)
    machines = {name: {"price": 0.10000000149011612} for name in "ab"} | {"c": {"price": 1}}
    fleet, clock = fleet_of(machines, {"w": {"replicas": 3}}), options.start_clock()
    assert plan_problem(fleet, compile_fleet(fleet), clock, options).succeeded
    assert clock.now < 10
