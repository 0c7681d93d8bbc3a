"""Fleets on which a bound or a reduction must be more than true, since the search would else spend its time."""

from dataclasses import replace
from fractions import Fraction

import pytest

from fleetplan import plan
from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import Objective, baseline, packing_objective
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import volume_cuts
from fleetplan.solve.bounds.evictions import least_displaced
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan.solve.bounds.trade_offs import bound_on_sum, displaced_within
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.engines import suits_column_generation
from fleetplan.solve.level import Level
from fleetplan.solve.portfolio.search import search
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.residual import residual
from support.shorthand import fleet_of

HALF = {"soft_limit": {"cpu": 0.5}}


def machines(names, cpu=8, **rest):
    return {name: {"allocatable": {"cpu": cpu}, "price": 1, "zone": name.lower(), **rest} for name in names}


def workload(running="", cpu=1, **rest):
    fields = {"replicas": len(running), "running": running, "requests": {"cpu": cpu}, "max_per_machine": "any"}
    return fields | rest


def simple_bound(goal, fleet):
    return baseline(compile_fleet(fleet), GOALS[goal])


def covering_bound(fleet, goals, held=()):
    left = residual(compile_fleet(fleet).derive(goals=goals), tuple(map(Fraction, held)))
    covering, objective = CoveringLp(left), Objective.of(goals[-1])
    covering.add_cuts(volume_cuts(left))
    covering.minimise(objective)
    assert covering.solve(Clock(60)) == "solved"
    return covering.lower_bound(objective)


def test_risk_is_no_goal_to_search_where_the_rules_keep_it_at_nothing():
    spread = [{"over": "zone", "max_skew": 1}]
    for rules, varies in (({"spread": spread, "max_per_machine": 1}, False), ({}, True)):
        problem = compile_fleet(fleet_of(machines("abc"), {"w": workload("abc", **rules)}))
        assert GOALS["risk"].can_vary(problem) == varies


def test_a_first_layout_packs_by_the_rank_after_risk():
    problem = compile_fleet(fleet_of(machines("ab"), {"w": workload("ab")}, policy={"goals": ["machines"]}))
    assert (problem.goals[0], str(packing_objective(problem))) == ("risk", "machines")


@pytest.mark.parametrize(
    ("fleet", "risk"),
    [
        (fleet_of(machines("abc"), {"w": workload("abc", required={"zones": ["a"]})}), 3),
        (fleet_of(machines("abc"), {"w": workload("abc", colocate_with=[{"workload": "w", "over": "zone"}])}), 2),
        (fleet_of("ab", {"w": workload("a", replicas=5)}), 4),
    ],
)
def test_risk_that_cannot_be_avoided_is_proved(fleet, risk):
    assert simple_bound("risk", fleet) == risk


def test_the_relaxation_keeps_the_zones_that_risk_holds():
    fleet = fleet_of(machines("abcABC"), {"w": workload("abc")})
    assert [covering_bound(fleet, ["risk", "cost"], [risk]) for risk in (0, 3)] == [3, 1]


def test_the_relaxation_takes_an_unsized_machine_for_no_more_than_risk_allows():
    fleet = fleet_of(machines("ab") | {"u": {"zone": "a"}}, {"w": workload("u", replicas=11)})
    assert [covering_bound(fleet, ["risk", "cost"], [risk]) for risk in (0, 2, 10)] == [2, 1, 0]


def test_columns_do_without_those_zones_rather_than_not_at_all():
    sizes = {f"w{cpu}": workload("abc", cpu=cpu) for cpu in (1, 2, 3)}
    incumbent = search(compile_fleet(fleet_of(machines("abc"), sizes, policy={"goals": ["cost"]})), Clock(60))
    params = Level(incumbent, 1, Clock(60), 0).params
    columns = replace(params.column_generation, master=replace(params.column_generation.master, most_rows=3))
    assert suits_column_generation(Level(incumbent, 1, Clock(60), 0, replace(params, column_generation=columns)))


def test_a_dear_replica_stays_under_a_cap_that_cheap_ones_fit():
    workloads = {"dear": workload("a", move_cost=5), "cheap": workload("aa"), "free": workload("a", move_cost=0)}
    ceilings = Ceilings(compile_fleet(fleet_of(machines("ab"), workloads, policy={"max_moves": 4})))
    assert (ceilings.most_displaced, ceilings.staying.replicas.tolist()) == (3, [True, False, False, False])


