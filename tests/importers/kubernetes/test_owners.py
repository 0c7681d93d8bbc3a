import pytest

from fleetplan_models.workload import Range
from support.kubernetes import (
    REQUIRED,
    ZONE,
    container,
    controller,
    disk,
    lost,
    mounts,
    node,
    node_affinity,
    pod,
    thing,
    workloads,
)

NODES = [node("a", {ZONE: "1"}), node("b", {ZONE: "2"}), node("c", {ZONE: "2"})]
TAINTED = node("t", taints=[{"key": "k", "effect": "NoSchedule"}])


def web_pod(name, on=None, **spec):
    return pod(name, on, owner="ReplicaSet/web-5f", labels={"app": "web", "pod-template-hash": "5f"}, **spec)


@pytest.mark.parametrize("given", [(), ("ReplicaSet",), ("Deployment",), ("Deployment", "ReplicaSet")])
def test_pods_join_their_deployment_whichever_objects_are_given(read, given):
    objects = {
        "Deployment": controller("Deployment", "web", replicas=4),
        "ReplicaSet": controller("ReplicaSet", "web-5f", labels={"app": "web"}, owner="Deployment/web", replicas=4),
    }
    pods = [web_pod("w1", "a"), web_pod("w2", "a"), web_pod("w3", phase="Pending"), web_pod("w4", "b", phase="Failed")]
    imported = read(*NODES, *pods, *(objects[kind] for kind in given))
    (web,) = imported.fleet.workloads
    assert (web.name, web.replicas, web.running) == ("default/web", 4 if given else 3, ("a", "a"))
    assert (web.max_per_machine, lost(imported)) == ("any", [])


def test_a_surge_in_progress_is_a_range(read):
    imported = read(*NODES, controller("Deployment", "web"), web_pod("w1", "a"), web_pod("w2", "b"))
    assert workloads(imported)["web"].replicas == Range(min=1, max=2)


def test_pods_of_different_sizes_are_separate_workloads_with_one_allowance(read):
    big = web_pod("big", "c", containers=[container(cpu=2)])
    imported = read(*NODES, controller("Deployment", "web", replicas=4), big, web_pod("w1", "a"), web_pod("w2", "b"))
    assert {name: (each.replicas, each.running) for name, each in workloads(imported).items()} == {
        "web": (3, ("a", "b")),
        "big": (1, ("c",)),
    }
    (budget,) = imported.fleet.disruption_budgets
    assert (budget.workloads, budget.max_unavailable) == (("default/web", "default/big"), 1)


def test_a_pod_on_an_unknown_node_is_not_running(read):
    imported = read(*NODES, web_pod("w1", "gone"))
    assert (workloads(imported)["web"].replicas, workloads(imported)["web"].running) == (1, ())
    assert lost(imported) == ["Pod default/w1: spec.nodeName"]


def test_names_stay_apart_across_kinds_and_namespaces(read):
    objects = [controller("Deployment", "x"), controller("StatefulSet", "x"), controller("Job", "x", namespace="ci")]
    assert list(workloads(read(*objects))) == ["x", "x.statefulset", "ci/x"]


@pytest.mark.parametrize(
    ("spec", "status", "replicas"),
    [
        ({}, {}, [1]),
        ({"parallelism": 5, "completions": 10}, {"succeeded": 8}, [2]),
        ({"suspend": True}, {}, []),
        ({}, {"conditions": [{"type": "Failed", "status": "True"}]}, []),
    ],
)
def test_jobs(read, spec, status, replicas):
    imported = read(*NODES, controller("Job", "j", status=status, **spec))
    assert [job.replicas for job in imported.fleet.workloads] == replicas


def test_what_nothing_would_restart_or_must_not_be_evicted_stays(read):
    guarded = web_pod("w", "a", annotations={"karpenter.sh/do-not-disrupt": "true"})
    found = workloads(read(*NODES, pod("bare", "a"), guarded))
    assert (found["bare"].movable, found["bare"].on_failure, found["web"].movable) == (False, "drop", False)


