"""What must not move, and what need not."""

from decimal import Decimal

import pytest

from fleetplan.explainer.explain import explain
from fleetplan.verifier import standing_faults
from support.kubernetes import (
    HOSTNAME,
    PREFERRED,
    REQUIRED,
    ZONE,
    app,
    container,
    controller,
    disk,
    mounts,
    node,
    node_affinity,
    pod,
    pod_term,
    terminating,
    thing,
    workloads,
)

NODES = [node("a", {ZONE: "1"}), node("b", {ZONE: "1"}), node("c", {ZONE: "2"})]
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DATA = [{"name": "data", "hostPath": {"path": "/data"}}]


def reading(**mount):
    return [container() | {"volumeMounts": [{"name": "data", **mount}]}]


def open_to(imported, name):
    return "".join(node for node, found in explain(imported.fleet, f"default/{name}").machines.items() if not found)


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        (app("x", "a", "Job"), "runs once"),
        (app("x", "a", "CloneSet", restartPolicy="OnFailure")[1:], "runs once"),
        (app("x", "a", "EphemeralRunner")[1:], "EphemeralRunner"),
        (app("x", "a", volumes=DATA, containers=reading()), "hostPath"),
        (app("x", "a", resourceClaims=[{"name": "gpu"}]), "claims a device"),
        (app("x", "a", schedulerName="volcano"), "volcano"),
        ([*app("x", "aa", volumes=mounts("d")), disk("d", ZONE, "1")], "shares a ReadWriteOnce"),
        ([*app("x", "a", volumes=mounts("d")), disk("d", ZONE, "1", hostPath={"path": "/d"})], "own disk"),
        (app("x", "a", "StatefulSet", tolerations=[{"operator": "Exists"}]), "every taint"),
        ([controller("Deployment", "x", {"nodeSelector": {ZONE: "2"}}), *app("x", "a")[1:]], "its template"),
        (app("x", "a", annotations={SAFE_TO_EVICT: "False"}), SAFE_TO_EVICT),
        (app("x", "a", annotations={SAFE_TO_EVICT: "on-completion"}), SAFE_TO_EVICT),
        (app("x", "a", annotations={"karpenter.sh/do-not-evict": "true"}), "do-not-evict"),
        (app("x", "a", annotations={"karpenter.sh/do-not-disrupt": "30m"}), "do-not-disrupt"),
        (app("x", "a", annotations={"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}), "no-eviction"),
        ([pod("x-0", "a", owner="StatefulSet/x", labels={"spotinst.io/restrict-scale-down": "true"})], "restrict"),
    ],
)
def test_a_pod_that_a_move_would_harm_stays_and_says_why(read, objects, cause):
    (found,) = read(*NODES, *objects).fleet.workloads
    assert found.movable is False
    assert cause in found.pinned_by


@pytest.mark.parametrize(
    "objects",
    [
        app("x", "a", volumes=DATA, containers=reading(readOnly=True)),
        app("x", "a", volumes=[{"name": "data", "hostPath": {"path": "/var/run/docker.sock"}}]),
        app("x", "a", volumes=DATA, annotations={f"{SAFE_TO_EVICT}-local-volumes": "cache,data"}),
        app("x", "a", "Job", annotations={SAFE_TO_EVICT: "true"}),
        app("x", "a", annotations={"karpenter.sh/do-not-disrupt": "false"}),
        [*app("x", "ab", volumes=mounts("d")), disk("d", ZONE, "1", accessModes=["ReadWriteMany"])],
    ],
)
def test_a_pod_that_loses_nothing_may_move(read, objects):
    assert workloads(read(*NODES, *objects))["x"].movable is None


def test_sharers_of_a_disk_join_the_one_that_runs_or_else_one_another(read):
    shared = {"volumes": mounts("d")}
    assert open_to(read(*NODES, disk("d", ZONE, "1"), *app("x", "b", **shared), *app("y", "-", **shared)), "y") == "b"
    found = workloads(read(*NODES, disk("d", ZONE, "1"), *app("x", "--", **shared), *app("y", "-", **shared)))
    assert [str(*each.colocate_with) for each in found.values()] == ["default/x", "default/x"]


@pytest.mark.parametrize(
    ("objects", "kept"),
    [
        ([disk("d", HOSTNAME, "b", local={"path": "/d"})], ["b"]),
        ([node("d", {"topolvm.io/node": "d"}), disk("d", "topolvm.io/node", "d")], ["d"]),
        ([disk("d", HOSTNAME, "b", claimRef=None)], []),
        ([disk("d", ZONE, "2")], []),
        ([thing("Node", "d", annotations={"karpenter.sh/do-not-consolidate": "true"})], ["d"]),
        (app("agent", "c", "DaemonSet", annotations={"karpenter.sh/do-not-disrupt": "true"}), ["c"]),
    ],
)
def test_a_node_that_holds_data_or_is_guarded_is_kept(read, objects, kept):
    assert [machine.name for machine in read(*NODES, *objects).fleet.machines if machine.keep] == kept


def test_a_shrunken_pod_has_its_templates_size_or_stays(read):
    head, shrunk = app("jvm", "a", containers=[container(cpu=3)])
    shrunk["spec"]["containers"] = [container(cpu=1), container("proxy", cpu="500m")]
    roomy = workloads(read(*NODES, head, shrunk))["jvm"]
    assert (roomy.requests["cpu"], roomy.movable) == ("3500m", None)
    tight = workloads(read(*NODES, head, shrunk, pod("other", "a", containers=[container(cpu=2)])))["jvm"]
    assert (tight.requests["cpu"], tight.movable) == ("1500m", False)


def test_attached_volumes_are_a_resource_of_each_node(read):
    def limit(name, count):
        return thing("CSINode", name, spec={"drivers": [{"name": "ebs", "allocatable": {"count": count}}]})

    disks = [disk(name, ZONE, "1", csi={"driver": "ebs"}) for name in "def"]
    pods = [pod("old", "a", volumes=mounts("d")), pod("new", volumes=mounts("e", "f"))]
    assert open_to(read(*NODES, limit("a", 2), limit("b", 2), *disks, *pods), "new") == "b"
    assert open_to(read(*NODES, limit("a", 3), thing("CSINode", "b"), *disks, *pods), "new") == "a"


SPOT = "karpenter.sh/capacity-type"
AKS_SPOT = "kubernetes.azure.com/scalesetpriority"


@pytest.mark.parametrize(
    ("objects", "share"),
    [
        (app("x", "ab"), 0),
        (app("x", "-"), 0),
        (app("x", "abs"), Decimal("0.34")),
        (app("x", "ss-"), 1),
        (app("x", "-", nodeSelector={"role": "batch"}), 1),
        (app("x", "a", affinity=node_affinity([(SPOT, "In", "spot")], [(ZONE, "Exists")])), 1),
        (app("x", "a", tolerations=[{"key": AKS_SPOT, "value": "spot"}]), 1),
    ],
)
def test_a_workload_gets_the_spot_share_that_it_has_or_asks_for(read, objects, share):
    assert workloads(read(*NODES, node("s", {SPOT: "spot", "role": "batch"}), *objects))["x"].spot == share


@pytest.mark.parametrize(
    ("label", "value", "market"),
    [
        ("eks.amazonaws.com/capacityType", "SPOT", "spot"),
        ("eks.amazonaws.com/capacityType", "ON_DEMAND", "on-demand"),
        ("cloud.google.com/gke-preemptible", "true", "spot"),
        ("cloud.google.com/gke-provisioning", "preemptible", "spot"),
        ("kubernetes.azure.com/priority", "spot", "spot"),
        ("node.kubernetes.io/lifecycle", "normal", "on-demand"),
    ],
)
def test_each_clouds_label_tells_the_market(read, label, value, market):
    assert read(node("a", {label: value})).fleet.machines[0].market == market


def towards(kind, app, key=HOSTNAME):
    return {"affinity": {kind: {REQUIRED: [pod_term(key, app=app)]}}}


def spread(key=ZONE, **fields):
    return {"topologySpreadConstraints": [pod_term(key, {"maxSkew": 1, **fields}, app="x")]}


QUOTA = thing("ResourceQuota", "q", spec={"hard": {"requests.cpu": "1", "pods": "1"}})


@pytest.mark.parametrize(
    "objects",
    [
        app("x", "ac", nodeSelector={ZONE: "1"}),
        app("x", "aab", **towards("podAntiAffinity", "x")),
        app("x", "ac", **towards("podAntiAffinity", "y", ZONE)) + app("y", "b"),
        app("x", "ab", **towards("podAffinity", "y")) + app("y", "a"),
        app("x", "a") + app("agent", "abc", "DaemonSet", **towards("podAntiAffinity", "x")),
        app("x", "aaab", **spread()),
        app("x", "aacc", **spread(minDomains=3)),
        [node("d"), *app("x", "acd", **spread())],
        app("x", "aa", containers=[container(cpu=3)]) + app("agent", "abc", "DaemonSet"),
        [QUOTA, *app("x", "ab", containers=[container(cpu=1)])],
    ],
)
def test_a_rule_that_kubernetes_ignores_for_a_running_pod_forces_no_move(read, objects):
    assert standing_faults(read(*NODES, *objects).fleet) == []


@pytest.mark.parametrize(
    ("objects", "nodes"),
    [
        (app("x", "c-", nodeSelector={ZONE: "1"}), "ab"),
        (app("x", "-") + app("y", "aa", affinity={"podAntiAffinity": {REQUIRED: [pod_term()]}}), "bc"),
        (app("x", "-") + app("agent", "a", "DaemonSet", **towards("podAntiAffinity", "x"))[1:], "bc"),
        (app("x", "aaa-", **spread()), "c"),
        (app("x", "-") + app("y", "aa", containers=[container(cpu=3)]), "bc"),
    ],
)
def test_such_a_rule_still_binds_a_pod_that_starts(read, objects, nodes):
    assert open_to(read(*NODES, *objects), "x") == nodes


def test_a_hard_spread_is_checked_at_each_start_and_counts_no_terminating_pod(read):
    head, first, second = app("x", "ac", **spread())
    (found,) = workloads(read(*NODES, head, first, terminating(second)))["x"].spread
    assert (found.max_skew, found.max_skew_at_start, found.selector) == (1, 1, None)


def test_a_spot_node_that_a_workload_may_not_use_is_still_its_spreads_emptiest(read):
    (found,) = workloads(read(*NODES, node("s", {SPOT: "spot"}), *app("x", "abc", **spread(HOSTNAME))))["x"].spread
    assert found.max_per_domain == 1


def test_a_quota_counts_requests_and_lists_what_it_cannot(read):
    hard = {"requests.cpu": "2500m", "memory": "1Gi", "limits.cpu": "9", "services": "3"}
    imported = read(*NODES, *app("x", "a"), thing("ResourceQuota", "q", spec={"hard": hard}))
    assert imported.fleet.policy.quotas[0].requests == {"cpu": "2500m", "memory": "1Gi"}
    assert "limits.cpu" in str(*imported.not_carried)


def test_preferred_affinities_carry_over(read):
    def wish(kind, app, weight):
        return {kind: {PREFERRED: [{"weight": weight, "podAffinityTerm": pod_term(ZONE, app=app)}]}}

    wishes = wish("podAffinity", "cache", 30) | wish("podAntiAffinity", "batch", 7)
    imported = read(*NODES, *app("x", "ab", affinity=wishes), *app("cache", "a"), *app("batch", "c"))
    (flow,), (apart,) = imported.fleet.traffic, workloads(imported)["x"].separate_from
    assert (flow.between, flow.amount, flow.over) == (("default/x", "default/cache"), 60, "zone")
    assert (apart.soft, apart.weight, apart.selector.labels["app"]) == (True, 7, "batch")
    (near,) = workloads(read(*NODES, *app("x", "abc", affinity=wish("podAffinity", "x", 5))))["x"].prefer
    assert (str(*near.match), near.weight, imported.not_carried) == ("zone In [1]", 5, ())


def test_what_execute_leaves_behind_is_no_rule(read):
    head, plain, steered = app("x", "ab", affinity=node_affinity([(ZONE, "Exists")]))
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
    terms = [term | pin for term in steered["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]]
    steered["spec"]["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    steered["metadata"] |= {"annotations": {"fleetplan.io/pinned-to": "b"}}
    closed = node("c", {ZONE: "2"}, taints=[{"key": "fleetplan.io/closed", "effect": "NoSchedule"}])
    marked = read(*NODES[:2], closed, head, plain, steered).fleet
    assert (
        marked.model_dump()
        == read(*NODES, *app("x", "ab", affinity=node_affinity([(ZONE, "Exists")]))).fleet.model_dump()
    )


@pytest.mark.parametrize("label", ["nvidia.com/gpu.product", "node.kubernetes.io/instance-type"])
def test_a_running_pod_keeps_to_its_kind_of_gpu_unless_it_chooses(read, label):
    nodes = [node(name, {label: kind}, {"nvidia.com/gpu": "2"}) for name, kind in zip("abc", "xxy", strict=True)]
    with_gpu = {"containers": [container(**{"nvidia.com/gpu": 1})]}
    either = {
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": label, "operator": "Exists"}]}]}
        }
    }
    assert open_to(read(*nodes, *app("x", "a", **with_gpu)), "x") == "ab"
    assert open_to(read(*nodes, *app("x", "a", affinity=either, **with_gpu)), "x") == "abc"
