from fleetplan.operations.plan.plan import plan
from fleetplan.operations.plan.prune_spares import prune_spares
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from support.shorthand import fleet_of, plan_of

PAID_FOR = {
    "policy": {"survive": "machine"},
    "instance_types": [{"name": "t", "price": 1, "max_count": 3, "allocatable": {"cpu": 1}}],
    "commitments": [{"instance_type": "t", "count": 3, "price": 0.5}],
}


def test_a_fleet_that_survives_as_it_runs_is_left_alone():
    priced = {name: {"instance_type": "t"} for name in "ab"}
    found = plan(fleet_of(priced, {"w": {"running": "a"}}, **PAID_FOR), time_limit=120)
    assert (found.status, found.waves, found.fallbacks["a"]) == ("optimal", (), {"w": ("b",)})


def test_only_the_free_spares_that_a_loss_needs_are_bought():
    fleet = fleet_of("a", "w", **PAID_FOR)
    problem, clock = compile_fleet(fleet), Clock(120)
    buy = [{"name": f"t-{number}", "instance_type": "t"} for number in (1, 2, 3)]
    incumbent = Incumbent(problem, clock)
    lavish = incumbent.judge(layout_of(problem, plan_of({"w": "a"}, buy=buy)))
    assert len(prune_spares(incumbent, lavish, clock).layout.candidates) == 2
    assert len(plan(fleet, time_limit=120).buy) == 1
