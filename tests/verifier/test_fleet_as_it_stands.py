"""Architectures, pools, quotas, transient resources, gangs, jobs and partial plans."""

import pytest

from fleetplan.verifier import broken_rules, standing_faults
from support.shorthand import broken, fleet_of, plan_of

ANY = {"max_per_machine": "any"}
MIXED = {"x": {"arch": "amd64", "zone": "1"}, "r": {"arch": "arm64", "zone": "2"}, "n": {}}
FOUR = {"allocatable": {"cpu": 4}, "price": 1}


@pytest.mark.parametrize(
    ("workload", "home", "rules"),
    [
        ({"running": "x"}, "r", {"arch"}),
        ({"running": "x"}, "n", set()),
        ({"running": "x", "multi_arch": True}, "r", set()),
        ({}, "r", set()),
        ({"running": "x", "required": {"zones": ["2"]}}, "r", set()),
        ({"running": "x", "constraints": "arch=arm64"}, "r", set()),
    ],
)
def test_a_workload_keeps_to_its_architectures(workload, home, rules):
    assert broken(fleet_of(MIXED, {"w": workload}), {"w": home}) == rules


@pytest.mark.parametrize(("policy", "rules"), [({}, {"arch"}), ({"multi_arch": True}, set())])
def test_with_no_machines_a_workload_is_for_amd64(policy, rules):
    types = [{"name": arch, "arch": arch, **FOUR} for arch in ("amd64", "arm64")]
    fleet = fleet_of({}, "w", instance_types=types, policy=policy)
    assert broken(fleet, {"w": "n"}, buy=[{"name": "n", "instance_type": "arm64"}]) == rules


@pytest.mark.parametrize(("role", "rules"), [({}, {"release"}), ({"sovereign_role": "non-voter"}, set())])
def test_a_voter_is_never_released(role, rules):
    fleet = fleet_of({"a": FOUR | {"sovereign_group": "prod"} | role}, {})
    assert broken(fleet, {}, release=["a"]) == rules


def test_a_machine_that_is_down_takes_nothing_and_runs_no_daemon():
    fleet = fleet_of({"a": {"down": True}, "b": {}}, {"w": {"running": "a"}, "d": {"replicas": "every"}})
    assert broken(fleet, {"w": "a", "d": "b"}) == {"down"}
    assert broken(fleet, {"w": "b", "d": "b"}, "-w@a +w@b") == set()


def test_a_rule_for_starts_only_lets_a_replica_stay():
    fleet = fleet_of(
        MIXED, {"w": ANY | {"replicas": 2, "running": "n", "required": {"zones": ["1"], "starts_only": True}}}
    )
    assert broken(fleet, {"w": "nx"}) == set()
    assert broken(fleet, {"w": "nn"}) == {"zones"}


@pytest.mark.parametrize(("cores", "rules"), [({"cores": 2}, {"capacity"}), ({"cores": 3}, set()), ({}, set())])
def test_dedicated_cores_are_counted(cores, rules):
    fleet = fleet_of({"a": {"allocatable": {"cpu": 8} | cores}}, {"w": {"requests": {"cores": 3}}})
    assert broken(fleet, {"w": "a"}) == rules


@pytest.mark.parametrize(
    ("pool", "plan", "rules"),
    [
        ({"min": 1}, {"release": ["a"]}, {"pools"}),
        ({"max": 1}, {"buy": [{"name": "n", "instance_type": "t", "pool": "p"}]}, {"pools"}),
        ({"limits": {"cpu": 7}}, {"buy": [{"name": "n", "instance_type": "t", "pool": "p"}]}, {"pools"}),
        ({"max": 2, "limits": {"cpu": 8}}, {"buy": [{"name": "n", "instance_type": "t", "pool": "p"}]}, set()),
        ({}, {"buy": [{"name": "n", "instance_type": "t"}]}, {"buy"}),
        ({"types": ["u*"]}, {"buy": [{"name": "n", "instance_type": "t", "pool": "p"}]}, {"buy"}),
    ],
)
def test_pools_bind_purchases_and_sizes(pool, plan, rules):
    fleet = fleet_of(
        {"a": FOUR | {"pool": "p"}}, {}, pools=[{"name": "p", **pool}], instance_types=[{"name": "t", **FOUR}]
    )
    assert broken(fleet, {}, **plan) == rules


def test_a_quota_holds_throughout():
    quota = {"selector": {"labels": {"team": "data"}}, "requests": {"cpu": 2}}
    workload = {"labels": {"team": "data"}, "requests": {"cpu": 2}, "running": "a", "rollout": {"max_unavailable": 1}}
    fleet = fleet_of({"a": FOUR, "b": FOUR}, {"w": workload}, policy={"quotas": [quota]})
    assert broken(fleet, {"w": "b"}, "+w@b | -w@a") == {"quotas"}
    assert broken(fleet, {"w": "b"}, "-w@a | +w@b") == set()


