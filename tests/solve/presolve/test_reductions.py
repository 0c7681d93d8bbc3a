from fractions import Fraction

from fleetplan import Fleet
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.ranges import zone_ranges, zone_scope
from fleetplan.solve.presolve.residual import residual
from fleetplan.solve.presolve.sizes import sizes


def compiled(**document):
    return compile_fleet(Fleet.model_validate(document))


def offer(name, cpu, price, **fields):
    return {"name": name, "allocatable": {"cpu": cpu}, "price": price, **fields}


def useful_prices(problem):
    return sorted(problem.pricing.list_price[useful_offers(problem)].tolist())


def test_an_offer_is_dropped_only_for_a_better_one_that_cannot_run_out():
    workloads = [{"name": "w", "requests": {"cpu": 1}}]
    assert useful_prices(compiled(instance_types=[offer("x", 4, 1), offer("y", 2, 2)], workloads=workloads)) == [1]
    limited = [offer("x", 4, 1, max_count=1), offer("y", 2, 2)]
    assert useful_prices(compiled(instance_types=limited, workloads=workloads)) == [1, 2]


def test_a_dearer_offer_is_kept_for_a_goal_in_any_rank_that_prefers_it():
    types = [offer("x", 4, 1, zones=["a"]), offer("y", 4, 2, zones=["b"])]
    problem = compiled(instance_types=types, workloads=[{"name": "w", "prefer": [{"zones": ["b"]}]}])
    assert useful_prices(problem.derive(goals=["cost"])) == [1]
    assert useful_prices(problem.derive(goals=[{"cost": 1, "preferences": 5}])) == [1, 2]


def test_room_is_net_of_daemons_and_of_what_no_sum_of_demands_can_fill():
    problem = compiled(
        machines=[{"name": "m", "allocatable": {"slots": 12}}],
        workloads=[
            {"name": "agent", "replicas": "every", "requests": {"slots": 1}},
            {"name": "w", "replicas": 9, "requests": {"slots": 3}},
        ],
    )
    assert sizes(problem).room.tolist() == [[9]]


def test_a_skew_limits_each_zone_both_ways():
    problem = compiled(
        machines=[{"name": zone, "zone": zone} for zone in "abc"],
        workloads=[{"name": "w", "replicas": 7, "max_per_machine": "any", "spread": [{"over": "zone", "max_skew": 1}]}],
    )
    least, most = zone_ranges(problem, zone_scope(problem, {}), {})
    assert (least[0, :3].tolist(), most[0, :3].tolist()) == ([2, 2, 2], [3, 3, 3])


def test_like_things_collapse_and_replicas_stay_while_a_weighted_move_is_too_dear():
    problem = compiled(
        machines=[{"name": "m", "count": 5, "allocatable": {"cpu": 4}}],
        workloads=[{"name": f"w{n}", "requests": {"cpu": 1}, "running": [f"m-{n}"]} for n in (1, 2, 3)],
    ).derive(goals=[{"moves": 5}, "cost"])
    free = residual(problem, (Fraction(5),))
    assert (free.classes.most.tolist(), free.shapes.low.tolist()) == ([5], [3])
    held = residual(problem, (Fraction(4),))
    assert held.staying.all()
    assert (sorted(held.classes.least.tolist()), held.shapes.count) == ([0, 3], 0)
