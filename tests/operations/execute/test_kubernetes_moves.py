"""Pods, purchases and maintenance on a cluster, and the differences that stop a plan."""

import json
import sys

import pytest

import fleetplan
from support.fake_cluster import COST, REQUIRED, app_of, node_of


def test_a_dry_run_names_every_pod_and_changes_nothing(shop):
    details = [report.detail for report in shop.execute(dry_run=True, yes=False).tasks]
    assert not shop.cluster.writes and [path.name for path in shop.file.parent.iterdir()] == ["fleet.json"]
    assert details[1:3] == ["hand over to the copy; pod web-h-0 ends", "evict pod db-1"]
    shop.finishes()
    assert (
        details[0]
        == f"create pod {next(name for name in shop.cluster.pods if name in details[0])}, a copy from ReplicaSet web-h"
    )


def test_a_copy_is_made_from_the_template_and_keeps_its_rules(desk):
    def inject(pod):
        pod["spec"]["containers"].append({"name": "sidecar", "resources": {"requests": {"cpu": "0"}}})
        return pod

    zones = [
        {"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}]}
        for zone in "ab"
    ]
    desk.add_nodes(2)
    desk.cluster.admit = inject
    desk.cluster.add_owner(
        "Deployment", "web", ["n1"], affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": zones}}}
    )
    desk.write_plan("start web n2", "stop web n1")
    desk.finishes()
    (pod,) = desk.cluster.pods.values()
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]}
    assert [each["name"] for each in pod["spec"]["containers"]] == ["app", "sidecar"]
    assert pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] == [term | pin for term in zones]


def test_a_hand_over_ends_the_planned_pod_whatever_the_users_costs(desk):
    desk.add_nodes(3)
    desk.cluster.add_owner("Deployment", "web", on=["n1", "n2"])
    desk.cluster.pods["web-h-0"]["metadata"]["annotations"] = {COST: "-100"}
    desk.write_plan("start web n3", "stop web n2")
    assert desk.execute().status == "done" and desk.cluster.seats() == {"web": ["n1", "n3"]}
    assert desk.cluster.pods["web-h-0"]["metadata"]["annotations"] == {COST: "-100"}


def test_a_hand_over_spares_an_unready_sibling(desk):
    desk.add_nodes(3)
    desk.cluster.is_broken = lambda pod: node_of(pod) == "n1"
    desk.cluster.add_owner("Deployment", "web", on=["n1", "n2"])
    desk.write_plan("start web n3", "stop web n2")
    desk.finishes()
    assert "web-h-0" in desk.cluster.pods and desk.cluster.stopped == {"web": 1}


def test_a_pod_that_was_unready_is_moved_without_waiting_for_it_to_heal(desk):
    desk.add_nodes(2)
    desk.cluster.is_broken = lambda pod: True
    desk.cluster.add_owner("Deployment", "web", on=["n1"])
    desk.write_plan("stop web n1", "start web n2")
    desk.finishes()


def test_a_detour_leaves_no_pod_behind(desk):
    desk.add_nodes(3)
    desk.cluster.add_owner("Deployment", "a", on=["n1"], cpu=3)
    desk.cluster.add_owner("Deployment", "b", on=["n2"], cpu=3)
    desk.write_plan("start a n3", "stop a n1", "start b n1", "stop b n2", "start a n2", "stop a n3")
    desk.finishes()
    assert desk.cluster.fewest == {"a": 1, "b": 1}


def test_a_pause_lets_a_waiting_replica_start_and_it_is_moved_again(desk):
    desk.add_nodes(2)
    desk.cluster.add_owner("StatefulSet", "db", on=["n1"], cpu=3)
    desk.cluster.add_owner("Deployment", "web", on=["n2"], cpu=3)
    desk.write_plan("stop db n1", "start web n1", "stop web n2", "start db n2")
    assert desk.execute(through_wave=1).status == "paused" and desk.cluster.seats()["db"] == ["n1"]
    desk.finishes()


def test_only_the_nodes_that_a_pod_could_be_given_are_closed(desk):
    for name, disk in {"n1": "ssd", "n2": "ssd", "n3": "ssd", "n4": "hdd"}.items():
        desk.cluster.add_node(name, {"disk": disk})
    desk.cluster.add_owner("StatefulSet", "db", on=["n1"], nodeSelector={"disk": "ssd"})
    desk.write_plan("stop db n1", "start db n3")
    desk.finishes()
    assert {write[2] for write in desk.cluster.writes if write[1] == "nodes"} == {"n1", "n2"}


def scale_web(cluster):
    cluster.objects["replicasets"]["web-h"]["spec"]["replicas"] = 3


def rename_nodes(cluster):
    cluster.nodes.clear()
    cluster.add_node("elsewhere")


def move_a_pod(cluster):
    cluster.pods["web-h-0"]["spec"]["nodeName"] = "n2"


DIFFERENCES = {
    "Deployment shop/web wants 3 pods, and the plan has 2": scale_web,
    "may be the wrong cluster": rename_nodes,
    "Deployment shop/web has fewer pods than the plan expects on n3": move_a_pod,
    "there is no Node n2": lambda cluster: cluster.nodes.pop("n2"),
    "the Node n2 is cordoned": lambda cluster: cluster.nodes["n2"]["spec"].update(unschedulable=True),
    "the Node n2 is not ready": lambda cluster: cluster.nodes["n2"]["status"].update(conditions=[]),
    "n2 has too little cpu left for shop/web": lambda cluster: cluster.add_owner("Deployment", "x", ["n2"], cpu=4),
    "the plan does not move its pod shop/x-0": lambda cluster: cluster.add_owner("StatefulSet", "x", ["n4"]),
    "tolerates every taint": lambda cluster: cluster.pods["db-1"]["spec"].update(tolerations=[{"operator": "Exists"}]),
}


