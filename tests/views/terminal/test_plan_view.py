import re

import pytest

from fleetplan.views.tables.changes import workload_changes
from fleetplan.views.terminal.plan import plan_view
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from support.views import as_text

MACHINES = [{"name": name, "allocatable": {"cpu": 8}, "gpus": {"count": 2}, "price": 1} for name in "abcd"]


def shown(workloads, plan, full=False, **fleet):
    fleet = Fleet.model_validate({"machines": MACHINES, "workloads": workloads} | fleet)
    text = as_text(plan_view(fleet, Plan.model_validate(plan), full=full))
    return [re.sub(" +", " ", row.strip()) for row in text.splitlines()]


def changes(workload, placed, **plan):
    rows = shown([{"name": "w", "max_per_machine": "any"} | workload], {"placement": {"w": placed}} | plan)
    return [row for row in rows if row[:2] in ("+ ", "- ", "~ ", "! ")]


@pytest.mark.parametrize(
    ("running", "placed", "expected"),
    [
        ("ab", "ba", []),
        ("", "aa", ["+ start w on a (x2)"]),
        ("ab", "ac", ["~ move w b -> c"]),
        ("a", "bc", ["+ start w on c", "~ move w a -> b"]),
        ("aab", "a", ["- stop w on a", "- stop w on b"]),
    ],
)
def test_starts_moves_and_stops(running, placed, expected):
    assert changes({"running": [*running]}, [*placed]) == expected


def test_a_change_of_device_is_a_move_only_if_the_old_device_was_known():
    workload = {"requests": {"gpu": 1}, "running": ["a"]}
    assert changes(workload, ["a"], gpu_devices={"w": [[1]]}) == []
    known = workload | {"running_devices": [[0]]}
    assert changes(known, ["a"], gpu_devices={"w": [[1]]}) == ["~ move w a (GPU 0) -> a (GPU 1)"]


def test_an_outdated_replica_is_replaced():
    workload = {"replicas": 3, "running": ["a", "b", "d"], "outdated": [{"machine": "a"}, {"machine": "b"}]}
    assert changes(workload, ["c", "b", "d"]) == ["! replace w on b", "! replace w a -> c"]


def test_daemons_are_no_changes():
    fleet = Fleet.model_validate({"machines": MACHINES, "workloads": [{"name": "agent", "replicas": "every"}]})
    assert workload_changes(fleet, Plan(placement={"agent": tuple("abc")}, release=("d",))) == []


def test_a_whole_plan():
    rows = shown(
        [{"name": "w", "running": ["a"]}],
        {
            "placement": {"w": ["small-1"]},
            "buy": [{"name": "small-1", "instance_type": "small", "zone": "z"}],
            "release": ["a"],
            "goals": {"cost": 3.5, "moves": 1},
            "goals_before": {"cost": 4, "moves": 0},
            "bounds": {"cost": 2.8, "moves": 1},
            "gaps": {"cost": 0.2, "moves": 0},
            "waves": [
                [{"action": "buy", "machine": "small-1"}],
                [{"action": "start", "workload": "w", "machine": "b"}],
            ],
            "detours": [{"workload": "w", "machine": "b"}],
        },
        instance_types=[{"name": "small", "zones": ["z"], "price": 0.5}],
    )
    assert {
        "+ buy small-1 small, z, 0.5 an hour",
        "- release a 1 an hour",
        "2. start w on b",
        "1 detour, not counted in moves: w through b",
        "cost an hour 4 3.5 2.8 20%",
        "moves - 1 1 proved",
    } <= set(rows)
    assert rows[-2:] == [
        "Plan: 1 to buy, 1 to move, 1 to release.",
        "Feasible: it keeps every rule; the gap to the proved bound on cost is 20%.",
    ]


def test_a_large_plan_is_summarised_unless_asked_for_in_full():
    workloads = [{"name": f"w{n}", "running": ["a"]} for n in range(500)]
    plan = {"placement": {f"w{n}": ["b"] for n in range(500)}}
    summary = shown(workloads, plan)
    assert len(summary) < 30
    assert {"... and 488 more workloads", "Plan: 500 to move."} <= set(summary)
    assert sum(row.startswith("~ move") for row in shown(workloads, plan, full=True)) == 500


def test_a_conflict_has_its_file_and_field_and_no_diff():
    cause = {"rule": "zones", "message": "w wants zone x", "file": "fleet.toml", "field": "workloads.w.required"}
    plan = {"status": "infeasible", "conflict": [cause], "conflict_minimal": False}
    rows = shown([{"name": "w", "running": ["a"]}], plan | {"remedies": [{"kind": "k", "message": "add a machine"}]})
    assert {"zones w wants zone x", "fleet.toml: workloads.w.required", "1. add a machine"} <= set(rows)
    assert any("some may play no part" in row for row in rows)
    assert not any("stop" in row for row in rows)
    assert rows[-1].startswith("No plan (infeasible)")


def test_a_partial_plan_never_reads_as_success():
    rows = shown([{"name": "w", "replicas": 3}], {"status": "partial", "placement": {"w": ["a"]}, "left_out": {"w": 2}})
    assert "w 2 replicas short" in rows
    assert rows[-2] == "Partial plan: 1 to start."
    assert rows[-1].startswith("PARTIAL: it leaves out 2 replicas of 1 workload")
