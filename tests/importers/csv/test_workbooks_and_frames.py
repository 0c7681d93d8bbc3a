from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

import fleetplan
from fleetplan.importers.csv import import_csv
from fleetplan_models.errors import InputError
from fleetplan_models.machine import Catalog

HOSTS = [
    ["Host", "Datacenter", "Cluster", "in Maintenance Mode", "HT Active", "# CPU", "# Cores", "# Memory"],
    ["esx1", "dc", "prod", False, True, 2, 4, 65536],
    ["esx2", "dc", "prod", True, True, 2, 8, 65536],
    ["esx3", "dc", "test", False, False, 2, 4, 65536],
]
VMS = [
    ["VM", "Powerstate", "Template", "CPUs", "Memory", "Cluster rule(s)", "Host"],
    ["app", "poweredOn", False, 8, 16384, None, "esx1"],
    ["db", "poweredOn", False, 4, 2048, "Anti Affinity", "esx1"],
    ["app", "poweredOn", False, 1, 1024, None, "esx3"],
    ["old", "poweredOff", False, 64, 1024, None, "esx1"],
]


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_cell_that_is_merged_down_a_column_counts_for_each_of_its_rows(tmp_path):
    rows = [["Host", "RAM", "Zone"], [None, "GB"], ["a", 8, "north"], ["b", 8], ["c", 8]]
    path = workbook(tmp_path / "site.xlsx", Hosts=rows)
    book = load_workbook(path)
    for cells in ("A1:A2", "C3:C4"):
        book.active.merge_cells(cells)
    book.save(path)
    zones = {machine.name: machine.zone for machine in import_csv(path).fleet.machines}
    assert zones == {"a": "north", "b": "north", "c": None}


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (["b", 4, "=C2*2"], "line 3, column 'Price': holds a formula with no saved value"),
        (['=A2&"2"', 4, 1], "line 3, column 'Host': holds a formula with no saved value"),
        (["#REF!", 4, 1], "line 3, column 'Host': '#REF!' is the error of a formula"),
    ],
)
def test_a_formula_with_no_value_is_not_an_empty_cell(tmp_path, row, said):
    with pytest.raises(InputError, match=said):
        import_csv(workbook(tmp_path / "site.xlsx", Hosts=[["Host", "vCPUs", "Price"], ["a", 8, 1], row]))


def test_formulas_that_are_not_read_need_no_value(tmp_path):
    rows = [["Host", "vCPUs", "Remark"], ["a", 8, "=B2"], ["Total", "=SUM(B2:B2)"]]
    (machine,) = import_csv(workbook(tmp_path / "site.xlsx", Hosts=rows)).fleet.machines
    assert (machine.name, machine.allocatable) == ("a", {"cpu": 8})


def test_each_sheet_is_an_inventory_and_the_others_are_named(tmp_path):
    path = workbook(
        tmp_path / "site.xlsx",
        Hosts=[["Host", "vCPUs", "RAM (GB)", "Pool"], ["a", 8, 32, "main"]],
        Apps=[["Workload", "Replicas", "CPU", "Running on"], ["web", 1, 0.5, "a"]],
        Prices=[["Name", "vCPUs", "RAM (GB)", "Price"], ["box", 2, 4, 0.1]],
    )
    imported = import_csv(path, catalog=Catalog(path=str(path), sheet="Prices"))
    assert [machine.name for machine in imported.fleet.machines] == ["a"]
    assert (imported.fleet.workloads[0].requests, imported.fleet.pools[0].name) == ({"cpu": 0.5}, "main")
    assert [loss.file for loss in imported.not_carried] == [f"{path}[Prices]"]


def test_rvtools_as_a_workbook_and_as_csv_files(tmp_path):
    imported = import_csv(workbook(tmp_path / "export.xlsx", vInfo=VMS, vCPU=[["VM", "CPUs"], ["app", 8]], vHost=HOSTS))
    fleet = imported.fleet
    assert [(host.allocatable["cpu"], host.taints) for host in fleet.machines] == [
        (12, ()),
        (24, ("maintenance",)),
        (4, ()),
    ]
    assert [(vm.name, vm.movable, vm.required.labels["cluster"]) for vm in fleet.workloads] == [
        ("app", None, "dc/prod"),
        ("db", False, "dc/prod"),
        ("app#2", None, "dc/test"),
    ]
    assert "db" in imported.not_carried[0].message and not fleetplan.plan(fleet, workers=1).has_changes
    (tmp_path / "csv").mkdir()
    for tab, rows in {"vInfo": VMS, "vHost": HOSTS, "vDisk": [["VM", "Disk"], ["app", "1"]]}.items():
        pd.DataFrame(rows).to_csv(tmp_path / "csv" / f"RVTools_tab{tab}.csv", header=False, index=False)
    assert import_csv(tmp_path / "csv").fleet.model_dump() == fleet.model_dump()
    with pytest.raises(InputError, match="both its vHost and its vInfo"):
        import_csv(tmp_path / "csv" / "RVTools_tabvInfo.csv")


def test_two_currencies_in_one_import_are_an_error(tmp_path):
    (tmp_path / "hosts.csv").write_text("Host,vCPUs,RAM (GB),Monthly price\ntokyo,8,32,¥30000", encoding="utf-8")
    (tmp_path / "prices.csv").write_text("Instance type,vCPUs,Memory (GiB),Price\nbox8,8,32,$0.384")
    assert import_csv(tmp_path / "hosts.csv").fleet.currency == "JPY"
    with pytest.raises(InputError, match="JPY and USD"):
        import_csv(tmp_path / "hosts.csv", catalog=Catalog(path=str(tmp_path / "prices.csv")))


def test_a_frame_is_an_inventory():
    frame = pd.DataFrame({"Host": ["a", "b"], "vCPUs": [8, 4], "RAM (GB)": [32, None]}).set_index("Host")
    assert [machine.allocatable for machine in import_csv(frame).fleet.machines] == [
        {"cpu": 8, "memory": "32Gi"},
        {"cpu": 4},
    ]


def test_models_edits_and_searches_take_frames_and_numpy_numbers():
    machines = pd.DataFrame(
        {"name": ["m", "n"], "count": [2, None], "allocatable.cpu": [4, 8], "price": np.float32([0.1, 1])}
    )
    web = fleetplan.Workload(name="web", replicas=np.int64(2), requests={"cpu": np.int32(1)}, movable=np.True_)
    fleet = fleetplan.Fleet(machines=machines, workloads=[web]).scale_replicas(name="web", by=np.float32(1.5))
    assert [machine.names for machine in fleet.machines] == [["m-1", "m-2"], ["n"]]
    assert (fleet.workloads[0].replicas, fleet.machines[0].price) == (3, Decimal("0.1"))
    found = fleetplan.plan(
        fleet, max_moves=np.int64(0), seed=np.int64(1), workers=np.int64(1), time_limit=np.float64(60)
    )
    assert found.succeeded and '"max_moves":0' in found.to_json()
