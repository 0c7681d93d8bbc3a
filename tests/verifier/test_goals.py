from fractions import Fraction

import pytest

from fleetplan.verifier import measure_goals
from support.shorthand import broken, fleet_of, plan_of

ANY = {"max_per_machine": "any"}


@pytest.mark.parametrize(
    ("most", "homes", "moves"), [(3, "aab", 0), (3, "abb", 1), (3, "a", 2), (2, "ab", 0), (2, "bb", 1), (4, "aabc", 0)]
)
def test_moves_are_the_replicas_that_could_stay_and_do_not(most, homes, moves):
    fleet = fleet_of("abc", {"w": ANY | {"replicas": {"min": 0, "max": most}, "running": "aab"}})
    assert measure_goals(fleet, plan_of({"w": homes}))["moves"] == moves


@pytest.mark.parametrize(("before", "moves"), [([[1, 0]], 0), ([[1, 2]], 1), (None, 0)])
def test_a_change_of_known_devices_is_a_move(before, moves):
    workload = {"requests": {"gpu": 2}, "running": "a", "running_devices": before}
    fleet = fleet_of({"a": {"gpus": {"count": 3}}}, {"w": workload})
    assert measure_goals(fleet, plan_of({"w": "a"}, gpu_devices={"w": [[0, 1]]}))["moves"] == moves


def test_every_goal_is_exact_and_in_rank_order():
    machines = {
        "a": {"zone": "1", "allocatable": {"cpu": 3, "memory": "8G"}, "committed": {"cpu": 0.5}, "price": 0.1},
        "b": {"allocatable": {"cpu": 8}, "price_per_month": 100},
        "c": {},
    }
    prefer = [{"zones": ["1"], "weight": 0.1}, {"nodes": ["c"]}]
    workloads = {
        "w": ANY | {"replicas": 3, "value": 0.7, "requests": {"cpu": 1}, "prefer": prefer},
        "d": {"replicas": "every", "requests": {"cpu": 0.5}},
    }
    fleet = fleet_of(machines, workloads, policy={"goals": ["machines"]})
    values = measure_goals(fleet, plan_of({"w": "abb", "d": "abc"}))
    assert [values.pop(goal) for goal in ("risk", "overload", "traffic")] == [0, 0, 0]
    assert list(values.items()) == [
        ("machines", 2),
        ("moves", 0),
        ("preferences", Fraction(32, 10)),
        ("cost", Fraction(1, 10) + Fraction(100, 730)),
        ("replicas", Fraction(21, 10)),
        ("balance", Fraction(2, 3)),
    ]


def reserve(count, **zone):
    return {"instance_type": "t", "count": count, "price": 1} | zone


def spend(amount, provider="aws"):
    return {"provider": provider, "spend": amount, "discount": 0.5}


@pytest.mark.parametrize(
    ("commitments", "cost"),
    [
        ([], 114),
        ([reserve(1)], 1 + 4 + 2 + 100),
        ([reserve(1, zone="2")], 1 + 8 + 4 + 100),
        ([reserve(1), reserve(1, zone="1")], 2 + 2 + 100),
        ([reserve(2, zone="2"), reserve(1)], 3 + 4 + 100),
        ([reserve(5)], 5 + 100),
        ([reserve({"min": 1, "max": 3})], 1 + 4 + 2 + 100),
        ([spend(3)], 3 + 8 + 100),
        ([spend(3), spend(2)], 5 + 4 + 100),
        ([spend(50)], 50 + 100),
        ([spend(3, "gcp")], 3 + 114),
        ([spend(2), reserve(1)], 2 + 1 + 2 + 100),
    ],
)
def test_commitments_cover_the_dearest_first_and_never_spot(commitments, cost):
    kind = {"instance_type": "t", "provider": "aws", "zone": "1"}
    machines = {
        "a": kind | {"price": 4},
        "b": kind | {"price": 8},
        "c": kind | {"price": 2, "zone": "2"},
        "s": kind | {"price": 100, "market": "spot"},
        "gone": kind | {"price": 1000},
    }
    fleet = fleet_of(machines, "", commitments=commitments)
    assert measure_goals(fleet, plan_of({}, release=["gone"]))["cost"] == cost


@pytest.mark.parametrize(
    ("claims", "rules"),
    [
        ({"goals": {"cost": 0.136986, "replicas": 1}}, set()),
        ({"goals": {"cost": 0.137}}, {"goals"}),
        ({"goals": {"cost": float("nan")}}, {"goals"}),
        ({"goals": {"moves": 10**400}}, {"goals"}),
        ({"bounds": {"cost": 0.1, "replicas": 2, "machines": 1}}, set()),
        ({"bounds": {"cost": 0.1369864}}, set()),
        ({"bounds": {"cost": 0.137}}, {"bounds"}),
        ({"bounds": {"replicas": 0}}, {"bounds"}),
    ],
)
def test_reported_figures_are_true(claims, rules):
    assert broken(fleet_of({"a": {"price_per_month": 100}}, "w"), {"w": "a"}, **claims) == rules