def test_static_pods(read):
    proxies = [pod(f"proxy-{name}", name, owner=f"Node/{name}") for name in "abc"]
    found = workloads(read(*NODES, TAINTED | {"spec": {}}, *proxies, pod("etcd-t", "t", owner="Node/t")))
    assert (found["etcd"].running, found["etcd"].required.nodes, found["etcd"].movable) == (("t",), ("t",), False)
    assert found["proxy"].running == ("a", "b", "c")
    assert workloads(read(*NODES, *proxies))["proxy"].replicas == "every"


def daemon_pod(on, **spec):
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [pin]}}}
    return pod(f"agent-{on}", on, owner="DaemonSet/agent", affinity=affinity, **spec)


def test_a_daemon_has_its_templates_affinity_and_tolerates_a_cordon(read):
    agent = controller("DaemonSet", "agent", {"affinity": node_affinity([(ZONE, "Exists")])})
    (found,) = read(*NODES, node("d", {ZONE: "1"}, unschedulable=True), agent, daemon_pod("a")).fleet.workloads
    assert (found.replicas, [str(test) for test in found.required.match]) == ("every", ["zone Exists"])
    assert found.required.tolerates == ("node.kubernetes.io/unschedulable:NoSchedule",)


def test_a_daemon_known_only_by_its_pods_keeps_to_their_nodes(read):
    (found,) = read(*NODES, daemon_pod("a"), daemon_pod("b")).fleet.workloads
    assert [str(test) for test in found.required.match] == ["machine NotIn [c]"]


def test_daemon_pods_that_differ_or_outstay_a_taint_still_hold_their_room(read):
    pods = [daemon_pod("a"), daemon_pod("b"), daemon_pod("t"), daemon_pod("c", containers=[container(cpu=1)])]
    found = workloads(read(*NODES, TAINTED, controller("DaemonSet", "agent"), *pods))
    assert [str(test) for test in found["agent"].required.match] == ["machine NotIn [c]"]
    assert (found["agent-t"].required.nodes, found["agent-t"].required.tolerates) == (("t",), ("k:NoSchedule",))
    assert (found["agent-c"].required.nodes, found["agent-c"].requests["cpu"]) == (("c",), 1)


def test_each_stateful_pod_follows_its_own_volume_even_while_it_is_absent(read):
    imported = read(
        *NODES,
        controller("StatefulSet", "db", replicas=3, volumeClaimTemplates=[{"metadata": {"name": "data"}}]),
        pod("db-0", "a", owner="StatefulSet/db", volumes=mounts("data-db-0")),
        disk("data-db-0", ZONE, "1"),
        disk("data-db-1", "kubernetes.io/hostname", "c"),
    )
    found = {name: [str(test) for test in each.required.match] for name, each in workloads(imported).items()}
    assert found == {"db": ["zone In [1]"], "db-1": ["machine In [c]"], "db-2": []}
    assert lost(imported) == []


def test_a_volume_for_one_node_forbids_a_surge_and_its_zone_label_binds(read):
    imported = read(
        *NODES,
        web_pod("w", "b", volumes=mounts("data")),
        thing("PersistentVolumeClaim", "data", spec={"volumeName": "pv", "accessModes": ["ReadWriteOnce"]}),
        thing("PersistentVolume", "pv", labels={ZONE: "2__3"}),
    )
    web = workloads(imported)["web"]
    assert (str(*web.required.match), web.rollout.max_surge, web.rollout.max_unavailable) == ("zone In [2,3]", 0, 1)


def test_an_unbound_claim_follows_its_class(read):
    storage = thing(
        "StorageClass", "s", allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["1"]}]}]
    )
    claim = thing("PersistentVolumeClaim", "data", spec={"storageClassName": "s"})
    web = workloads(read(*NODES, storage, claim, web_pod("w", volumes=mounts("data"))))["web"]
    assert str(*web.required.match) == "zone In [1]"


def test_a_pod_whose_volume_is_unknown_stays_and_is_listed(read):
    imported = read(*NODES, web_pod("w", "b", volumes=mounts("data")))
    assert (workloads(imported)["web"].movable, lost(imported)) == (False, ["Pod default/w: spec.volumes"])
