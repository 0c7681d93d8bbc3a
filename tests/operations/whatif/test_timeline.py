import pytest

from fleetplan.operations.whatif.timeline import play_failures
from fleetplan_models.scenario import Failure
from support.shorthand import fleet_of, plan_of


def play(fleet, placement, *failures, **rest):
    return play_failures(fleet, plan_of(placement, **rest), [Failure(**each) for each in failures])


def crashes(every, times, workload=None, service=None, policy=None):
    workloads = {"w": {"service": "s", **(workload or {})}, "mate": {"service": "s"}}
    fleet = fleet_of("a", workloads, services={"s": service or {}}, policy=policy or {})
    return play(fleet, {"w": "a", "mate": "a"}, {"crash": {"name": "w"}, "every": every, "times": times})


@pytest.mark.parametrize(
    ("layers", "restarts"),
    [
        ({}, 6),
        ({"policy": 4}, 4),
        ({"policy": 4, "service": 2}, 2),
        ({"policy": 4, "service": 2, "workload": 3}, 3),
        ({"policy": 4, "workload": 0}, 0),
    ],
)
def test_the_ceiling_is_the_innermost_one(layers, restarts):
    given = {layer: {"max_restarts_per_hour": most} for layer, most in layers.items()}
    events = crashes("1m", restarts + 1, **given).events
    assert [event.services_ended for event in events] == [()] * restarts + [("s",)]
    assert events[-1].workloads("lost") == ("w", "mate")


def test_the_ceiling_is_a_rate_over_the_trailing_hour():
    assert crashes("10m", 200).survived
    assert not crashes("9m59s", 7).survived


def test_giving_up_on_what_is_not_essential_ends_nothing():
    timeline = crashes("1m", 8, workload={"essential": False})
    assert timeline.survived and timeline.events[6].workloads("lost") == ("w",)


def test_each_replica_has_its_own_restarts():
    fleet = fleet_of("abcdef", {"w": {"replicas": 3, "max_restarts_per_hour": 1}})
    first, second = play(
        fleet, {"w": "abc"}, {"lose": {"name": ["a", "b"]}}, {"at": "1m", "crash": {"name": "w", "replicas": 1}}
    ).events
    assert first.workloads("replaced") == ("w",)
    assert [(each.fate, each.after, each.rule) for each in second.effects] == [("degraded", 2, "max_restarts_per_hour")]


def test_a_replica_waits_for_room_until_the_last_failure_of_its_machine_is_over():
    fleet = fleet_of({"a": {"allocatable": {"cpu": 1}}}, {"w": {"requests": {"cpu": 1}}})
    failures = [{"at": at, "lose": {"name": "a"}, "back_after": "10m"} for at in ("0s", "5m")]
    events = play(fleet, {"w": "a"}, *failures).events
    assert [(each.time, each.action, each.effects[0].fate) for each in events] == [
        ("0s", "lose", "lost"),
        ("5m", "lose", "lost"),
        ("10m", "return", "lost"),
        ("15m", "return", "replaced"),
    ]


def test_a_machine_comes_back_with_its_daemons():
    machines = {name: {"allocatable": {"cpu": cpu}} for name, cpu in (("a", 2), ("b", 1))}
    fleet = fleet_of(machines, {"w": {"requests": {"cpu": 1}}, "d": {"replicas": "every", "requests": {"cpu": 1}}})
    events = play(
        fleet, {"w": "a", "d": "ab"}, {"lose": {"name": "b"}, "back_after": "1m"}, {"at": "2m", "lose": {"name": "a"}}
    )
    assert events.events[-1].workloads("lost") == ("w",)


@pytest.mark.parametrize(("second", "fallen"), [("0s", ("db",)), ("1s", ())])
def test_failures_of_one_moment_strike_together(second, fallen):
    fleet = fleet_of("abcde", {"db": {"replicas": 3, "quorum": True}})
    timeline = play(fleet, {"db": "abc"}, {"lose": {"name": "a"}}, {"at": second, "lose": {"name": "b"}})
    assert timeline.events[-1].quorums_fallen == fallen


def test_a_bought_machine_can_be_lost():
    fleet = fleet_of({"a": {"zone": "x"}}, "w", instance_types=[{"name": "t", "zones": ["y"], "price": 1}])
    bought = [{"name": "n", "instance_type": "t", "zone": "y"}]
    (event,) = play(fleet, {"w": "n"}, {"lose": {"zone": "y"}}, buy=bought).events
    assert (event.machines, event.effects[0].machines) == (("n",), ("a",))
