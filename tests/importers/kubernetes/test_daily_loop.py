"""Manifests after a dump, autoscalers and hooks."""

from pathlib import Path

import pytest

from fleetplan.importers.kubernetes import import_kubernetes_objects
from fleetplan.importers.kubernetes.kinds import KINDS
from fleetplan.operations.plan.plan import plan
from fleetplan_models.errors import InputError
from fleetplan_models.workload import Range
from support.kubernetes import app, budget, container, controller, node, pod, pod_term, thing, workloads

NODES = [node("a"), node("b")]
SMALL = {"containers": [container(cpu=1)]}
LARGE = {"containers": [container(cpu=2)]}


def planned(imported):
    return plan(imported.fleet, time_limit=60, workers=1)


def test_a_manifest_after_a_dump_replaces_every_pod_and_keeps_what_was_injected(read):
    head, *pods = app("web", "ab", **SMALL)
    for each in pods:
        each["spec"]["containers"] = [container(cpu=1), container("proxy", cpu="100m")]
    imported = read(*NODES, head, *pods, budget("web", maxUnavailable=0), controller("Deployment", "web", LARGE))
    (web,) = imported.fleet.workloads
    assert (web.replicas, web.requests["cpu"], web.movable, imported.not_carried) == (2, "2100m", None, ())
    assert [old.requests["cpu"] for old in web.outdated] == ["1100m", "1100m"]
    assert sum(step.action == "start" for wave in planned(imported).waves for step in wave) == 2


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_manifest_that_cannot_fit_fails_the_gate(read, kind):
    giant = controller(kind, "web", {"containers": [container(cpu=64)]})
    assert planned(read(*NODES, *app("web", "ab", kind, **SMALL), giant)).status == "infeasible"


def test_a_manifest_is_the_wanted_state_though_the_dump_has_only_pods(read):
    _, only = app("web", "a", **SMALL)
    only["metadata"]["uid"] = "1"
    assert len(workloads(read(*NODES, only, controller("Deployment", "web", LARGE)))["web"].outdated) == 1


def test_a_manifest_that_changes_nothing_changes_nothing(read):
    dump = [*NODES, *app("web", "ab", schedulerName="default-scheduler", **SMALL), pod("bare", "a")]
    again = read(*dump, controller("Deployment", "web", SMALL), pod("bare"))
    assert again.fleet.model_dump() == read(*dump).fleet.model_dump()


def test_a_manifest_sets_the_count_and_a_stateful_set_loses_its_last_pods(read):
    fewer = [controller("Deployment", "web", replicas=1), controller("StatefulSet", "db", replicas=1)]
    found = workloads(read(*NODES, *app("web", "ab"), *app("db", "ab", "StatefulSet"), *fewer))
    assert [(each.replicas, each.outdated) for each in found.values()] == [(1, ()), (1, ())]
    assert found["db"].replica_names[0] == "db-1"


def test_a_manifest_with_no_namespace_means_that_of_the_one_dumped_object(read):
    def dumped(namespace):
        head = controller("Deployment", "web", SMALL, namespace=namespace)
        return head | {"metadata": head["metadata"] | {"uid": namespace}}

    change = controller("Deployment", "web", LARGE)
    assert workloads(read(*NODES, dumped("shop"), change))["shop/web"].requests["cpu"] == 2
    with pytest.raises(InputError, match="is in shop, staging; say which"):
        read(*NODES, dumped("shop"), dumped("staging"), change)


def rolling(**limits):
    return {"rollingUpdate": limits}


@pytest.mark.parametrize(
    ("kind", "spec", "pace"),
    [
        ("Deployment", {}, (3, 2)),
        ("Deployment", {"strategy": rolling(maxSurge="1%", maxUnavailable="19%")}, (1, 1)),
        ("Deployment", {"strategy": rolling(maxSurge=0, maxUnavailable="5%")}, (0, 1)),
        ("Deployment", {"strategy": {"type": "Recreate"}}, (0, 10)),
        ("StatefulSet", {}, (0, 1)),
        ("StatefulSet", {"updateStrategy": rolling(maxUnavailable=3)}, (0, 3)),
    ],
)
def test_an_update_is_paced_by_its_strategy(read, kind, spec, pace):
    change = controller(kind, "x", {"containers": [container() | {"image": "x:2"}]}, **spec)
    rollout = workloads(read(*NODES, *app("x", "ab" * 5, kind), change))["x"].rollout
    assert (rollout.max_surge, rollout.max_unavailable) == pace


def autoscaler(least, most):
    target = {"kind": "Deployment", "name": "web"}
    return thing(
        "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    )


def keda():
    return thing("ScaledObject", "web", spec={"scaleTargetRef": {"name": "web"}, "maxReplicaCount": 7})


@pytest.mark.parametrize(
    ("objects", "usual", "peak"),
    [
        ([controller("Deployment", "web"), autoscaler(4, 9)], Range(min=4, max=9), 9),
        ([*app("web", "aab"), autoscaler(2, 9)], Range(min=3, max=9), 9),
        ([*app("web", "aab")[1:], autoscaler(2, 9)], Range(min=3, max=9), 9),
        ([*app("web", "aab"), autoscaler(2, 9), controller("Deployment", "web", replicas=1)], Range(min=3, max=9), 9),
        ([*app("web", ""), autoscaler(2, 9)], 0, 0),
        ([*app("web", ""), autoscaler(1, 7), keda()], Range(min=0, max=7), 7),
    ],
)
def test_an_autoscaler_gives_a_range_from_todays_count_and_a_peak(objects, usual, peak):
    fleets = [import_kubernetes_objects([*NODES, *objects], "dump", peak=flag).fleet for flag in (False, True)]
    assert [[each.replicas for each in fleet.workloads] for fleet in fleets] == [[usual], [peak]]


def test_a_plan_starts_no_replica_that_the_autoscaler_would_not(read):
    uneven = [pod_term(fields={"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}, app="web")]
    assert not planned(read(*NODES, *app("web", "aaa", topologySpreadConstraints=uneven), autoscaler(1, 9))).waves


@pytest.mark.parametrize(("mode", "cpu"), [("Auto", "1500m"), ("Off", 3)])
def test_a_vertical_autoscaler_sizes_the_replacement(read, mode, cpu):
    advice = {"recommendation": {"containerRecommendations": [{"containerName": "app", "target": {"cpu": "1500m"}}]}}
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": {"updateMode": mode}}
    head = controller("Deployment", "web", {"containers": [container(cpu=3)]})
    vertical = thing("VerticalPodAutoscaler", "web", spec=spec, status=advice)
    assert workloads(read(*NODES, head, *app("web", "a", **SMALL)[1:], vertical))["web"].requests["cpu"] == cpu


def test_a_hook_takes_room_only_while_it_runs(read):
    hook = {"helm.sh/hook": "pre-upgrade"}
    job = controller("Job", "migrate")
    job["metadata"]["annotations"] = hook
    found = workloads(read(*NODES, job, pod("test", annotations=hook), pod("running", "a", annotations=hook)))
    assert list(found) == ["running"]


def test_the_documented_commands_fetch_every_kind_that_is_read():
    page = (Path(__file__).parents[3] / "docs" / "import-kubernetes.md").read_text()
    fetched = page.partition("fleetplan import")[2].partition("fleetplan import")[0]
    assert [kind.plural for kind in KINDS if kind.plural not in fetched] == []
