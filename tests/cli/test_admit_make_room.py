import json

import pytest

from fleetplan.operations.room.make_room import make_room
from fleetplan.verifier import verify
from fleetplan_models.fleet import Fleet


def machine(name, cpu=4, **fields):
    return {"name": name, "allocatable": {"cpu": cpu}, **fields}


def workload(name, cpu, *running, **fields):
    return {"name": name, "requests": {"cpu": cpu}, "running": list(running), **fields}


def fragmented(*more_workloads, new=None, **fleet):
    """Each machine has two CPUs free, and `new` needs three. Clearing b takes one move, and clearing a takes two."""
    return {
        "machines": [
            machine("a", zone="east", sovereign_group="prod", price=1),
            machine("b", zone="west", price=1),
            machine("spare", 1, zone="west", price=1),
        ],
        "workloads": [
            *(workload(f"small-{n}", 0.5, "a") for n in range(4)),
            workload("large", 2, "b"),
            workload("new", 3) | (new or {}),
            *more_workloads,
        ],
    } | fleet


def solved(document, name="new", **options):
    return make_room(Fleet.model_validate(document), name, time_limit=300, **options)


def test_the_fewest_moves_make_room_and_nothing_is_released():
    found = solved(fragmented())
    assert (found.status, found.machines, found.plan.goals["moves"]) == ("admitted", ("b",), 1)
    assert (found.plan.release, found.plan.bounds) == ((), {"moves": 1})
    assert verify(Fleet.model_validate(fragmented()), found.plan) == []


@pytest.mark.parametrize("options", [{"group": "prod"}, {"provider_constraints": "zone=east"}])
def test_a_group_or_a_layer_steers_the_workload_but_not_those_that_make_way(options):
    found = solved(fragmented(), **options)
    assert (found.machines, found.plan.goals["moves"]) == (("a",), 2)


def test_a_layer_can_clear_an_outer_key():
    document = fragmented(services={"big": {"constraints": "cpu=64"}}, new={"service": "big"})
    assert not solved(document).admitted
    assert solved(document, constraints="cpu=").admitted


def test_a_group_does_not_shrink_the_domains_of_a_spread():
    document = {
        "machines": [machine("a", count=2, zone="east", sovereign_group="prod"), machine("b", zone="west")],
        "workloads": [workload("new", 1, replicas=2, spread=[{"over": "zone", "max_skew": 1}])],
    }
    assert solved(document, group="prod").plan.status == "infeasible"


def test_it_buys_only_when_asked():
    document = fragmented(instance_types=[machine("t", 8, price=2)], new={"requests": {"cpu": 6}})
    refused = solved(document)
    assert (refused.status, refused.plan.status, refused.machines) == ("refused", "infeasible", ())
    assert refused.candidates
    bought = solved(document, buy=True)
    assert (bought.machines, [each.instance_type for each in bought.buy]) == (("t-1",), ["t"])


def test_other_workloads_are_neither_started_nor_grown():
    impossible = workload("huge", 99, replicas=3, spread=[{"over": "zone", "min_domains": 3}])
    elastic = workload("elastic", 0, "a", replicas={"min": 1, "max": 3})
    plan = solved(fragmented(impossible, elastic)).plan
    assert (plan.status, plan.left_out, plan.placement["elastic"]) == ("partial", {"huge": 3}, ("a",))


def test_a_partner_comes_along():
    found = solved(fragmented(workload("sidecar", 1), new={"colocate_with": ["sidecar"]}))
    assert (found.machines, found.companions, found.plan.left_out) == (("b",), {"sidecar": ("b",)}, {})


def test_a_cap_on_moves_can_leave_no_room():
    assert solved(fragmented(), max_moves=0).plan.status == "infeasible"


def test_solve_falls_through_to_the_planner_only_on_a_refusal(run):
    assert run("admit", fragmented(), "new").exit_code == 1
    result = run("admit", fragmented(), "new", "--solve", "--time-limit", 300, "--out", "room.json")
    assert result.exit_code == 0
    assert "b -> a" in result.stdout
    assert run("verify", "fleet.json", "room.json").exit_code == 0
    fits = fragmented(new={"requests": {"cpu": 1}})
    assert "plan" not in json.loads(run("admit", fits, "new", "--solve", "--json").stdout)


def test_search_flags_need_solve(run):
    result = run("admit", fragmented(), "new", "--max-moves", 3)
    assert result.exit_code == 2
    assert "--solve" in result.stderr


def test_a_refusal_names_only_the_flags_that_could_help(run):
    offered = fragmented(instance_types=[machine("t", 1, price=2)])
    assert "--solve looks for moves that make room; --buy allows" in run("admit", offered, "new").stdout
    assert "--buy" not in run("admit", offered, "new", "--buy").stdout
    assert "--" not in run("admit", fragmented(new={"required": {"zones": ["mars"]}}), "new").stdout
