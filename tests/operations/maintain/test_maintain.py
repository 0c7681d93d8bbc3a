import json
from collections import Counter

import pytest

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.maintain.maintain import maintain
from support.random_fleets import random_fleet
from support.shorthand import fleet_of

ONE = {"requests": {"cpu": 1}}


def checked(fleet, **options):
    """Replay a schedule by counts: each machine goes down once, and what is down with it is within its budget."""
    found, resolved = maintain(fleet, time_limit=120, **{"max_down": "100%"} | options), resolve_fleet(fleet)
    live = {each.name: Counter(each.spec.running) for each in resolved.workloads}
    for each in found.rounds:
        for action in (action for wave in each.waves for action in wave):
            live[action.workload][action.machine] += 1 if action.action == "start" else -1
        down = {name: sum(homes[machine] for machine in each.machines) for name, homes in live.items()}
        assert each.down == {name: count for name, count in down.items() if count}
        for workload in resolved.workloads:
            assert live[workload.name].total() == len(workload.spec.running)
            assert down[workload.name] <= min(workload.max_unavailable, 1 if workload.spec.quorum else 99)
        for budget in fleet.disruption_budgets:
            assert sum(down[name] for name in budget.workloads) <= budget.max_unavailable
    if "group" not in options:
        names = [*found.skipped, *(machine for each in found.rounds for machine in each.machines)]
        assert sorted(names) == sorted(resolved.machine_index)
    assert found.fewest_rounds <= len(found.rounds)
    return found


@pytest.mark.parametrize(("replicas", "rounds"), [(0, 1), (3, 2), (4, 3), (5, 6)])
def test_spare_room_decides_the_rounds(replicas, rounds):
    machines = {name: {"allocatable": {"cpu": 1}} for name in "abcdef"}
    found = checked(fleet_of(machines, {f"w{n}": {"running": "abcdef"[n], **ONE} for n in range(replicas)}))
    assert (found.status, len(found.rounds)) == ("optimal", rounds)


def test_a_budget_spares_moves():
    workload = {"replicas": 4, "running": "abcd", "rollout": {"max_unavailable": 2}}
    found = checked(fleet_of("abcd", {"w": workload}))
    assert [(each.moves, each.down) for each in found.rounds] == [(0, {"w": 2})] * 2


def test_a_shared_budget_keeps_two_appliances_apart():
    workloads = {name: {"archetype": "appliance", "running": home} for name, home in (("p", "a"), ("q", "b"))}
    assert len(checked(fleet_of("ab", workloads)).rounds) == 1
    budget = [{"workloads": ["p", "q"], "max_unavailable": 1}]
    assert len(checked(fleet_of("ab", workloads, disruption_budgets=budget)).rounds) == 2


def test_each_group_loses_one_voter_at_a_time():
    machines = {name: {"sovereign_group": group} for name, group in zip("abcdef", "ggghhh", strict=True)}
    fleet = fleet_of(machines | {"n": {"sovereign_group": "g", "sovereign_role": "non-voter"}}, {})
    found = checked(fleet)
    assert (found.status, [each.machines for each in found.rounds]) == (
        "optimal",
        [("a", "d", "n"), ("b", "e"), ("c", "f")],
    )
    assert [each.machines for each in checked(fleet, group="h").rounds] == [("d",), ("e",), ("f",)]


def test_a_group_too_small_is_named_and_is_no_success(run):
    fleet = {"machines": [{"name": "v", "count": 2, "sovereign_group": "tiny"}, {"name": "other"}]}
    result = run("maintain", fleet, "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["status"], found["skipped"]) == (1, "partial", ["v-1", "v-2"])
    assert "the group tiny has only the voters v-1 and v-2" in run("maintain", fleet).stdout
    assert "declared groups: tiny" in run("maintain", fleet, "--group", "big").stderr


def test_a_replica_that_can_neither_move_nor_stop_is_named():
    found = checked(fleet_of("ab", {"w": {"running": "a", "movable": False}}))
    assert (found.status, found.skipped) == ("partial", ("a",))
    assert [(cause.rule, cause.workload) for cause in found.conflict] == [("movable", "w")]


def test_partners_move_together():
    found = checked(fleet_of("ab", {"x": {"running": "a", "colocate_with": ["y"]}, "y": {"running": "a"}}))
    assert (found.status, len(found.rounds)) == ("optimal", 2)


def test_a_spread_that_the_rounds_break_is_restored():
    workload = {"replicas": 2, "running": "ab", "max_per_machine": 2, "spread": [{"over": "zone", "max_skew": 0}]}
    found = checked(fleet_of({"a": {"zone": "1"}, "b": {"zone": "2"}}, {"w": workload}))
    assert [(action.action, action.machine) for wave in found.restore for action in wave] == [
        ("start", "b"),
        ("stop", "a"),
    ]


def test_random_fleets_keep_their_budgets():
    statuses = Counter()
    for seed in range(45):
        fleet = random_fleet(seed, extensions=seed % 2 == 0)
        statuses[checked(fleet).status] += 1
    assert statuses["optimal"] > 10 and statuses["partial"]
