"""Waves and losses, when some replicas are not up or are of an older version."""

import pytest

from fleetplan.verifier import verify
from support.shorthand import broken, fleet_of, plan_of

NO_SURGE = {"rollout": {"max_surge": 0, "max_unavailable": 2}}
SICK = {"replicas": 3, "running": "abc", "unready": ["c"]}
ZONED = {"a": {"zone": "1"}, "b": {"zone": "2"}, "c": {"zone": "3"}, "d": {"zone": "1"}}


@pytest.mark.parametrize("budget", [{"min_available": 2}, {"max_unavailable": 1}])
def test_an_unready_replica_has_spent_the_budget_and_may_itself_stop(budget):
    fleet = fleet_of("abcd", {"w": SICK | NO_SURGE}, disruption_budgets=[{"workloads": ["w"], **budget}])
    assert broken(fleet, {"w": "dbc"}, "-w@a | +w@d") == {"disruption_budgets"}
    assert broken(fleet, {"w": "abd"}, "-w@c | +w@d") == set()


def test_moving_an_unready_replica_does_not_heal_it():
    fleet = fleet_of("abcde", {"w": SICK | NO_SURGE}, disruption_budgets=[{"workloads": ["w"], "min_available": 2}])
    assert broken(fleet, {"w": "bde"}, "-w@c | +w@d | -w@a | +w@e") == {"disruption_budgets"}


def test_a_quorum_counts_the_replicas_that_are_up():
    fleet = fleet_of("abcd", {"w": SICK | NO_SURGE | {"quorum": True}})
    assert broken(fleet, {"w": "dbc"}, "-w@a | +w@d") == {"quorum"}


def test_a_surge_lets_a_workload_move_that_is_already_short():
    fleet = fleet_of("abcd", {"w": SICK})
    assert broken(fleet, {"w": "dbc"}, "+w@d | -w@a") == set()
    assert broken(fleet, {"w": "dbc"}, "-w@a | +w@d") == {"max_unavailable"}


@pytest.mark.parametrize(("waves", "rules"), [("-w@a | -a | +w@b", set()), ("-w@a | +w@b | -a", {"max_surge"})])
def test_with_no_surge_a_replacement_waits_for_the_dead_machine_to_go(waves, rules):
    fleet = fleet_of({"a": {"down": True, "price": 1}, "b": {}}, {"w": {"running": "a", "archetype": "appliance"}})
    assert broken(fleet, {"w": "b"}, waves, release=["a"]) == rules


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ({"host_ports": ["tcp/80"]}, {"host_ports": ["tcp/80"]}, "host_ports"),
        ({"labels": {"loud": "y"}}, {"separate_from": [{"selector": {"labels": {"loud": "y"}}}]}, "separate_from"),
        ({"separate_from": ["v", "gone"]}, {}, "separate_from"),
        ({"category": "build"}, {"category": "build"}, "caps"),
    ],
)
def test_an_old_replica_holds_what_it_was_started_with(old, new, rule):
    workload = {"running": "a", "outdated": [{"machine": "a", **old}], **NO_SURGE}
    fleet = fleet_of("a", {"w": workload, "v": new}, policy={"caps": [{"category": "build", "max": 1}]})
    assert broken(fleet, {"w": "a", "v": "a"}, "+v@a | ~w@a | +w@a") == {rule}
    assert broken(fleet, {"w": "a", "v": "a"}, "~w@a | +w@a +v@a") == set()


@pytest.mark.parametrize(("waves", "rules"), [("+w@a +w@b +w@c | +w@d", set()), ("+w@a +w@d | +w@b +w@c", {"spread"})])
def test_a_skew_is_checked_at_each_start(waves, rules):
    fleet = fleet_of(ZONED, {"w": {"replicas": 4, "spread": [{"over": "zone", "max_skew_at_start": 1}]}})
    assert broken(fleet, {"w": "abcd"}, waves) == rules


