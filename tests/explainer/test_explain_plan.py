import pytest

from fleetplan.explainer.explain_plan import explain_plan
from fleetplan.operations.plan.plan import plan
from fleetplan_models.errors import InputError
from support.random_fleets import random_fleet
from support.shorthand import fleet_of, plan_of
from support.sized import asks, cpus

PRICED = {"a": cpus(2, price=1), "b": cpus(2, price=2)}


def explained(fleet, goals=None, **about):
    return explain_plan(fleet, plan(fleet, goals=goals, time_limit=120), time_limit=120, **about)


@pytest.mark.parametrize(
    ("machines", "workloads", "goals", "cause", "says"),
    [
        ({"a": cpus(2, taints=["no-job"]), "b": cpus(2)}, {"w": asks(1, running="a")}, None, "rule", "no-job"),
        ({"a": cpus(2), "b": cpus(1)}, {"w": asks(1, running="a"), "big": asks(2)}, None, "makes-way", "for big"),
        (PRICED, {"w": asks(1, running="b")}, ["cost"], "released", "2 an hour"),
        ({"a": cpus(2)}, {"w": asks(1, running="aa")}, None, "replicas", "2 run"),
        (
            "ab",
            {"w": {"running": "a", "prefer": [{"nodes": ["b"]}]}},
            ["preferences"],
            "goal",
            "preferences from 0 to 1",
        ),
    ],
)
def test_why_a_replica_leaves(machines, workloads, goals, cause, says):
    (moved,) = explained(fleet_of(machines, workloads), goals, workload="w").moved
    assert moved.cause == cause and says in moved.reason


def test_a_needless_move_is_called_so():
    (moved,) = explain_plan(fleet_of("ab", {"w": {"running": "a"}}), plan_of({"w": "b"})).moved
    assert (moved.to, moved.cause) == ("b", "not-needed") and "moves from 1 to 0" in moved.reason


@pytest.mark.parametrize(
    ("machine", "workload", "cause", "says"),
    [
        ({"price": None}, {}, "no-price", "no price"),
        ({"keep": True}, {}, "keep", "keep"),
        ({"committed": {"cpu": 0.5}}, {}, "committed", "committed"),
        ({}, {"movable": False}, "rule", "may not move"),
        ({}, {"required": {"nodes": ["b"]}}, "rule", "nodes"),
        ({}, {}, "goal", "moves from 0 to 1"),
    ],
)
@pytest.mark.parametrize("about", [{"machine": "b"}, {}])
def test_why_a_machine_stays_on(machine, workload, cause, says, about):
    fleet = fleet_of(
        PRICED | {"b": PRICED["b"] | machine}, {"u": asks(1, running="a"), "w": asks(1, running="b", **workload)}
    )
    kept = explained(fleet, **about).kept[-1]
    assert (kept.machine, kept.cause) == ("b", cause) and says in kept.reason


def test_a_machine_that_no_plan_can_spare_comes_with_the_conflict():
    (kept,) = explained(fleet_of(PRICED, {"u": asks(2, running="a"), "w": asks(2, running="b")}), machine="b").kept
    assert "no plan can do without it" in kept.reason and kept.causes[0].rule == "capacity"


def test_every_move_and_machine_of_random_plans_is_explained():
    moves = 0
    for seed in range(40):
        fleet = random_fleet(seed, purchases=seed % 3 == 0, extensions=seed % 2 == 0)
        if (found := plan(fleet, time_limit=120)).succeeded:
            answer = explain_plan(fleet, found, time_limit=120)
            assert len(answer.moved) >= found.goals["moves"] and len(answer.kept) + len(found.release) == len(
                fleet.machines
            )
            # Nothing about a plan that is proved best could simply be improved.
            assert found.status != "optimal" or not any(
                "improve" in each.reason for each in answer.moved + answer.kept
            ), seed
            moves += len(answer.moved)
    assert moves > 10


def test_a_plan_for_another_fleet_or_with_no_placement_is_refused():
    with pytest.raises(InputError, match="does not hold for this fleet"):
        explain_plan(fleet_of("a", "w"), plan_of({"w": "z"}))
    with pytest.raises(InputError, match="is infeasible"):
        explain_plan(fleet_of("a", "w"), plan_of({}, status="infeasible"))


def test_the_command_reads_a_saved_plan(run):
    fleet = fleet_of(PRICED, {"w": asks(1, running="b")})
    run("plan", fleet, "--goals", "cost", "--out", "plan.json")
    text = run("explain", fleet, "--plan", "plan.json").stdout
    assert "b -> a" in text and "Why machines stay on" in text
    assert run("explain", fleet, "w", "--plan", "plan.json", "--json").answer["moved"][0]["cause"] == "released"
