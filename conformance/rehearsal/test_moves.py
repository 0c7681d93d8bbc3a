"""Pods land where the plan has them, whatever owns them."""

import tomllib

from conformance.rehearsal.cluster import APPS, HOSTNAME, NAMESPACE, NODES, ZONE, Cluster, eventually
from conformance.rehearsal.desk import EXECUTE, Desk
from conformance.rehearsal.kubelet import app_of

UNREACHABLE = "node.kubernetes.io/unreachable"


def add_nodes(cluster: Cluster, zones: str) -> None:
    for number, zone in enumerate(zones, start=1):
        cluster.add_node(f"n{number}", zone)


def test_a_dry_run_names_real_pods_and_changes_nothing(shop: Desk) -> None:
    before = shop.cluster.kubelet.pods
    printed = shop.run(*EXECUTE, "--dry-run")
    (cart,) = (pod["metadata"]["name"] for pod in before.values() if app_of(pod) == "cart")
    assert "evict pod db-2" in printed and cart in printed
    shop.run(*EXECUTE, status=2)
    assert shop.cluster.kubelet.pods == before and not (shop.folder / "fleet.state.json").exists()


def test_a_consolidation_with_spreads_volumes_and_budgets(cluster: Cluster, desk: Desk) -> None:
    add_nodes(cluster, "aaabbba")
    cluster.add_daemon()
    selector = {"labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["pod-template-hash"]}
    spread = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **selector}
    apart = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "api"}}}
    rules = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    cluster.add_owner("deployments", "web", on=["n1", "n4", "n2", "n5"], pod={"topologySpreadConstraints": [spread]})
    cluster.add_owner("deployments", "api", on=["n3", "n6"], pod={"affinity": rules}, minReadySeconds=1)
    for ordinal, zone in enumerate("aba"):
        cluster.add_volume(f"data-db-{ordinal}", zone)
    asked = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data"}, "spec": asked}]
    cluster.add_owner("statefulsets", "db", on=["n2", "n6", "n3"], volumeClaimTemplates=claims)
    for app in cluster.replicas:
        cluster.set_budget(app, maxUnavailable=1)
    desk.make_plan("drain", "n2", "n3", "n6")
    desk.execute()
    desk.check_as_planned()
    assert all(cluster.kubelet.fewest[app] >= count - 1 for app, count in cluster.replicas.items())
    desk.import_cluster("after.toml")
    before, after = (tomllib.loads((desk.folder / name).read_text()) for name in ("fleet.toml", "after.toml"))
    for field in ("name", "spread", "separate_from"):
        assert [each.get(field) for each in after["workloads"]] == [each.get(field) for each in before["workloads"]]
    assert "metadata.name" not in str(after) and "machine" not in str(
        [each.get("required") for each in after["workloads"]]
    )


def test_two_pods_change_places_on_full_nodes(cluster: Cluster, desk: Desk) -> None:
    add_nodes(cluster, "aaa")
    cluster.add_owner("statefulsets", "left", on=["n1"], cpu="3")
    cluster.add_owner("replicasets", "right", on=["n2"], cpu="3")
    desk.write_plan("stop left n1, stop right n2", "start left n2, start right n1")
    desk.execute()
    desk.check_as_planned()
    assert cluster.kubelet.stopped == {"left": 1, "right": 1}


def test_a_pause_lets_a_waiting_replica_start_and_it_is_moved_again(cluster: Cluster, desk: Desk) -> None:
    add_nodes(cluster, "aa")
    cluster.add_owner("statefulsets", "db", on=["n1"], cpu="3")
    cluster.add_owner("deployments", "web", on=["n2"], cpu="3")
    desk.write_plan("stop db n1", "start web n1", "stop web n2", "start db n2")
    desk.execute("--through-wave", "1")
    eventually(cluster.has_its_replicas, "db to start again")
    desk.execute()
    desk.check_as_planned()
    assert cluster.kubelet.fewest["web"] == 1


def test_a_hand_over_spares_an_unready_sibling(cluster: Cluster, desk: Desk) -> None:
    add_nodes(cluster, "aaa")
    cluster.add_owner("deployments", "web", on=["n1", "n2"])
    (sick,) = (pod["metadata"] for pod in cluster.kubelet.pods.values() if pod["spec"]["nodeName"] == "n1")
    cluster.kubelet.is_broken = lambda pod: pod["metadata"]["uid"] == sick["uid"]
    status = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    cluster.admin.patch(f"/api/v1/namespaces/{NAMESPACE}/pods/{sick['name']}/status", status)
    desk.write_plan("start web n3", "stop web n2")
    desk.execute()
    desk.check_as_planned()
    assert sick["uid"] in cluster.kubelet.pods and cluster.kubelet.stopped["web"] == 1


def test_a_pending_pod_is_steered_to_the_room_that_is_made(cluster: Cluster, desk: Desk) -> None:
    add_nodes(cluster, "aa")
    cluster.add_owner("deployments", "web", on=["n1", "n2"], cpu="1500m")
    cluster.add_owner("deployments", "big", on=[], cpu="3")
    cluster.admin.patch(f"{APPS}/deployments/big", {"spec": {"replicas": 1}})
    eventually(lambda: len(cluster.kubelet.pods) == 3, "the pending pod")
    cluster.replicas["big"] = 1
    desk.write_plan("start web n1", "stop web n2", "start big n2")
    desk.execute()
    desk.check_as_planned()


def test_replica_sets_of_other_owners(cluster: Cluster, desk: Desk) -> None:
    add_nodes(cluster, "aaa")
    rollout = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Rollout",
        "name": "canary",
        "uid": "1",
        "controller": True,
    }
    revision = {"rollouts-pod-template-hash": "abc"}
    cluster.add_owner("replicasets", "canary", on=["n1"], name="canary-abc", labels=revision, owners=[rollout])
    cluster.add_owner("replicasets", "plain", on=["n1", "n2"])
    desk.make_plan("drain", "n1")
    desk.execute()
    desk.check_as_planned()
    assert (cluster.kubelet.fewest["canary"], cluster.kubelet.fewest["plain"]) == (1, 1)


def test_a_node_that_is_down_and_a_pod_that_is_being_deleted(cluster: Cluster, desk: Desk) -> None:
    add_nodes(cluster, "aaa")
    cluster.add_owner("deployments", "web", on=["n1", "n2"])
    cluster.add_owner("statefulsets", "db", on=["n2", "n1"])
    cluster.add_owner("deployments", "gone", on=["n3"])
    cluster.kubelet.is_stuck = lambda pod: True
    cluster.admin.patch(f"{APPS}/deployments/gone", {"spec": {"replicas": 0}})
    cluster.replicas["gone"] = 0
    cluster.admin.patch(f"{NODES}/n1/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    cluster.admin.patch(f"{NODES}/n1", {"spec": {"taints": [{"key": UNREACHABLE, "effect": "NoSchedule"}]}})
    desk.make_plan("plan")
    assert "shop/gone" in desk.execute("--timeout", "2", status=1)
    cluster.kubelet.mend()
    cluster.kubelet.is_stuck = lambda pod: pod["spec"]["nodeName"] == "n1"
    assert "forces no deletion" in desk.execute("--timeout", "4", status=1)
    cluster.admin.request("DELETE", f"{NODES}/n1")
    cluster.kubelet.mend()
    desk.execute()
    desk.check_as_planned(cordoned=set(desk.plan["release"]) - {"n1"})
