"""A job works past each kind of fault that was there before, leaves it as it is, and lists it."""

import pytest

from fleetplan.operations.drain import drain
from fleetplan.operations.migrate import migrate
from fleetplan.verifier import verify
from support.random_fleets import random_fleet, random_trade_off_fleet
from support.shorthand import fleet_of

OPTIONS = {"workers": 1, "time_limit": 20}
SIZE = {"price": 1, "allocatable": {"cpu": 4}}
MACHINES = {name: SIZE | {"zone": zone} for name, zone in zip("abcd", "xxyy", strict=True)}
ANY = {"max_per_machine": "any"}


def changed(**machines):
    return {"machines": {name: fields | machines.get(name, {}) for name, fields in MACHINES.items()}}


# In each, `w` has one replica on d, which is drained.
FAULTS = {
    "missing": ("replicas", {"w": {"running": "d"}, "giant": {"requests": {"cpu": 64}}}, {}),
    "missing, with room": ("replicas", {"w": {"replicas": 3, "running": "d"}}, {}),
    "too many": ("replicas", {"w": {"running": "d"}, "v": {"running": "ab"}}, {}),
    "stray": ("zones", {"w": {"replicas": 2, "running": "ad", "required": {"zones": ["y"]}}}, {}),
    "down": ("down", {"w": {"replicas": 2, "running": "ad"}}, changed(a={"down": True})),
    "overfull": ("capacity", {"w": {"replicas": 3, "requests": {"cpu": 3}, "running": "aad"} | ANY}, {}),
    "headroom": (
        "capacity",
        {"w": {"requests": {"cpu": 1}, "running": "d"}, "v": {"requests": {"cpu": 4}, "running": "a"}},
        {"policy": {"headroom": {"cpu": 0.25}}},
    ),
    "stacked": ("max_per_machine", {"w": {"replicas": 3, "running": "aad"}}, {}),
    "too close": (
        "separate_from",
        {"w": {"replicas": 2, "running": "ad", "separate_from": ["v"]}, "v": {"running": "a"}},
        {},
    ),
    "port": ("host_ports", {"w": {"replicas": 3, "running": "aad", "host_ports": ["tcp/80"]} | ANY}, {}),
    "alone": (
        "colocate_with",
        {"w": {"replicas": 2, "running": "ad", "colocate_with": ["v"]}, "v": {"running": "c"}},
        {},
    ),
    "split gang": (
        "colocate_with",
        {"w": {"replicas": 2, "running": "ad", "colocate_with": [{"workload": "w", "over": "zone"}]}},
        {},
    ),
    "skewed": (
        "spread",
        {"w": {"replicas": 6, "running": "aaaaad", "spread": [{"over": "zone", "max_skew": 1}]} | ANY},
        {},
    ),
    "crowded zone": (
        "spread",
        {"w": {"replicas": 3, "running": "abd", "spread": [{"over": "zone", "max_per_domain": 1}]}},
        {},
    ),
    "no key": (
        "spread",
        {"w": {"replicas": 2, "running": "ad", "spread": [{"over": "rack", "max_skew": 1}]}},
        changed(c={"labels": {"rack": "r"}}, d={"labels": {"rack": "r"}}),
    ),
    "spot": (
        "spot",
        {"w": {"replicas": 3, "running": "abd", "spot": 0.34}},
        changed(a={"market": "spot"}, b={"market": "spot"}),
    ),
    "cap": (
        "caps",
        {"w": {"running": "d"}, "v": {"replicas": 2, "running": "ab", "category": "build"}},
        {"policy": {"caps": [{"category": "build", "max": 1}]}},
    ),
    "budget": ("budget", {"w": {"running": "d"}}, {"policy": {"budget": 1}}),
    "small pool": ("pools", {"w": {"running": "d"}}, changed(a={"pool": "p"}) | {"pools": [{"name": "p", "min": 3}]}),
    "large pool": ("pools", {"w": {"running": "d"}}, changed(a={"pool": "p"}) | {"pools": [{"name": "p", "max": 0}]}),
}


def actions(plan):
    return [(each.action, each.workload, each.machine) for wave in plan.waves for each in wave]


