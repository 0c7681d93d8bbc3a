"""The search under `survive`, on the path of a fleet that is too large for the exact model."""

from fractions import Fraction

from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from fleetplan.solve.survive.sizing import size_fleet
from fleetplan.verifier import verify
from support.shorthand import fleet_of
from support.sized import asks, cpus


def searched(fleet, seconds=0.3):
    incumbent = search(compile_fleet(fleet), Clock(seconds, repeatable=True), exact=False)
    found = end_state(incumbent.problem, incumbent.solution.layout)
    assert verify(fleet, found) == []
    return found, incumbent.solution.goals


def test_it_buys_and_moves_to_make_a_spare():
    owned = {f"o{number}": cpus(16, provider="own", price=0.3, keep=True) for number in range(12)}
    first, *others = owned
    workloads = {"db": asks(12, required={"providers": ["own"]}, running=[first]), "etl": asks(12, 11, running=others)}
    cloud = [{"name": "c", "provider": "aws", "price": 0.7, **cpus(16)}]
    found, goals = searched(fleet_of(owned, workloads, instance_types=cloud, policy={"survive": "machine"}))
    assert (len(found.buy), goals["moves"]) == (1, 1)


def test_a_replica_that_holds_a_port_makes_way():
    machines = {"a": {"mesh_tags": ["edge"]}, "b": {"mesh_tags": ["edge"]}, "c": {}, "d": {}}
    port = {"host_ports": ["tcp/443"]}
    workloads = {"lb": {"required": {"mesh_tags": ["edge"]}, "running": "a", **port}, "web": {"running": "b", **port}}
    found, goals = searched(fleet_of(machines, workloads, policy={"survive": "machine"}))
    assert (found.fallbacks["a"], goals["moves"]) == ({"lb": ("b",)}, 1)


def test_one_spare_that_suits_all_replaces_a_cheaper_one_for_each():
    tags = list("uvwxyz")
    machines = {tag: cpus(1, mesh_tags=[tag], keep=True) for tag in tags}
    workloads = {tag: asks(1, required={"mesh_tags": [tag]}, running=tag) for tag in tags}
    on_offer = [{"name": f"only-{tag}", "mesh_tags": [tag], "price": 1, **cpus(1)} for tag in tags]
    on_offer.append({"name": "any", "mesh_tags": tags, "price": 2, **cpus(1)})
    found, _ = searched(fleet_of(machines, workloads, instance_types=on_offer, policy={"survive": "machine"}))
    assert [order.instance_type for order in found.buy] == ["any"]


SIZES = [
    {"name": "small", "zones": ["x", "y", "z"], "price": 1, **cpus(2)},
    {"name": "large", "zones": ["x", "y", "z"], "price": 5.5, **cpus(12)},
]


def test_small_machines_are_chosen_for_their_small_spare():
    fleet = fleet_of({}, {"w": asks(1, 12)}, instance_types=SIZES, policy={"survive": "machine", "goals": ["cost"]})
    problem = compile_fleet(fleet)
    assert size_fleet(problem, problem.survival, Clock(60)).least_bill == 7
    assert searched(fleet, seconds=1)[1]["cost"] == 7


def test_a_new_fleet_is_spread_over_the_zones():
    fleet = fleet_of({}, {"w": asks(1, 12)}, instance_types=SIZES[:1], policy={"survive": "zone", "goals": ["cost"]})
    assert searched(fleet)[1]["cost"] == Fraction(9)


def test_the_machine_that_could_stand_in_for_any_is_kept_as_the_spare():
    machines = {name: cpus(4, price=1, mesh_tags=["ssd"] if name in "ab" else []) for name in "abcde"}
    workloads = {"db": asks(4, required={"mesh_tags": ["ssd"]}), "w": asks(4, 2)}
    fleet = fleet_of(machines, workloads, policy={"survive": "machine", "goals": ["cost"]})
    problem = compile_fleet(fleet)
    assert size_fleet(problem, problem.survival, Clock(60)).spares.tolist() == [True, False, False, False, False]
    assert searched(fleet)[1]["cost"] == 4