def test_overload_is_at_least_what_the_fleet_lacks_and_what_one_replica_exceeds():
    assert simple_bound("overload", fleet_of(machines("ab"), {"w": workload(replicas=11)}, policy=HALF)) == 3
    assert simple_bound("overload", fleet_of(machines("abc"), {"w": workload(cpu=7, replicas=1)}, policy=HALF)) == 3


def test_a_replica_that_transient_room_strands_overloads_its_machine():
    hosts = machines("a", soft_limit={"cpu": 1}) | machines("b")
    workloads = {"large": workload("a", cpu=6), "small": workload("bbb")}
    assert simple_bound("overload", fleet_of(hosts, workloads, policy={"transient": ["cpu"]})) == 5


def test_the_relaxation_buys_room_for_a_soft_limit_that_is_held():
    fleet = fleet_of(machines("abcd"), {"w": workload(replicas=12)}, policy=HALF)
    assert [covering_bound(fleet, ["overload", "cost"], [most]) for most in (0, 4)] == [3, 2]


def test_moves_are_bounded_by_the_overload_that_they_must_mend():
    problem = compile_fleet(fleet_of(machines("abcd"), {"w": workload("a" * 8 + "b" * 5)}, policy=HALF))
    cooled = Ceilings(problem.derive(goals=["overload"]), (Fraction(0),))
    assert displaced_within(problem, cooled, 0, Clock(60)) == 5
    assert bound_on_sum(problem, Objective.of({"overload": 3, "moves": 1}), 0, Clock(60)) == 5


@pytest.mark.parametrize(
    ("hub", "spokes", "traffic"),
    [
        ({"separate_from": ["s0"]}, [{"replicas": 1}], 12),
        ({}, [{"replicas": 4, "max_per_machine": 1}], 9),
        ({}, [{"replicas": 7}, {"replicas": 7}], 12),
    ],
)
def test_traffic_that_cannot_be_local_is_proved(hub, spokes, traffic):
    others = {f"s{number}": workload(**spoke) for number, spoke in enumerate(spokes)}
    flows = [{"between": ["hub", name], "amount": 12} for name in others]
    fleet = fleet_of(machines("abcd"), {"hub": workload(replicas=1, **hub), **others}, traffic=flows)
    assert simple_bound("traffic", fleet) == pytest.approx(traffic)


def test_a_workload_that_avoids_itself_crowds_one_domain():
    apart = [{"workload": "w", "over": "zone", "soft": True, "weight": 2}]
    assert simple_bound("preferences", fleet_of(machines("abc"), {"w": workload(replicas=5, separate_from=apart)})) == 6


def test_the_relaxation_pays_for_a_pools_minimum_and_keeps_to_a_quota():
    pooled = fleet_of(machines("abcd", pool="p"), {"w": workload(replicas=1)}, pools=[{"name": "p", "min": 3}])
    assert covering_bound(pooled, ["cost"]) == 3
    ranged = {name: workload(cpu=2, replicas={"min": 1, "max": 9}) for name in "vw"}
    assert (
        covering_bound(fleet_of(machines("abcd"), ranged, policy={"quotas": [{"requests": {"cpu": 11}}]}), ["replicas"])
        == -5
    )


def test_a_gang_keeps_the_replicas_of_one_domain_and_needs_one_that_is_large_enough():
    gang = [{"workload": "w", "over": "zone"}]
    assert least_displaced(compile_fleet(fleet_of(machines("aAbc"), {"w": workload("aAbc", colocate_with=gang)}))) == 2
    too_large = fleet_of(machines("aAbc"), {"w": workload(replicas=17, colocate_with=gang)})
    assert "room for at most 16" in find_shortage(compile_fleet(too_large)).message


def test_a_pools_maximum_does_not_keep_a_worse_offer():
    types = [{"name": name, "price": price, "allocatable": {"cpu": 4}} for name, price in (("fair", 1), ("dear", 2))]
    problem = compile_fleet(
        fleet_of({}, {"w": workload(replicas=1)}, instance_types=types, pools=[{"name": "p", "max": 3}])
    )
    assert [problem.candidates[offer].instance_type for offer in useful_offers(problem)] == ["fair"]


def test_a_plan_gives_each_rank_with_its_weights_and_its_bound():
    fleet = fleet_of(machines("ab"), {"v": workload("a"), "w": workload("b")})
    found = plan(fleet, goals=[{"cost": 730, "moves": 5}], workers=1)
    assert (found.status, found.goals["cost"], found.goals["moves"]) == ("optimal", 1, 1)
    assert found.ranks[1].model_dump() == {"weights": {"cost": 730, "moves": 5}, "value": 735, "bound": 735}
    assert "cost" not in found.bounds