@pytest.mark.parametrize(("rounds", "rules"), [(["a", "b"], set()), (["ab"], {"max_unavailable"}), (["a"], {"waves"})])
def test_maintenance_takes_replicas_down_within_their_pace(rounds, rules):
    fleet = fleet_of("ab", {"w": {"replicas": 2, "running": "ab", "rollout": {"max_unavailable": 1}}})
    waves = [[{"action": "maintain", "machine": name} for name in names] for names in rounds]
    plan = plan_of({"w": "ab"}, job={"kind": "maintain", "machines": ["a", "b"]}).replace(waves=waves)
    assert {violation.rule for violation in verify(fleet, plan)} == rules


@pytest.mark.parametrize(
    ("voters", "rules"), [("abc", set()), ("abd", {"survive"}), ("abcd", {"survive"}), ("ad", set())]
)
def test_three_or_more_voters_are_a_quorum(voters, rules):
    machines = {name: fields | ({"sovereign_group": "g"} if name in voters else {}) for name, fields in ZONED.items()}
    assert broken(fleet_of(machines, {}, policy={"survive": "zone"}), {}) == rules


@pytest.mark.parametrize(
    ("homes", "quorum", "rules"),
    [
        ("abc", True, set()),
        ("abd", True, {"survive"}),
        ("ab", True, {"survive"}),
        ("abd", False, set()),
        ("ad", False, {"survive"}),
    ],
)
def test_a_set_of_zonal_members_survives_as_one(homes, quorum, rules):
    members = {f"m{home}": {"required": {"zones": [ZONED[home]["zone"]]}} for home in homes}
    group = {"name": "zk", "workloads": list(members), "quorum": quorum}
    fleet = fleet_of(ZONED, members, sets=[group], policy={"survive": "zone"})
    assert broken(fleet, {f"m{home}": home for home in homes}) == rules


@pytest.mark.parametrize(("spare", "rules"), [({}, {"survive"}), ({"keep": True}, set())])
def test_a_spot_machine_that_could_be_released_is_no_spare(spare, rules):
    machines = {"a": {}, "b": {"market": "spot", "price": 1} | spare}
    fleet = fleet_of(machines, {"w": {"spot": True}}, policy={"survive": "machine"})
    assert broken(fleet, {"w": "a"}, fallbacks={"a": {"w": ["b"]}}) == rules


def test_each_of_several_keys_binds_the_machines_that_have_it():
    fleet = fleet_of({"a": {"labels": {"rack": "r"}}, "b": {}}, "w", policy={"survive": ["machine", "rack"]})
    assert broken(fleet, {"w": "a"}, fallbacks={"machine=a": {"w": ["b"]}}) == {"survive"}
    assert broken(fleet, {"w": "a"}, fallbacks={"machine=a": {"w": ["b"]}, "rack=r": {"w": ["b"]}}) == set()


@pytest.mark.parametrize(("count_tainted", "rules"), [(False, set()), (True, {"survive"})])
def test_a_dead_zone_that_still_counts_bars_replacements(count_tainted, rules):
    spread = {"over": "zone", "max_skew_at_start": 1, "count_tainted": count_tainted}
    workload = {"replicas": 2, "max_per_machine": "any", "spread": [spread]}
    fleet = fleet_of({name: ZONED[name] for name in "ab"}, {"w": workload}, policy={"survive": "zone"})
    assert broken(fleet, {"w": "ab"}, fallbacks={"1": {"w": ["b"]}, "2": {"w": ["a"]}}) == rules


def test_a_job_need_not_survive_what_it_lists_as_standing():
    fleet = fleet_of("a", "w", policy={"survive": "machine"})
    standing = [{"rule": "survive", "workload": "w", "message": "no spare"}]
    assert broken(fleet, {"w": "a"}, job={"kind": "migrate"}, standing=standing) == set()
    assert broken(fleet, {"w": "a"}, job={"kind": "migrate"}) == {"survive"}
    assert broken(fleet, {"w": "a"}, standing=standing) == {"survive"}
