import copy
import json
import random
from pathlib import Path

import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.documents.write import write_fleet
from fleetplan.importers.juju import import_juju
from fleetplan_models.errors import InputError

ROUNDS = 200


def app(units=1, **fields):
    return {"charm": "ch:x", "num_units": units} | fields


def workloads(*paths, **options):
    return {workload.name: workload for workload in import_juju(paths, **options).fleet.workloads}


def nodes(*paths):
    return {name: [node.removeprefix("machine-") for node in w.required.nodes] for name, w in workloads(*paths).items()}


def errors(*paths, **options):
    with pytest.raises(InputError) as raised:
        import_juju(paths, **options)
    return raised.value.errors


def test_without_a_catalog_the_machines_are_those_that_juju_would_create(bundle):
    path = bundle({"db": app(2, constraints="cores=2 mem=8G zones=a,b tags=ssd"), "web": app(), "ntp": {"charm": "n"}})
    fleet = import_juju([path]).strict()
    assert [(m.name, m.zone, m.mesh_tags, m.allocatable) for m in fleet.machines] == [
        ("machine-0", "a", ("ssd",), {"cpu": 2, "memory": "8G"}),
        ("machine-1", "b", ("ssd",), {"cpu": 2, "memory": "8G"}),
        ("machine-2", None, (), {"memory": "2G"}),
    ]
    assert [(w.name, w.replicas, w.constraints, w.requests) for w in fleet.workloads] == [
        ("db", 2, "arch=amd64 cores=2 mem=8G", {}),
        ("web", 1, "arch=amd64 mem=2G", {}),
        ("ntp", 0, None, {}),
    ]


def test_to_in_all_its_forms(bundle):
    applications = {
        "early": app(to=["lxd:db/1"]),
        "db": app(3, to=[0, "lxd:4", "kvm:new"]),
        "next": app(2, to="db"),
        "after": app(2, to=["db/1", "lxd:db"]),
        "rest": app(2, to=["0"]),
        "uneven": app(3, to=["0", "4", "4"]),
        "own": app(2, to=["new", "own/0"]),
        "free": app(to=["lxd"]),
    }
    path = bundle(applications, machines={"0": None, "4": {}})
    assert nodes(path) == {
        "early": ["4"],
        "db": ["0", "4", "5"],
        "next": ["0", "4"],
        "after": ["4", "5"],
        "rest": ["0", "6"],
        "uneven/0": ["0"],
        "uneven/1": ["4"],
        "uneven/2": ["4"],
        "own": ["7"],
        "free": [],
    }
    assert workloads(path)["own"].max_per_machine == 2


def test_units_past_the_last_of_a_bare_application_get_new_machines(bundle):
    assert nodes(bundle({"db": app(), "web": app(2, to=["db"])})) == {"db": ["0"], "web": ["0", "1"]}


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"to": ["3"]}, "to", "not under `machines`"),
        ({"to": ["dbb"]}, "to", "did you mean 'db'"),
        ({"to": ["db/1"]}, "to", "no unit db/1"),
        ({"to": ["new", "new"]}, "to", "2 entries for 1 units"),
        ({"to": ["lxe:new"]}, "to", "not a container type"),
        ({"to": ["new/0"]}, "to", "should be a machine id"),
        ({"to": ["web"]}, "to", "circle: web/0 -> web/0"),
        ({"num_units": -1}, "num_units", "negative"),
        ({"num_units": 10**6}, "num_units", "past the limit"),
        ({"scale": 2}, "", "both num_units and scale"),
        ({"constraints": "instance-type=x mem=1G"}, "constraints", "ambiguous"),
    ],
)
def test_a_wrong_application_is_an_error(bundle, fields, field, words):
    path = bundle({"db": app(), "web": app(**fields)})
    (error,) = errors(path)
    assert (error.file, error.field) == (str(path), f"applications.web.{field}".rstrip("."))
    assert words in error.message


