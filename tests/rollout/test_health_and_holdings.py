"""Waves under health, old versions, quotas, transient resources and skews. The verifier judges each."""

import pytest

import fleetplan
from fleetplan.rollout.order import order
from rollout.test_ordering import cpu, ordered, size, spelled
from support.ailing import ailing_fleet, some_end_state
from support.shorthand import fleet_of

STOP_FIRST = {"rollout": {"max_surge": 0, "max_unavailable": 1}}
EITHER = {"rollout": {"max_surge": 1, "max_unavailable": 1}}
DOWN = {"down": True, "price": 1}


def planned(fleet):
    return fleetplan.plan(fleet, workers=1, time_limit=120)


def test_an_unready_replica_stops_at_once_and_spends_the_pace():
    fleet = fleet_of("abcd", {"w": {"replicas": 3, "running": "abc", "unready": ["c"], **STOP_FIRST}})
    assert spelled(ordered(fleet, {"w": "abd"})) == "-w@c | +w@d"
    assert ordered(fleet, {"w": "dbc"}) is None


def test_no_number_of_moves_heals_it():
    db = {"replicas": 3, "running": "abc", "unready": ["c"], "max_per_machine": "any", **STOP_FIRST}
    found = fleetplan.drain(fleet_of("abcd", {"db": db}), "a", workers=1)
    assert found.status == "blocked" and "1 replica of it not up" in str(found.conflict)


def test_a_shrinking_workload_drops_its_unready_replica():
    for unready in "abc":
        found = planned(fleet_of("abc", {"w": {"replicas": 2, "running": "abc", "unready": [unready]}}))
        assert spelled(found) == f"-w@{unready}"


def test_a_surge_makes_room_under_min_available():
    budget = [{"name": "guard", "workloads": ["w"], "min_available": 2}]
    workload = {"replicas": 2, "running": "ab"}
    assert (
        spelled(ordered(fleet_of("abc", {"w": workload | EITHER}, disruption_budgets=budget), {"w": "cb"}))
        == "+w@c | -w@a"
    )
    found = fleetplan.drain(fleet_of("abc", {"w": workload | STOP_FIRST}, disruption_budgets=budget), "a", workers=1)
    assert "the budget of guard needs 2 up" in str(found.conflict)
    assert any("lower min_available" in remedy.message for remedy in found.remedies)


@pytest.mark.parametrize(("pace", "waves"), [({}, "+w@b -w@a | -a"), (STOP_FIRST, "-w@a | -a | +w@b")])
def test_with_no_surge_a_replacement_waits_for_the_release_of_the_machine_that_is_down(pace, waves):
    found = ordered(fleet_of({"a": DOWN, "b": {}}, {"w": {"running": "a", **pace}}), {"w": "b"}, release=["a"])
    assert (spelled(found), found.downtime) == (waves, ())


def test_a_replica_that_is_down_is_replaced_before_a_healthy_one_goes():
    fleet = fleet_of({"a": DOWN, "b": {}, "c": {}, "d": {}}, {"w": {"replicas": 2, "running": "ab"}})
    waves = ordered(fleet, {"w": "cd"}).waves
    assert [(each.action, each.machine) for each in waves[-1]] == [("stop", "b")]


@pytest.mark.parametrize(
    ("workload", "placement"), [({"running": "a"}, "c"), ({"replicas": 2, "running": "ab", "kind": "Deployment"}, "cb")]
)
def test_a_last_replica_and_an_orchestrators_start_first(workload, placement):
    assert spelled(ordered(fleet_of("abc", {"w": workload | EITHER}), {"w": placement})) == "+w@c | -w@a"


def test_a_move_stops_first_where_it_must():
    apart = {"running": "a", "separate_from": [{"workload": "w", "over": "zone"}], **EITHER}
    assert spelled(ordered(fleet_of(zones("11"), {"w": apart}), {"w": "b"})) == "-w@a | +w@b"


@pytest.mark.parametrize(("old", "waves"), [(1, "+w@b | ~w@a"), (2, "~w@a | +w@b")])
def test_a_quota_counts_an_old_replica_at_its_old_size(old, waves):
    workload = {"running": "a", "outdated": [{"machine": "a", **cpu(old)}], **cpu(2), **EITHER}
    fleet = fleet_of(dict.fromkeys("ab", size(4)), {"w": workload}, policy={"quotas": [cpu(3)]})
    assert spelled(ordered(fleet, {"w": "b"})) == waves


def test_a_detour_does_not_take_transient_room_that_the_end_state_needs():
    def machine(cpus, slots):
        return {"allocatable": {"cpu": cpus, "slots": slots}}

    def fleet(slots):
        one = {"requests": {"cpu": 1, "slots": 1}}
        machines = {"a": machine(1, 2), "b": machine(1, 2), "s": machine(1, slots)}
        workloads = {"x": one | {"running": "a"}, "y": one | {"running": "b"}, "z": {"requests": {"slots": 1}}}
        return fleet_of(machines, workloads, policy={"transient": ["slots"]})

    assert len(ordered(fleet(2), {"x": "b", "y": "a", "z": "s"}).detours) == 1
    assert ordered(fleet(1), {"x": "b", "y": "a", "z": "s"}) is None


def zones(layout):
    return {name: {"zone": zone, "price": 1} for name, zone in zip("abcd", layout, strict=False)}


SKEWED = {"max_per_machine": "any", "spread": [{"over": "zone", "max_skew_at_start": 1}]}


def test_new_replicas_fill_the_domains_level_by_level():
    found = ordered(fleet_of(zones("12"), {"w": {"replicas": 4, **SKEWED}}), {"w": "aabb"})
    assert spelled(found) == "+w@a +w@b | +w@a +w@b"


def test_a_move_within_the_fullest_domain_goes_by_way_of_the_emptiest():
    found = ordered(fleet_of(zones("112"), {"w": {"replicas": 3, "running": "aac", **SKEWED}}), {"w": "abc"})
    assert spelled(found) == "+w@c | -w@a | +w@b | -w@c"


def test_an_empty_domain_is_released_before_the_starts_that_it_would_block():
    found = ordered(fleet_of(zones("12"), {"w": {"replicas": 2, "running": "a", **SKEWED}}), {"w": "aa"}, release=["b"])
    assert spelled(found) == "-b | +w@a"


@pytest.mark.parametrize("layout", ["1212", "1221"])
def test_moves_within_zones_empty_none_on_the_way(layout):
    machines = zones(layout)
    waves = ordered(fleet_of(machines, {"w": {"replicas": 2, "running": "ab"}}), {"w": "cd"}).waves
    visited = [machines[action.machine]["zone"] for (action,) in waves]
    assert visited[0] == visited[1] != visited[2] == visited[3]


def test_a_stop_names_an_old_replica_before_a_current_one():
    named = {"running": "aa", "replica_names": ["old", "new"], "outdated": [{"machine": "a"}], "max_per_machine": 2}
    found = ordered(fleet_of("ab", {"w": named | {"replicas": 2}}), {"w": "bb"})
    assert {each.replica: each.outdated for wave in found.waves for each in wave if each.action == "stop"} == {
        "old": True,
        "new": None,
    }


def test_random_changes_replay_cleanly(monkeypatch):
    monkeypatch.setattr("rollout.test_ordering.order", lambda *given, **named: order(*given, **named, thorough=False))
    reached = 0
    for seed in range(150):
        fleet = ailing_fleet(seed)
        if end := some_end_state(fleet, seed):
            reached += bool(ordered(fleet, end.placement, (None, 2, 1)[seed % 3], release=end.release))
    assert reached > 70
