"""What the files observe outranks the state, and the state holds all else."""

import json
import shutil
from pathlib import Path

import pytest

import fleetplan
from operations.apply.test_apply import DEAR, THREE, Site, actions
from rollout.test_ordering import spelled

SITE = {
    "policy": {"goals": ["cost"]},
    "machines": [{"name": "old", "price": 3, "allocatable": {"cpu": 8}}],
    "instance_types": [{"name": "t", "price": 1, "allocatable": {"cpu": 2}}],
    "workloads": [{"name": "web", "requests": {"cpu": 1}, "running": ["old"]}],
}


@pytest.fixture
def site(tmp_path):
    """`web` has moved to the bought `t-1`, and `old` is released."""
    site = Site(tmp_path, SITE)
    site.settle()
    return site


def machines(site):
    site.save()
    return sorted(name for entry in fleetplan.load(site.path).machines for name in entry.names)


def warnings(site):
    site.save()
    return " ".join(each.message for each in fleetplan.validate(site.path).warnings)


def test_an_edit_of_running_is_believed_until_the_next_record(site):
    site.document["machines"].append({"name": "b", "price": 2, "allocatable": {"cpu": 8}})
    site.document["workloads"][0]["running"] = ["b"]
    assert "are believed: web" in warnings(site)
    assert (machines(site), site.running()["web"]) == (["b", "t-1"], ["b"])
    moved_to = site.settle().placement["web"]
    assert moved_to != ("b",) and (site.running()["web"], warnings(site)) == (list(moved_to), "")


def test_to_delete_running_says_nothing_but_to_empty_it_does(site):
    del site.document["workloads"][0]["running"]
    assert site.plan().waves == ()
    site.document["workloads"][0]["running"] = []
    assert spelled(site.plan()) == "+web@t-1"


def test_a_released_machine_on_which_a_replica_is_seen_is_back(site):
    site.document["workloads"].append({"name": "db", "running": ["old"]})
    assert (machines(site), site.running()["db"]) == (["old", "t-1"], ["old"])


@pytest.mark.parametrize("described", [{"instance_type": "t"}, {"price": 1, "allocatable": {"cpu": 2}}])
def test_a_purchase_is_found_under_its_real_name(site, described):
    site.document["machines"] = [{"name": "ip-10-0-0-7", **described}]
    site.document["workloads"][0]["running"] = ["ip-10-0-0-7"]
    assert (machines(site), site.plan().waves) == (["ip-10-0-0-7"], ())


def test_a_like_machine_beside_a_purchase_in_use_is_another(site):
    site.document["machines"].append({"name": "more", "instance_type": "t"})
    assert machines(site) == ["more", "t-1"]


def test_replicas_that_an_edit_leaves_in_place_stay_old(tmp_path):
    site = Site(tmp_path, THREE)
    site.settle()
    site.document["workloads"][0] |= {"revision": 2, "running": ["a", "c"]}
    site.save()
    assert [old.machine for old in fleetplan.load(site.path).workloads[0].outdated] == ["a"]


def test_health_is_recorded_and_an_edit_of_it_is_believed(site):
    site.document["workloads"][0]["unready"] = ["t-1"]
    site.document["machines"].append({"name": "b", "allocatable": {"cpu": 8}})
    assert site.settle().placement["web"] == ("b",)
    assert fleetplan.load(site.path).workloads[0].unready == ("b",)
    site.document["workloads"][0]["unready"] = []
    site.save()
    assert fleetplan.load(site.path).workloads[0].unready == ()


def test_names_follow_their_replicas(tmp_path):
    site = Site(tmp_path, DEAR)
    site.document["workloads"][0]["replica_names"] = ["web-x", "web-y"]
    (stop,) = (action for wave in site.settle().waves for action in wave if action.action == "stop")
    web = fleetplan.load(site.path).workloads[0]
    named = {"old-1": "web-x", "old-2": "web-y"}
    assert stop.replica == named.pop(stop.machine)
    assert dict(zip(web.running, web.replica_names, strict=True)) == named | {"t-1": "-"}


