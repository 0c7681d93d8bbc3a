"""Inventories of machines and workloads in CSV."""

from decimal import Decimal

import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.documents.write import write_fleet
from fleetplan.fleet.validate import find_warnings
from fleetplan.importers.csv import import_csv
from fleetplan_models.machine import Catalog

MACHINES = """\
Estate, spring
Hostname;Zone;Rack;vCPUs;RAM (GB);Reserved CPU;GPUs;GPU model;Tags;Taints;label:os;resource:seats;€/month;Keep;Owner
a;z1;r1;8;31,5;0,5;2;A10;web, edge;gpu-only;linux;3;1.200,50;Yes;Kim
b;z2;r2;4;16;;;;;;;;73;no;

Total;;;12;47,5;;;;;;;;1.273,50;;
"""
WORKLOADS = """\
Workload,Service,Replicas,CPU,Memory,Zones,Tolerates,Spread,Separate from,Running,Spot,Max per machine,resource:seats
web,shop,2-4,500m,512 MiB,"z1,z2",gpu-only,zone,db,a b,50%,any,1
db,,1,2,4Gi,,,,,b,no,,
agent,,every,0.1,64Mi,,,,,,,,
"""


def settings(entry):
    return entry.model_dump(mode="json", exclude_unset=True)


def test_machines_and_workloads_in_any_order(write, tmp_path):
    imported = import_csv([write("one.csv", WORKLOADS), write("two.csv", MACHINES)])
    fleet = imported.fleet
    assert [machine.name for machine in fleet.machines] == ["a", "b"]
    assert settings(fleet.machines[0]) == {
        "name": "a",
        "zone": "z1",
        "mesh_tags": ["web", "edge"],
        "taints": ["gpu-only"],
        "labels": {"rack": "r1", "os": "linux"},
        "allocatable": {"cpu": 8, "memory": "31.5Gi", "seats": 3},
        "committed": {"cpu": 0.5},
        "gpus": {"count": 2, "model": "A10"},
        "price_per_month": 1200.5,
        "keep": True,
    }
    assert settings(fleet.workloads[0]) == {
        "name": "web",
        "service": "shop",
        "replicas": {"min": 2, "max": 4},
        "requests": {"cpu": "500m", "memory": "512Mi", "seats": 1},
        "required": {"zones": ["z1", "z2"], "tolerates": ["gpu-only"]},
        "spread": [{"over": "zone", "max_skew": 1}],
        "separate_from": ["db"],
        "running": ["a", "b"],
        "spot": 0.5,
        "max_per_machine": "any",
    }
    assert fleet.workloads[2].replicas == "every"
    assert [loss.field for loss in imported.not_carried] == ["column 'Owner'"]
    assert [note.field for note in imported.notes] == ["line 6", "taints.gpu-only"]
    assert import_csv([tmp_path]).fleet.model_dump() == fleet.model_dump()
    write_fleet(fleet, tmp_path / "fleet.toml")
    assert read_fleet(tmp_path / "fleet.toml").model_dump() == fleet.model_dump()


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("x.csv", "node,cpu\na,1", "machines"),
        ("x.csv", "app,cpu\na,1", "workloads"),
        ("x.csv", "name,cpu,price\na,1,1", "machines"),
        ("x.csv", "name,cpu,zone\na,1,z", "machines"),
        ("x.csv", "name,zone,replicas\na,z,1", "workloads"),
        ("x.csv", "service,cpu\na,1", "workloads"),
        ("x.csv", "host,workload\nh,a", "workloads"),
        ("x.csv", "hostname,application\na,mail", "machines"),
        ("servers.csv", "name,cpu\na,1", "machines"),
        ("apps.csv", "name,cpu,zone\na,1,z", "workloads"),
    ],
)
def test_the_header_tells_the_kind(write, name, text, kind):
    assert [entry.name for entry in getattr(import_csv(write(name, text)).fleet, kind)] == ["a"]


def test_a_row_for_each_replica(write):
    imported = import_csv(write("x.csv", "workload,cpu,host\nweb,1,a\ndb,2,a\nweb,1,b"))
    web = imported.fleet.workloads[0]
    assert (web.replicas, web.running) == (2, ("a", "b"))
    assert "no file lists" in imported.notes[0].message


@pytest.mark.parametrize("other", ["MALM\u00d6", "malmo\u0308", "malm\u00f6."])
def test_a_zone_that_is_spelt_two_ways_is_noted_once(write, other):
    path = write("m.csv", f"machine,zone,cpu\na,malm\u00f6,1\nb,{other},1\nc,{other},1\nd,lund,1\n")
    imported = import_csv(path)
    assert [(note.field, "count as two" in note.message) for note in imported.notes] == [("line 3 (b).zone", True)]
    assert find_warnings(imported.fleet)[-1] == imported.notes[0]


def test_an_empty_size_is_noted(write):
    (note,) = import_csv(write("x.csv", "machine,cpu,memory_gb\na,2,n/a")).notes
    assert (note.field, note.message) == ("line 2, column 'memory_gb'", "has no value, so 'a' is given no memory")


def test_a_catalog_sizes_and_prices_machines(write, tmp_path):
    catalog = Catalog(path=str(write("prices.csv", "type,vcpu,memory_gb,price\nsmall,2,4,0.1")))
    imported = import_csv([write("x.csv", "machine,instance type,cpu\na,small,\nb,smal,2")], catalog=catalog)
    assert "did you mean 'small'" in imported.notes[0].message
    write_fleet(imported.fleet, tmp_path / "fleet.toml")
    assert read_fleet(tmp_path / "fleet.toml").instance_types[0].price == Decimal("0.1")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,cpu\na,1", "could list machines or workloads"),
        ("a,b\n1,2", "has no header"),
        ("cpu,price\n1,2", "no column headed 'name'"),
        ("machine,cpu\n", "no rows"),
        ("machine,cpu\n,1", "line 2, column 'machine': is empty"),
        ("machine,cpu\na,1\na,2", "line 3 (a).name: duplicate name 'a'; it is already declared by line 2"),
        ('machine,cpu\n"a\nb",1', "line break"),
        ("machine,keep\na,perhaps", "yes or no"),
        ("machine,labels\na,linux", "key=value"),
        ("machine,market\na,spott", "did you mean 'spot'"),
        ("workload,replicas\na,1.5", "whole number"),
        ("workload,replicas,min,max\na,1,1,2", "keep one"),
        ("workload,separate from\na,ghost", "no workload is named 'ghost'"),
    ],
)
def test_a_wrong_inventory_names_the_cause(write, refusal, text, words):
    (error,) = refusal(import_csv, [write("x.csv", text)])
    assert words in str(error)


def test_mistakes_of_all_rows_and_files_come_together(write, refusal):
    paths = [write("m.csv", "machine,cpu\na,x\nb,-1"), write("w.csv", "workload,running,movable\nw,a,7")]
    assert [error.field for error in refusal(import_csv, paths)] == [
        "line 2, column 'cpu'",
        "line 3, column 'cpu'",
        "line 2, column 'movable'",
    ]
