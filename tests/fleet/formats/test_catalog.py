"""Price lists as people export them."""

from decimal import Decimal

import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan_models.fleet import Fleet

HEADER = "type,vcpu,memory_gib,price\n"
DETAILED = """\
type,vcpu,memory_mib,arch,gpu_count,gpu_name,gpu_memory_mib,local_nvme_gb,allocatable_cpu,allocatable_memory,max_pods,on_demand_usd_hour
plain.large,2,8192,x86_64,,,,,1900m,7000Mi,30,0.100000
gpu.xlarge,4,16384,arm64,2,z9,24000,250,3900m,14000Mi,60,1.250000
slice.large,2,8192,amd64,0,z9,3000,100,1900m,7000Mi,20,0.200000
"""


@pytest.fixture
def types(write):
    def types(text, **entry):
        fleet = expand_catalogs(Fleet(catalogs=[{"path": str(write("prices.csv", text)), **entry}]))
        return {kind.name: kind for kind in fleet.instance_types}

    return types


def test_advertised_and_allocatable_sizes(write):
    write("lists/prices.csv", DETAILED)
    plain, gpu, sliced = resolve_fleet(read_fleet(write("fleet.toml", 'catalogs = ["lists/prices.csv"]'))).offers
    assert plain.allocatable == {"cpu": 1900, "memory": 7000, "pods": 30}
    assert (plain.nominal["cpu"], plain.nominal["memory"], plain.arch, plain.price * 10) == (2000, 8192, "amd64", 1)
    assert (gpu.gpu_count, gpu.gpu_model, gpu.nominal["disk"], gpu.allocatable["disk"]) == (2, "z9", 256000, 238418)
    assert (sliced.gpu_count, sliced.gpu_model) == (0, None)


@pytest.mark.parametrize(
    "text",
    [
        "Instance Type,vCPUs,Memory (GiB),Price per hour\nbig,2,7.5,1234.5\n",
        "\ufeffTYPE;VCPU;RAM [GB];EUR/h\r\nbig;2;7,5;1.234,50 €\r\n",
        "sep=;\nname;cores;memoryGiB;pricePerHour\nbig;2,00;7,5;1\u00a0234,5\n",
        "machine type\tcpu\tmemory\tcost\nbig\t2 vCPUs\t7.5 GiB\t$1,234.50 hourly\n",
        "Prices, as of May\n\n,,,\nName,API Name,vCPUs,Instance Memory,On Demand\n"
        'The Big One,big,2,7.5 GB,"$1,234.5"\n,,,\n',
        ",type , vcpu , memory_gb , usd_hour ,\n, big , 2.0 , 7.5 , 1.2345E3 ,\n* before tax\n",
        "type,vcpu,memory,price\n,,GiB,USD per hour\nbig,2,7.5,1234.5\nTotal,2,7.5,1234.5\n",
        HEADER + "big,2,7.5,1234.5\n" + HEADER + "big,2,7.5,1234.5\n",
        HEADER + "big,\uff12,\uff17\uff0e\uff15,1234.5\n",
        "type,vcpu,memory_gib,price_hourly,price_monthly\nbig,2,7.5,1234.5,9\n",
    ],
)
def test_every_form_gives_the_same_type(types, text):
    (kind,) = types(text).values()
    assert (kind.name, kind.allocatable, kind.price) == ("big", {"cpu": 2, "memory": "7.5Gi"}, Decimal("1234.5"))


@pytest.mark.parametrize(
    ("text", "price"),
    [
        (HEADER + "a,2,4,1.006", "1.006"),
        (HEADER + 'a,2,4,"1,006"\nb,2,4,0.5', "1006"),
        ("type;vcpu;memory_gib;price\na;2;4;1,006\nb;2;4;0,5", "1.006"),
        ("type;vcpu;memory_gib;price\na;2;7,5;1.006", "1006"),
    ],
)
def test_other_cells_settle_the_decimal_mark(types, text, price):
    assert types(text)["a"].price == Decimal(price)