@pytest.mark.parametrize(("out", "fleet"), [("f.toml", "f.toml"), ("site/cluster.toml", "site")])
def test_an_import_outranks_the_state_even_if_it_finds_what_the_last_one_found(run, out, fleet):
    Path("site").mkdir()
    Path("site/mine.toml").write_text('workloads = [{ name = "mine" }]')
    Path("machines.csv").write_text("machine,cpu,price\na,4,3\nb,4,1")
    Path("workloads.csv").write_text("workload,cpu,running\ndb,3,a\ngone,1,b")
    run("import", "csv", "machines.csv", "workloads.csv", "--out", out)
    run("plan", fleet, "--goals", "cost", "--out", "p.json")
    run("apply", fleet, "p.json")
    assert fleetplan.load(fleet).workloads[0].running == ("b",)
    Path("workloads.csv").write_text("workload,cpu,running\ndb,3,a")
    run("import", "csv", "machines.csv", "workloads.csv", "--out", out)
    running = {each.name: each.running for each in fleetplan.load(fleet).workloads}
    assert running == {"db": ("a",)} | ({"mine": ("b",)} if fleet == "site" else {})
    run("plan", fleet, "--goals", "cost", "--out", "p.json")
    run("apply", fleet, "p.json")
    assert fleetplan.load(fleet).workloads[0].running == ("b",)


def test_an_import_that_sees_nothing_run_leaves_the_state_alone(run):
    Path("machines.csv").write_text("machine,cpu\na,4")
    Path("workloads.csv").write_text("workload,cpu\ndb,3")
    for status in (4, 0):
        run("import", "csv", "machines.csv", "workloads.csv", "--out", "f.toml")
        assert run("plan", "f.toml", "--detailed-exitcode", "--out", "p.json").exit_code == status
        run("apply", "f.toml", "p.json")


@pytest.mark.parametrize(("waves", "left"), [(1, ["old", "t-1"]), (4, ["old"])])
def test_a_purchase_that_an_import_lacks_is_gone_only_if_it_was_in_use(tmp_path, waves, left):
    site = Site(tmp_path, SITE)
    fleetplan.apply(site.path, site.plan(), through_wave=waves)
    site.document["imports"] = [{"supersedes": "any"}]
    assert machines(site) == left
    assert "t-1" in warnings(site)


OLD_WEB = {"name": "web", "revision": 1, "running": ["a"], "max_per_machine": 2}
HOLDINGS = [
    ({"host_ports": ["tcp/80"]}, {"host_ports": ["tcp/80"]}),
    ({"labels": {"noisy": "yes"}}, {"separate_from": [{"selector": {"labels": {"noisy": "yes"}}}]}),
    ({"separate_from": [{"selector": {"labels": {"noisy": "yes"}}}]}, {"labels": {"noisy": "yes"}}),
]


@pytest.mark.parametrize(("held", "rival"), HOLDINGS)
@pytest.mark.parametrize(
    ("becomes", "waves"),
    [
        ([OLD_WEB | {"revision": 2}], "+web@a | ~web@a | +new@a"),
        ([], "-web@a | +new@a"),
        ([{"name": "web", "replicas": "every"}], "-web (replicas)@a | +new@a"),
    ],
)
def test_an_old_replica_holds_what_it_was_started_with(tmp_path, held, rival, becomes, waves):
    site = Site(tmp_path, {"machines": [{"name": "a"}], "workloads": [OLD_WEB | held]})
    site.settle()
    site.document["workloads"] = [*becomes, {"name": "new", **rival}]
    found = site.plan()
    assert spelled(found) == waves
    fleetplan.apply(site.path, found, through_wave=1)
    assert spelled(site.settle()) == waves.partition(" | ")[2]
    assert site.plan().waves == ()


def test_a_new_port_alone_replaces_the_replicas(tmp_path):
    site = Site(tmp_path, THREE)
    site.settle()
    site.document["workloads"][0]["host_ports"] = ["tcp/80"]
    assert actions(site.plan())["stop", "web", True] == 2


RANGE = {"instance_type": "t", "count": {"min": 0, "max": 10}, "price": 0.6}
SPEND = {"provider": "aws", "spend": {"min": 0, "max": 10}, "discount": 0.4}
FIXED = RANGE | {"count": 2}


