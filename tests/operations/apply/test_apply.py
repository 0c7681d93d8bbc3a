import copy
import json
from collections import Counter
from pathlib import Path

import pytest

from fleetplan.fleet.state.locate import state_path
from fleetplan.fleet.state.store import read_state
from fleetplan.operations.apply.apply import apply
from fleetplan.operations.load import load, validate
from fleetplan.operations.plan.plan import plan
from fleetplan_models.errors import InputError
from support.random_fleets import random_fleet

OPTIONS = {"workers": 1, "time_limit": 120}
DEAR = {
    "policy": {"goals": ["cost"]},
    "machines": [{"name": "old", "count": 2, "price": 3, "allocatable": {"cpu": 4}}],
    "instance_types": [{"name": "t", "price": 1, "max_count": 1, "allocatable": {"cpu": 4}}],
    "workloads": [{"name": "web", "replicas": 2, "requests": {"cpu": 1}, "running": ["old-1", "old-2"]}],
}
THREE = {
    "machines": [{"name": name, "allocatable": {"cpu": 4}} for name in "abc"],
    "workloads": [{"name": "web", "replicas": 2, "requests": {"cpu": 3}, "revision": 1, "running": ["a", "b"]}],
}


class Site:
    def __init__(self, folder, document):
        self.path, self.document = folder / "site.json", copy.deepcopy(document)
        self.save()

    def save(self):
        self.path.write_text(json.dumps(self.document))

    def plan(self):
        self.save()
        return plan(load(self.path), **OPTIONS)

    def settle(self):
        found = self.plan()
        assert apply(self.path, found).status == "applied"
        return found

    def running(self):
        return {workload.name: sorted(workload.running) for workload in load(self.path).workloads}


def actions(found):
    return Counter((each.action, each.workload, each.outdated) for wave in found.waves for each in wave)


def test_state_takes_the_place_of_running_and_remembers_machines(tmp_path):
    site = Site(tmp_path, DEAR)
    found = site.settle()
    assert (tmp_path / "site.state.json").exists()
    assert sorted(machine.name for machine in load(site.path).machines) == sorted(found.placement["web"])
    assert site.running() == {"web": sorted(found.placement["web"])}
    # The one machine that could be bought has been.
    assert site.plan().waves == ()
    assert load(site.path, state=False).workloads[0].running == ("old-1", "old-2")


def test_a_folder_keeps_its_state_inside(tmp_path):
    Site(tmp_path, DEAR)
    apply(tmp_path, plan(load(tmp_path), **OPTIONS))
    assert state_path(tmp_path) == tmp_path / "fleet.state.json"
    assert "t-1" in load(tmp_path).workloads[0].running


def test_a_plan_is_applied_wave_by_wave_and_only_once(tmp_path):
    site = Site(tmp_path, DEAR)
    found = site.plan()
    outcomes = [apply(site.path, found, through_wave=number).status for number in (1, 2, 2, 1, 4)]
    assert outcomes == ["partial", "partial", "refused", "refused", "applied"]
    assert "already applied" in apply(site.path, found).reason
    with pytest.raises(InputError, match="waves 1 to 4"):
        apply(site.path, found, through_wave=5)


@pytest.mark.parametrize("begun", [False, True])
def test_a_changed_fleet_is_refused_but_a_reformatted_one_is_not(tmp_path, begun):
    site = Site(tmp_path, DEAR)
    found = site.plan()
    if begun:
        apply(site.path, found, through_wave=1)
    before = read_state(state_path(site.path))
    site.path.write_text(json.dumps(DEAR).replace('"price": 1', '"price": 1.5'))
    assert "has changed since" in apply(site.path, found).reason
    assert read_state(state_path(site.path)) == before
    site.path.write_text(json.dumps(DEAR, indent=4, sort_keys=True))
    assert apply(site.path, found).status == "applied"


def test_a_plan_is_refused_once_another_has_changed_the_state(tmp_path):
    site = Site(tmp_path, DEAR)
    first, second = site.plan(), plan(load(site.path), max_parallel=1, goals=["machines"], max_moves=0, **OPTIONS)
    apply(site.path, first, through_wave=1)
    assert "has changed since" in apply(site.path, second).reason


def test_an_edited_or_failed_plan_is_refused(tmp_path):
    site = Site(tmp_path, DEAR)
    found = site.plan()
    assert apply(site.path, found.replace(waves=found.waves[::-1])).violations
    assert "blocked" in apply(site.path, found.replace(status="blocked")).reason
    assert not state_path(site.path).exists()


def test_a_partial_plan_is_applied_only_on_request(tmp_path):
    site = Site(tmp_path, THREE)
    site.document["workloads"][0]["replicas"] = 4
    site.save()
    found = plan(load(site.path), partial=True, **OPTIONS)
    assert "--allow-partial" in apply(site.path, found).reason
    assert apply(site.path, found, allow_partial=True).status == "applied"
    assert site.running() == {"web": ["a", "b", "c"]}


@pytest.mark.parametrize("change", [{"revision": 2}, {"requests": {"cpu": 2}}])
def test_a_new_revision_or_size_is_a_rolling_replacement(tmp_path, change):
    site = Site(tmp_path, THREE)
    assert site.settle().waves == ()
    site.document["workloads"][0] |= change
    found = site.plan()
    assert actions(found)["stop", "web", True] == 2
    apply(site.path, found, through_wave=2)
    assert [old.requests for old in load(site.path).workloads[0].outdated] == [{"cpu": 3}]
    assert actions(site.settle())["stop", "web", True] == 1
    assert site.plan().waves == ()


