import random

import numpy as np
import pytest

from fleetplan.operations.plan.assemble import assemble
from fleetplan.operations.plan.plan import plan
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import settle
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout.order import Route, order
from fleetplan.rollout.retreat import retreat
from fleetplan.verifier import verify
from support.random_fleets import random_fleet
from support.shorthand import fleet_of, plan_of


def cpu(amount, key="requests"):
    return {key: {"cpu": amount}}


def size(amount):
    return cpu(amount, "allocatable")


def ordered(fleet, placement, max_parallel=None, **rest):
    """Order the way to an end state, and return the verified plan, or None if it sticks."""
    problem = compile_fleet(fleet)
    route = order(problem, layout_of(problem, plan_of(placement, **rest)), max_parallel=max_parallel)
    if not isinstance(route, Route):
        return None
    found = assemble(problem, route, max_parallel=max_parallel)
    assert verify(fleet, found) == []
    return found


def spelled(found):
    signs = {"buy": "+", "start": "+", "stop": "-", "release": "-"}

    def word(action):
        sign = "~" if action.outdated else signs[action.action]
        return f"{sign}{action.workload}@{action.machine}" if action.workload else f"{sign}{action.machine}"

    return " | ".join(" ".join(map(word, wave)) for wave in found.waves)


@pytest.mark.parametrize(
    ("pace", "waves"),
    [
        ({}, 8),
        ({"max_surge": 2}, 4),
        ({"max_surge": 4}, 2),
        ({"max_surge": 1, "max_unavailable": 1}, 4),
        ({"max_surge": 0, "max_unavailable": 2}, 4),
        ({"max_surge": 4, "max_unavailable": 4}, 2),
    ],
)
def test_waves_are_as_few_as_the_pace_allows(pace, waves):
    fleet = fleet_of("abcdefgh", {"w": {"replicas": 4, "running": "abcd", "rollout": pace}})
    assert len(ordered(fleet, {"w": "efgh"}).waves) == waves


def test_a_machine_is_bought_before_its_start_and_released_after_its_stop():
    fleet = fleet_of({"a": {"price": 3}}, {"w": {"running": "a"}}, instance_types=[{"name": "t", "price": 1}])
    found = ordered(fleet, {"w": ["n"]}, buy=[{"name": "n", "instance_type": "t"}], release=["a"])
    assert spelled(found) == "+t-1 | +w@t-1 | -w@a | -a"


def test_the_replica_that_is_in_the_way_stops_first():
    workloads = {"w": {"replicas": 2, "running": "ab", **cpu(1)}, "new": cpu(1)}
    for needed in "ab":
        found = ordered(fleet_of(dict.fromkeys("abcd", size(1)), workloads), {"w": "cd", "new": needed})
        assert f"-w@{needed}" == spelled(found).split(" | ")[1]
        assert len(found.waves) == 4


def test_a_swap_takes_one_detour():
    fleet = fleet_of(dict.fromkeys("abs", size(1)), {"x": {"running": "a", **cpu(1)}, "y": {"running": "b", **cpu(1)}})
    found = ordered(fleet, {"x": "b", "y": "a"})
    assert [detour.machine for detour in found.detours] == ["s"]
    assert len(found.waves) == 6


def test_a_replica_that_stays_steps_aside_when_nothing_else_fits_the_spare_room():
    machines = {"a": size(3), "b": size(4), "s": size(1)}
    workloads = {"x": {"running": "a", **cpu(2)}, "y": {"running": "b", **cpu(2)}, "z": {"running": "b", **cpu(1)}}
    found = ordered(fleet_of(machines, workloads), {"x": "b", "y": "a", "z": "b"})
    assert [(detour.workload, detour.machine) for detour in found.detours] in ([("z", "s")], [("z", "a")])


def test_a_new_revision_rolls_through_one_extra_replica():
    old = [{"machine": name} for name in "abc"]
    found = ordered(fleet_of("abcs", {"w": {"replicas": 3, "running": "abc", "outdated": old}}), {"w": "abc"})
    assert [detour.machine for detour in found.detours] == ["s"]
    assert sum(bool(action.outdated) for wave in found.waves for action in wave) == 3


@pytest.mark.parametrize(("old", "waves"), [(1, "+w@a | ~w@a"), (3, None)])
def test_an_old_replica_counts_at_its_old_size(old, waves):
    workload = {"running": "a", "max_per_machine": 2, "outdated": [{"machine": "a", **cpu(old)}], **cpu(2)}
    found = ordered(fleet_of({"a": size(4)}, {"w": workload}), {"w": "a"})
    assert (found and spelled(found)) == waves


def test_a_shared_budget_never_has_both_down():
    stop_first = {"rollout": {"max_surge": 0, "max_unavailable": 1}}
    workloads = {"p": {"running": "a", **stop_first}, "q": {"running": "b", **stop_first}}
    assert len(ordered(fleet_of("abcd", workloads), {"p": "c", "q": "d"}).waves) == 2
    budget = [{"workloads": ["p", "q"], "max_unavailable": 1}]
    found = ordered(fleet_of("abcd", workloads, disruption_budgets=budget), {"p": "c", "q": "d"})
    assert spelled(found) == "-p@a | +p@c | -q@b | +q@d"
    assert [(each.workload, each.stops_in_wave, each.starts_in_wave) for each in found.downtime] == [
        ("p", 1, 2),
        ("q", 3, 4),
    ]


def test_an_appliance_stays_up_until_its_new_machine_has_room():
    workloads = {"db": {"archetype": "appliance", "movable": True, "running": "a", **cpu(1)}}
    fleet = fleet_of(dict.fromkeys("abc", size(1)), workloads | {"w": {"running": "b", **cpu(1)}})
    assert spelled(ordered(fleet, {"db": "b", "w": "c"})) == "+w@c | -w@b | -db@a | +db@b"


