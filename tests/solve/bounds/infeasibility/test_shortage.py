import pytest

from fleetplan import Fleet
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage

MACHINES = [
    {"name": "a", "zone": "east", "allocatable": {"cpu": 4}, "price": 1},
    {"name": "b", "zone": "west", "allocatable": {"cpu": 12}, "price": 3},
]
SPREAD = {"max_per_machine": "any", "requests": {"cpu": 3}, "spread": [{"over": "zone", "max_skew": 1}]}


def shortage(workloads, **policy):
    fleet = Fleet.model_validate({"machines": MACHINES, "workloads": workloads, "policy": policy})
    return find_shortage(compile_fleet(fleet))


@pytest.mark.parametrize(
    ("workloads", "policy", "words"),
    [
        ([{"name": "w", "replicas": 3}], {}, "w needs 3 replicas, and these rules leave room for at most 2"),
        ([{"name": name, "requests": {"cpu": 9}} for name in "vw"], {}, "the fleet is 2 "),
        ([{"name": name, "replicas": 2} | SPREAD for name in "vw"], {}, "machine a is 2 CPU short"),
        ([{"name": name, "host_ports": ["tcp/80"]} for name in "uvw"], {}, "3 are asked for in all"),
        ([{"name": "w", "requests": {"cpu": 5}, "running": ["a"]}], {"max_moves": 0}, "at most 0 may move, and 1"),
        ([{"name": "w", "requests": {"cpu": 8}}], {"budget": 1.5}, "no plan costs less than 2"),
    ],
)
def test_each_argument_names_what_runs_out(workloads, policy, words):
    assert words in shortage(workloads, **policy).message


def test_a_fleet_that_is_exactly_full_has_no_shortage():
    workloads = [{"name": "w", "replicas": 4, "max_per_machine": "any", "requests": {"cpu": 4}}]
    assert shortage(workloads, budget=4) is None
