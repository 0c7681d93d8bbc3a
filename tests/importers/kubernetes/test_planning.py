from decimal import Decimal

import pytest

from fleetplan.operations.plan.plan import plan
from fleetplan_models.machine import Catalog
from support.kubernetes import REQUIRED, ZONE, container, controller, lost, node, node_affinity, pod, pod_term

TYPE = "node.kubernetes.io/instance-type"
PRICES = """\
type,vcpu,memory_mib,arch,gpu_count,gpu_name,max_pods,on_demand_usd_hour
small.arm,2,4096,arm64,,,4,0.02
small,2,4096,amd64,,,4,0.03
large,8,16384,amd64,,,30,0.11
red,4,8192,amd64,1,radeon-pro,30,0.3
green,4,8192,amd64,1,t4,30,0.5
"""


@pytest.fixture
def catalog(tmp_path):
    (tmp_path / "prices.csv").write_text(PRICES)
    return Catalog(path=str(tmp_path / "prices.csv"))


def planned(imported, **options):
    result = plan(imported.fleet, time_limit=120, workers=1, **options)
    assert result.status == "optimal"
    return result


def test_a_live_cluster_plans_with_no_moves(read):
    apart = {"podAntiAffinity": {REQUIRED: [pod_term(app="web")]}}
    imported = read(
        node("a", unschedulable=True),
        node("b"),
        node("c", taints=[{"key": "k", "effect": "NoSchedule"}]),
        *(pod(f"web-{on}", on, owner="ReplicaSet/web", labels={"app": "web"}, affinity=apart) for on in "ac"),
        *(pod(f"agent-{on}", on, owner="DaemonSet/agent") for on in "ab"),
        pod("etcd-c", "c", owner="Node/c"),
    )
    result = planned(imported)
    placement = {name: sorted(machines) for name, machines in result.placement.items()}
    assert placement == {"default/web": ["a", "c"], "default/agent": ["a", "b"], "default/etcd": ["c"]}
    assert not result.waves


@pytest.mark.parametrize(
    ("template", "replicas", "bought"),
    [
        ({"nodeSelector": {"kubernetes.io/os": "linux"}}, 1, ["small"]),
        ({"nodeSelector": {"beta.kubernetes.io/arch": "arm64"}}, 1, ["small.arm"]),
        ({"affinity": node_affinity([(TYPE, "In", "large", "red")])}, 1, ["large"]),
        ({}, 5, ["small", "small"]),
        ({"containers": [container(**{"nvidia.com/gpu": 1})]}, 1, ["green"]),
        ({"containers": [container(**{"amd.com/gpu": 1})]}, 1, ["red"]),
    ],
)
def test_with_no_nodes_the_catalog_is_what_may_be_bought(read, catalog, template, replicas, bought):
    result = planned(read(controller("Deployment", "web", template, replicas=replicas), catalog=catalog))
    assert [machine.instance_type for machine in result.buy] == bought


def test_zones_are_those_given_or_else_those_the_pods_call_for(read, catalog):
    spread = {"topologySpreadConstraints": [pod_term(ZONE, {"maxSkew": 1}, app="web")]}
    web = controller("Deployment", "web", spread, replicas=3)
    pinned = controller("Deployment", "db", {"nodeSelector": {ZONE: "north-1d"}})

    def zones(*objects, catalog):
        return sorted(machine.zone for machine in planned(read(*objects, catalog=catalog)).buy)

    assert zones(web, catalog=catalog.replace(zones=["x", "y"])) == ["x", "y"]
    assert zones(web, pinned, catalog=catalog) == ["north-1a", "north-1b", "north-1d"]


def test_a_catalog_prices_nodes_and_an_empty_worker_is_released(read, catalog):
    imported = read(
        node("a", {TYPE: "small"}),
        node("b", {TYPE: "large"}),
        node("c", {TYPE: "unlisted"}),
        node("d", {TYPE: "small", "node-role.kubernetes.io/control-plane": ""}),
        pod("p", "a"),
        catalog=catalog,
    )
    assert [each.price for each in imported.fleet.machines] == [Decimal("0.03"), Decimal("0.11"), None, Decimal("0.03")]
    assert lost(imported) == [f"Node c: metadata.labels.{TYPE}"]
    assert list(planned(imported).release) == ["b"]


def test_pods_may_run_on_spot_nodes(read):
    imported = read(node("a", {"karpenter.sh/capacity-type": "spot"}), controller("Deployment", "web"))
    assert imported.fleet.machines[0].market == "spot"
    assert list(planned(imported).placement["default/web"]) == ["a"]
