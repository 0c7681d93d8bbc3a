import json
from pathlib import Path

import pytest

from fleetplan.operations.drain import drain
from fleetplan.operations.migrate import migrate
from fleetplan.verifier import verify
from fleetplan.views.runbook import runbook
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from support.shorthand import fleet_of, plan_of

OPTIONS = {"workers": 1, "time_limit": 120}
GROUPS = {
    "a": {"sovereign_group": "dev"},
    "b": {"sovereign_group": "prod"},
    "c": {"sovereign_group": "shut", "taints": ["no-server", "no-appliance"]},
}


def test_a_drain_moves_only_what_it_must_whatever_the_goals():
    machines = {"a": {"price": 1}, "b": {"price": 5}, "c": {"price": 1}}
    workloads = {"x": {"running": "a"}, "y": {"running": "b"}, "agent": {"replicas": "every"}}
    fleet = fleet_of(machines, workloads, policy={"goals": ["cost", "moves"]})
    found = drain(fleet, ["a"], **OPTIONS)
    assert (found.placement["x"], found.placement["y"], found.release) == (("b",), ("b",), ("a",))
    assert verify(fleet, found) == []
    kept = drain(fleet, "a", keep=True, **OPTIONS)
    assert (kept.release, kept.placement["agent"]) == ((), ("a", "b", "c"))


def test_a_drain_that_cannot_be_done_names_itself_and_the_rule():
    found = drain(fleet_of("ab", {"db": {"archetype": "appliance", "running": "a"}}), ["a"], **OPTIONS)
    assert found.status == "infeasible"
    assert {"drain", "movable"} <= {cause.rule for cause in found.conflict}


def test_the_remedies_of_a_drain_count_the_machine_that_is_kept():
    size = {"price": 1, "allocatable": {"cpu": 4}}
    fleet = Fleet.model_validate(
        {
            "policy": {"budget": 2.5},
            "machines": [{"name": "m", "count": 2, **size}],
            "instance_types": [{"name": "t", **size}],
            "workloads": [{"name": "web", "replicas": 2, "requests": {"cpu": 3}, "running": ["m-1", "m-2"]}],
        }
    )
    refused = drain(fleet, "m-1", keep=True, **OPTIONS)
    assert refused.status == "infeasible"
    (raise_budget,) = [remedy.message for remedy in refused.remedies if "budget" in remedy.message]
    assert "to 3" in raise_budget
    assert drain(fleet.with_policy(budget=3), "m-1", keep=True, **OPTIONS).goals["cost"] == 3
    assert drain(fleet, "m-1", **OPTIONS).goals["cost"] == 2


def test_a_drained_machine_is_no_place_for_a_detour():
    machines = {name: {"allocatable": {"cpu": cpu}} for name, cpu in {"a": 8, "b": 4, "c": 4}.items()}
    workloads = {
        "w": {"running": "a", "requests": {"cpu": 1}, "required": {"nodes": ["a", "b"]}},
        "x": {"running": "b", "requests": {"cpu": 4}},
        "y": {"running": "c", "requests": {"cpu": 3}},
    }
    assert drain(fleet_of(machines, workloads), ["a"], **OPTIONS).status == "blocked"


def test_a_misspelt_machine_is_bad_input():
    with pytest.raises(InputError, match="did you mean 'oslo'"):
        drain(fleet_of({"oslo": {}}, "w"), ["olso"])


def test_a_server_migrates_with_its_partner_and_no_downtime():
    fleet = fleet_of(GROUPS, {"web": {"running": "a", "colocate_with": ["cache"]}, "cache": {"running": "a"}})
    found = migrate(fleet, "web", "prod", **OPTIONS)
    assert (found.placement, found.downtime) == ({"web": ("b",), "cache": ("b",)}, ())


def test_an_unknown_group_differs_from_one_that_admits_nothing():
    fleet = fleet_of(GROUPS, {"web": {"running": "a"}})
    with pytest.raises(InputError, match="declared groups: dev, prod, shut"):
        migrate(fleet, "web", "production")
    found = migrate(fleet, "web", "shut")
    assert found.status == "infeasible"
    assert "no machine of the group shut admits web (c: its taint no-server" in found.conflict[0].message


@pytest.mark.parametrize(("workload", "says"), [({}, "not running"), ({"replicas": "every"}, "daemon")])
def test_what_has_no_replica_to_move_is_bad_input(workload, says):
    with pytest.raises(InputError, match=says):
        migrate(fleet_of(GROUPS, {"w": workload}), "w", "prod")


def test_an_appliance_that_says_it_is_immovable_stays():
    fleet = fleet_of(GROUPS, {"db": {"archetype": "appliance", "movable": False, "running": "a"}})
    assert "movable" in {cause.rule for cause in migrate(fleet, "db", "prod", **OPTIONS).conflict}


def test_an_appliance_stops_copies_and_starts(run):
    machines = [{"name": name, **fields} for name, fields in GROUPS.items()]
    fleet = {"machines": machines, "workloads": [{"name": "db", "archetype": "appliance", "running": ["a"]}]}
    shown = run("migrate", fleet, "db", "--to", "prod", "--out", "move.json")
    assert shown.exit_code == 0
    assert "db stops in wave 1, its data is copied from a to b, and it starts in wave 2" in shown.stdout
    steps = [row for row in run("runbook", "fleet.json", "move.json").stdout.splitlines() if row.startswith("- [ ]")]
    assert steps == [
        "- [ ] Stop `db` on `a`",
        "- [ ] Once `db` has stopped, copy its data from `a` to `b`",
        "- [ ] Start `db` on `b`",
    ]
    assert [run(command, "fleet.json", "move.json").exit_code for command in ("verify", "apply")] == [0, 0]
    assert json.loads(run("migrate", "fleet.json", "db", "--to", "prod", "--json").stdout)["waves"] == []


def test_plan_saves_a_runbook_that_lists_every_action(run):
    fleet = {
        "machines": [{"name": "old", "price": 3}],
        "instance_types": [{"name": "t", "price": 1, "zones": ["z"]}],
        "workloads": [{"name": "web", "running": ["old"]}],
    }
    assert run("drain", fleet, "old").exit_code == 0
    assert run("plan", fleet, "--goals", "cost", "--runbook", "steps.md", "--detailed-exitcode").exit_code == 4
    assert [row[6:] for row in Path("steps.md").read_text().splitlines() if row.startswith("- [ ]")] == [
        "Buy `t-1`: `t` in `z`, on-demand",
        "Start `web` on `t-1`",
        "Stop `web` on `old`",
        "Release `old`",
    ]


def test_names_stay_text_in_a_runbook():
    name = "`<img>` @all\n# x"
    start = {"action": "start", "workload": name, "machine": "a"}
    text = runbook(fleet_of("a", {name: {}}), plan_of({name: "a"}).replace(waves=[[start]]))
    assert "- [ ] Start `` `<img>` @all\\n# x `` on `a`\n" in text