@pytest.mark.parametrize(("rule", "workloads", "rest"), FAULTS.values(), ids=FAULTS)
def test_a_drain_leaves_a_fault_as_it_stands(rule, workloads, rest):
    fleet = fleet_of(**{"machines": MACHINES, "workloads": workloads} | rest)
    found = drain(fleet, "d", **OPTIONS)
    (start, *others) = actions(found)
    assert (start[:2], others) == (("start", "w"), [("stop", "w", "d"), ("release", None, "d")])
    assert {cause.rule for cause in found.standing} == {rule}
    assert (found.status, verify(fleet, found)) == ("optimal", [])


def test_a_fault_does_not_spread_to_where_the_rule_holds():
    fleet = fleet_of("abc", {"w": {"replicas": 4, "running": "aacc"}})
    assert "max_per_machine" in {cause.rule for cause in drain(fleet, "c", **OPTIONS).conflict}


def test_a_job_adds_no_optional_replica_and_makes_no_commitment():
    fleet = fleet_of(
        {name: {"instance_type": "t"} for name in "abc"},
        {"w": {"replicas": {"min": 1, "max": 2}, "running": "a"}},
        instance_types=[{"name": "t", "provider": "aws", **SIZE}],
        commitments=[
            {"instance_type": "t", "count": {"min": 0, "max": 1}, "price": 0.1},
            {"provider": "aws", "spend": {"min": 0, "max": 5}, "discount": 0.5},
        ],
    )
    found = drain(fleet, "a", **OPTIONS)
    assert (len(found.placement["w"]), found.new_commitments, found.goals["cost"]) == (1, (), 2)


def test_a_replica_above_the_maximum_is_stopped_and_is_no_move():
    found = drain(fleet_of("abcd", {"w": {"running": "abc"}}), "a", **OPTIONS)
    assert (actions(found), found.goals["moves"]) == ([("stop", "w", "a")], 0)


def test_a_partner_that_does_not_run_starts_with_the_replica_that_needs_it():
    found = drain(fleet_of("ab", {"w": {"running": "a", "colocate_with": ["v"]}, "v": {}}), "a", **OPTIONS)
    assert found.placement == {"w": ("b",), "v": ("b",)}


def test_a_migration_releases_nothing_and_mends_nothing():
    machines = {"a": SIZE, "b": SIZE | {"sovereign_group": "prod"}, "c": SIZE}
    found = migrate(fleet_of(machines, {"w": {"running": "a"}, "v": {}}), "w", "prod", **OPTIONS)
    assert (found.placement, found.release) == ({"w": ("b",), "v": ()}, ())
    assert [cause.workload for cause in found.standing] == ["v"]


@pytest.mark.parametrize("seed", range(20))
def test_a_drain_of_a_random_fleet_passes_the_verifier(seed):
    fleet = random_trade_off_fleet(seed) if seed % 2 else random_fleet(seed, extensions=True)
    found = drain(fleet, "m0", **OPTIONS)
    assert verify(fleet, found) == [] if found.succeeded else found.conflict


def test_an_outdated_replica_stays_at_its_old_size():
    old = {"requests": {"cpu": 3}, "running": "b", "outdated": [{"machine": "b", "requests": {"cpu": 1}}]}
    found = drain(fleet_of({"a": SIZE, "b": SIZE}, {"w": {"requests": {"cpu": 2}, "running": "a"}, "v": old}), "a")
    assert actions(found) == [("start", "w", "b"), ("stop", "w", "a"), ("release", None, "a")]


def test_a_loss_that_is_not_survived_stands_and_one_that_is_must_remain_so():
    pinned = {"running": "a", "required": {"nodes": ["a"]}}
    workloads = {
        "db": pinned,
        "w": {"requests": {"cpu": 3}, "running": "d"},
        "v": {"requests": {"cpu": 3}, "running": "a"},
    }
    fleet = fleet_of(MACHINES, workloads, policy={"survive": "machine"})
    assert [(cause.rule, cause.workload) for cause in drain(fleet, "d", **OPTIONS).standing] == [("survive", "db")]
    assert "survive" in str(drain(fleet, ["c", "d"], **OPTIONS).conflict)