@pytest.mark.parametrize(("transient", "rules"), [([], set()), (["cpu"], {"transient", "capacity"})])
def test_a_replica_that_leaves_keeps_its_transient_resources(transient, rules):
    workloads = {"w": {"requests": {"cpu": 3}, "running": "a"}, "v": {"requests": {"cpu": 3}}}
    fleet = fleet_of({"a": FOUR, "b": FOUR}, workloads, policy={"transient": transient})
    assert broken(fleet, {"w": "b", "v": "a"}, "+w@b | -w@a | +v@a") == rules


@pytest.mark.parametrize(("homes", "rules"), [("xx", set()), ("xr", {"colocate_with"}), ("nn", {"colocate_with"})])
def test_a_gang_ends_in_one_domain(homes, rules):
    gang = ANY | {"replicas": 2, "colocate_with": [{"workload": "w", "over": "zone"}]}
    assert broken(fleet_of(MIXED, {"w": gang}), {"w": homes}) == rules


def _troubled():
    workloads = {
        "w": {"requests": {"cpu": 1}, "running": "a"},
        "giant": {"requests": {"cpu": 64}},
        "fat": {"requests": {"cpu": 5}, "running": "b"},
    }
    return fleet_of(dict.fromkeys("abcd", FOUR), workloads)


@pytest.mark.parametrize(
    ("home", "release", "rules"),
    [("c", "a", set()), ("b", "a", {"capacity"}), ("c", "ad", {"release"}), ("a", "", {"drain"})],
)
def test_a_job_may_leave_what_was_broken_but_makes_nothing_worse(home, release, rules):
    job = {"kind": "drain", "machines": ["a"]}
    assert broken(_troubled(), {"w": home, "fat": "b"}, release=list(release), job=job) == rules


def test_the_faults_that_stand_are_named():
    assert {(cause.rule, cause.workload) for cause in standing_faults(_troubled())} == {
        ("replicas", "giant"),
        ("capacity", None),
    }
    assert broken(_troubled(), {"w": "c", "fat": "b"}) == {"replicas", "capacity"}


def test_a_job_may_leave_an_outdated_replica_at_its_old_size():
    old = {"requests": {"cpu": 1}, "running": "b", "outdated": [{"machine": "b", "requests": {"cpu": 3}}]}
    fleet = fleet_of(dict.fromkeys("abc", FOUR), {"w": {"requests": {"cpu": 2}, "running": "a"}, "old": old})
    job = {"kind": "drain", "machines": ["a"]}
    assert broken(fleet, {"w": "c", "old": "b"}, "+w@c | -w@a", job=job) == set()
    assert broken(fleet, {"w": "b", "old": "b"}, "+w@b | -w@a", job=job) == {"capacity"}
    assert broken(fleet, {"w": "c", "old": "b"}, "+w@c | -w@a") == {"waves"}


@pytest.mark.parametrize(("plan", "rules"), [({"release": ["c"]}, set()), ({}, {"spread"})])
def test_a_released_machine_is_no_domain(plan, rules):
    spread = ANY | {"replicas": 4, "spread": [{"over": "machine", "max_skew": 1}]}
    fleet = fleet_of(dict.fromkeys("abc", FOUR), {"w": spread})
    assert broken(fleet, {"w": "aabb"}, **plan) == rules


@pytest.mark.parametrize(("count_tainted", "rules"), [(False, set()), (True, {"spread"})])
def test_a_drained_machine_is_tainted(count_tainted, rules):
    spread = {"over": "machine", "max_skew": 1, "count_tainted": count_tainted}
    fleet = fleet_of("abc", {"w": ANY | {"replicas": 3, "running": "abc", "spread": [spread]}})
    assert broken(fleet, {"w": "aab"}, job={"kind": "drain", "machines": ["c"]}) == rules


def test_a_partial_plan_is_held_to_every_other_rule_and_never_passes_for_whole():
    fleet = fleet_of({"a": FOUR}, {"w": ANY | {"replicas": 3, "requests": {"cpu": 3}}})
    assert broken(fleet, {"w": "a"}, status="partial", left_out={"w": 2}) == {"replicas"}
    assert not broken_rules(fleet, plan_of({"w": "a"}, status="partial", left_out={"w": 2}))
    crowded = plan_of({"w": "aa"}, status="partial", left_out={"w": 1})
    assert [violation.rule for violation in broken_rules(fleet, crowded)] == ["capacity"]
    assert broken_rules(fleet, plan_of({"w": "a"}, status="partial", left_out={"w": 1}))


@pytest.mark.parametrize(
    ("asks", "policy", "rule"),
    [({"spread": [{"over": "machine", "min_domains": 2}]}, {}, "spread"), ({}, {"survive": "machine"}, "survive")],
)
def test_only_a_workload_that_is_really_left_out_is_excused(asks, policy, rule):
    fleet = fleet_of("ab", {"w": ANY | {"replicas": 3} | asks}, policy=policy)
    assert not broken_rules(fleet, plan_of({}, status="partial", left_out={"w": 3}))
    overstated = plan_of({"w": "aa"}, status="partial", left_out={"w": 3})
    assert {violation.rule for violation in broken_rules(fleet, overstated)} == {rule}
