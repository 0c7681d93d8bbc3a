"""Pools, what they can buy, and the prices of nodes."""

from decimal import Decimal

import pytest

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.plan.plan import plan
from fleetplan_models.machine import Catalog
from support.kubernetes import ZONE, app, container, controller, node, said, thing, workloads

TYPE = "node.kubernetes.io/instance-type"
REGION = "topology.kubernetes.io/region"
MARKET = "karpenter.sh/capacity-type"
FAMILY = "karpenter.k8s.aws/instance-family"
GROUP = "eks.amazonaws.com/nodegroup"
PRICES = """\
type,vcpu,memory_gib,arch,price,spot_price
m5.xlarge,4,16,amd64,0.2,0.06
m5.2xlarge,8,32,amd64,0.4,0.12
m6g.xlarge,4,16,arm64,0.15,0.05
c4.large,2,4,amd64,0.1,
t3.xlarge,4,16,amd64,0.01,
"""
MEASURED = {"cpu": "3600m", "memory": "12Gi", "pods": "30", "ephemeral-storage": "50Gi"}


@pytest.fixture
def priced(read, tmp_path):
    def import_with_prices(*objects, prices=PRICES, **catalog):
        (tmp_path / "prices.csv").write_text(prices)
        return read(*objects, catalog=Catalog(path=str(tmp_path / "prices.csv"), **catalog))

    return import_with_prices


def worker(name, labels, kind="m5.xlarge", **spec):
    return node(name, {TYPE: kind, ZONE: "z1", "kubernetes.io/arch": "amd64", **labels}, MEASURED, **spec)


def node_pool(*tests, name="apps", taints=(), **spec):
    requirements = [{"key": key, "operator": operator, "values": values} for key, operator, *values in tests]
    template = {"metadata": {"labels": {"role": name}}, "spec": {"requirements": requirements, "taints": taints}}
    return thing("NodePool", name, apiVersion="karpenter.sh/v1", spec={"template": template, **spec})


LAUNCHED = worker("a", {"karpenter.sh/nodepool": "apps", "karpenter.k8s.aws/instance-hypervisor": "nitro"})


def offers(imported):
    return resolve_fleet(imported.fleet).offers


@pytest.mark.parametrize("key", [GROUP, "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"])
def test_a_node_group_buys_more_of_what_all_its_nodes_are_and_is_never_emptied(priced, key):
    taints = [{"key": "team", "value": "x", "effect": "NoSchedule"}]
    cordoned = worker("a", {key: "main", "role": "db", "odd": "one"}, taints=taints, unschedulable=True)
    imported = priced(cordoned, worker("b", {key: "main", "role": "db", ZONE: "z2"}, taints=taints), worker("c", {}))
    assert [machine.pool for machine in imported.fleet.machines] == ["main", "main", None]
    assert imported.fleet.pools[0].min == 1
    first, second = offers(imported)
    assert (first.instance_type, first.zone, second.zone, first.taints) == (
        "m5.xlarge",
        "z1",
        "z2",
        ("team=x:NoSchedule",),
    )
    assert (first.labels["role"], first.labels["kubernetes.io/os"], first.labels.get("odd")) == ("db", "linux", None)
    assert first.allocatable == {"cpu": 3600, "memory": 12288, "pods": 30, "disk": 51200}


def test_a_plan_buys_into_the_pool_that_a_pod_asks_for(priced):
    pods = app("web", "a-", nodeSelector={GROUP: "main"}, containers=[container(cpu=3)])
    result = plan(
        priced(worker("a", {GROUP: "main"}), worker("b", {GROUP: "spare"}), *pods).fleet, time_limit=60, workers=1
    )
    assert ([order.pool for order in result.buy], list(result.release)) == (["main"], [])


@pytest.mark.parametrize(
    ("tests", "types"),
    [
        ([], {"m5.xlarge", "m5.2xlarge", "m6g.xlarge", "c4.large"}),
        ([("kubernetes.io/arch", "In", "arm64")], {"m6g.xlarge"}),
        ([("karpenter.k8s.aws/instance-generation", "Gt", "4"), (FAMILY, "NotIn", "m6g")], {"m5.xlarge", "m5.2xlarge"}),
        ([("karpenter.k8s.aws/instance-cpu", "Gte", "8")], {"m5.2xlarge"}),
        ([("karpenter.k8s.aws/instance-category", "In", "c", "t")], {"c4.large", "t3.xlarge"}),
        ([("karpenter.k8s.aws/instance-hypervisor", "In", "nitro")], {"m5.xlarge", "m5.2xlarge"}),
        ([("karpenter.k8s.aws/instance-local-nvme", "DoesNotExist")], set()),
        ([(MARKET, "In", "spot")], {"m5.xlarge", "m5.2xlarge", "m6g.xlarge"}),
        ([("kubernetes.io/os", "In", "windows")], set()),
        ([(ZONE, "NotIn", "z1")], set()),
    ],
)
def test_a_node_pool_offers_the_types_that_are_known_to_meet_its_requirements(priced, tests, types):
    assert {offer.instance_type for offer in offers(priced(LAUNCHED, node_pool(*tests)))} == types


