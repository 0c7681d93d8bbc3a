"""Several keys, sets, voters, spot spares, starts under a spread, and standing losses."""

import random
from collections import Counter

import pytest

from fleetplan.operations.plan.plan import plan
from fleetplan.problem.layout import running_layout
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.survive.fallbacks import with_fallbacks
from fleetplan.solve.survive.n_minus_one import unsurvivable_loss
from fleetplan.solve.survive.sizing import size_fleet
from fleetplan.solve.survive.spares import add_spares
from fleetplan.solve.survive.standing import shortfalls, without_standing_losses
from fleetplan.verifier import verify
from fleetplan_models.plan import Plan
from support.shorthand import broken, fleet_of

ZONES = {name: {"zone": name, "price": 1} for name in "abc"}


def by_heuristics(fleet):
    problem = compile_fleet(fleet)
    layout = add_spares(problem, first_layout(problem, Clock(60)), lambda: True)
    return layout and end_state(problem, layout)


def by_cp_sat(fleet):
    problem, clock = compile_fleet(fleet), Clock(60)
    exact = Incumbent(problem, clock)
    prove_whole(exact, clock, 20_000, 0, 1)
    assert exact.finished
    return exact.solution and end_state(problem, exact.solution.layout)


@pytest.fixture(params=[by_heuristics, by_cp_sat])
def solve(request):
    def verified(fleet):
        found = request.param(fleet)
        assert found is None or verify(fleet, found) == []
        return found

    return verified


def test_each_key_applies_to_the_machines_that_have_it(solve):
    machines = {
        "a": {"labels": {"rack": "1"}, "zone": "x"},
        "b": {"labels": {"rack": "1"}, "zone": "y", "price": 1},
        "c": {"labels": {"rack": "2"}, "zone": "x", "price": 1},
        "d": {"price": 3},
    }
    found = solve(fleet_of(machines, {"w": {"running": "a"}}, policy={"survive": ["zone", "rack"]}))
    assert found.release == ("d",)
    assert (found.fallbacks["zone=x"], found.fallbacks["rack=1"]) == ({"w": ("b",)}, {"w": ("c",)})


def test_a_quorum_may_use_machines_that_lack_a_key(solve):
    machines = {"a": {"zone": "x"}, "b": {"zone": "x"}, "c": {}, "d": {}, "e": {}}
    fleet = fleet_of(machines, {"db": {"replicas": 3, "quorum": True}}, policy={"survive": ["zone", "machine"]})
    assert not {"a", "b"} < set(solve(fleet).placement["db"])


def zonal_set(zones, quorum):
    members = {f"zk{number}": {"required": {"zones": [zone]}} for number, zone in enumerate(zones)}
    group = {"name": "zk", "workloads": list(members), "quorum": quorum}
    return fleet_of(ZONES, members, sets=[group], policy={"survive": "zone"})


@pytest.mark.parametrize(
    ("zones", "quorum", "survives"),
    [("abc", True, True), ("aab", True, False), ("aab", False, True), ("aa", False, False)],
)
def test_a_set_survives_as_one(solve, zones, quorum, survives):
    assert (solve(zonal_set(zones, quorum)) is not None) == survives


def test_voters_keep_a_majority(solve):
    voters = {name: {"zone": zone, "sovereign_group": "prod"} for name, zone in zip("abc", "xxy", strict=True)}
    fleet = fleet_of(voters, "w", policy={"survive": "zone"})
    assert solve(fleet) is None
    assert solve(fleet.change_machines(name="a", set={"sovereign_role": "non-voter"})) is not None
    (cause,) = plan(fleet).conflict
    assert cause.message == "after losing zone x, the group prod keeps 1 of its 3 voters, which is no majority"


def test_a_spare_is_no_spot_machine(solve):
    on_offer = [{"name": "t", "price": 3, "spot_price": 1}]
    machines = {"a": {"market": "spot", "price": 1}, "b": {"market": "spot", "price": 1}}
    fleet = fleet_of(machines, {"w": {"spot": True, "running": "a"}}, policy={"survive": "machine"})
    found = solve(fleet.replace(instance_types=on_offer))
    assert ([order.market for order in found.buy], found.release) == (["on-demand"], ("b",))
    assert broken(fleet.replace(instance_types=on_offer), {"w": "a"}, fallbacks={"a": {"w": ["b"]}}) == {"survive"}
    assert solve(fleet).fallbacks["a"] == {"w": ("b",)}, "there is no other kind of machine"


@pytest.mark.parametrize(("count_tainted", "survives"), [(True, False), (False, True)])
def test_a_lost_zone_may_hold_replacements_back(solve, count_tainted, survives):
    spread = [{"over": "zone", "max_skew_at_start": 1, "count_tainted": count_tainted}]
    web = {"replicas": 6, "max_per_machine": "any", "spread": spread, "running": "aabbcc"}
    assert (solve(fleet_of(ZONES, {"web": web}, policy={"survive": "zone"})) is not None) == survives