def test_thousands_in_a_whole_number(types):
    assert types('type,vcpu,memory_mib,price\na,2,"8,192",1')["a"].allocatable["memory"] == "8192Mi"


def test_monthly_and_spot_prices_and_the_discount(types):
    kind = types("type,vcpu,memory_gb,Monthly,Spot price per month\na,2,4,$100,$73", discount=0.25)["a"]
    assert (kind.price, kind.price_per_month, kind.spot_price) == (None, 75, Decimal("0.1"))


@pytest.mark.parametrize("cell", ["", "n/a", "unavailable", "0", "$0.00"])
def test_a_row_with_no_price_is_not_on_offer(types, cell):
    assert types(f"{HEADER}a,2,4,{cell}")["a"].price is None


def test_the_entry_adds_what_the_list_lacks(types):
    labels = {"kind": "{name}", "cpu": "{arch}", "os": "linux"}
    found = types(
        DETAILED, provider="p", region="r", zones=["a", "b"], labels=labels, include=["*.LARGE"], exclude=["s*"]
    )
    (kind,) = found.values()
    assert (kind.provider, kind.region, kind.zones) == ("p", "r", ("a", "b"))
    assert kind.labels == {"kind": "plain.large", "cpu": "amd64", "os": "linux"}
    assert types(HEADER + "a,1,1,1", labels=labels)["a"].labels == {"kind": "a", "os": "linux"}


def test_region_and_zones_pick_rows(types):
    text = "type,vcpu,memory_gb,price,region,zone\na,2,4,1,eu,eu-1\na,2,4,1,eu,eu-2\na,2,4,2,us,us-1\n"
    assert types(text, region="eu")["a"].zones == ("eu-1", "eu-2")
    assert types(text, zones=["us-1", "us-2"])["a"].zones == ("us-1",)


def test_a_declared_type_wins(write):
    write("prices.csv", HEADER + "a,2,4,1\nb,2,4,1")
    fleet = read_fleet(write("f.toml", 'catalogs = ["prices.csv"]\ninstance_types = [{ name = "a", price = 7 }]'))
    assert [(kind.name, kind.price) for kind in fleet.instance_types] == [("a", 7), ("b", 1)]
    assert fleet.catalogs == ()


def test_two_lists_cannot_give_one_type(write, mistakes):
    write("prices.csv", HEADER + "a,2,4,1")
    write("more.csv", HEADER + "a,2,4,2")
    assert "also in" in mistakes('catalogs = ["prices.csv", "more.csv"]')["line 2"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("type,vcpu,memory_gib\na,1,1", "no column for its price"),
        ("type,vcpu,memory,price\na,1,4,1\nb,1,8,1", "column 'memory': needs a unit"),
        ("type;vcpu;memory_gib;price\na;2;4;1,006", "line 2, column 'price': '1,006' could be 1.006 or 1006"),
        (HEADER + "a,2,4,-1", "cannot be negative"),
        (HEADER + "a,2,4,#DIV/0!", "is the error of a formula"),
        (HEADER + "a,2,4,0,5", "more cells than the header"),
        (HEADER + "a,2,,1", "no memory"),
        (HEADER + ",2,4,1", "no name"),
        (HEADER + 'a,2,4,1\n"b,2,4,1\nc,2,4,1', "line 3: is not valid CSV"),
        (HEADER + "a,2,4,1\na,2,4,2", "also on line 2, with another price"),
        (HEADER + "a,2,4,$1\nb,2,4,€1", "USD and EUR"),
        (HEADER + "a,2,4,1e30", "at most"),
        ("type,vcpu,cores,memory_gb,price\na,4,2,4,1", "'vcpu' and 'cores' each give the cpu"),
    ],
)
def test_a_list_that_cannot_be_read_names_the_cause(types, refusal, text, words):
    (error,) = refusal(types, text)
    assert words in str(error)


def test_patterns_that_leave_nothing_are_an_error(types, refusal):
    assert "none of its 3 rows" in refusal(types, DETAILED, include=["x*"])[0].message
