from collections import Counter

import pytest

from fleetplan.problem.naming import end_state, layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.survive.fallbacks import with_fallbacks
from fleetplan.solve.survive.lower_bound import survival_lower_bound
from fleetplan.solve.survive.n_minus_one import unsurvivable_loss
from fleetplan.solve.survive.spares import add_spares
from fleetplan.verifier import verify
from support.random_fleets import random_fleet
from support.shorthand import fleet_of, plan_of

MACHINE, ZONE = {"policy": {"survive": "machine"}}, {"policy": {"survive": "zone"}}


def box(cpu, **rest):
    return {"allocatable": {"cpu": cpu}, **rest}


def job(cpu, **rest):
    return {"requests": {"cpu": cpu}, **rest}


def attempt(method, fleet, placement, keep_going=lambda: True, **rest):
    """Return the verified plan that a method makes of a placement, or None."""
    problem = compile_fleet(fleet)
    layout = method(problem, layout_of(problem, plan_of(placement, **rest)), keep_going)
    if layout is None:
        return None
    plan = end_state(problem, layout)
    assert verify(fleet, plan) == []
    return plan


def test_a_fallback_that_first_fit_misses():
    jobs = {name: job(cpu) for name, cpu in zip("uvwxyz", (5, 4, 4, 3, 2, 2), strict=True)}
    fleet = fleet_of({"a": box(20), "b": box(10), "c": box(10)}, jobs, **MACHINE)
    assert attempt(with_fallbacks, fleet, dict.fromkeys(jobs, "a")).fallbacks["a"].keys() == jobs.keys()


def test_replacements_may_use_headroom_but_no_released_machine():
    fleet = fleet_of(
        {"a": box(4), "b": box(2, price=1)}, {"w": job(2)}, policy={"survive": "machine", "headroom": {"cpu": 0.5}}
    )
    assert attempt(with_fallbacks, fleet, {"w": "a"}).fallbacks == {"a": {"w": ("b",)}, "b": {}}
    assert attempt(with_fallbacks, fleet, {"w": "a"}, release=["b"]) is None


@pytest.mark.parametrize("method", [with_fallbacks, add_spares])
def test_nothing_comes_of_no_time(method):
    assert attempt(method, fleet_of("ab", "w", **MACHINE), {"w": "a"}, lambda: False) is None


def test_the_cheapest_spare_that_will_do_is_kept_or_bought():
    machines = {"a": box(4, price=1), "b": box(4, price=3), "c": box(1, price=0.1), "d": box(4, price=2)}
    fleet = fleet_of(machines, {"w": job(3)}, **MACHINE)
    assert attempt(add_spares, fleet, {"w": "a"}, release=["b", "c", "d"]).release == ("b", "c")
    assert attempt(add_spares, fleet, {"w": "a"}).release == ("b", "c")
    plan = attempt(add_spares, fleet.add_instance_type(name="t", **box(3, price=1.5)), {"w": "a"}, release=list("bcd"))
    assert (plan.release, plan.fallbacks["a"]) == (("b", "c", "d"), {"w": ("t-1",)})
    assert attempt(add_spares, fleet.set_policy(budget=2.5), {"w": "a"}, release=list("bcd")) is None


def test_a_spare_that_is_already_paid_for_comes_first():
    types = [{"name": "cheap", **box(4, price=1)}, {"name": "reserved", **box(4, price=5)}]
    deal = {"instance_type": "reserved", "count": 1, "price": 2}
    fleet = fleet_of({"a": box(4)}, {"w": job(3)}, instance_types=types, commitments=[deal], **MACHINE)
    assert [each.instance_type for each in attempt(add_spares, fleet, {"w": "a"}).buy] == ["reserved"]


@pytest.mark.parametrize(("replicas", "placed"), [(3, "abc"), ({"min": 1, "max": 3}, "a")])
def test_a_quorum_is_spread_or_grown(replicas, placed):
    machines = {name: {"zone": zone} for name, zone in zip("abcd", "xxyy", strict=True)}
    on_offer = [{"name": "t", "zones": ["x", "z"], "price": 1}]
    fleet = fleet_of(machines, {"db": {"replicas": replicas, "quorum": True}}, instance_types=on_offer, **ZONE)
    assert attempt(with_fallbacks, fleet, {"db": placed}) is None
    plan = attempt(add_spares, fleet, {"db": placed})
    assert ([each.zone for each in plan.buy], len(plan.placement["db"])) == (["z"], 3)