@pytest.mark.parametrize("cause", DIFFERENCES)
def test_a_difference_that_matters_is_named_before_any_change(shop, cause):
    DIFFERENCES[cause](shop.cluster)
    outcome = shop.execute()
    assert outcome.status == "refused" and any(cause in each for each in outcome.obstacles), outcome.obstacles
    assert not shop.cluster.writes and not shop.state.exists()


def test_the_cluster_is_compared_again_before_each_wave(shop):
    def meddle(report):
        shop.cluster.nodes["n2"]["spec"]["unschedulable"] = True

    outcome = shop.execute(on_progress=meddle)
    assert outcome.status == "failed" and outcome.reason.startswith("before wave 2") and not shop.cluster.stopped


def test_a_change_that_does_not_matter_stops_nothing(shop):
    shop.cluster.add_node("n5")
    shop.cluster.add_owner("Deployment", "other", on=["n2", "n5"])
    assert shop.execute().status == "done" and shop.cluster.seats()["other"] == ["n2", "n5"]


def test_the_copies_of_another_plan_must_be_removed_first(shop):
    shop.execute(through_wave=1)
    shop.state.unlink()
    shop.plan = shop.plan.replace(waves=shop.plan.waves[:-1], release=["n3"])
    assert "another plan has left its copy" in shop.execute().obstacles[0]
    shop.execute(abort=True, timeout=20)
    shop.finishes()


def test_a_new_size_is_not_deployed(desk):
    desk.add_nodes(1)
    desk.cluster.add_owner("Deployment", "web", on=["n1"])
    desk.write_plan()
    fleet = fleetplan.load(desk.file)
    resized = fleet.workloads[0].replace(requests={"cpu": 2}, outdated=[{"machine": "n1", "requests": {"cpu": 1}}])
    fleetplan.save(fleet.replace(workloads=[resized]), desk.file)
    desk.plan = fleetplan.plan(fleetplan.load(desk.file), workers=1)
    assert "which fleetplan never edits" in desk.execute().obstacles[0]


@pytest.fixture
def buying(desk):
    desk.add_nodes(1)
    desk.cluster.add_owner("Deployment", "web", on=["n1"])
    desk.write_plan("buy new", "start web new", "stop web n1", "release n1", buy=["new"])
    return desk


def test_a_purchase_waits_for_a_like_node_and_takes_its_name(buying):
    buying.cluster.add_node("far", {"topology.kubernetes.io/zone": "b"})
    buying.cluster.add_node("cheap", {"karpenter.sh/capacity-type": "spot"})
    assert "far (its zone is b), cheap (its market is spot)" in buying.execute().reason
    buying.cluster.add_node("ip-7")
    assert buying.execute().status == "done" and buying.cluster.seats() == {"web": ["ip-7"]}
    assert [machine.name for machine in fleetplan.load(buying.file).machines if machine.names] == ["ip-7"]


def test_the_command_gets_only_purchases_and_releases_and_each_once(buying):
    log = buying.file.with_name("log")
    script = f"import sys; open({str(log)!r}, 'a').write(sys.stdin.read()); print('{{\"name\": \"ours\"}}')"
    command = [sys.executable, "-S", "-c", script]
    assert "has not joined" in buying.execute(run=command, timeout=1).reason
    buying.cluster.add_node("like")
    buying.cluster.add_node("ours")
    assert buying.execute(run=command, timeout=20).status == "done" and buying.cluster.seats() == {"web": ["ours"]}
    assert [json.loads(line)["action"] for line in log.read_text().splitlines()] == ["buy", "release"]


def test_maintenance_is_done_only_once_the_node_has_rebooted(desk):
    desk.add_nodes(2)
    desk.cluster.add_owner("StatefulSet", "db", on=["n1", "n2"])
    desk.write_plan("maintain n1", job={"kind": "maintain", "machines": ["n1"], "keep": True})
    desk.cluster.set_budget("db", 2)
    assert "disruption budget shop/db" in desk.execute().reason and not desk.cluster.nodes_with("unschedulable")
    desk.cluster.set_budget("db", 1)
    for _ in range(2):
        assert "n1 is ready for you" in desk.execute().reason and desk.cluster.nodes_with("unschedulable") == {"n1"}
    desk.cluster.nodes["n1"]["status"]["nodeInfo"] = {"bootID": "second"}
    desk.finishes()
    assert [app_of(pod) for pod in desk.cluster.pods.values()] == ["db", "db"] and not desk.cluster.stopped


def test_a_replica_that_began_early_gives_up_room_that_is_needed_first(desk):
    desk.add_nodes(2)
    desk.cluster.add_owner("StatefulSet", "db", on=["n1"], cpu=3)
    desk.cluster.add_owner("StatefulSet", "cache", on=["n2"], cpu=3)
    desk.write_plan("stop db n1, stop cache n2", "start cache n1", "stop cache n1", "start db n1, start cache n2")
    desk.execute(through_wave=1, timeout=20)
    desk.cluster.pods["db-0"]["spec"]["nodeName"], desk.cluster.pods["cache-0"]["spec"]["nodeName"] = "n1", "n2"
    desk.finishes()