def test_a_circle_of_applications_and_an_unused_machine_are_errors(bundle):
    assert "a/0 -> b/0 -> a/0" in errors(bundle({"a": app(to=["b"]), "b": app(to=["lxd:a/0"])}))[0].message
    assert errors(bundle({"a": app()}, machines={"0": {}}))[0].field == "machines.0"


@pytest.mark.parametrize("text", ["", "- a", "kind: Pod", "applications: [a]", "applications: {a: 1", "just words"])
def test_what_is_not_a_bundle_is_an_error(bundle, text):
    assert {error.file for error in errors(bundle(text))} == {str(bundle(text))}


BASE = """
machines: {0: {constraints: mem=2G}}
applications:
  db: {charm: db, num_units: 1, to: [0], bindings: {"": internal}}
  web: {charm: web, num_units: 1, constraints: cores=2 mem=4G}
  old: {charm: old, num_units: 1}
"""
OVERLAY = """
machines: {}
applications:
  db: {to: [], bindings: }
  web: {scale: 2, constraints: mem=8G}
  old:
  extra: {charm: extra, num_units: 1}
"""


def test_an_overlay_is_a_later_file_or_a_later_document(bundle, tmp_path):
    separate = import_juju([bundle(BASE, "base.yaml"), bundle(OVERLAY, "more.yaml")])
    found = [(w.name, w.replicas, w.constraints) for w in separate.strict().workloads]
    assert found == [("db", 1, "arch=amd64 mem=2G"), ("web", 2, "arch=amd64 mem=8G"), ("extra", 1, "arch=amd64 mem=2G")]
    assert any(note.file.endswith("more.yaml") and note.message == "resolves to mem=8G" for note in separate.notes)
    bundle(f"{BASE}---{OVERLAY}")
    assert import_juju(tmp_path).fleet.model_dump() == separate.fleet.model_dump()


def test_an_overlay_alone_may_refer_to_what_it_does_not_declare(bundle):
    applications = {"agent": app(to=["lxd:db/0"]), "db2": {"constraints": "mem=4G"}}
    imported = import_juju([bundle(applications, machines={"0": {}}, relations=[["agent:a", "db:b"]])])
    assert [(w.name, w.replicas) for w in imported.fleet.workloads] == [("agent", 1), ("db2", 0)]
    assert [loss.field for loss in imported.not_carried] == ["applications.agent.to"]
    assert "looks like an overlay" in imported.notes[0].message


def test_the_models_constraints_merge_by_jujus_rules_and_the_result_is_noted(bundle):
    path = bundle({"typed": app(constraints="instance-type=x"), "cleared": app(constraints="mem="), "plain": app()})
    imported = import_juju([path], model_constraints="mem=8G zones=a")
    assert [(w.constraints, w.provider_constraints, w.required.zones) for w in imported.fleet.workloads] == [
        (None, "instance-type=x", ("a",)),
        ("arch=amd64 mem=2G", None, ("a",)),
        ("arch=amd64 mem=8G", None, ("a",)),
    ]
    expected = "resolves to instance-type=x zones=a; the model's mem=8G conflicts with it and is dropped"
    assert imported.notes[0].message == expected


def test_an_applications_constraints_do_not_size_a_machine_that_it_is_placed_on(bundle):
    path = bundle({"db": app(to=["lxd:0"], constraints="mem=8G")}, machines={"0": {"constraints": "mem=2G"}})
    assert import_juju([path]).fleet.machines[0].allocatable == {"memory": "2G"}
    assert import_juju([path], pack=True).fleet.machines[0].allocatable == {"memory": "8G"}


