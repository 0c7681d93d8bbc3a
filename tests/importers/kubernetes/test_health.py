"""Health, disruption budgets and the pace of a move."""

import pytest

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.plan.plan import plan
from support.kubernetes import (
    ZONE,
    app,
    budget,
    container,
    controller,
    disk,
    mounts,
    node,
    pod,
    terminating,
    thing,
    unready,
    with_status,
    workloads,
)

NODES = [node(name, {ZONE: name}) for name in "abcd"]


def limits(imported):
    return [(each.min_available, each.max_unavailable) for each in imported.fleet.disruption_budgets]


def resolved(imported):
    return resolve_fleet(imported.fleet).workloads[0]


def test_pods_that_hold_room_and_do_not_serve_are_unready_and_named_first(read):
    head, first, second, third, waiting = app("web", "aab-")
    web = workloads(read(*NODES, head, first, unready(second), with_status(third, phase="Pending"), waiting))["web"]
    assert (web.replicas, web.unready, web.kind) == (4, ("a", "b"), "Deployment")
    assert list(zip(web.replica_names, web.running, strict=True)) == [("web-1", "a"), ("web-2", "b"), ("web-0", "a")]


def test_a_terminating_pod_holds_its_room_until_it_stops(read):
    head, old = app("web", "a", containers=[container(cpu=3)])
    imported = read(NODES[0], head, terminating(old))
    assert {name: (each.replicas, each.running) for name, each in workloads(imported).items()} == {
        "web": (1, ()),
        "web-0": (0, ("a",)),
    }
    result = plan(imported.fleet, time_limit=60, workers=1)
    assert [[step.action for step in wave] for wave in result.waves] == [["stop"], ["start"]]


def test_a_terminating_stateful_pod_is_made_again_under_its_name(read):
    head, first, second = app("db", "ab", "StatefulSet")
    (db,) = read(*NODES, head, first, terminating(second)).fleet.workloads
    assert (db.replicas, db.unready, [old.machine for old in db.outdated]) == (2, ("b",), ["b"])


@pytest.mark.parametrize(
    "dead",
    [
        unready(node("x")),
        node("x", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]),
        node("x", taints=[{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]),
    ],
)
def test_a_dead_node_is_down_and_only_what_has_an_owner_is_replaced(read, dead):
    briefly = [{"operator": "Exists", "key": "node.kubernetes.io/unreachable", "tolerationSeconds": 300}]
    imported = read(NODES[0], dead, *app("web", "x", tolerations=briefly), pod("bare", "x"))
    assert [machine.down for machine in imported.fleet.machines] == [False, True]
    assert not imported.not_carried
    placement = plan(imported.fleet, time_limit=60, workers=1).placement
    assert (list(placement["default/web"]), list(placement["default/bare"])) == (["a"], [])


@pytest.mark.parametrize(
    ("hosts", "spec", "limit"),
    [
        ("abc", {"maxUnavailable": 1}, (None, 1)),
        ("abc", {"maxUnavailable": "34%"}, (None, 2)),
        ("abc", {"minAvailable": "50%"}, (2, None)),
        ("abc", {"minAvailable": 3}, (3, None)),
        ("ab-", {"maxUnavailable": 1}, (2, None)),
    ],
)
def test_a_budget_counts_from_the_pods_that_there_should_be(read, hosts, spec, limit):
    imported = read(*NODES, *app("web", hosts), budget("web", **spec))
    assert (limits(imported), workloads(imported)["web"].movable) == ([limit], None)


def test_a_budget_spans_the_workloads_of_its_namespace(read):
    elsewhere = controller("Deployment", "z", namespace="other")
    everything = thing("PodDisruptionBudget", "all", spec={"selector": {}, "minAvailable": "50%"})
    (found,) = read(*NODES, *app("x", "abc"), *app("y", "abcd"), elsewhere, everything).fleet.disruption_budgets
    assert (found.workloads, found.min_available) == (("default/x", "default/y"), 4)


ENDED_JOB = pod("job-0", "a", owner="Job/job", labels={"app": "web"}, phase="Succeeded")
FAILED = {"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed"}