def test_a_node_pools_offers_carry_its_labels_taints_and_market(priced):
    pool = node_pool((MARKET, "Exists"), (TYPE, "In", "m5.2xlarge"), taints=[{"key": "k", "effect": "NoSchedule"}])
    web = app("web", "-", nodeSelector={FAMILY: "m5"}, tolerations=[{"key": "k", "operator": "Exists"}])
    imported = priced(LAUNCHED, pool, worker("g", {GROUP: "apps"}), *web)
    assert [(one.pool, one.labels.get(MARKET), one.labels[FAMILY], one.taints) for one in offers(imported)] == [
        ("apps", "on-demand", "m5", ("k:NoSchedule",)),
        ("apps", "spot", "m5", ("k:NoSchedule",)),
        (f"apps@{GROUP}", None, "", ()),
    ]
    assert workloads(imported)["web"].required.tolerates == ("k:NoSchedule",)


def test_a_type_that_does_not_run_keeps_back_what_those_that_run_do(priced):
    sizes = {offer.instance_type: offer.allocatable for offer in offers(priced(LAUNCHED, node_pool()))}
    assert sizes["m5.2xlarge"] == {"cpu": 7200, "memory": 24576, "pods": 30, "disk": 51200}
    assert sizes["c4.large"]["cpu"] == 1600


def test_a_node_pools_limits_are_never_below_what_runs(priced):
    (pool,) = priced(LAUNCHED, node_pool(limits={"cpu": "2", "memory": "64Gi", "nodes": "5"})).fleet.pools
    assert (pool.limits, pool.max, pool.autoscaler) == ({"cpu": "3600m", "memory": "64Gi"}, 5, "Karpenter")


@pytest.mark.parametrize(
    ("rule", "keep"), [({}, True), ({"schedule": "@daily"}, False), ({"reasons": ["Drifted"]}, False)]
)
def test_a_node_pool_that_allows_no_disruption_keeps_its_nodes(priced, rule, keep):
    frozen = node_pool(disruption={"budgets": [{"nodes": "0", **rule}]})
    assert priced(LAUNCHED, frozen).fleet.machines[0].keep is keep


def test_a_burstable_type_is_offered_only_where_it_runs_or_is_asked_for(priced):
    def burstable(*objects):
        return any(offer.instance_type == "t3.xlarge" for offer in offers(priced(*objects)))

    assert burstable(worker("a", {"karpenter.sh/nodepool": "apps"}, "t3.xlarge"), node_pool())
    assert not burstable(controller("Deployment", "web"))
    assert burstable(controller("Deployment", "web", {"nodeSelector": {TYPE: "t3.xlarge"}}))
    assert burstable(controller("Deployment", "web", {"nodeSelector": {FAMILY: "t3"}}))


def test_with_no_nodes_offers_carry_the_labels_that_pods_read(priced):
    web = controller("Deployment", "web", {"nodeSelector": {MARKET: "spot", FAMILY: "m5"}})
    (order,) = plan(priced(web).fleet, time_limit=60, workers=1).buy
    assert (order.instance_type, order.market) == ("m5.xlarge", "spot")


REGIONAL = "type,vcpu,memory_gib,region,price\nm5.xlarge,4,16,north,0.2\nm5.xlarge,4,16,south,0.3\n"


@pytest.mark.parametrize(
    ("labels", "prices", "price", "cause"),
    [
        ({MARKET: "spot"}, PRICES, "0.06", ""),
        ({REGION: "south"}, REGIONAL, "0.3", ""),
        ({}, "type,price\nm5.xlarge,0.7\n", "0.7", ""),
        ({REGION: "west"}, REGIONAL, None, "no price for it in west"),
        ({REGION: "south"}, PRICES, None, "several regions"),
        ({MARKET: "spot"}, REGIONAL, None, "no spot price"),
        ({"kubernetes.io/os": "windows"}, PRICES, None, "not windows"),
    ],
)
def test_a_node_is_priced_by_its_region_system_and_market_or_not_at_all(priced, labels, prices, price, cause):
    north = {REGION: "north", GROUP: "main"}
    imported = priced(worker("a", north | {ZONE: "z0", GROUP: "other"} | labels), worker("b", north), prices=prices)
    assert resolve_fleet(imported.fleet).machines[0].price == (price and Decimal(price))
    assert cause in said(imported)
    assert {offer.price for offer in offers(imported) if offer.pool == "other"} == (
        {Decimal(price)} if price else set()
    )
