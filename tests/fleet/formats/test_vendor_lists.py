"""Price lists in their vendors' layouts, in other layouts, and in workbooks."""

import zipfile
from decimal import Decimal
from fractions import Fraction

import pytest
from openpyxl import Workbook

from fleetplan.fleet.formats import table
from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.resolve.fleet import resolve_fleet, warnings_of
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet

AWS_HEADER = (
    '"FormatVersion","v1.0"\n"OfferCode","AmazonEC2"\n"SKU","TermType","Unit","PricePerUnit","Currency","Location",'
    '"Instance Type","vCPU","Physical Processor","Memory","Storage","Processor Architecture","Tenancy",'
    '"Operating System","CapacityStatus","Pre Installed S/W","Region Code"\n'
)
SKY = """InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,GpuInfo,Price,SpotPrice,Region,AvailabilityZone
box,A10,1.0,4.0,16.0,"{'Gpus': []}",0.2,0.09,north,north-1
box,A10,1.0,4.0,16.0,"{'Gpus': []}",0.2,,north,north-2
box,A10,1.0,4.0,16.0,"{'Gpus': []}",0.1,0.05,south,south-1
,tpu-v9,1,,,tpu-v9,8,2,south,south-1
"""


def aws_row(price, term="OnDemand", tenancy="Shared", system="Linux", name="m6gd.large", region="us-east-1"):
    cells = [
        "K",
        term,
        "Hrs",
        price,
        "USD",
        "US East",
        name,
        "2",
        "AWS Graviton2 Processor",
        "8 GiB",
        "2 x 59 NVMe SSD",
    ]
    return ",".join(f'"{cell}"' for cell in [*cells, "64-bit", tenancy, system, "Used", "NA", region]) + "\n"


@pytest.fixture
def fleet(write):
    def fleet(content, entry=None, name="prices.csv", **rest):
        catalog = {"path": str(write(name, content)), **(entry or {})}
        return Fleet.model_validate({"catalogs": [catalog], **rest})

    return fleet


def offers(fleet):
    return {(one.region, one.zone, one.market): float(one.price) for one in resolve_fleet(fleet).offers}


