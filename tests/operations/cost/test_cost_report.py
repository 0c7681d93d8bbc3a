import json
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from fleetplan.operations.cost.money import money, money_parts
from fleetplan.operations.cost.report import cost_report
from fleetplan.problem.layout import as_columns, settle
from fleetplan.problem.problem import compile_fleet
from fleetplan.verifier import measure_goals
from fleetplan_models.cost import IDLE, UNUSED_COMMITMENTS, CostReport
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

SIZE = {"cpu": 4, "memory": "16Gi"}


def report(document, placement=None):
    """The report on an end state in which the named workloads have moved, and empty machines are released."""
    problem = compile_fleet(Fleet.model_validate(document))
    replicas = [
        (index, problem.fleet.machine_index[machine], 0)
        for index, workload in enumerate(problem.workloads)
        for machine in (placement or {}).get(workload.name, workload.spec.running)
    ]
    return cost_report(problem, settle(problem, np.arange(problem.declared), *as_columns(replicas)))


def figures(breakdown):
    return {name: (str(change.before), str(change.after)) for name, change in breakdown.items()}


def test_tenths_add_up_exactly_and_are_text_in_json():
    found = report({"machines": [{"name": "m", "count": 3, "price": 0.1, "keep": True}]})
    document = json.loads(found.model_dump_json())
    assert document["hourly"] == {"before": "0.3", "after": "0.3"}
    assert document["monthly"]["after"] == "219"
    assert CostReport.model_validate(document) == found


def test_a_monthly_price_comes_back_exactly():
    found = report({"machines": [{"name": "m", "price_per_month": 100, "keep": True}]})
    assert (found.monthly.after, found.hourly.after) == (100, Decimal("0.136986301"))


def test_a_machine_is_shared_among_services_by_dominant_share():
    found = report(
        {
            "services": {"shop": {}, "data": {}},
            "machines": [{"name": "m", "count": 2, "price": 1, "allocatable": SIZE}],
            "workloads": [
                {"name": "web", "service": "shop", "requests": {"cpu": 1}, "running": ["m-1"]},
                {"name": "db", "service": "data", "requests": {"cpu": 1, "memory": "12Gi"}, "running": ["m-1"]},
            ],
        }
    )
    assert figures(found.by_service) == {"data": ("0.75", "0.75"), "shop": ("0.25", "0.25"), IDLE: ("1", "0")}


def test_an_unused_reservation_is_waste():
    found = report(
        {
            "instance_types": [{"name": "big", "provider": "p", "price": 1, "allocatable": SIZE}],
            "commitments": [{"instance_type": "big", "count": 2, "price": 0.6}],
            "machines": [{"name": "m", "count": 3, "instance_type": "big"}],
            "workloads": [{"name": "web", "running": ["m-1"]}],
        }
    )
    (use,) = found.commitments
    assert (use.before.covered, use.before.wasted) == (2, 0)
    assert (use.after.covered, use.after.used, use.after.wasted) == (1, Decimal("0.6"), Decimal("0.6"))
    assert figures(found.by_type) == {"big": ("2.2", "0.6"), UNUSED_COMMITMENTS: ("0", "0.6")}
    assert figures(found.by_provider) == {"p": ("2.2", "1.2")}


def test_a_spend_commitment_is_used_at_its_discount_and_never_by_spot_machines():
    found = report(
        {
            "commitments": [{"provider": "p", "spend": 1, "discount": 0.5}],
            "machines": [
                {"name": "plain", "provider": "p", "instance_type": "a", "price": 1.2, "keep": True},
                {"name": "spot", "provider": "p", "instance_type": "b", "price": 0.3, "market": "spot", "keep": True},
            ],
        }
    )
    assert (found.commitments[0].after.used, found.commitments[0].after.wasted) == (Decimal("0.6"), Decimal("0.4"))
    assert {name: change.after for name, change in found.by_type.items()} == {
        "a": Decimal("0.6"),
        UNUSED_COMMITMENTS: Decimal("0.4"),
        "b": Decimal("0.3"),
    }