def test_a_spare_gets_its_share_of_a_spread_over_machines(solve):
    machines = {name: {"allocatable": {"cpu": 2}, "price": 1} for name in "ab"}
    web = {"replicas": 4, "requests": {"cpu": 1}, "max_per_machine": "any", "running": "aabb"}
    web["spread"] = [{"over": "machine", "max_skew": 1}]
    on_offer = [{"name": "t", "allocatable": {"cpu": 2}, "price": 1}]
    found = solve(fleet_of(machines, {"web": web}, instance_types=on_offer, policy={"survive": "machine"}))
    assert sorted(Counter(found.placement["web"]).values()) == [1, 1, 2]


def test_a_full_pool_gives_no_spare(solve):
    on_offer = [{"name": "t", "price": 1}]
    fleet = fleet_of({"a": {"pool": "p"}}, "w", instance_types=on_offer, pools=[{"name": "p", "max": 1}])
    assert solve(fleet.set_policy(survive="machine")) is None
    assert len(solve(fleet.set_policy(survive="machine").change_pools(set={"max": 2})).buy) == 1


def test_what_is_not_survived_today_is_excused_and_named():
    machines = {"a": {"allocatable": {"cpu": 8}}, "b": {"allocatable": {"cpu": 2}}, "c": {"allocatable": {"cpu": 2}}}
    workloads = {"db": {"requests": {"cpu": 7}, "running": "a"}, "web": {"requests": {"cpu": 2}, "running": "b"}}
    problem = compile_fleet(fleet_of(machines, workloads, policy={"survive": "machine"}))
    running = running_layout(problem)
    assert shortfalls(problem, running, "machine", lambda: True) == [(("machine", "a"), (0,))]
    eased, (cause,) = without_standing_losses(problem, Clock(60))
    assert (cause.workload, cause.message) == ("db", "db would not survive the loss of machine a")
    assert with_fallbacks(problem, running, lambda: True) is None
    assert with_fallbacks(eased, running, lambda: True).fallbacks["b"] == [(1, 2, 0)]
    drained, causes = without_standing_losses(problem.draining(["c"]), Clock(60))
    assert causes == (cause,)
    assert with_fallbacks(drained, running, lambda: True) is None, "web survives today, and so must then"


def random_fleet(seed):
    dice = random.Random(seed)
    machines = {
        name: {
            "allocatable": {"cpu": dice.choice([2, 3, 4, 6])},
            "price": dice.choice([1, 2, 3]),
            "zone": zone,
            "market": dice.choice(["on-demand", "on-demand", "spot"]),
            "labels": dice.choice([{}, {"rack": "1"}, {"rack": "2"}]) if name != "a" else {"rack": "1"},
            "sovereign_group": dice.choice([None, None, "prod"]),
        }
        for name, zone in zip("abcde", [*"xyz", *dice.choices("xyz", k=2)], strict=True)
    }
    workloads = {}
    for name in "uvw":
        workload = {"replicas": dice.choice([1, 1, 2, 3]), "requests": {"cpu": 1}, "spot": dice.choice([0, 1, 1])}
        workload |= {"max_per_machine": dice.choice([1, "any", "any"]), "essential": dice.random() < 0.9}
        workload["quorum"] = workload["replicas"] == 3 and dice.random() < 0.3
        if dice.random() < 0.3:
            spread = {"over": dice.choice(["zone", "machine"]), "count_tainted": dice.random() < 0.5}
            workload["spread"] = [spread | {"max_skew_at_start": 1}]
        workloads[name] = workload
    sets = [{"name": "s", "workloads": ["u", "v"], "quorum": dice.random() < 0.3}] if dice.random() < 0.5 else []
    if sets and dice.random() < 0.7:
        workloads["u"]["required"] = {"zones": [dice.choice("xyz")]}
    keys = dice.choice(["zone", "machine", ["zone", "rack"], ["rack", "machine"]])
    return fleet_of(machines, workloads, sets=sets, policy={"survive": keys, "goals": ["cost"]})


def test_random_fleets_agree_with_the_exact_model_and_the_verifier():
    seen = Counter()
    for seed in range(40):
        fleet = random_fleet(seed)
        problem, exact, found = compile_fleet(fleet), by_cp_sat(fleet), by_heuristics(fleet)
        assert [verify(fleet, each) for each in (exact, found) if each] in ([], [[]], [[], []]), seed
        assert exact or not found, seed
        assert not (exact and unsurvivable_loss(problem)), seed
        if exact and (sizing := size_fleet(problem, problem.survival, Clock(60))):
            bill = sum(each.price for each in problem.fleet.machines if each.name not in exact.release)
            assert sizing.least_bill <= bill, seed
        seen.update(possible=isinstance(exact, Plan), found=isinstance(found, Plan))
    assert seen["found"] > 0.75 * seen["possible"] > 10