def test_a_replica_makes_way_where_no_spare_can_help():
    machines = {"a": box(2, mesh_tags=["ssd"]), "b": box(2, mesh_tags=["ssd"]), "c": box(1), "d": box(1)}
    fleet = fleet_of(machines, {"db": job(2, required={"mesh_tags": ["ssd"]}), "w": job(1)}, **MACHINE)
    assert attempt(with_fallbacks, fleet, {"db": "a", "w": "b"}) is None
    assert attempt(add_spares, fleet, {"db": "a", "w": "b"}).placement == {"db": ("a",), "w": ("c",)}


ZONED = {"a": box(4, zone="x"), "b": box(4, zone="x"), "c": box(4, zone="y", mesh_tags=["ssd"]), "d": box(4, zone="z")}
MANY = {"max_per_machine": "any"}


@pytest.mark.parametrize(
    ("workloads", "domain", "rule", "words"),
    [
        ({"w": {"replicas": 3}}, "x", "max_per_machine", "hold at most 2 of its 3 replicas under max_per_machine"),
        ({"w": {"required": {"mesh_tags": ["ssd"]}}}, "y", "replicas", "hold at most 0 of its 1 replica"),
        (
            {"w": {"replicas": 3, **MANY, "separate_from": [{"workload": "w", "over": "zone"}]}},
            "x",
            "separate_from",
            "2",
        ),
        ({name: job(3) for name in "uvw"}, "x", "capacity", "9 CPU is needed by u, v, w, and all the machines"),
        ({"u": job(3), "v": job(3), "w": job(1), "d": job(1, replicas="every")}, "x", "capacity", "have 6 CPU"),
        ({"w": {"replicas": 2, "quorum": True}}, None, "replicas", "it has at most 2 replicas"),
        ({"w": {"replicas": 3, "quorum": True, "required": {"zones": ["x", "y"]}}}, None, "replicas", "only 2"),
    ],
)
def test_an_unsurvivable_loss_names_its_domain_and_cause(workloads, domain, rule, words):
    proof = unsurvivable_loss(compile_fleet(fleet_of(ZONED, workloads, **ZONE)))
    assert (proof.domain, proof.source.rule) == (domain, rule)
    assert words in proof.message


def test_what_just_fits_or_may_be_bought_or_need_not_return_is_not_refuted():
    fleet = fleet_of(ZONED, {"u": job(4), "v": job(4), "w": job(4, essential=False)}, **ZONE)
    assert unsurvivable_loss(compile_fleet(fleet)) is None
    fleet = fleet.change_workloads(unset=["essential"]).add_instance_type(name="t", **box(4, zone="y", price=1))
    assert unsurvivable_loss(compile_fleet(fleet)) is None
    assert unsurvivable_loss(compile_fleet(fleet.change_instance_types(set={"max_count": 0}))).domain == "x"


def test_the_bound_pays_for_what_must_be_left_outside_each_zone():
    on_offer = [{"name": "t", "zones": ["x", "y", "z"], **box(4, price=1)}]
    fleet = fleet_of({}, {"w": job(1, replicas=16, **MANY)}, instance_types=on_offer, **ZONE)
    assert 5.999 < survival_lower_bound(compile_fleet(fleet)) <= 6
    kept = fleet.add_machines(name="a", **box(8, zone="x", price=5, keep=True))
    assert 8.999 < survival_lower_bound(compile_fleet(kept)) <= 9
    assert survival_lower_bound(compile_fleet(fleet.add_commitment(instance_type="t", count=6, price=0.5))) is None


def test_random_fleets_agree_with_the_exact_model_and_the_verifier():
    seen = Counter()
    for seed in range(60):
        fleet = random_fleet(seed, survive=True, purchases=seed % 2, extensions=seed % 3 == 0)
        problem, clock = compile_fleet(fleet), Clock(60)
        exact, proof = Incumbent(problem, clock), unsurvivable_loss(problem)
        prove_whole(exact, clock, 20_000, 0, 1)
        assert not (proof and exact.solution), seed
        assert not exact.solution or (survival_lower_bound(problem) or 0) <= exact.solution.goals["cost"], seed
        layout = add_spares(problem, first_layout(problem, clock), lambda: True)
        assert layout is None or (verify(fleet, end_state(problem, layout)) == [] and not exact.infeasible), seed
        seen.update(refuted=bool(proof), possible=bool(exact.solution), found=bool(layout))
    assert seen["refuted"] > 10 and seen["found"] > 0.8 * seen["possible"] > 15
