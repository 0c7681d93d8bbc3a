"""A maintenance as a job and as a plan: its choice of machines, its cap, health, `survive` and replacement."""

from collections import Counter

import pytest

import fleetplan
from fleetplan.verifier import broken_rules
from support.ailing import ailing_fleet
from support.shorthand import fleet_of

POOL = {
    "pools": [{"name": "main", "max": 3}, {"name": "other"}],
    "instance_types": [{"name": "t", "price": 1, "zones": ["a", "b"], "allocatable": {"cpu": 4}}],
    "machines": [
        {"name": "n", "count": 2, "pool": "main", "zone": "a", "instance_type": "t"},
        {"name": "far", "pool": "main", "zone": "b", "instance_type": "t", "labels": {"os": "old"}},
        {"name": "idle", "pool": "other", "zone": "b", "instance_type": "t", "taints": ["no-job"]},
    ],
    "workloads": [
        {"name": "web", "replicas": 3, "requests": {"cpu": 3}, "running": ["n-1", "n-2", "far"]},
        {"name": "agent", "replicas": "every", "requests": {"cpu": 1}},
    ],
}


def maintained(fleet, *machines, **options):
    found = fleetplan.maintain(fleet, machines, time_limit=120, **options)
    assert found.plan is None or broken_rules(fleet, found.plan) == []
    return found


def sizes(found):
    return [len(each.machines) for each in found.rounds]


@pytest.mark.parametrize(
    ("options", "rounds"), [({}, [3, 3, 3, 1]), ({"max_down": 6}, [6, 4]), ({"max_down": "41%"}, [5, 5])]
)
def test_a_round_takes_a_quarter_unless_told_otherwise(options, rounds):
    found = maintained(fleet_of("abcdefghij", {}), **options)
    assert (found.status, sizes(found)) == ("optimal", rounds)


@pytest.mark.parametrize("given", ["0", "-1", "0%", "101%", "1.5", "half", ""])
def test_a_cap_that_makes_no_sense_is_refused(run, given):
    result = run("maintain", POOL, f"--max-down={given}")
    assert result.exit_code == 2 and "--max-down" in result.stderr


@pytest.mark.parametrize(
    ("words", "machines"),
    [
        (["--pool", "other"], ["idle"]),
        (["--zone", "b", "--pool", "main"], ["far"]),
        (["idle", "--label", "os=old"], ["far", "idle"]),
    ],
)
def test_machines_are_chosen_as_for_a_drain(run, words, machines):
    fleet = POOL | {"workloads": []}
    assert [
        name for each in run("maintain", fleet, *words, "--json").answer["rounds"] for name in each["machines"]
    ] == machines


def test_it_does_its_own_job_and_lists_what_was_broken():
    machines = {name: {"price": 1, "allocatable": {"cpu": 4}} for name in "abc"}
    workloads = {"w": {"running": "b", "outdated": [{"machine": "b"}]}, "giant": {"requests": {"cpu": 64}}}
    found = maintained(fleet_of(machines, workloads), "a")
    assert (found.status, found.plan.release, len(found.plan.waves)) == ("optimal", (), 1)
    assert [cause.workload for cause in found.standing] == ["giant"]


def test_an_unready_replica_has_spent_the_budget_and_goes_down_for_nothing():
    db = {"replicas": 3, "running": "abc", "unready": ["c"], "rollout": {"max_surge": 0, "max_unavailable": 2}}
    found = maintained(
        fleet_of("abc", {"db": db}, disruption_budgets=[{"name": "guard", "workloads": ["db"], "min_available": 2}])
    )
    assert (found.status, found.skipped, found.plan.status) == ("partial", ("a", "b"), "partial")
    assert "guard" in found.conflict[0].message


def test_a_group_with_a_voter_down_spares_no_other():
    found = maintained(fleet_of({name: {"sovereign_group": "g", "down": name == "c"} for name in "abc"}, {}))
    assert found.skipped == ("a", "b") and "with c down" in found.conflict[0].message


def test_replicas_end_in_as_many_zones_as_they_began():
    found = maintained(
        fleet_of(
            {"a": {"zone": "1"}, "b": {"zone": "2"}}, {"w": {"replicas": 2, "running": "ab", "max_per_machine": 2}}
        )
    )
    assert found.restore and sorted(found.plan.placement["w"]) == ["a", "b"]


def test_a_machine_is_skipped_if_its_moves_could_never_be_made_good():
    spread = {
        "replicas": 2,
        "running": "ab",
        "max_per_machine": 2,
        "spread": [{"over": "machine", "max_per_domain": 1}],
    }
    found = maintained(
        fleet_of({"a": {"taints": ["cordon"]}, "b": {}}, {"w": spread}, taints={"cordon": "repels-new"}), "a"
    )
    assert (found.status, [cause.rule for cause in found.conflict]) == ("blocked", ["spread"])