@pytest.mark.parametrize(
    ("before", "after", "spans"),
    [
        ([RANGE], [RANGE | {"price": 0.61}], [(3, 10)]),
        ([RANGE], [RANGE | {"count": {"min": 0, "max": 1}}], [(3, 3)]),
        ([RANGE], [], [(3, 3)]),
        ([RANGE], [RANGE | {"count": 3}], [(3, 3)]),
        ([RANGE], [FIXED], [(2, 2), (1, 1)]),
        ([FIXED, RANGE], [FIXED], [(2, 2), (1, 1)]),
        ([RANGE | {"price": 0.9}, RANGE], [RANGE, RANGE | {"price": 0.8}], [(3, 10), (0, 10)]),
        ([SPEND], [SPEND | {"discount": 0.3}], [(pytest.approx(1.8), 10)]),
    ],
)
def test_no_edit_takes_a_commitment_back(tmp_path, before, after, spans):
    document = {
        "instance_types": [{"name": "t", "provider": "aws", "price": 1}],
        "machines": [{"name": "n", "count": 3, "instance_type": "t", "keep": True}],
        "commitments": before,
    }
    site = Site(tmp_path, document)
    assert site.settle().has_changes
    site.document |= {"commitments": after, "machines": []}
    for _ in range(2):
        site.settle()
        assert [tuple(map(float, deal.span)) for deal in fleetplan.load(site.path).commitments] == spans


def test_a_reservation_outlives_its_type_and_an_older_form_of_its_record(tmp_path):
    site = Site(tmp_path, THREE)
    state = {"serial": 1, "workloads": {}, "commit": {"t//0.6": [3]}}
    fleetplan.state_path(site.path).write_text(json.dumps(state))
    assert [site.settle().goals["cost"] for _ in range(2)] == [1.8, 1.8]
    assert "reserved t (3) was committed to" in warnings(site)


def test_a_link_shares_the_state_of_its_file(site, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    link = tmp_path / "elsewhere" / "prod.json"
    link.symlink_to(site.path)
    assert fleetplan.load(link).workloads[0].running == ("t-1",)
    shutil.copy(fleetplan.state_path(site.path), link.with_name("prod.state.json"))
    with pytest.raises(fleetplan.InputError, match="has two states"):
        fleetplan.load(link)


@pytest.mark.parametrize(
    ("moved_to", "named"), [("prod.json", "prod.json"), ("in/site.json", "in/site.json"), ("in/site.json", "in")]
)
def test_a_fleet_that_has_left_its_state_behind_says_so(site, tmp_path, moved_to, named):
    (tmp_path / "in").mkdir()
    site.path.rename(tmp_path / moved_to)
    with pytest.raises(fleetplan.InputError, match=r"site\.state\.json records these workloads"):
        fleetplan.load(tmp_path / named)
    assert fleetplan.load(tmp_path / named, state=False).workloads[0].running == ("old",)
    (tmp_path / "site.state.json").rename(fleetplan.state_path(tmp_path / named))
    assert fleetplan.load(tmp_path / named).workloads[0].running == ("t-1",)


def test_a_copy_and_a_stranger_have_no_state_and_a_folders_file_is_not_a_fleet_apart(site, tmp_path):
    shutil.copy(site.path, tmp_path / "copy.json")
    assert fleetplan.load(tmp_path / "copy.json").workloads[0].running == ("old",)
    site.path.unlink()
    (tmp_path / "copy.json").write_text(json.dumps({"machines": [{"name": "old"}], "workloads": [{"name": "db"}]}))
    assert fleetplan.load(tmp_path / "copy.json").workloads[0].running == ()
    fleetplan.apply(tmp_path, fleetplan.plan(fleetplan.load(tmp_path), workers=1))
    with pytest.raises(fleetplan.InputError, match="name the folder"):
        fleetplan.load(tmp_path / "copy.json")


def test_a_bought_machine_keeps_what_its_pool_gave_it(tmp_path):
    pool = {"name": "apps", "labels": {"role": "apps"}, "taints": ["no-job"]}
    web = {"name": "web", "archetype": "server", "required": {"labels": {"role": "apps"}}}
    site = Site(tmp_path, {"pools": [pool], "instance_types": SITE["instance_types"], "workloads": [web]})
    site.settle()
    assert fleetplan.load(site.path).machines[0].pool == "apps"
    del site.document["pools"], site.document["instance_types"]
    assert site.plan().waves == ()
    assert fleetplan.load(site.path).machines[0].taints == ("no-job",)


def test_the_fleet_after_a_plan_is_the_one_that_apply_leaves(tmp_path):
    site = Site(tmp_path, DEAR | {"commitments": [RANGE]})
    fleet, found = fleetplan.load(site.path), site.settle()
    assert fleet.after(found).model_dump() == fleetplan.load(site.path).model_dump()
    with pytest.raises(fleetplan.InputError, match="does not hold"):
        fleet.after(found).after(found)
