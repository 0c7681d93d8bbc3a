"""Rules that no single placement shows, by what the exact model proves of a whole fleet."""

import pytest

from fleetplan import verify
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.incumbent import Incumbent
from support.shorthand import fleet_of


def least_cost(machines, workloads, survive=None, **rest):
    """Return the proved least cost, or None if it is proved that no end state is valid."""
    fleet = fleet_of(machines, workloads, policy={"goals": ["cost"], "survive": survive}, **rest)
    incumbent = Incumbent(compile_fleet(fleet), Clock(300))
    prove_whole(incumbent, incumbent.clock, 20_000, 0, 1)
    assert incumbent.finished
    if incumbent.infeasible:
        return None
    assert verify(fleet, end_state(incumbent.problem, incumbent.solution.layout)) == []
    return incumbent.solution.goals["cost"]


def priced(names, **fields):
    return {name: {"price": 1, **fields} for name in names}


@pytest.mark.parametrize(
    ("replicas", "machines", "cost"),
    [(3, "abcd", 3), (3, "ab", None), (4, "abc", None), ({"min": 1, "max": 5}, "abcd", 3)],
)
def test_a_quorum_keeps_a_majority(replicas, machines, cost):
    quorum = {"replicas": replicas, "quorum": True, "max_per_machine": "any"}
    assert least_cost(priced(machines), {"db": quorum}, "machine") == cost


@pytest.mark.parametrize(("fields", "cost"), [({}, 2), ({"essential": False}, 1), ({"on_failure": "drop"}, 1)])
def test_only_what_must_return_needs_a_spare(fields, cost):
    assert least_cost(priced("abc"), {"w": fields}, "machine") == cost


def test_a_replacement_keeps_its_limits():
    assert least_cost(priced("abcd"), {"w": {"replicas": 2}}, "machine") == 3


def test_a_replacement_needs_its_partner():
    workloads = {"w": {"colocate_with": ["v"]}, "v": {"on_failure": "drop"}}
    assert least_cost(priced("abc"), workloads, "machine") is None


def test_a_replacement_needs_room_on_one_device():
    workloads = {name: {"requests": {"gpu": 0.6}} for name in "vw"}
    assert least_cost(priced("abcd", gpus={"count": 1}), workloads, "machine") == 3


def test_a_machine_that_is_not_bought_is_no_domain_of_a_spread():
    workload = {"replicas": 4, "max_per_machine": 2, "spread": [{"over": "machine", "max_skew": 1}]}
    assert least_cost("", {"w": workload}, instance_types=[{"name": "t", "price": 1}]) == 2


def test_the_lightest_wish_is_missed():
    preferences = [{"nodes": ["a"], "weight": 2}, {"nodes": ["b"], "weight": 3}]
    incumbent = Incumbent(compile_fleet(fleet_of("abc", {"w": {"prefer": preferences}})), Clock(300))
    prove_whole(incumbent, incumbent.clock, 20_000, 0, 1)
    assert (incumbent.finished, incumbent.solution.goals["preferences"]) == (True, 2)