def test_the_aws_bulk_list_gives_shared_linux_on_demand_at_any_size(fleet, monkeypatch):
    others = [
        aws_row("0.05", term="Reserved"),
        aws_row("0", tenancy="Host"),
        aws_row("0.2", system="Windows"),
        aws_row("1", name=""),
    ]
    monkeypatch.setattr(table, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(table, "MAX_ROWS", 10)
    expanded = expand_catalogs(fleet(AWS_HEADER + "".join(others) * 100 + aws_row("0.0904000000")))
    (kind,) = expanded.instance_types
    assert (kind.price, kind.provider, kind.region, kind.arch) == (Decimal("0.0904"), "aws", "us-east-1", "arm64")
    assert (kind.nominal["disk"], expanded.currency) == ("118Gi", "USD")


def test_the_ec2_comparison_has_prose_in_its_cells(fleet):
    text = """Name,API Name,Instance Memory,vCPUs,Instance Storage,On Demand,Linux Spot Minimum cost,Windows cost
M7G Large,m7gd.large,8.0 GiB,2 vCPUs,600 GB (2 * 300 GB NVMe SSD),$0.24 hourly,$0.07 hourly,$1 hourly
T3 Micro,t3.micro,1.0 GiB,2 vCPUs for a 4h 48m burst,EBS only,$0.01 hourly,unavailable,$1 hourly
"""
    large, micro = expand_catalogs(fleet(text)).instance_types
    assert (large.spot_price, large.nominal["disk"], large.arch) == (Decimal("0.07"), "600Gi", "arm64")
    assert (micro.spot_price, micro.allocatable["cpu"], micro.arch) == (None, 2, "amd64")


def test_skypilot_prices_differ_by_zone_and_a_plan_keeps_to_the_fleets_regions(fleet):
    north = {
        ("north", "north-1", "on-demand"): 0.2,
        ("north", "north-1", "spot"): 0.09,
        ("north", "north-2", "on-demand"): 0.2,
    }
    south = {("south", "south-1", "on-demand"): 0.1, ("south", "south-1", "spot"): 0.05}
    machines = [{"name": "m", "instance_type": "box", "region": "north"}]
    assert offers(fleet(SKY)) == north | south == offers(fleet(SKY, {"regions": ["*"]}, machines=machines))
    assert offers(fleet(SKY, machines=machines)) == north
    (machine,) = resolve_fleet(fleet(SKY, {"regions": ["*"]}, machines=machines)).machines
    assert (machine.price, machine.gpu_model, machine.gpu_count) == (Fraction("0.2"), "A10", 1)


def test_a_list_for_each_region(write):
    lists = [
        {
            "path": str(write(f"{region}.csv", f"type,vcpu,memory_gib,price\nbox,2,4,{price}")),
            "region": region,
            "zones": [f"{region}-a"],
        }
        for region, price in (("north", 1), ("south", 2))
    ]
    assert offers(Fleet(catalogs=lists)) == {("north", "north-a", "on-demand"): 1, ("south", "south-a", "on-demand"): 2}


def test_a_list_of_prices_alone_prices_what_is_described_elsewhere(fleet, write):
    declared = [{"name": "own", "allocatable": {"cpu": 2}}]
    machines = [{"name": "m", "instance_type": "metal", "allocatable": {"cpu": 9}}]
    priced = fleet(
        "type,price\nown,0.5\nmetal,3\nbox,0.75", instance_types=declared, machines=machines, workloads=[{"name": "w"}]
    )
    sized = {"path": str(write("sized.csv", "type,vcpu,memory_gib,price\nbox,2,4,1"))}
    both = priced.replace(catalogs=[*priced.catalogs, sized])
    assert {offer.instance_type: offer.price for offer in resolve_fleet(both).offers} == {"own": 0.5, "box": 0.75}
    assert resolve_fleet(both).machines[0].price == 3
    assert "cannot be bought: metal" in warnings_of(both)[0].message


def test_columns_and_where_read_any_other_layout(fleet):
    text = "Artikel;Name;Kerne;Speicher;Preis (€/h);System\nb4;Box;4;16;0,25;Linux\nb4;Box;4;16;0,50;Windows"
    columns = {"name": "artikel", "cpu": "Kerne", "memory (GiB)": "Speicher", "price": "Preis (€/h)"}
    expanded = expand_catalogs(
        fleet(text, {"columns": columns, "where": {"System": "lin*"}, "performance": {"b*": 1.5}})
    )
    (kind,) = expanded.instance_types
    assert (kind.name, kind.price, kind.performance, expanded.currency) == ("b4", 0.25, 1.5, "EUR")
    with pytest.raises(InputError, match="no column 'Sistem', which `where` names; did you mean 'System'"):
        expand_catalogs(fleet(text, {"columns": columns, "where": {"Sistem": "Linux"}}))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_excel_saves_in_several_encodings(fleet, encoding):
    expanded = expand_catalogs(fleet("Type;vCPU;Memory (GiB);Price (€)\r\ngroß;4;16;0,25\r\n".encode(encoding)))
    assert (expanded.instance_types[0].name, expanded.currency) == ("groß", "EUR")


@pytest.mark.parametrize(
    ("heading", "hourly"),
    [
        ("Monthly price ($k)", 1000),
        ("Price per month (kEUR)", 1000),
        ("Monthly price in thousands", 1000),
        ("Price (cents)", 7.3),
        ("Price ($M)", None),
        ("Price per GB", None),
    ],
)
def test_a_unit_in_a_price_heading_is_applied_or_refused(fleet, heading, hourly):
    priced = fleet(f"type,vcpu,memory_gib,{heading}\nbox,2,4,730")
    if hourly is None:
        with pytest.raises(InputError, match="unit in its heading"):
            expand_catalogs(priced)
    else:
        assert list(offers(priced).values()) == [hourly]


def test_a_unit_that_does_not_suit_a_count_is_refused(fleet):
    with pytest.raises(InputError, match="unit in its heading"):
        expand_catalogs(fleet("type,vcpu (k),memory_gib,price\nbox,2,4,1"))


def test_a_fleet_has_one_currency_and_a_dollar_may_be_any_dollar(fleet):
    text = "type,vcpu,memory_gib,price\nbox,2,4,$1"
    assert expand_catalogs(fleet(text, currency="CAD")).currency == "CAD"
    with pytest.raises(InputError, match="mixes the currencies EUR and USD"):
        expand_catalogs(fleet(text, currency="EUR"))


def test_a_workbooks_price_sheet_is_found_with_its_currency_format(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Prices")
    for row in (["Our prices"], [], ["Type", "vCPUs", "Memory (GiB)", "Price"], ["box", 4, 16.0, 1.024]):
        sheet.append(row)
    sheet["D4"].number_format = "#,##0.000 [$€-407]"
    book.save(tmp_path / "prices.xlsx")
    expanded = expand_catalogs(Fleet(catalogs=[str(tmp_path / "prices.xlsx")]))
    assert (expanded.instance_types[0].price, expanded.currency) == (Decimal("1.024"), "EUR")
    with pytest.raises(InputError, match="did you mean 'Prices'"):
        expand_catalogs(Fleet(catalogs=[{"path": str(tmp_path / "prices.xlsx"), "sheet": "Prises"}]))


def test_a_workbook_that_is_damaged_or_unpacks_too_far_is_refused(fleet, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is not a workbook"):
        expand_catalogs(fleet("type,price", name="prices.xlsx"))
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    monkeypatch.setattr("fleetplan.fleet.formats.workbook_parts.MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        expand_catalogs(Fleet(catalogs=[str(tmp_path / "large.xlsx")]))