ZONED = {"a": {"zone": "1"}, "b": {"zone": "2"}, "c": {"zone": "3"}, "d": {"zone": "4"}, "e": {"zone": "1"}}


@pytest.mark.parametrize(
    ("running", "least", "homes", "risk"),
    [("abcd", 4, "abce", 0), ("abcd", 4, "aabe", 1), ("abc", 3, "aaa", 3), ("abc", 1, "aaa", 0), ("ae", 2, "bb", 1)],
)
def test_risk_is_the_zones_and_machines_that_a_workload_gives_up(running, least, homes, risk):
    fleet = fleet_of(ZONED, {"w": ANY | {"replicas": {"min": least, "max": 4}, "running": running}})
    assert measure_goals(fleet, plan_of({"w": homes}))["risk"] == risk


def test_a_replica_with_requests_is_a_risk_when_new_to_an_unsized_machine():
    workloads = {"w": ANY | {"replicas": 3, "requests": {"cpu": 1}, "running": "a"}, "free": {}}
    assert measure_goals(fleet_of("a", workloads), plan_of({"w": "aaa", "free": "a"}))["risk"] == 2


def test_replacing_a_replica_that_is_down_is_neither_a_move_nor_a_risk():
    fleet = fleet_of(ZONED | {"b": {"zone": "2", "down": True}}, {"w": ANY | {"replicas": 2, "running": "ab"}})
    values = measure_goals(fleet, plan_of({"w": "aa"}))
    assert (values["moves"], values["risk"]) == (0, 0)


def test_moves_are_weighed_by_their_cost():
    fleet = fleet_of("abc", {"w": {"replicas": 2, "move_cost": 7, "running": "ab"}}, policy={"max_moves": 6})
    assert measure_goals(fleet, plan_of({"w": "ac"}))["moves"] == 7
    assert broken(fleet, {"w": "ac"}) == {"max_moves"}


def test_overload_is_in_vcpus_and_gibibytes_and_a_machines_own_limit_wins():
    size = {"allocatable": {"cpu": 4, "memory": "8G"}}
    machines = {"a": size | {"committed": {"cpu": 0.5}}, "b": size | {"soft_limit": {"memory": "1G"}}}
    workload = {"replicas": 2, "requests": {"cpu": 3, "memory": "5G"}}
    fleet = fleet_of(machines, {"w": workload}, policy={"soft_limit": {"cpu": 0.7, "memory": 0.5}})
    assert measure_goals(fleet, plan_of({"w": "ab"}))["overload"] == Fraction("0.7") + 1 + Fraction("0.2") + 4


@pytest.mark.parametrize(("over", "cache", "remote"), [("machine", "a", 30), ("zone", "a", 20), ("zone", "", 40)])
def test_traffic_is_what_is_not_local(over, cache, remote):
    workloads = {"web": {"replicas": 4}, "cache": {"replicas": {"min": 0, "max": 1}}}
    fleet = fleet_of(ZONED, workloads, traffic=[{"between": ["web", "cache"], "amount": 40, "over": over}])
    assert measure_goals(fleet, plan_of({"web": "abce", "cache": cache}))["traffic"] == remote


def test_machines_that_lack_a_flows_key_are_not_local():
    fleet = fleet_of("a", "vw", traffic=[{"between": ["v", "w"], "amount": 40, "over": "zone"}])
    assert measure_goals(fleet, plan_of({"v": "a", "w": "a"}))["traffic"] == 40


def test_a_soft_separation_costs_its_weight_for_each_crowded_replica_and_breaks_nothing():
    apart = {"workload": "w", "over": "zone", "soft": True, "weight": 3}
    fleet = fleet_of(ZONED, {"w": {"replicas": 3, "separate_from": [apart]}})
    assert measure_goals(fleet, plan_of({"w": "aeb"}))["preferences"] == 6
    assert broken(fleet, {"w": "aeb"}) == set()


@pytest.mark.parametrize(("value", "bound", "rules"), [(1, 1, set()), (5, 1, {"goals"}), (1, 1.5, {"bounds"})])
def test_a_rank_is_held_to_its_weighted_sum(value, bound, rules):
    rank = {"weights": {"machines": 3, "replicas": 2}, "value": value, "bound": bound}
    assert broken(fleet_of("a", "w"), {"w": "a"}, ranks=[rank]) == rules
