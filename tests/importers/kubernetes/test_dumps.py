"""Dumps as tools write them."""

import json

import pytest

from fleetplan.importers.kubernetes import import_kubernetes, import_kubernetes_objects
from fleetplan.importers.kubernetes.reading.go_yaml import parse_go_yaml
from fleetplan_models.errors import InputError
from support.kubernetes import controller, node, pod, thing

NODES = json.dumps({"kind": "NodeList", "items": [node("a")]}, indent=1)
PODS = json.dumps({"kind": "PodList", "items": [pod("p", "a", priority=7)]}, indent=1)
LOG = (
    b"==== START logs for container app of pod default/p ====\n"
    b'{"kind": "Node", "metadata": {"name": "logged"}}\n\xff\xfe torn'
    b"==== END logs for container app of pod default/p ====\n"
)


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("joined.json", NODES + PODS),
        ("dump.txt", f"{NODES}\n".encode() + LOG + f"{PODS}\nCluster info dumped to standard output\n".encode()),
        ("cut.json", f"{NODES}\n{PODS}\n".encode() + LOG[:70]),
        ("dump.yaml", f"---\n{NODES}\n".encode() + LOG + f"---\n{PODS}".encode()),
        ("powershell.json", (NODES + PODS).replace("\n", "\r\n").encode("utf-16")),
        ("powershell.yaml", f"{NODES}\n---\n{PODS}".replace("\n", "\r\n").encode("utf-16")),
        ("marked.json", (NODES + PODS).encode("utf-8-sig")),
        ("go.json", NODES + PODS.replace('"priority": 7', '"priority": 0.7e+01')),
        ("flow.yaml", f"{NODES}\n---\n{PODS}".replace('"kind"', "kind")),
    ],
)
def test_each_form_gives_the_plain_dumps_fleet(tmp_path, name, content):
    plain = import_kubernetes_objects(map(json.loads, (NODES, PODS)), "memory").fleet
    fleet = import_kubernetes(written(tmp_path, {name: content}) / name).fleet
    assert fleet.model_dump() == plain.model_dump()
    assert (fleet.workloads[0].priority, fleet.workloads[0].running) == (7, ("a",))


def test_what_cluster_info_leaves_out_is_said(tmp_path):
    imported = import_kubernetes(written(tmp_path, {"dump": f"{NODES}\n".encode() + LOG}) / "dump")
    assert "no StatefulSets, disruption budgets" in imported.not_carried[0].message


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: 42e7310", "42e7310"),
        ("a: 2e+09", 2_000_000_000),
        ("a: 0644", 420),
        ("a: 1_000", 1000),
        ("a: 1:30", "1:30"),
        ("a: yes", True),
        ("a: Off", False),
        ("a: yEs", "yEs"),
        ("a: 'no'", "no"),
        ("a: <<", "<<"),
        ("a: 1\na: 2", 2),
        ("a:\tb\tc\t\n\t\n", "b c"),
        ("a: {80: x, on: x}", {"80": "x", "true": "x"}),
    ],
)
def test_yaml_is_read_as_kubectl_reads_it(text, value):
    assert parse_go_yaml(text, "f") == [{"a": value}]


def test_a_support_bundles_strangers_are_skipped_and_its_failures_are_listed(tmp_path):
    strangers = {
        "groups.json": '[{"name": "apps", "versions": []}]',
        "analysis.json": '[{"kind": "Pod", "name": "p"}]',
        "events/default.json": '[{"metadata": {"name": "e"}, "reason": "Pulled"}]',
        "host/uptime.json": "up 3 days",
        "host/key.yaml": b"\x00\x01\xff",
        "host/items.json": '{"total": 3}',
    }
    files = {"nodes.json": NODES, "pods/default.json": PODS, "pods-errors.json": '["forbidden"]', **strangers}
    imported = import_kubernetes(written(tmp_path, files))
    assert [len(imported.fleet.machines), len(imported.fleet.workloads)] == [1, 1]
    (skipped,), (failed,) = imported.notes, imported.not_carried
    assert f"({len(strangers)} in all)" in skipped.field
    assert failed.file.endswith("pods-errors.json")


def test_a_dump_that_was_cut_short_is_no_stranger(tmp_path):
    with pytest.raises(InputError, match=r"pods\.json.*not valid JSON"):
        import_kubernetes(written(tmp_path, {"nodes.json": NODES, "pods.json": PODS[:-40]}))


def test_an_archive_and_an_input_with_nothing_to_read_are_errors(tmp_path, read):
    with pytest.raises(InputError, match="unpack it"):
        import_kubernetes(tmp_path / "bundle.tar.gz")
    with pytest.raises(InputError, match="no Nodes and nothing that runs pods"):
        read(thing("ConfigMap", "settings"))


def test_what_is_said_of_many_objects_of_a_kind_is_said_once(read):
    owners = [controller("Deployment", f"d{number}", {"schedulerName": "volcano"}) for number in range(72)]
    many, one = read(node("a"), *owners, controller("Job", "j", {"schedulerName": "volcano"})).not_carried
    assert many.field.startswith("Deployment default/d0, default/d1, default/d2, default/d3 and 68 more (72 in all)")
    assert one.field == "Job default/j: spec.template.spec.schedulerName"