def test_a_size_that_is_only_spelled_anew_changes_nothing(tmp_path):
    site = Site(tmp_path, THREE)
    site.settle()
    site.document["workloads"][0] |= {"requests": {"memory": "0Mi"}, "required": {"cpu_millis": 3000}}
    assert site.plan().waves == ()


def test_a_removed_workload_stops_before_its_port_is_taken(tmp_path):
    site = Site(tmp_path, THREE)
    site.document["workloads"][0]["host_ports"] = ["tcp/80"]
    site.settle()
    removed = site.document["workloads"].pop()
    site.document["workloads"] = [{"name": "proxy", "host_ports": ["tcp/80"], "required": {"nodes": ["a"]}}]
    assert [[each.action for each in wave] for wave in site.settle().waves] == [["stop", "stop"], ["start"]]
    assert site.running() == {"proxy": ["a"]}
    site.document["workloads"].append(removed)
    assert actions(site.plan()) == {("start", "web", None): 2}


def test_a_removed_machine_loses_its_replicas(tmp_path):
    site = Site(tmp_path, THREE)
    site.settle()
    del site.document["machines"][0]
    found = site.plan()
    assert (found.placement, actions(found)) == ({"web": ("b", "c")}, {("start", "web", None): 1})
    assert "'a' is no longer in the fleet" in validate(site.path).warnings[0].message


def test_a_bought_machine_outlives_its_offer_and_may_be_named(tmp_path):
    site = Site(tmp_path, DEAR)
    site.settle()
    del site.document["instance_types"]
    site.document["workloads"].append({"name": "db", "requests": {"cpu": 3}, "required": {"nodes": ["t-1"]}})
    found = site.plan()
    assert (found.placement["db"], found.goals["cost"]) == (("t-1",), 4)


def test_a_released_machine_may_still_be_named_but_takes_nothing(tmp_path):
    site = Site(tmp_path, THREE)
    site.document["machines"][2]["price"] = 1
    assert site.settle().release == ("c",)
    site.document["workloads"].append({"name": "db", "required": {"nodes": ["c"]}})
    assert site.plan().status == "infeasible"


def test_a_resource_that_only_a_released_machine_had_may_still_be_asked_for(tmp_path):
    site = Site(tmp_path, THREE)
    site.document["machines"].append({"name": "d", "price": 1, "allocatable": {"licences": 1}})
    site.document["workloads"].append({"name": "tool", "replicas": 0, "requests": {"licences": 1}})
    assert site.settle().release == ("d",)
    assert site.plan().waves == ()


def test_devices_and_chosen_reservations_are_remembered(tmp_path):
    document = {
        "instance_types": [{"name": "g", "price": 2, "gpus": {"count": 2}}],
        "commitments": [{"instance_type": "g", "count": {"min": 0, "max": 3}, "price": 1}],
        "workloads": [{"name": "train", "replicas": 2, "max_per_machine": 2, "requests": {"gpu": 0.6}}],
    }
    site = Site(tmp_path, document)
    site.settle()
    fleet = load(site.path)
    assert (fleet.workloads[0].running_devices, fleet.commitments[0].span) == (((0,), (1,)), (1, 3))


@pytest.mark.parametrize(
    ("text", "says"),
    [("{", "site.state.json"), ('{"format": 2}', "format 2 is newer"), ('{"serial": 1}', "workloads")],
)
def test_a_damaged_or_newer_state_is_named_and_left_alone(tmp_path, text, says):
    site = Site(tmp_path, DEAR)
    found = site.plan()
    state_path(site.path).write_text(text)
    with pytest.raises(InputError, match=says):
        apply(site.path, found)
    assert state_path(site.path).read_text() == text


def settles(folder, seed):
    """Apply a random fleet's plan in two parts, and plan again after each. Return whether there was anything to do."""
    fleet = random_fleet(seed, purchases=seed % 2 == 0, extensions=seed % 3 == 0)
    site = Site(folder, fleet.model_dump(mode="json", exclude_unset=True))
    found = site.plan()
    if not found.waves:
        return False
    if half := len(found.waves) // 2:
        assert apply(site.path, found, through_wave=half).status == "partial"
        assert fleet.policy.max_moves is not None or site.plan().succeeded, seed
    assert apply(site.path, found).status == "applied"
    after, again = load(site.path), site.plan()
    for workload in after.workloads:
        assert workload.declared_replicas == "every" or sorted(workload.running) == sorted(
            found.placement[workload.name]
        )
    assert fleet.policy.goals or again.goals["moves"] == 0, seed
    # A released machine may take a spread's domain with it, and so allow more.
    narrowed = found.release and any(workload.spread for workload in fleet.workloads)
    assert found.status != "optimal" or fleet.policy.max_moves is not None or narrowed or again.waves == (), seed
    return True


def test_random_fleets_settle(tmp_path):
    folders = [tmp_path / str(seed) for seed in range(40)]
    for folder in folders:
        folder.mkdir()
    assert sum(settles(folder, int(folder.name)) for folder in folders) > 12


def test_the_command_says_how_far_it_has_come(run):
    run("plan", DEAR, "--out", "plan.json")
    assert "recorded waves 1 to 2 of 4" in run("apply", "fleet.json", "plan.json", "--through-wave", 2).stdout
    assert json.loads(run("apply", "fleet.json", "plan.json", "--json").stdout)["done_before"] == 2
    assert run("apply", "fleet.json", "plan.json").exit_code == 1
    assert run("plan", "fleet.json", "--detailed-exitcode").exit_code == 0
    assert run("plan", "fleet.json", "--detailed-exitcode", "--no-state").exit_code == 4
    assert json.loads(Path("fleet.json").read_text()) == DEAR
