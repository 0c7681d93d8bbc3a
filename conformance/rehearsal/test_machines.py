"""Purchases, releases and upgrades."""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from conformance.client import Object
from conformance.rehearsal.cluster import NODES, PODS, Cluster, eventually
from conformance.rehearsal.desk import Desk, Running

# The user's command only takes orders. The test plays the cloud that fills them.
TAKE_ORDER = shlex.join([sys.executable, "-c", "import sys; open('orders', 'a').write(sys.stdin.read())"])


def orders_of(running: Running, folder: Path) -> Iterator[Object]:
    """Yield each action that the command is given, until the run ends."""
    with (folder / "orders").open("a+") as file:
        file.seek(0)
        while True:
            has_ended = running.process.poll() is not None
            yield from map(json.loads, file.readlines())
            if has_ended:
                return
            eventually(
                lambda: running.process.poll() is not None or file.tell() < Path(file.name).stat().st_size, "orders"
            )


def test_a_plan_that_buys_waits_for_a_like_node(cluster: Cluster, desk: Desk) -> None:
    cluster.add_node("big")
    cluster.add_node("spare")
    cluster.add_node("small", kind="m.small")
    cluster.add_owner("deployments", "cart", on=["spare"], cpu="4")
    cluster.add_owner("deployments", "web", on=["big", "small"], cpu="1500m")
    desk.make_plan("plan", "--goals", "cost")
    (order,) = desk.plan["buy"]
    cluster.add_node("wrong-zone", zone="b", kind="m.small")
    assert "wrong-zone (its zone is b)" in desk.execute("--timeout", "2", status=1)
    running = desk.begin()
    cluster.add_node("ip-10-0-0-7", kind="m.small")
    running.end()
    desk.check_as_planned({order["name"]: "ip-10-0-0-7"})
    assert [each["name"] for each in json.loads((desk.folder / "fleet.state.json").read_text())["bought"]] == [
        "ip-10-0-0-7"
    ]


def test_a_pool_is_replaced_through_the_users_command(cluster: Cluster, desk: Desk) -> None:
    old = {"n1": "a", "n2": "b", "n3": "c"}
    for name, zone in old.items():
        cluster.add_node(name, zone)
    cluster.add_daemon()
    cluster.add_owner("deployments", "web", on=list(old), cpu="2")
    cluster.add_owner("statefulsets", "db", on=list(old), cpu="1500m")
    cluster.set_budget("db", maxUnavailable=1)
    desk.make_plan("maintain", "--pool", "large", "--replace", "--max-down", "1")
    running, real_names = desk.begin("--run", TAKE_ORDER), dict[str, str]()
    for order in orders_of(running, desk.folder):
        if order["action"] == "buy":
            real_names[order["machine"]] = f"fresh-{len(real_names)}"
            cluster.add_node(real_names[order["machine"]], order["zone"], order["instance_type"])
        else:
            left = [pod for pod in cluster.admin.items(PODS) if pod["spec"].get("nodeName") == order["machine"]]
            assert order["action"] == "release" and [pod["metadata"]["labels"]["app"] for pod in left] == ["agent"]
            cluster.admin.request("DELETE", f"{NODES}/{order['machine']}")
    running.end()
    desk.check_as_planned(real_names, cordoned=set())
    assert len(real_names) == 3 and (cluster.kubelet.fewest["web"], cluster.kubelet.fewest["db"]) == (3, 2)


def test_maintenance_in_place_waits_for_each_reboot(cluster: Cluster, desk: Desk) -> None:
    for name in ("n1", "n2", "n3"):
        cluster.add_node(name)
    cluster.add_owner("deployments", "web", on=["n1", "n2"])
    desk.make_plan("maintain", "--max-down", "1")
    running, rebooted = desk.begin(), set[str]()
    while len(rebooted) < 3:
        eventually(lambda: cluster.nodes_with("unschedulable") - rebooted or running.process.poll(), "a cordon")
        assert running.process.poll() is None, running.end()
        (node,) = cluster.nodes_with("unschedulable")
        rebooted.add(node)
        cluster.admin.patch(f"{NODES}/{node}/status", {"status": {"nodeInfo": {"bootID": "second"}}})
    running.end()
    desk.check_as_planned()
    assert cluster.kubelet.fewest["web"] == 2
