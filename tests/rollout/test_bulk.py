"""The bulk ordering, held to the verifier on fleets that are made to count as large."""

import random

import pytest

from fleetplan.operations.plan.assemble import assemble
from fleetplan.problem.audit import audit
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout import bulk
from fleetplan.rollout.order import Route, order
from fleetplan.verifier import verify
from support.shorthand import fleet_of, plan_of

MACHINES = [f"m{number}" for number in range(24)]
CPU = 10


@pytest.fixture
def bulk_waves(monkeypatch):
    """Order even a few moves in bulk, and collect those waves."""
    made, run = [], bulk._BulkScheduler.run

    def recorded(*arguments):
        found = run(*arguments)
        made.extend(found.waves)
        return found

    monkeypatch.setattr(bulk, "LEAST_MOVES", 1)
    monkeypatch.setattr(bulk, "_LEAST_PLAIN_SHARE", 0)
    monkeypatch.setattr(bulk._BulkScheduler, "run", recorded)
    return made


def random_workload(dice, number):
    rules = [
        {"separate_from": [f"w{dice.randrange(number + 1)}"]},
        {"host_ports": ["tcp/80"]},
        {"separate_from": [{"workload": f"w{number}", "over": "zone"}]},
        {"rollout": {"max_surge": 2}, "max_per_machine": 2},
        {"rollout": {"max_surge": 0, "max_unavailable": 1}},
        {},
        {},
    ]
    return {"replicas": dice.randint(1, 3), "requests": {"cpu": dice.randint(1, 4)}} | dice.choice(rules)


def random_placement(dice, machines, workloads):
    """Place one replica after another wherever the audit allows."""
    problem = compile_fleet(
        fleet_of(machines, {name: each | {"replicas": {"min": 0, "max": 3}} for name, each in workloads.items()})
    )
    placement = {name: [] for name in workloads}
    for name, workload in workloads.items():
        while len(placement[name]) < workload["replicas"]:
            placement[name].append(dice.choice(MACHINES))
            if audit(problem, layout_of(problem, plan_of(placement))).broken:
                placement[name].pop()
    return placement


@pytest.mark.parametrize("seed", range(6))
def test_a_reshuffle_is_safe_in_every_wave(seed, bulk_waves):
    dice = random.Random(seed)
    machines = {name: {"allocatable": {"cpu": CPU}, "zone": f"z{at % 6}"} for at, name in enumerate(MACHINES)}
    workloads = {f"w{number}": random_workload(dice, number) for number in range(24)}
    before, after = (random_placement(dice, machines, workloads) for _ in range(2))
    fleet = fleet_of(machines, {name: each | {"running": before[name]} for name, each in workloads.items()})
    problem = compile_fleet(fleet)
    route = order(problem, layout_of(problem, plan_of(after)))
    assert isinstance(route, Route)
    assert verify(fleet, assemble(problem, route)) == []
    assert bulk_waves
    assert route.waves[: len(bulk_waves)] == bulk_waves


def test_purchases_come_first_and_releases_last(bulk_waves):
    size = {"price": 1, "allocatable": {"cpu": 1}}
    fleet = fleet_of({"a": size}, {"w": {"running": "a"}}, instance_types=[{"name": "t", **size}])
    problem = compile_fleet(fleet)
    wanted = plan_of({"w": ["t-1"]}, buy=[{"name": "t-1", "instance_type": "t"}], release=["a"])
    found = assemble(problem, order(problem, layout_of(problem, wanted)))
    assert [[action.action for action in wave] for wave in found.waves] == [["buy"], ["start"], ["stop"], ["release"]]
    assert len(bulk_waves) == 2
