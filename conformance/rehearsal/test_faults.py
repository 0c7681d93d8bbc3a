"""Whatever stops a run, every workload keeps its replicas, and the same command carries on."""

import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from conformance.control_plane import USER
from conformance.rehearsal.cluster import APPS, NODES, Cluster, eventually
from conformance.rehearsal.conftest import RBAC
from conformance.rehearsal.desk import EXECUTE, Desk, Running
from conformance.rehearsal.kubelet import app_of
from conformance.rehearsal.relay import Relay

MOMENTS = ["a copy is starting", "a pod is being evicted"]


def begin_until(desk: Desk, moment: str, *flags: str) -> Running:
    """Start a run, and hold it at a moment until the kubelet is mended."""
    kubelet = desk.cluster.kubelet
    if moment == "a copy is starting":
        kubelet.is_broken = lambda _: True
        running = desk.begin(*flags)
        eventually(lambda: kubelet.most["cart"] == 2, moment)
    else:
        kubelet.is_stuck = lambda pod: app_of(pod) == "db"
        running = desk.begin(*flags)
        eventually(lambda: kubelet.stopped["db"], moment)
    return running


def carries_on(desk: Desk) -> None:
    kubelet = desk.cluster.kubelet
    kubelet.mend()
    eventually(desk.cluster.has_its_replicas, "every replica, with nothing steering")
    desk.execute()
    desk.check_as_planned()
    assert [kubelet.fewest[app] for app in ("web", "cart", "db")] == [3, 1, 2]
    assert kubelet.most["db"] == 3


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_an_interruption(shop: Desk, moment: str, sent: signal.Signals) -> None:
    running = begin_until(shop, moment)
    running.process.send_signal(sent)
    assert "same command carries on" in running.end(130)
    assert not shop.cluster.nodes_with("taints")
    carries_on(shop)


@pytest.mark.parametrize("moment", MOMENTS)
def test_kill_9(shop: Desk, moment: str) -> None:
    running = begin_until(shop, moment)
    running.process.kill()
    running.end(-signal.SIGKILL)
    carries_on(shop)
    assert shop.cluster.kubelet.stopped["db"] == 1


def test_a_pod_that_never_gets_ready(shop: Desk) -> None:
    shop.cluster.kubelet.is_broken = lambda pod: app_of(pod) == "cart"
    assert "is not ready on n1" in shop.execute("--timeout", "3", status=1)
    assert shop.cluster.has_its_replicas() and not shop.cluster.kubelet.stopped
    carries_on(shop)


@pytest.mark.parametrize(("app", "tight", "loose"), [("db", 3, 2), ("cart", 2, 1)])
def test_a_budget_that_refuses(shop: Desk, app: str, tight: int, loose: int) -> None:
    shop.cluster.set_budget(app, minAvailable=tight)
    assert "disruption budget" in shop.execute("--timeout", "4", status=1)
    assert not shop.cluster.kubelet.stopped[app] and not shop.cluster.nodes_with("taints")
    shop.cluster.set_budget(app, minAvailable=loose)
    carries_on(shop)


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_lost_connection(shop: Desk, relay: Relay, moment: str) -> None:
    running = begin_until(shop, moment, "--timeout", "4")
    relay.cut()
    assert "no answer from" in running.end(1)
    relay.restore()
    carries_on(shop)


def test_a_short_outage_is_ridden_out(shop: Desk, relay: Relay) -> None:
    running = begin_until(shop, "a pod is being evicted")
    relay.cut()
    shop.cluster.kubelet.mend()
    time.sleep(3)
    relay.restore()
    running.end()
    shop.check_as_planned()


@pytest.mark.parametrize("moment", MOMENTS)
def test_abort_removes_only_what_is_ours(shop: Desk, moment: str) -> None:
    cluster = shop.cluster
    running = begin_until(shop, moment)
    running.process.kill()
    cluster.cordon("n4")
    taints = cluster.admin.request("GET", f"{NODES}/n4")["spec"].get("taints", [])
    cluster.admin.patch(f"{NODES}/n4", {"spec": {"taints": [*taints, {"key": "theirs", "effect": "NoSchedule"}]}})
    cluster.kubelet.mend()
    shop.execute("--abort")
    eventually(lambda: {app: len(nodes) for app, nodes in cluster.seats().items()} == cluster.replicas, "no surplus")
    assert not cluster.copies() and cluster.nodes_with("unschedulable") == cluster.nodes_with("taints") == {"n4"}
    assert [taint["key"] for taint in cluster.admin.request("GET", f"{NODES}/n4")["spec"]["taints"]] == ["theirs"]
    cluster.admin.patch(f"{NODES}/n4", {"spec": {"taints": None}})
    carries_on(shop)


def test_abort_after_a_release_and_a_recorded_copy(shop: Desk) -> None:
    shop.execute("--through-wave", "3")
    assert shop.cluster.copies() and shop.cluster.nodes_with("unschedulable") == {"n3"}
    shop.execute("--abort")
    assert not shop.cluster.nodes_with("unschedulable")
    eventually(lambda: not shop.cluster.copies(), "the copy to end")
    carries_on(shop)


def test_abort_leaves_a_cordon_that_was_made_again_by_another_hand(shop: Desk) -> None:
    shop.execute()
    shop.cluster.cordon("n3", False)
    shop.cluster.cordon("n3")
    shop.execute("--abort")
    assert shop.cluster.nodes_with("unschedulable") == {"n3"}


def test_two_at_once(shop: Desk) -> None:
    elsewhere = shutil.copytree(shop.folder, shop.folder / "elsewhere")
    running = begin_until(shop, "a copy is starting")
    assert "is at work on" in shop.execute(status=1)
    assert "is acting on this cluster" in shop.start(*EXECUTE, "--yes", folder=elsewhere).end(1)
    shop.cluster.kubelet.mend()
    running.end()
    shop.check_as_planned()


def test_a_cluster_that_has_changed_is_left_alone(shop: Desk) -> None:
    cluster = shop.cluster
    cluster.add_owner("deployments", "late", on=["n2", "n4"], cpu="2500m")
    cluster.admin.patch(f"{APPS}/deployments/cart", {"spec": {"replicas": 0}})
    cluster.cordon("n2")
    printed = shop.execute(status=1)
    for cause in (
        "shop/cart wants 0 pods",
        "n2 is cordoned",
        "n2 has too little cpu",
        "does not move its pod shop/late",
    ):
        assert cause in printed
    assert not cluster.copies() and not (shop.folder / "fleet.state.json").exists()


@contextmanager
def without_role(cluster: Cluster, role: str) -> Iterator[None]:
    path = f"{RBAC}/clusterrolebindings/{role}"
    cluster.admin.patch(path, {"subjects": []})
    try:
        yield
    finally:
        cluster.admin.patch(path, {"subjects": [{"kind": "User", "name": USER}]})


def test_missing_permissions_are_named_first(shop: Desk) -> None:
    with without_role(shop.cluster, "fleetplan-execute"):
        printed = shop.execute(status=1)
    assert "may not patch nodes" in printed and "may not create pods/eviction in namespace shop" in printed
    with without_role(shop.cluster, "fleetplan-import"):
        assert "may not list deployments" in shop.run("import", "kubernetes", "--context", "local", status=2)
        shop.execute()
    shop.check_as_planned()
