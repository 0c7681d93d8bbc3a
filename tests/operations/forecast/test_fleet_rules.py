"""What a fleet's rules and hardware do to its months."""

import pytest

import fleetplan as fp

pytestmark = pytest.mark.usefixtures("here")

TYPE = {"name": "s", "provider": "p", "price": 1, "zones": ["a", "b"], "allocatable": {"cpu": 2}}
WEB = {"name": "web", "replicas": 2, "requests": {"cpu": 2}}
DOUBLING = {"name": "web", "per_month": 1}


def hourly(fleet, months=3, **outlook):
    found = fp.forecast(fp.Fleet(**fleet), {"months": months, "growth": [DOUBLING]} | outlook)
    return [month.cost and float(month.cost) / 730 for month in found.months]


def test_entries_of_growth_multiply():
    assert hourly({"instance_types": [TYPE], "workloads": [WEB]}, 2, growth=[DOUBLING] * 2) == [2, 8]


def test_a_pool_counts_the_machines_of_earlier_months():
    pool = {"name": "main", "types": ["s"], "min": 3, "max": 7}
    assert hourly({"instance_types": [TYPE], "pools": [pool], "workloads": [WEB]}) == [3, 4, None]


def test_spares_are_paid_for_in_every_month():
    assert hourly({"instance_types": [TYPE], "workloads": [WEB], "policy": {"survive": "machine"}}, 2) == [3, 5]


def test_shares_of_gpus_are_handed_on():
    job = WEB | {"requests": {"gpu": 0.5}, "max_per_machine": "any", "movable": False}
    assert hourly({"instance_types": [TYPE | {"gpus": {"count": 2}}], "workloads": [job]}) == [1, 1, 2]


def test_hardware_that_pays_only_by_day_is_not_ordered():
    rack = TYPE | {"name": "rack", "price": 0.9, "lead_time_months": 1}
    night = {"name": "night", "hours": 12, "edits": [{"scale_replicas": {"name": "web", "to": 0}}]}
    fleet = {"instance_types": [TYPE, rack], "workloads": [WEB]}
    assert hourly(fleet, 2, growth=[], profiles=[{"name": "day", "hours": 12}, night]) == [1, 1]
    assert hourly(fleet, 2, growth=[]) == [2, 1.8]
