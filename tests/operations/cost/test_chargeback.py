from decimal import Decimal

import pytest

import fleetplan
from fleetplan_models.errors import InputError
from support.shorthand import fleet_of, plan_of

BIG = {"price": 8, "zone": "a", "labels": {"rack": "r"}, "allocatable": {"cpu": 64, "memory": "256Gi"}}
CRON = {"labels": {"team": "=ops"}, "requests": {"cpu": 8, "memory": "8Gi"}, "running": "m"}


def rows(found):
    assert sum(row.hourly for row in found.rows) == found.hourly
    return {row.name: row.hourly for row in found.rows}


@pytest.mark.parametrize(
    ("by", "name"),
    [
        ("label:team", "=ops"),
        ("label:rack", "r"),
        ("workload", "cron"),
        ("zone", "a"),
        ("market", "on-demand"),
        ("pool", "(none)"),
    ],
)
def test_a_replica_pays_its_largest_share_and_the_rest_is_idle(by, name):
    assert rows(fleetplan.cost(fleet_of({"m": BIG}, {"cron": CRON}), by=by)) == {name: 1, "(idle)": 7}


def test_shares_past_the_whole_are_scaled_down():
    workloads = {"a": {"requests": {"cpu": 60}, "running": "m"}, "b": {"requests": {"memory": "120Gi"}, "running": "m"}}
    found = fleetplan.cost(fleet_of({"m": BIG}, workloads), by="workload")
    assert rows(found) == {"a": Decimal("5.333333333"), "b": Decimal("2.666666667")}


def test_a_plan_is_priced_at_its_end_with_unused_commitments_apart():
    machines = {name: BIG | {"provider": "p"} for name in "mn"}
    fleet = fleet_of(machines, {"cron": CRON}, commitments=[{"provider": "p", "spend": 6, "discount": 0.5}])
    found = fleetplan.cost(fleet, plan_of({"cron": "m"}, release=["n"]), by="workload")
    assert rows(found) == {"cron": 0.5, "(idle)": 3.5, "(unused commitments)": 2}
    assert float(fleet.cost) == 10


@pytest.mark.parametrize(
    ("plan", "by", "said"),
    [
        (None, "servce", "did you mean 'service'"),
        (None, "label:taem", "did you mean 'team'"),
        (plan_of({"cron": "x"}), "zone", "does not fit"),
    ],
)
def test_what_cannot_be_charged_is_refused(plan, by, said):
    with pytest.raises(InputError, match=said):
        fleetplan.cost(fleet_of({"m": BIG}, {"cron": CRON}), plan, by=by)


def test_the_command_shows_a_table_json_and_csv_in_the_currency(run):
    fleet = fleet_of({"m": BIG}, {"cron": CRON}, currency="EUR")
    assert "Cost by service, in EUR" in run("cost", fleet).stdout
    assert run("cost", fleet, "--by", "zone", "--json").answer["rows"][0] == {
        "name": "a",
        "hourly": "1",
        "monthly": "730",
    }
    assert run("cost", fleet, "--by", "label:team", "--csv").stdout.splitlines()[1].startswith("'=ops,1")


def test_the_placement_frame_has_service_requests_and_charge():
    fleet = fleet_of({"m": BIG}, {"cron": CRON | {"service": "jobs"}}, services={"jobs": {}})
    (row,) = plan_of({"cron": "m"}).with_fleet(fleet).table()
    assert (row["service"], row["cpu"], row["hourly_charge"]) == ("jobs", 8, 1)
