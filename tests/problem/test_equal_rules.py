"""Rules that many workloads state alike compile to few rows, and still mean the same."""

import random

import pytest

from fleetplan import explain, verify
from fleetplan.problem.audit import audit
from fleetplan.problem.naming import end_state, layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.verifier import measure_goals
from support.shorthand import fleet_of, plan_of

WEB = {"labels": {"tier": "web"}}
DB = {"labels": {"tier": "db"}}
MACHINES = {name: {"zone": zone} for name, zone in zip("abcd", "xxyy", strict=True)}
EQUAL_RULES = {
    "separation": {"separate_from": [{"selector": WEB, "allow": 2}]},
    "soft separation": {"separate_from": [{"selector": WEB, "allow": 1, "soft": True, "weight": 3}]},
    "affinity": {"colocate_with": [{"selector": DB, "over": "zone"}]},
    "spread": {"spread": [{"over": "zone", "max_skew": 2, "selector": WEB}]},
    "soft spread": {"spread": [{"over": "zone", "max_skew": 0, "selector": WEB, "soft": True}]},
}


def rows_of(fleet):
    tallies = compile_fleet(fleet).tallies
    return [*tallies.limits, *tallies.affinities, *tallies.soft_separations, *tallies.spreads]


def judged(fleet, placement):
    """Return the rule that the audit finds broken, having held it and the goals against the verifier."""
    problem = compile_fleet(fleet)
    layout = layout_of(problem, plan_of(placement))
    broken, goals = audit(problem, layout)
    plan = end_state(problem, layout)
    assert bool(broken) == bool(verify(fleet, plan))
    assert goals.items() <= measure_goals(fleet, plan).items()
    return broken


@pytest.mark.parametrize("rule", EQUAL_RULES.values(), ids=EQUAL_RULES)
def test_equal_selectors_are_one_row(rule):
    workloads = {f"w{n}": WEB | rule for n in range(8)} | dict.fromkeys(("db1", "db2"), DB)
    fleet = fleet_of(MACHINES, {name: each | {"max_per_machine": "any"} for name, each in workloads.items()})
    assert len(rows_of(fleet)) == 1
    dice = random.Random(0)
    for _ in range(20):
        judged(fleet, {workload.name: dice.choice("abcd") for workload in fleet.workloads})


def test_equal_separations_are_refuted_by_counting():
    def fleet(workloads):
        return fleet_of(MACHINES, {f"w{n}": WEB | EQUAL_RULES["separation"] for n in range(workloads)})

    assert find_shortage(compile_fleet(fleet(12))) is None
    assert find_shortage(compile_fleet(fleet(13))).source.rule == "separate_from"


def test_first_fit_keeps_rules_that_many_workloads_share():
    rules = WEB | EQUAL_RULES["separation"] | EQUAL_RULES["spread"] | EQUAL_RULES["affinity"]
    machines = {zone: {"zone": zone, "count": 8} for zone in "xyz"}
    workloads = {f"w{n}": rules for n in range(66)} | {f"db{n}": DB for n in range(3)}
    problem = compile_fleet(fleet_of(machines, workloads))
    assert not audit(problem, first_layout(problem, Clock(300))).broken


def tenant(number, **fields):
    others = {"match": [{"key": "tenant", "operator": "NotIn", "values": [f"t{number}"]}]}
    return {
        "labels": {"tenant": f"t{number}"},
        "max_per_machine": "any",
        "separate_from": [{"selector": others}],
        **fields,
    }


def tenants(count, **more):
    workloads = {f"w{n}": tenant(n // 2, running=[f"m-{n // 2 + 1}"]) for n in range(2 * count)}
    return fleet_of({"m": {"count": count + 1}}, workloads | more)


def test_tenants_that_avoid_each_other_take_two_rows_for_each_doubling():
    assert [len(rows_of(tenants(count))) for count in (16, 64, 256)] == [8, 12, 16]


def test_no_two_tenants_may_meet_and_the_one_to_blame_is_named():
    fleet = tenants(19, stranger={"running": ["m-20"]})
    homes = {workload.name: workload.running for workload in fleet.workloads}
    assert not judged(fleet, homes)
    for visitor in ("stranger", *(f"w{2 * number}" for number in range(19))):
        for host in (f"m-{number}" for number in range(1, 21)):
            broken = judged(fleet, homes | {visitor: [host]})
            assert bool(broken) == (homes[visitor] != (host,))
            assert not broken or broken.workload == visitor or homes[broken.workload] == (host,)


def test_a_tenant_is_told_each_rule_once():
    found = explain(tenants(19), "w0", machine="m-19").machines["m-19"]
    assert [(each.actual, each.held_by) for each in found] == [("2", ("w36", "w37")), ("1", ("w36",))]
