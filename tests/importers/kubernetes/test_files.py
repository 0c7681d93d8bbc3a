import copy
import json
from random import Random

import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.documents.write import write_fleet
from fleetplan.importers.kubernetes import import_kubernetes
from fleetplan_models.errors import InputError
from support.kubernetes import (
    REQUIRED,
    ZONE,
    container,
    controller,
    lost,
    node,
    node_affinity,
    pod,
    pod_term,
    thing,
    workloads,
)

MANIFESTS = """\
# A comment, then an empty document.
---
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, creationTimestamp: null}
spec:
  replicas: 2
  template:
    metadata: {labels: {released: 2030-01-02}}
    spec:
      affinity:
      containers:
        - &app {name: app, resources: {requests: {cpu: 0.5, memory: 1e9}}}
        - {<<: *app, name: twin}
---
apiVersion: v1
kind: Service
metadata: {name: web}
"""


def without_kind(item):
    return {key: value for key, value in item.items() if key != "kind"}


def test_a_folder_is_read_recursively_in_every_form_of_list(tmp_path):
    files = {
        "nodes.json": json.dumps({"kind": "NodeList", "items": [without_kind(node("a"))]}),
        "deep/er/pods.JSON": json.dumps([without_kind(pod("p", "a"))]),
        "list.yml": json.dumps({"kind": "List", "items": [node("a"), {"kind": "PodList", "items": None}]}),
        "web.yaml": MANIFESTS,
        "values.yaml": "image: web",
        "README.md": "# not read",
        ".git/broken.json": "{",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    imported = import_kubernetes([tmp_path, tmp_path / "web.yaml"])
    found = workloads(imported)
    assert (found["p"].running, found["shop/web"].requests) == (("a",), {"cpu": 1, "memory": "1908Mi", "pods": 1})
    assert (len(imported.fleet.machines), lost(imported)) == (1, [])
    assert ["values.yaml" in str(imported.notes[0]), "Service (1)" in str(imported.notes[1])] == [True, True]


def test_every_mistake_is_told_at_once_by_file_object_and_field(read):
    with pytest.raises(InputError) as caught:
        read(
            controller("Deployment", "web", {"containers": [container(memory="1GB", memroy=1)]}, replicas="2"),
            node("a", taints=[{"key": "k", "effect": "noschedule"}]),
            thing("Deploymnet", "x"),
            {"kind": "Pod"},
            "text",
        )
    assert all(error.file.endswith("objects.json") for error in caught.value.errors)
    assert [error.field for error in caught.value.errors] == [
        "Deployment default/web: spec.template.spec.containers[0].resources.requests.memory",
        "Deployment default/web: spec.template.spec.containers[0].resources.requests.memroy",
        "Deployment default/web: spec.replicas",
        "Node a: spec.taints[0].effect",
        "Deploymnet x: kind",
        "document 1, item 4: metadata.name",
        "document 1, item 5",
    ]


def test_paths_that_give_nothing(tmp_path):
    (tmp_path / "dump").touch()
    for paths, cause in (
        ([], "at least one"),
        ([tmp_path], "holds no"),
        ([tmp_path / "x.yaml"], "cannot be read"),
        ([tmp_path / "dump"], "is empty"),
    ):
        with pytest.raises(InputError, match=cause):
            import_kubernetes(paths)


def test_nothing_that_affects_placement_is_dropped_in_silence(read):
    template = {
        "nodeSelecter": {"a": "b"},
        "schedulerName": "volcano",
        "resourceClaims": [{"name": "gpu"}],
        "priorityClassName": "absent",
    }
    imported = read(
        node("a"),
        node("a", unschedulable=True),
        controller("Deployment", "web", template),
        thing("Database", "db", apiVersion="example.com/v1", spec={"replicas": 3}),
        thing("Node", "disk", apiVersion="storage.example.com/v1"),
        thing("CronJob", "nightly"),
    )
    within = "Deployment default/web: spec.template.spec."
    assert sorted(field.removeprefix(within) for field in lost(imported)) == [
        "CronJob nightly",
        "Database db: spec",
        "Node a",
        "nodeSelecter",
        "priorityClassName",
        "resourceClaims",
        "schedulerName",
    ]
    assert [machine.name for machine in imported.fleet.machines] == ["a"]
    with pytest.raises(InputError, match="did you mean 'nodeSelector'"):
        imported.strict()


RICH_SPEC = {
    "containers": [container(cpu="1", **{"nvidia.com/gpu": 1}) | {"ports": [{"hostPort": 80, "hostIP": "10.0.0.1"}]}],
    "initContainers": [container("init", memory="1Gi") | {"restartPolicy": "Always"}],
    "nodeSelector": {ZONE: "1"},
    "tolerations": [{"key": "k", "operator": "Exists", "effect": "NoExecute"}],
    "topologySpreadConstraints": [pod_term(ZONE, {"maxSkew": 1, "minDomains": 2}, app="web")],
    "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}],
    "affinity": node_affinity([("gen", "Gt", "1")], [(ZONE, "In", "1")])
    | {"podAffinity": {REQUIRED: [pod_term(app="agent")]}, "podAntiAffinity": {REQUIRED: [pod_term(ZONE, app="web")]}},
}
POOL_TESTS = [{"key": ZONE, "operator": "In", "values": ["1"]}, {"key": "gen", "operator": "Gte", "values": ["2"]}]
RICH_CLUSTER = [
    node("a", {ZONE: "1"}, {"nvidia.com/gpu": "2"}, taints=[{"key": "k", "effect": "NoExecute"}], providerID="aws://x"),
    controller("Deployment", "web", RICH_SPEC, replicas=2, strategy={"rollingUpdate": {"maxSurge": "50%"}}),
    pod("w", "a", owner="ReplicaSet/web-5f", labels={"app": "web", "pod-template-hash": "5f"}, **RICH_SPEC),
    controller("DaemonSet", "agent"),
    pod("agent-a", "a", owner="DaemonSet/agent", labels={"app": "agent"}),
    pod("etcd-a", "a", owner="Node/a"),
    controller("StatefulSet", "db", volumeClaimTemplates=[{"metadata": {"name": "data"}}]),
    thing("PersistentVolumeClaim", "data", spec={"volumeName": "pv", "accessModes": ["ReadWriteOnce"]}),
    thing("PersistentVolume", "pv", labels={ZONE: "1"}),
    thing("PodDisruptionBudget", "b", spec={"selector": {"matchLabels": {"app": "web"}}, "minAvailable": "50%"}),
    thing("HorizontalPodAutoscaler", "h", spec={"scaleTargetRef": {"name": "web"}, "maxReplicas": 5}),
    thing("CSINode", "a", spec={"drivers": [{"name": "ebs", "allocatable": {"count": 2}}]}),
    thing("ResourceQuota", "q", spec={"hard": {"requests.cpu": "9", "requests.nvidia.com/gpu": 4}}),
    thing("NodePool", "p", spec={"limits": {"cpu": 9, "nodes": 2}, "template": {"spec": {"requirements": POOL_TESTS}}}),
    controller("Rollout", "canary", replicas=2),
    controller("Deployment", "web", {"containers": [container(cpu=2)]}),
]
JUNK = [
    None,
    True,
    -1,
    0,
    63,
    1.5,
    10**30,
    "",
    "x",
    "In",
    "1e99",
    "999%",
    "\x1b[2J",
    [],
    [None],
    ["x"],
    [{}],
    {},
    {"": 1},
]


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_the_written_fleet_loads_again(read, tmp_path, suffix):
    fleet = read(*RICH_CLUSTER).fleet
    write_fleet(fleet, tmp_path / f"fleet{suffix}")
    assert read_fleet(tmp_path / f"fleet{suffix}").model_dump() == fleet.model_dump()


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_a_damaged_object_gives_a_legal_fleet_or_a_located_error(read):
    random, refused = Random(3), 0
    for _ in range(400):
        objects = json.loads(json.dumps(RICH_CLUSTER))
        parent, key = random.choice(list(places(objects)))
        if random.random() < 0.15:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(random.choice(JUNK))
        try:
            read(*objects)
        except InputError as error:
            refused += 1
            assert all(each.file and each.field for each in error.errors), error
    assert 100 < refused < 390