def test_mutual_partners_move_together_unless_a_wave_is_too_small():
    workloads = {"x": {"running": "a", "colocate_with": ["y"]}, "y": {"running": "a", "colocate_with": ["x"]}}
    fleet = fleet_of("ab", workloads)
    assert spelled(ordered(fleet, {"x": "b", "y": "b"}, 2)) == "+x@b +y@b | -x@a -y@a"
    assert ordered(fleet, {"x": "b", "y": "b"}, 1) is None


def test_nothing_starts_on_an_overfull_machine_until_it_is_mended():
    machines = {"a": {"allocatable": {"cpu": 1, "memory": "1Gi"}}, "b": size(1)}
    workloads = {"x": {"running": "a", **cpu(1)}, "y": {"running": "a", **cpu(1)}, "m": {"requests": {"memory": "1Gi"}}}
    assert spelled(ordered(fleet_of(machines, workloads), {"x": "a", "y": "b", "m": "a"})) == "+y@b | -y@a | +m@a"


def test_gpu_shares_swap_devices_through_a_free_one():
    share = {"requests": {"gpu": 0.6}, "running": "g", "max_per_machine": 2}
    workloads = {"x": share | {"running_devices": [[0]]}, "y": share | {"running_devices": [[1]]}}
    devices = {"x": [[1]], "y": [[0]]}
    found = ordered(fleet_of({"g": {"gpus": {"count": 3}}}, workloads), {"x": "g", "y": "g"}, gpu_devices=devices)
    assert found.waves[0][0].devices == (2,)
    assert (
        ordered(fleet_of({"g": {"gpus": {"count": 2}}}, workloads), {"x": "g", "y": "g"}, gpu_devices=devices) is None
    )


def test_a_machine_is_released_early_when_its_daemon_is_in_the_way():
    machines = {"a": {"zone": "z", "price": 1, "mesh_tags": ["old"]}, "b": {"zone": "z"}}
    workloads = {
        "agent": {"replicas": "every", "required": {"mesh_tags": ["old"]}},
        "w": {"separate_from": [{"workload": "agent", "over": "zone"}]},
    }
    assert spelled(ordered(fleet_of(machines, workloads), {"w": "b"}, release=["a"])) == "-a | +w@b"


def _packed_twice(machines, spare, seed):
    """Return a fleet that is 97% full, and another packing of the same replicas onto the same machines."""
    dice, sizes = random.Random(seed), []
    while sum(sizes) < 0.97 * 32 * machines - 16:
        sizes.append(dice.choice((1, 1, 2, 2, 4, 8, 16)))
    sizes.sort(reverse=True)

    def pack():
        free = [32] * machines
        for amount in sizes:
            place = dice.choice([place for place, left in enumerate(free) if left >= amount])
            free[place] -= amount
            yield place

    workloads = {f"w{n}": {"running": [f"m{place}"], **cpu(sizes[n])} for n, place in enumerate(pack())}
    fleet = fleet_of({f"m{n}": {"price": 1, **size(32)} for n in range(machines + spare)}, workloads)
    problem, replicas = compile_fleet(fleet), np.arange(len(sizes))
    return fleet, settle(problem, np.arange(machines + spare), replicas, np.array(list(pack())), 0 * replicas)


@pytest.mark.parametrize(("spare", "max_parallel"), [(3, None), (1, None), (1, 10)])
def test_a_full_fleet_is_reshuffled_through_little_spare_room(spare, max_parallel):
    fleet, layout = _packed_twice(60, spare, seed=spare)
    route = order(compile_fleet(fleet), layout, max_parallel=max_parallel)
    found = assemble(compile_fleet(fleet), route, max_parallel=max_parallel)
    assert verify(fleet, found) == []
    assert 0 < len(found.detours) < len(fleet.workloads)


def test_only_the_stuck_moves_are_given_up():
    machines = {"a": size(2), "b": size(2), "c": size(1) | {"price": 1}, "d": size(1)}
    workloads = {"x": {"running": "a", **cpu(2)}, "y": {"running": "b", **cpu(2)}, "z": {"running": "c", **cpu(1)}}
    problem = compile_fleet(fleet := fleet_of(machines, workloads))
    near = retreat(order(problem, layout_of(problem, plan_of({"x": "b", "y": "a", "z": "d"}, release=["c"]))))
    assert audit(problem, near.target).broken is None
    found = assemble(problem, order(problem, near.target, origin=near.origin, lead_in=near.waves))
    assert (spelled(found), verify(fleet, found)) == ("+z@d | -z@c | -c", [])


@pytest.mark.parametrize("first", (0, 40))
def test_random_plans_replay_cleanly(first):
    moving = 0
    for seed in range(first, first + 40):
        fleet, cap = random_fleet(seed, purchases=seed % 3 == 0, extensions=seed % 2 == 0), (None, 2, 1)[seed % 4 % 3]
        found = plan(fleet, workers=1, time_limit=120, max_parallel=cap)
        if found.succeeded:
            assert found.waves is not None and all(found.waves)
            assert verify(fleet, found) == []
            moving += found.goals["moves"] > 0
    assert moving


def test_machines_that_lack_a_separations_key_are_not_assumed_to_be_apart():
    machines = {"a": {}, "b": {}, "c": {"labels": {"rack": "1"}}}
    apart = {"running": "a", "separate_from": [{"workload": "y", "over": "rack"}]}
    assert spelled(ordered(fleet_of(machines, {"x": apart, "y": {}}), {"x": "c", "y": "b"})) == "+x@c | -x@a | +y@b"
