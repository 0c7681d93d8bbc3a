from fractions import Fraction

import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.resolve.fleet import resolve_fleet, warnings_of
from fleetplan_models.fleet import Fleet
from support.shorthand import fleet_of

TYPE = {"name": "m5.large", "price": 1, "spot_price": 0.5, "zones": ["a", "b"], "allocatable": {"cpu": 2}}


def test_nominal_is_the_size_where_nothing_else_gives_one():
    (machine,) = resolve_fleet(fleet_of({"a": {"nominal": {"cpu": 4}}}, {})).machines
    assert machine.allocatable == {"cpu": 4000}


def test_a_misspelt_type_is_no_infinite_machine(mistakes):
    types = 'instance_types = [{ name = "large", allocatable = { cpu = 2 } }]\n'
    found = mistakes(
        types
        + 'machines = [{ name = "a", instance_type = "lrage" }, { name = "b", instance_type = "own", nominal.cpu = 1 }]'
    )
    assert found == {"machines.a.instance_type": "no instance type is named 'lrage'; did you mean 'large'?"}


@pytest.mark.parametrize("narrowing", ['exclude = ["c1.*"]', 'include = ["m1.*"]', 'zones = ["b"]'])
def test_a_catalog_narrows_what_is_sold_and_not_what_is_known(write, narrowing):
    write("prices.csv", "type,vcpu,memory_gib,price,zone\nc1.big,8,16,0.3,a\nm1.big,8,32,0.4,b")
    text = f'catalogs = [{{ path = "prices.csv", {narrowing} }}]\n'
    text += 'machines = [{ name = "old", instance_type = "c1.big" }]'
    fleet = resolve_fleet(read_fleet(write("fleet.toml", text)))
    assert (fleet.machines[0].allocatable["cpu"], fleet.machines[0].price) == (8000, Fraction("0.3"))
    assert [offer.instance_type for offer in fleet.offers] == ["m1.big"]


def test_each_pool_offers_what_it_takes_with_its_labels_and_taints():
    pools = [
        {
            "name": "spot",
            "types": ["M5.*"],
            "zones": ["a"],
            "markets": ["spot"],
            "labels": {"r": "x"},
            "taints": ["no-job"],
        },
        {"name": "none", "types": []},
        {"name": "all"},
    ]
    first, *rest = resolve_fleet(Fleet.model_validate({"instance_types": [TYPE], "pools": pools})).offers
    assert (first.pool, first.zone, first.market, first.labels, first.taints) == (
        "spot",
        "a",
        "spot",
        {"r": "x"},
        ("no-job",),
    )
    assert [offer.pool for offer in rest] == ["all"] * 4


def test_a_zone_may_have_its_own_price_and_region():
    kind = TYPE | {"region": "north", "zone_prices": {"b": {"spot_price": 0.25, "region": "south"}}}
    machine = {"instance_type": "m5.large", "zone": "b", "market": "spot"}
    fleet = resolve_fleet(fleet_of({"m": machine}, {}, instance_types=[kind]))
    assert [(offer.region, offer.price) for offer in fleet.offers] == [
        ("north", 1),
        ("north", 0.5),
        ("south", 1),
        ("south", 0.25),
    ]
    assert (fleet.machines[0].region, fleet.machines[0].price, fleet.machines[0].family) == ("south", 0.25, "m5")


def test_performance_scales_what_requests_may_use_and_not_what_constraints_read():
    offer = resolve_fleet(Fleet.model_validate({"instance_types": [TYPE | {"performance": 1.25}]})).offers[0]
    assert (offer.allocatable["cpu"], offer.nominal["cpu"]) == (2500, 2000)


def test_names_of_pools_sets_and_flows_are_checked(mistakes):
    found = mistakes("""
        pools = [{ name = "main" }, { name = "main" }]
        machines = [{ name = "a", pool = "mian" }]
        workloads = [{ name = "web", running = ["a"], unready = ["a", "a"], replica_names = ["x", "y"] }]
        sets = [{ name = "s", workloads = ["wbe"] }]
        traffic = [{ between = ["web", "db"], amount = 1 }]
    """)
    assert found.keys() == {
        "pools[1].name",
        "machines.a.pool",
        "workloads.web.unready",
        "workloads.web.replica_names",
        "sets[0].workloads",
        "traffic[0].between",
    }


def test_edits_apply_after_the_join_and_one_that_matches_nothing_is_a_warning(write, tmp_path):
    write(
        "a.toml",
        'edits = [{ change_workloads = { name = "web", set.spot = true } }, { drop_workloads = { name = "old" } }]',
    )
    write("b.toml", 'workloads = [{ name = "web" }]\nmachines = [{ name = "m", allocatable = { cpu = 1 } }]')
    fleet = read_fleet(tmp_path)
    (warning,) = warnings_of(fleet)
    assert fleet.workloads[0].spot == 1
    assert warning.file.endswith("a.toml") and warning.field == "edits[1].drop_workloads.name"


def test_a_bad_edit_is_an_error_with_its_place(mistakes):
    text = 'workloads = [{ name = "web" }]\nedits = [{ change_workloads = { name = "web", set = { spto = true } } }]'
    assert mistakes(text) == {"edits[0].change_workloads.set.spto": "unknown key; did you mean 'spot'?"}


def test_a_folders_skipped_files_are_named(write, tmp_path):
    for name in ("db.yaml", "web.toml.txt", "more/api.toml", "README.md", ".hidden"):
        write(name, "# Nothing.")
    write("fleet.toml", 'workloads = [{ name = "web" }]\nmachines = [{ name = "m", allocatable = { cpu = 1 } }]')
    (warning,) = warnings_of(read_fleet(tmp_path))
    assert warning.message.startswith("skips db.yaml, more/, web.toml.txt:")


def test_the_files_of_a_fleet_have_one_currency(write, refusal, tmp_path):
    write("a.toml", 'currency = "USD"')
    write("b.toml", 'currency = "EUR"')
    assert "one currency" in refusal(read_fleet, tmp_path)[0].message
