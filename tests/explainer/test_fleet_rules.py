"""Pools, quotas, architectures, gangs, transient resources and machines that are down: each "no" names its rule."""

import json

import pytest

from fleetplan import apply, apply_remedy, explain, explain_plan, load, plan, verify
from support.shorthand import fleet_of
from support.sized import asks, cpus

SMALL, LARGE = ({"name": name, "price": cpu, **cpus(cpu)} for name, cpu in (("small", 2), ("large", 8)))
TEAM = {"labels": {"team": "data"}}
RACKS = {name: cpus(2, labels={"rack": name}) for name in "ab"}
GANG = [{"workload": "w", "over": "rack"}]


def pooled(workload, machines="", policy=None, **sizes):
    pools = [{"name": "p", "types": ["small"], **sizes}]
    return fleet_of(machines, {"w": workload}, instance_types=[SMALL, LARGE], pools=pools, policy=policy or {})


REFUSALS = {
    "a pool's max": (pooled(asks(2, 3), max=1), "pools", "raise max of the pool p from 1 to 3"),
    "a pool's limits": (
        pooled(asks(2, 3), limits={"cpu": 5}),
        "pools",
        "raise the limit of the pool p from 5 CPU to 6 CPU",
    ),
    "a pool's min": (pooled(asks(1), policy={"budget": 5}, min=4), "pools", "lower min of the pool p from 4 to 2"),
    "a pool's types": (pooled(asks(6)), "capacity", "let the pool p buy machines of any instance type"),
    "a quota": (
        fleet_of(
            {"a": cpus(8)},
            {"w": asks(2, 3, **TEAM)},
            policy={"quotas": [{"name": "data", "selector": TEAM, "requests": {"cpu": 5}}]},
        ),
        "quotas",
        "raise what may be requested under the quota data from 5 CPU to 6 CPU",
    ),
    "an architecture": (
        fleet_of({"a": cpus(2, arch="amd64"), "b": cpus(2, arch="arm64")}, {"w": asks(2, 2, running="a")}),
        "arch",
        "let w run on any architecture, if it is built for them",
    ),
    "a machine that is down": (
        fleet_of({"a": cpus(2), "b": cpus(2, down=True)}, {"w": asks(2, 2, running="ab")}),
        "down",
        "bring b back up",
    ),
    "a gang": (fleet_of(RACKS, {"w": asks(2, 2, colocate_with=GANG)}), "colocate_with", "drop colocate_with[0] from w"),
    "a transient resource": (
        fleet_of(
            {"a": cpus(3), "b": cpus(2)},
            {"v": asks(2, running="a", required={"nodes": ["b"]}), "w": asks(3)},
            policy={"transient": ["cpu"]},
        ),
        "transient",
        "let a replica that leaves give up its cpu at once, by taking it out of transient",
    ),
}


@pytest.mark.parametrize(("fleet", "rule", "remedy"), REFUSALS.values(), ids=REFUSALS)
def test_the_conflict_names_the_rule_and_every_remedy_is_true(fleet, rule, remedy):
    refused = plan(fleet, time_limit=30)
    assert refused.status == "infeasible"
    assert rule in {cause.rule for cause in refused.conflict}
    assert remedy in [each.message for each in refused.remedies]
    for each in refused.remedies:
        assert plan(apply_remedy(fleet, each), time_limit=30).succeeded, each.message


def test_a_remedy_is_not_undone_by_the_fleets_own_edits():
    edits = [{"change_workloads": {"name": "w", "set": {"replicas": 3}}}]
    fleet = fleet_of({"a": cpus(2)}, {"w": asks(1)}, edits=edits)
    (remedy,) = (each for each in plan(fleet).remedies if each.kind == "lower_count")
    assert len(plan(apply_remedy(fleet, remedy)).placement["w"]) == 2


def test_a_pin_says_what_holds_it():
    stuck = asks(1, running="a", movable=False, pinned_by="it has local data", required={"nodes": ["b"]})
    refused = plan(fleet_of({"a": cpus(1), "b": cpus(1)}, {"w": stuck}))
    assert "it has local data" in next(cause.message for cause in refused.conflict if cause.rule == "movable")


