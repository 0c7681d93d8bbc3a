"""The bill under commitments: worked cases, and brute force over tiny fleets."""

import random
from fractions import Fraction
from itertools import product

import pytest

from fleetplan.operations.plan.plan import plan
from fleetplan.problem.problem import compile_fleet
from fleetplan.verifier import measure_goals, verify
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

TYPES = [
    {"name": "m.1", "provider": "aws", "price": 1, "allocatable": {"cpu": 1}},
    {"name": "m.2", "provider": "aws", "price": 2, "allocatable": {"cpu": 2}},
    {"name": "c.2", "provider": "aws", "price": 1.5, "allocatable": {"cpu": 2}},
]
HALF = {"provider": "aws", "discount": 0.5}


def fleet_with(machines, commitments, **rest):
    """Take machines as `TYPE` or `TYPE@REGION`."""
    entries = [
        {"name": f"n{number}", "instance_type": kind, "region": region or "north", "zone": f"{region or 'north'}-a"}
        for number, (kind, _, region) in enumerate(word.partition("@") for word in machines.split())
    ]
    return Fleet.model_validate({"instance_types": TYPES, "machines": entries, "commitments": commitments, **rest})


@pytest.mark.parametrize(
    ("machines", "commitments", "cost"),
    [
        ("m.2 m.2", [{"instance_type": "m.1", "count": 4, "price": 0.5}], "2"),
        ("m.2", [{"instance_type": "m.1", "count": 1, "price": 0.5}], "1.5"),
        ("m.1 c.2", [{"instance_type": "m.2", "count": 1, "price": 1}], "2.5"),
        ("m.2", [{"instance_type": "m.1", "count": 2, "price": 0.5, "flexible": False}], "3"),
        ("m.2", [{"instance_type": "m.1", "count": 2, "price": 0.5, "zone": "north-a"}], "3"),
        ("m.1@south", [{"instance_type": "m.1", "count": 1, "price": 0.5, "region": "north"}], "1.5"),
        ("m.1", [{"instance_type": "m.1", "count": 1, "price": 0.25, "upfront": 2190, "term_months": 6}], "0.75"),
        ("m.2 c.2", [HALF | {"spend": 2, "types": ["m.*"]}], "3.5"),
        ("m.2 m.2@south", [HALF | {"spend": 2, "region": "south"}], "4"),
        ("m.2 c.2", [HALF | {"spend": 0.75}, HALF | {"spend": 1, "types": ["m.*"]}], "1.75"),
        (
            "m.2 m.2@south c.2",
            [HALF | {"spend": 1, "types": ["m.*"]}, HALF | {"spend": 1.75, "region": "north"}],
            "2.75",
        ),
        ("m.2 m.1", [HALF | {"spend": 1}, {"instance_type": "m.1", "count": 1, "price": 0.5}], "1.5"),
    ],
)
def test_planner_and_verifier_agree_on_the_bill(machines, commitments, cost):
    fleet = fleet_with(machines, commitments)
    assert Fraction(fleet.cost.hourly) == measure_goals(fleet, Plan())["cost"] == Fraction(cost)


def test_a_plan_chooses_its_spend_and_says_what_it_commits_to():
    deals = [HALF | {"spend": {"min": 0.25, "max": 9}}, HALF | {"spend": {"min": 0, "max": 0.25}, "discount": 0.75}]
    workload = {"name": "w", "replicas": 2, "requests": {"cpu": 2}, "running": ["n0", "n1"]}
    fleet = fleet_with("m.2 m.2", deals, workloads=[workload], currency="EUR")
    found = plan(fleet, workers=1)
    assert (found.commit_spend, found.goals["cost"], found.goals_before["cost"]) == ((1.5, 0.25), 1.75, 3.75)
    assert found.has_changes and [(new.commitment, new.amount) for new in found.new_commitments] == [
        (0, 1.25),
        (1, 0.25),
    ]
    assert "10,950.00 EUR in all" in found.new_commitments[0].message
    assert {violation.rule for violation in verify(fleet, found.replace(commit_spend=(1.5, 0.5)))} == {"commit"}


def _random_commitment(dice):
    scope = dice.choice(({}, {}, {"region": "north"}))
    if dice.random() < 0.5:
        spend = dice.choice((0.5, 1, {"min": 0, "max": 1}, {"min": 0.25, "max": 2}))
        return HALF | scope | {"spend": spend, "types": dice.choice(([], ["m.*"], ["*.2"]))}
    count = dice.choice((1, 2, {"min": 0, "max": 3}))
    deal = {"instance_type": dice.choice(("m.1", "m.2")), "count": count, "price": dice.choice((0.4, 0.9, 1.3))}
    return deal | scope | dice.choice(({}, {}, {"flexible": False}, {"zone": "north-a"}))


def _random_fleet(seed):
    dice = random.Random(seed)
    machines = " ".join(dice.choice(("m.1", "m.2", "c.2")) + dice.choice(("", "@south")) for _ in range(4))
    commitments = [_random_commitment(dice) for _ in range(dice.randint(1, 3))]
    workload = {"name": "w", "replicas": dice.randint(2, 4), "requests": {"cpu": 1}, "max_per_machine": "any"}
    fleet = fleet_with(machines, commitments, workloads=[workload], policy={"goals": ["cost"]})
    fleet = fleet.change_instance_types(name="*", set={"max_count": 0})
    return fleet.change_machines(name="n0", set={"price": 1.75}) if dice.random() < 0.25 else fleet


def _least_cost(fleet):
    """Every set of machines that is large enough, under every choice."""
    pricing = compile_fleet(fleet).pricing
    counts = list(product(*(range(low, high + 1) for low, high in (deal.span for deal in pricing.reservations))))
    best = None
    for on in product((False, True), repeat=len(fleet.machines)):
        sizes = [int(machine.instance_type[-1]) for machine, kept in zip(fleet.machines, on, strict=True) if kept]
        if sum(sizes) < fleet.workloads[0].replicas:
            continue
        release = [machine.name for machine, kept in zip(fleet.machines, on, strict=True) if not kept]
        by_tariff = pricing.counts([number for number, kept in enumerate(on) if kept])
        for commit in counts:
            bill = pricing.bill(by_tariff, commit)
            choice = Plan(release=release, commit=commit, commit_spend=list(map(float, bill.spend)))
            assert float(measure_goals(fleet, choice)["cost"]) == pytest.approx(bill.total)
            if best is None or bill.total < best[0]:
                best = bill.total, choice
    return best


@pytest.mark.parametrize("seed", range(40))
def test_the_least_bill_matches_brute_force(seed):
    fleet = _random_fleet(seed)
    least, choice = _least_cost(fleet)
    grids = [
        {low, high, (low + high) / 2, (3 * low + high) / 4}
        for low, high in (d.span for d in compile_fleet(fleet).pricing.spends)
    ]
    for spend in product(*grids):
        assert measure_goals(fleet, choice.replace(commit_spend=list(map(float, spend))))["cost"] >= least
    found = plan(fleet, workers=1, time_limit=1, repeatable=True)
    assert found.bounds["cost"] <= least + 1e-9
    assert found.goals["cost"] == pytest.approx(least)