def test_what_cannot_be_carried_is_listed_by_application_and_field(bundle):
    constraints = "cpu-power=200 spaces=a virt-type=kvm tags=^old image-id=i"
    fields = {"bindings": {"": "a"}, "storage": {"data": "8G"}, "devices": {"gpu": "1"}, "constraint": "mem=1G"}
    lost = import_juju([bundle({"db": app(constraints=constraints, options={"a": 1}, **fields)})]).not_carried
    assert sorted(loss.field.removeprefix("applications.db.") for loss in lost) == sorted(
        [*fields, *["constraints"] * 4]
    )


def test_an_instance_type_is_checked_against_the_catalog(bundle, catalog):
    def typed(text):
        return bundle({"db": app(constraints=f"instance-type={text}")})

    assert (
        workloads(typed("arm arch=arm64"), catalog=catalog)["db"].provider_constraints == "arch=arm64 instance-type=arm"
    )
    assert "ambiguous" in errors(typed("arm arch=amd64"), catalog=catalog)[0].message
    assert "did you mean 'large'" in errors(typed("larg"), catalog=catalog)[0].message


def test_a_kubernetes_bundle_has_pods_with_node_selectors(bundle):
    web = {"charm": "w", "scale": 2, "placement": "disk=ssd, rack=a", "constraints": "mem=2G"}
    path = bundle({"web": web, "db": app(to=["disk=hdd"])}, bundle="kubernetes")
    found = [(w.required.labels, w.requests.get("memory"), w.max_per_machine) for w in workloads(path).values()]
    assert found == [({"disk": "ssd", "rack": "a"}, "2G", "any"), ({"disk": "hdd"}, None, "any")]


SOUND = {
    "machines": {"0": {"constraints": "cores=2"}, "1": None},
    "applications": {
        "db": app(3, to=["0", "lxd:1"], constraints="mem=1G root-disk=8G zones=a"),
        "web": app(2, to=["db"], storage={"a": "1G"}),
        "free": {"charm": "f", "scale": 2, "constraints": "instance-type=small root-disk=8G"},
    },
    "relations": [["db:a", "web:b"]],
}
JUNK = [None, "", "x", "0", "web/0", "kubernetes", 0, -1, 10**30, 1.5, True, [], [None], [[]], {}, {"": {}}, {"1": 1}]


@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.parametrize("buying", [False, True])
def test_the_written_fleet_loads_again(bundle, catalog, tmp_path, pack, buying):
    fleet = import_juju([bundle(json.dumps(SOUND))], pack=pack, catalog=catalog if buying else None).fleet
    write_fleet(fleet, tmp_path / "fleet.toml")
    again = read_fleet(tmp_path / "fleet.toml")
    assert (again.workloads, again.machines) == (fleet.workloads, fleet.machines)


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def test_any_one_wrong_value_or_key_imports_or_is_an_error_that_names_the_file(bundle, catalog):
    rng, refused = random.Random(5), 0
    for _ in range(ROUNDS):
        content = copy.deepcopy(SOUND)
        parent, key = rng.choice(list(places(content)))
        if isinstance(parent, dict) and rng.random() < 0.2:
            parent[rng.choice(["", "0", "7", "new", "machine-0", "a/b", "bundle", "to"])] = parent.pop(key)
        else:
            parent[key] = rng.choice(JUNK)
        try:
            import_juju([bundle(json.dumps(content))], pack=rng.random() < 0.5, catalog=rng.choice([None, catalog]))
        except InputError as failure:
            refused += 1
            assert all(error.file and error.field for error in failure.errors), (content, failure)
    assert 0 < refused < ROUNDS


def test_packing_onto_types_that_hold_some_capacity_back_is_pointed_out(bundle, catalog):
    def warned(pack):
        notes = import_juju([bundle({"db": app()})], pack=pack, catalog=catalog).notes
        return any("may cost more" in note.message for note in notes)

    assert not warned(pack=True)
    Path(catalog.path).write_text("type,vcpu,memory_mib,allocatable_memory,on_demand_usd_hour\nsmall,1,2048,1500Mi,1\n")
    assert warned(pack=True) and not warned(pack=False)