def test_a_conflict_names_the_machines_that_the_state_released(tmp_path):
    path = tmp_path / "fleet.json"

    def declare(replicas):
        workloads = [{"name": "w", **asks(2, replicas, running=["m-1"])}]
        path.write_text(json.dumps({"machines": [{"name": "m", **cpus(2, count=2, price=1)}], "workloads": workloads}))
        return load(path)

    apply(path, plan(declare(1)))
    last = plan(declare(2)).conflict[-1]
    assert last.rule == "released" and "m-2" in last.message


def test_a_move_is_weighed_by_its_whole_rank():
    machines = {"a": cpus(2, price=1), "b": cpus(2, price=1)}
    workloads = {"v": asks(1, running="a", movable=False), "w": asks(1, running="b")}
    fleet = fleet_of(machines, workloads)
    (_, kept) = explain_plan(fleet, plan(fleet, goals=[{"cost": 2, "moves": 5}])).kept
    assert kept.reason == "releasing it would take the goal 2*cost+5*moves from 4 to 7"


def reasons(fleet, workload="w"):
    found = explain(fleet, workload)
    places = found.machines | found.offers
    return {name: [(each.rule, each.reason, each.retry) for each in places[name]] for name in places}


def test_an_offer_is_named_with_its_pool_and_blocked_by_its_size():
    fleet = pooled(asks(2, running="a"), {"a": cpus(2, pool="p")}, max=1)
    reason = "the pool p may have at most 1 machine; it has 1"
    assert reasons(fleet)["new small (pool p)"] == [("pools", reason, "never")]


def test_a_quota_is_told_in_its_resource():
    policy = {"quotas": [{"name": "data", "requests": {"cpu": 3}}]}
    reason = "the fleet may hold at most 3 CPU under the quota data; it holds 2 CPU (w)"
    fleet = fleet_of({"a": cpus(8)}, {"w": asks(2, running="a")}, policy=policy)
    assert reasons(fleet) == {"a": [("quotas", reason, "on-change")]}


def test_a_gang_is_told_where_it_runs():
    found = reasons(fleet_of(RACKS, {"w": asks(1, running="a", colocate_with=GANG)}))
    reason = "all its replicas must share one rack, and it runs in rack a"
    assert found == {"a": [], "b": [("colocate_with", reason, "on-change")]}


def test_a_start_is_judged_against_the_emptiest_other_domain():
    spread = [{"over": "rack", "max_skew_at_start": 1}]
    found = reasons(fleet_of(RACKS, {"w": asks(1, 2, running="a", spread=spread)}))
    assert [rule for rule, _, _ in found["a"]] == ["spread"] and not found["b"]


def test_of_equal_separations_the_one_in_the_way_is_named():
    shuns = {"separate_from": [{"selector": TEAM}]}
    fleet = fleet_of("ab", {"u": shuns | {"running": "a"}, "v": shuns | {"running": "b"}, "w": TEAM})
    assert {name: each.held_by for name, (each,) in explain(fleet, "w").machines.items()} == {"a": ("u",), "b": ("v",)}


def test_a_plan_says_why_voters_and_a_pools_minimum_stay_and_a_replica_is_replaced():
    machines = {
        "a": cpus(2, price=1, sovereign_group="prod"),
        "b": cpus(2, price=1, pool="p"),
        "c": cpus(2, price=1, down=True),
    }
    workload = asks(1, running="c", required={"nodes": ["a", "c"]})
    fleet = fleet_of(machines, {"w": workload}, pools=[{"name": "p", "min": 1}])
    found = plan(fleet)
    assert (found.release, found.goals["moves"], verify(fleet, found)) == (("c",), 0, [])
    why = explain_plan(fleet, found)
    assert [(each.machine, each.to, each.cause) for each in why.moved] == [("c", "a", "down")]
    assert [(each.machine, each.cause) for each in why.kept] == [("a", "voter"), ("b", "rule")]
    assert "the pool p needs at least 1 machine" in explain_plan(fleet, found, machine="b").kept[0].reason