def test_memory_beside_full_cpus_is_stranded_and_an_empty_machine_strands_nothing():
    found = report(
        {
            "machines": [{"name": "m", "count": 2, "zone": "a", "allocatable": SIZE}],
            "workloads": [{"name": "web", "requests": {"cpu": 4, "memory": "4Gi"}, "running": ["m-1"]}],
        }
    )
    assert [(each.resource, each.amount, each.share) for each in found.stranded] == [("memory", 12 * 1024, 0.375)]
    assert found.use_by_zone["a"].after.shares == {"cpu": 0.5, "memory": 0.125}


def test_use_counts_daemons_and_committed_but_not_released_machines():
    found = report(
        {
            "machines": [
                {"name": "kept", "zone": "a", "allocatable": SIZE, "committed": {"cpu": 1}},
                {"name": "gone", "zone": "a", "allocatable": SIZE, "price": 1},
            ],
            "workloads": [
                {"name": "agent", "replicas": "every", "requests": {"cpu": 1}},
                {"name": "web", "requests": {"cpu": 1}, "running": ["gone"]},
            ],
        },
        {"web": ["kept"]},
    )
    use = found.use_by_zone["a"]
    assert (use.before.machines, use.before.replicas, use.before.shares["cpu"]) == (2, 1, 0.5)
    assert (use.after.machines, use.after.replicas, use.after.shares["cpu"]) == (1, 1, 0.75)


def test_an_empty_fleet_costs_nothing():
    found = report({})
    assert (found.hourly.after, found.by_service, found.use_by_zone) == (0, {}, {})


def test_thirds_still_add_up():
    parts = money_parts(dict.fromkeys("abc", Fraction(1, 3)))
    assert sorted(parts.values()) == [Decimal("0.333333333"), Decimal("0.333333333"), Decimal("0.333333334")]


@pytest.mark.parametrize("seed", range(40))
def test_parts_add_up_to_the_total_that_the_verifier_finds(seed):
    draw = random.Random(seed)
    types = [
        {"name": f"t{n}", "provider": draw.choice("pq"), "price": draw.randint(1, 999) / 1000, "allocatable": SIZE}
        for n in range(3)
    ]
    machines = [
        {"name": f"m{n}", "instance_type": f"t{draw.randrange(3)}", "zone": "ab"[n % 2], "keep": True}
        | draw.choice([{}, {}, {"market": "spot"}, {"price_per_month": draw.randint(1, 500)}])
        for n in range(8)
    ]
    document = {
        "services": {name: {} for name in "xyz"},
        "instance_types": types,
        "machines": machines,
        "commitments": [
            {"provider": types[0]["provider"], "spend": draw.randint(1, 30) / 10, "discount": 0.3},
            {"instance_type": "t1", "count": draw.randint(0, 4), "price": 0.07},
            {"instance_type": "t1", "count": 1, "price": 0.05, "zone": "a"},
        ],
        "workloads": [
            {"name": f"w{n}", "service": draw.choice("xyz"), "requests": {"cpu": draw.randrange(3) / 10}}
            | {"running": [f"m{draw.randrange(8)}"]}
            for n in range(6)
        ],
    }
    found = report(document)
    placement = {workload["name"]: workload["running"] for workload in document["workloads"]}
    assert found.hourly.after == money(measure_goals(Fleet.model_validate(document), Plan(placement=placement))["cost"])
    for breakdown in (found.by_provider, found.by_type, found.by_service):
        assert sum(change.after for change in breakdown.values()) == found.hourly.after
        assert min(change.after for change in breakdown.values()) >= 0
    assert [use.kind for use in found.commitments] == ["spend", "reservation", "reservation"]
    assert all(use.after.used + use.after.wasted == use.after.paid for use in found.commitments)