@pytest.mark.parametrize(
    ("kind", "objects", "cause"),
    [
        ("Deployment", [budget("web", maxUnavailable=0)], "needs all 2"),
        ("Deployment", [budget("web", minAvailable="100%")], "needs all 2"),
        ("Deployment", [budget("web", minAvailable=3)], "needs all 3"),
        ("StatefulSet", [budget("web", minAvailable=2)], "needs all 2"),
        ("Deployment", [budget("web")], "neither"),
        ("Deployment", [budget("web", maxUnavailable=1), budget("web", "twin", minAvailable=0)], "several"),
        ("Deployment", [budget("web", maxUnavailable=1), ENDED_JOB], "pod of a Job"),
        ("Deployment", [with_status(budget("web", maxUnavailable=1), conditions=[FAILED])], "failed"),
    ],
)
def test_a_budget_that_allows_nothing_pins_its_pods_and_is_named(read, kind, objects, cause):
    web = resolved(read(*NODES, *app("web", "ab", kind), *objects))
    assert (web.movable, web.max_unavailable) == (False, 0)
    assert "default/guard" in web.spec.pinned_by
    assert cause in web.spec.pinned_by


@pytest.mark.parametrize(
    ("spec", "pinned"),
    [
        ({"minAvailable": 2}, False),
        ({"minAvailable": 3}, True),
        ({"minAvailable": 3, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, False),
    ],
)
def test_an_unready_pod_can_be_evicted_only_while_its_budget_is_met(read, spec, pinned):
    *others, last = app("web", "abc")
    web = workloads(read(*NODES, *others, unready(last), budget("web", **spec)))["web"]
    assert (web.movable is False, web.unready) == (pinned, ("c",))


RECREATE = {"strategy": {"type": "Recreate"}}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (app("web", "abc", owner=RECREATE), (1, 1)),
        (app("web", "a", owner=RECREATE), (1, 0)),
        (app("web", "abcd" * 2), (2, 2)),
        ([*app("web", "abcd"), budget("web", maxUnavailable=3)], (1, 3)),
        ([*app("web", "ab"), budget("web", minAvailable=2)], (1, 0)),
        (app("web", "ab", tolerations=[{"operator": "Exists"}]), (1, 0)),
        (app("web", "abc", "StatefulSet"), (0, 1)),
        ([*app("web", "abcd", "StatefulSet"), budget("web", maxUnavailable=2)], (0, 2)),
    ],
)
def test_a_move_is_paced_by_its_budget_and_never_by_a_strategy(read, objects, expected):
    web = resolved(read(*NODES, *objects))
    assert (web.max_surge, web.max_unavailable) == expected


def zonal(name, zones, limit=None):
    head, *pods = app(name, zones, "StatefulSet")
    disks = [disk(f"data-{number}", ZONE, zone) for number, zone in enumerate(zones)]
    for number, each in enumerate(pods):
        each["spec"]["volumes"] = mounts(f"data-{number}")
    return [head, *pods, *disks, *([budget(name, **limit)] if limit else [])]


@pytest.mark.parametrize(
    ("limit", "quorum"), [(None, False), ({"minAvailable": 2}, False), ({"minAvailable": 3}, True)]
)
def test_members_that_keep_to_zones_are_one_set(read, limit, quorum):
    fleet = read(*NODES, *zonal("kafka", "ababc", limit)).fleet
    (members,) = fleet.sets
    assert (members.workloads, members.quorum) == (("default/kafka", "default/kafka.b", "default/kafka-4"), quorum)
    assert fleet.workloads[1].replica_names == ("kafka-1", "kafka-3")
    assert {each.labels["fleetplan.io/owner"] for each in fleet.workloads} == {"kafka"}


@pytest.mark.parametrize(("kind", "quorum"), [("StatefulSet", True), ("Deployment", False)])
def test_a_budget_that_keeps_a_majority_makes_a_stateful_set_a_quorum(read, kind, quorum):
    assert workloads(read(*NODES, *app("zk", "abc", kind), budget("zk", maxUnavailable=1)))["zk"].quorum is quorum


@pytest.mark.parametrize("given", [(), ("ReplicaSet",), ("Rollout",), ("Rollout", "ReplicaSet")])
def test_a_rollouts_replica_sets_fold_into_it(read, given):
    objects = {
        "Rollout": [controller("Rollout", "web", replicas=2, strategy={"canary": {}})],
        "ReplicaSet": [controller("ReplicaSet", f"web-{each}", owner="Rollout/web") for each in "xy"],
    }
    pods = [
        pod(each, "a", owner=f"ReplicaSet/web-{each}", labels={"rollouts-pod-template-hash": each}) for each in "xy"
    ]
    (web,) = read(*NODES, *pods, *(each for kind in given for each in objects[kind])).fleet.workloads
    assert (web.name, web.kind, web.replicas, web.movable) == ("default/web", "Rollout", 2, None)
