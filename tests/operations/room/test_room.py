import pytest

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.room.room import room
from fleetplan_models.errors import InputError
from support.brute_force import valid_end_states
from support.random_fleets import random_fleet
from support.shorthand import fleet_of
from support.sized import asks, cpus

SCATTERED = fleet_of({"a": cpus(4), "b": cpus(4), "c": cpus(4)}, {"old": asks(1, 3, running="abc"), "big": asks(4)})


def counted(fleet, workload="w"):
    return room(fleet, workload, time_limit=120)


def test_repacking_finds_room_that_is_scattered():
    found = counted(SCATTERED, "big")
    assert (found.now, found.repacked, found.at_most, found.moves) == (0, 2, 2, 2)
    assert found.binds_now[0].rule == found.binds_repacked[0].rule == "capacity"


@pytest.mark.parametrize(
    ("workload", "more", "rule"),
    [
        ({"running": "a"}, 2, "max_per_machine"),
        (asks(1, spread=[{"over": "zone", "max_skew": 1}]), 5, "spread"),
        (asks(1, spread=[{"over": "zone", "max_skew": 0}]), 4, "spread"),
        (asks(1, host_ports=["tcp/80"]), 3, "host_ports"),
        (asks(1, required={"zones": ["z"]}), 0, "zones"),
        (asks(1, colocate_with=["friend"]), 8, "colocate_with"),
        ({"archetype": "appliance"}, 1, "replicas"),
    ],
)
def test_the_rule_that_binds_is_named(workload, more, rule):
    machines = {"a": cpus(8, zone="x"), "b": cpus(8, zone="x"), "c": cpus(2, zone="y")}
    found = counted(fleet_of(machines, {"w": workload, "friend": {"running": "a"}}))
    assert found.now == found.repacked == found.at_most == more
    assert all(rule in {cause.rule for cause in causes} for causes in (found.binds_now, found.binds_repacked))


def test_what_may_not_move_is_not_repacked_and_nothing_is_bought():
    workloads = {"old": asks(1, 2, running="ab", movable=False), "w": asks(4)}
    found = counted(
        fleet_of({"a": cpus(4), "b": cpus(4)}, workloads, instance_types=[{"name": "t", "price": 1, **cpus(8)}])
    )
    assert found.repacked == 0 and "movable" in {cause.rule for cause in found.binds_repacked}


def test_no_limit_is_said_so(run):
    fleet = fleet_of("a", {"w": {"max_per_machine": "any"}})
    assert counted(fleet).now is None and "No rule limits" in run("room", fleet, "w").stdout


def test_a_daemon_has_no_room_to_count():
    with pytest.raises(InputError, match="daemon"):
        counted(fleet_of("a", {"w": {"replicas": "every"}}))


def test_the_command(run):
    assert run("room", SCATTERED, "big", "--json").answer["repacked"] == 2
    assert "After repacking: 2 more, with 2 moves\n" in run("room", SCATTERED, "big").stdout


def test_repacking_agrees_with_brute_force():
    compared = 0
    for seed in range(40):
        fleet = random_fleet(seed)
        subject, *others = (each for each in resolve_fleet(fleet).workloads if not each.daemon)
        spec = subject.spec
        if spec.archetype == "appliance" or spec.colocate_with or any(each.spec.spread for each in others):
            continue
        found = counted(fleet, subject.name)
        if not found.repacked or (total := found.running + found.repacked) > 3:
            continue
        kept = [each.spec.replace(replicas=min(each.high, len(each.spec.running))) for each in others]
        rest = [*kept, *(each for each in fleet.workloads if each.replicas == "every")]
        states = valid_end_states(
            fleet.replace(workloads=[spec.replace(replicas={"min": total, "max": total + 1}), *rest])
        )
        assert max(len(state.placement[subject.name]) for state in states) == total, seed
        compared += 1
    assert compared >= 4


def test_room_is_what_would_survive():
    fleet = fleet_of({name: cpus(4) for name in "abc"}, {"db": asks(3, running="a"), "w": asks(1)})
    assert counted(fleet).now == 9
    found = counted(fleet.set_policy(survive="machine"))
    assert (found.now, found.repacked, found.at_most) == (5, 5, 5)
    assert found.binds_now[0].rule == "survive" and "survive" in {cause.rule for cause in found.binds_repacked}


def test_a_loss_that_is_fatal_already_takes_no_room_away():
    workloads = {"db": asks(8, running="a"), "w": asks(1)}
    assert (
        counted(fleet_of({"a": cpus(8), "b": cpus(2), "c": cpus(2)}, workloads, policy={"survive": "machine"})).now == 2
    )


def test_room_is_told_by_pool_and_not_on_machines_that_are_down():
    machines = {"a": cpus(2, pool="p"), "b": cpus(3, pool="q"), "c": cpus(9, pool="q", down=True)}
    found = counted(fleet_of(machines, {"w": asks(1, running="c")}, pools=[{"name": "p", "min": 5}, {"name": "q"}]))
    assert (found.running, found.now, found.repacked, found.by_pool) == (0, 5, 5, {"p": 2, "q": 3})
