import json

import pytest

from fleetplan.explainer.amend import apply_remedy
from fleetplan.explainer.diagnosis import diagnose
from fleetplan.operations.plan.plan import plan
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan.solve.clock import Clock
from support.shorthand import fleet_of
from support.sized import asks, cpus

SPREAD = [{"over": "zone", "max_skew": 1}]
ZONES = {zone: cpus(4, zone=zone, count=60) for zone in "abc"}
# Enough workloads that the whole is past the exact model.
CROWD = {f"w{n}": asks(1, 3, spread=SPREAD) for n in range(150)}


def remedies(fleet):
    found = plan(fleet, time_limit=300)
    assert found.status == "infeasible" and found.conflict_minimal
    assert all(plan(apply_remedy(fleet, remedy), time_limit=120).succeeded for remedy in found.remedies)
    return [remedy.message for remedy in found.remedies]


def test_remedies_are_the_least_of_their_kind_and_least_intrusive_first():
    fleet = fleet_of({"a": cpus(4), "b": cpus(16, taints=["no-job"])}, {"web": asks(2, 7)})
    assert remedies(fleet) == [
        "let web tolerate the taint no-job",
        "add 3 machines like a (4 CPU)",
        "lower the replicas of web from 7 to 2",
        "lower the request of web from 2 CPU to 0.55 CPU",
    ]


@pytest.mark.parametrize(
    ("workloads", "rest", "first"),
    [
        (
            {"w": asks(4, 3)},
            {"policy": {"budget": 0.2}, "instance_types": [{"name": "t", "price": 0.15, **cpus(4)}]},
            "raise the budget from 0.2 to 0.3 an hour",
        ),
        (
            {"w": asks(4, 4)},
            {"instance_types": [{"name": "t", "price": 1, "max_count": 1, **cpus(4)}]},
            "raise max_count of t from 1 to 3",
        ),
        (
            {"w": asks(1, 3, category="c")},
            {"policy": {"caps": [{"category": "c", "max": 1}]}},
            "raise the cap on c from 1 to 3",
        ),
        ({"w": asks(3.6)}, {"policy": {"headroom": {"cpu": 0.2}}}, "lower the headroom of cpu from 0.2 to 0.1"),
        ({"w": asks(6)}, {}, "lower the request of w from 6 CPU to 4 CPU"),
        ({"w": {"constraints": "cpu=2 arch=arm64"}}, {}, "clear the constraint arch=arm64 for w"),
    ],
)
def test_the_first_remedy(workloads, rest, first):
    assert remedies(fleet_of({"a": cpus(4)}, workloads, **rest))[0] == first


def test_a_cap_on_moves_is_raised_to_what_it_takes():
    fleet = fleet_of(
        {"a": cpus(4, taints=["no-job"]), "b": cpus(4)}, {"w": asks(1, 3, running="aaa")}, policy={"max_moves": 1}
    )
    assert remedies(fleet)[0] == "raise max_moves from 1 to 3"


def test_separate_faults_are_mended_together():
    fleet = fleet_of({"a": cpus(4, taints=["no-job"])}, "uw")
    assert remedies(fleet) == ["let u tolerate the taint no-job; let w tolerate the taint no-job"]


def test_a_cause_points_at_the_layer_that_set_it(run):
    fleet = fleet_of({"a": cpus(4)}, {"w": {"service": "shop"}}, services={"shop": {"constraints": "cpu=8"}})
    result = run("plan", fleet, "--json")
    assert result.exit_code == 1
    assert {(each["file"], each["field"]) for each in result.answer["conflict"]} == {
        ("fleet.toml", "services.shop.constraints"),
        ("fleet.toml", "workloads.w.replicas"),
    }
    assert "fleet.toml: services.shop.constraints" in run("plan", fleet).stdout


def test_with_no_time_the_conflict_is_marked_and_has_no_remedy():
    found = diagnose(compile_fleet(fleet_of("ab", {"u": {"replicas": 2}, "w": {"separate_from": ["u"]}})), Clock(0))
    assert "separate_from" in {cause.rule for cause in found.conflict} and not found.minimal and not found.remedies


def test_counting_finds_the_zone_that_spreads_overfill():
    problem = compile_fleet(fleet_of(ZONES, CROWD | {"late": asks(1, 104, required={"zones": ["b"]})}))
    assert find_shortage(problem).message.startswith("zone b is 14 CPU short")
    found = diagnose(problem, Clock(300, repeatable=True))
    assert found.conflict[0].rule == "capacity" and not found.minimal and len(found.conflict) == 4
    assert found.remedies[0].message.startswith("add 4 machines like b-1")


def test_counting_is_silent_when_the_zone_is_just_full():
    assert (
        find_shortage(compile_fleet(fleet_of(ZONES, CROWD | {"late": asks(1, 90, required={"zones": ["b"]})}))) is None
    )


def test_a_small_fault_in_a_large_fleet_is_proved_without_its_bystanders():
    apart = {
        name: {"required": {"nodes": ["a-1", "a-2"]}, "separate_from": list("xyz"[:at])}
        for at, name in enumerate("xyz")
    }
    found = diagnose(compile_fleet(fleet_of(ZONES, CROWD | apart)), Clock(300, repeatable=True), proved=False)
    assert found.minimal and {cause.workload for cause in found.conflict} == set("xyz")


def test_a_feasible_fleet_gets_no_diagnosis():
    assert diagnose(compile_fleet(fleet_of(ZONES, CROWD)), Clock(300, repeatable=True), proved=False) is None


def test_a_joined_remedy_leaves_out_what_a_later_part_makes_needless():
    machines = {"a": {"zone": "a"}, "b": {"zone": "b"}, "c": {"zone": "b"}}
    workloads = {"web": {"replicas": 2}, "raft": {"replicas": 2, "quorum": True}, "db": {"required": {"nodes": ["a"]}}}
    workloads["gpu"] = {"required": {"regions": ["nowhere"]}}
    (remedy,) = remedies(fleet_of(machines, workloads, policy={"survive": "zone"}))
    assert sorted(remedy.split("; ")) == ["drop required.regions from gpu", "give up surviving the loss of a zone"]


@pytest.mark.parametrize(
    ("workload", "policy", "words"),
    [
        ({"spread": [{"over": "rack", "max_skew": 1}]}, {}, "and no machine open to it has a rack"),
        ({"requests": {"gpu": 1}}, {}, "no machine open to them has any gpu"),
        ({"replicas": 2, "quorum": True}, {"survive": "machine"}, "which takes at least 3 replicas"),
    ],
)
def test_a_cause_says_when_there_is_none_of_something(workload, policy, words):
    found = plan(fleet_of("abc", {"w": workload}, policy=policy), time_limit=120)
    assert any(cause.message.endswith(words) for cause in found.conflict)


def test_every_cause_has_a_workload_in_json():
    found = plan(fleet_of({"a": cpus(1)}, {"w": asks(2)}), time_limit=120)
    causes = json.loads(found.to_json())["conflict"]
    assert {cause["rule"]: cause["workload"] for cause in causes} == {"capacity": None, "replicas": "w"}