def test_a_time_with_no_replica_up_is_downtime():
    found = maintained(fleet_of("ab", {"db": {"archetype": "appliance", "running": "b"}}))
    (outage,) = found.plan.downtime
    assert [each.machine for each in found.plan.waves[outage.stops_in_wave - 1]] == ["b"]


@pytest.mark.parametrize(
    ("capacities", "demands", "holds"),
    [
        ((4, 4), (3,), False),
        ((4, 4, 4), (3,), True),
        ((4, 4, 4), (3, 3), False),
        ((3, 5, 3, 3), (3, 2), True),
        ((4, 2, 2), (3,), False),
    ],
)
def test_under_survive_it_agrees_with_drain(capacities, demands, holds):
    machines = {name: {"allocatable": {"cpu": cpu}} for name, cpu in zip("abcd", capacities, strict=False)}
    workloads = {
        f"w{home}": {"running": home, "requests": {"cpu": cpu}} for home, cpu in zip("ab", demands, strict=False)
    }
    fleet = fleet_of(machines, workloads, policy={"survive": "machine"})
    assert maintained(fleet, "a").succeeded == fleetplan.drain(fleet, "a", keep=True, workers=1).succeeded == holds


def test_the_schedule_is_saved_verified_and_applied_wave_by_wave_and_again_later(run):
    fleet = {"machines": [{"name": "n", "count": 2}], "workloads": [{"name": "agent", "replicas": "every"}]}
    for _ in range(3):
        assert run("maintain", fleet, "--out", "p.json").exit_code == 0
        for wave in (1, 2):
            assert run("verify", "fleet.json", "p.json").exit_code == 0
            assert f"maintain  n-{wave}" in run("show", "fleet.json", "p.json").stdout
            assert f"- [ ] Take `n-{wave}` down" in run("runbook", "fleet.json", "p.json").stdout
            assert run("apply", "fleet.json", "p.json", "--through-wave", wave).exit_code == 0


def test_a_schedule_that_skips_a_machine_is_applied_only_on_request(run):
    fleet = {
        "machines": [{"name": "n", "count": 2}],
        "workloads": [{"name": "w", "running": ["n-1"], "movable": False}],
    }
    assert run("maintain", fleet, "--out", "p.json").exit_code == 1
    assert [run("apply", "fleet.json", "p.json", *flag).exit_code for flag in ((), ("--allow-partial",))] == [1, 0]


def test_a_full_pool_at_its_limit_is_replaced_machine_by_machine():
    fleet = fleetplan.Fleet.model_validate(POOL)
    found = maintained(fleet, pools="main", replace=True)
    assert (found.status, [each.replaced_by for each in found.rounds]) == ("optimal", [("t-1",), ("t-2",), ("t-3",)])
    assert [wave[0].action for wave in found.plan.waves] == ["buy", "start", "stop", "release"] * 3
    after = [(each.name, each.zone, each.pool) for each in fleet.after(found.plan).machines]
    assert after == [("idle", "b", "other"), ("t-1", "a", "main"), ("t-2", "a", "main"), ("t-3", "b", "main")]


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (lambda fleet: fleet.change_machines(name="far", set={"keep": True}), "it has keep"),
        (lambda fleet: fleet.change_machines(name="far", set={"market": "spot"}), "no spot t is on offer in b"),
        (lambda fleet: fleet.change_instance_types(name="t", set={"max_count": 0}), "max_count"),
        (lambda fleet: fleet.change_workloads(name="web", set={"movable": False}), "web is not movable"),
    ],
)
def test_what_cannot_be_replaced_is_named(edit, says):
    found = maintained(edit(fleetplan.Fleet.model_validate(POOL)), "far", replace=True)
    assert found.status == "blocked" and says in found.conflict[0].message


def test_unready_replicas_are_replaced_each_in_its_own_round():
    fleet = fleetplan.Fleet.model_validate(POOL).change_workloads(name="web", set={"unready": ["n-2", "far"]})
    found = maintained(fleet, pools="main", replace=True)
    assert found.succeeded and fleet.after(found.plan).workloads[0].unready == ("t-2", "t-3")


def test_random_ailing_fleets_have_verified_schedules():
    statuses = Counter(maintained(ailing_fleet(seed), max_down=1 + seed % 2).status for seed in range(10))
    assert statuses["optimal"] and statuses["partial"]
