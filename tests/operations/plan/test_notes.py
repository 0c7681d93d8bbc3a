import pytest

from fleetplan.operations.drain import drain
from fleetplan.operations.plan.plan import plan, plan_problem
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.options import SearchOptions
from fleetplan.solve.params import SearchParams
from fleetplan.solve.params.notes import NotesParams
from support.shorthand import fleet_of

OPTIONS = {"workers": 1, "time_limit": 60}
SIZE = {"price": 1, "allocatable": {"cpu": 4}}
HALF = {"requests": {"cpu": 2}}
HALF_EMPTY = fleet_of(dict.fromkeys("ab", SIZE), {"v": HALF | {"running": "a"}, "w": HALF | {"running": "b"}})
ARM = {"name": "t", "arch": "arm64", **SIZE, "price": 0.6}
ON_X86 = fleet_of(
    {"a": SIZE | {"arch": "amd64"}}, {"w": {"requests": {"cpu": 4}, "running": "a"}}, instance_types=[ARM]
)


def notes(found):
    return {note.kind: note.message for note in found.notes}


def notes_if_large(fleet, *goals):
    """Plan with the sizes lowered, so that the notes are worked out as for thousands of machines."""
    options = SearchOptions(params=SearchParams(notes=NotesParams(searched_replicas=0, exact_replicas=0)), **OPTIONS)
    fleet = fleet.with_policy(goals=goals)
    return notes(plan_problem(fleet, compile_fleet(fleet), options.start_clock(), options, notes=True))


def test_a_plan_that_ranks_moves_first_says_what_repacking_could_save():
    assert "at most 730.00 a month (50%)" in notes(plan(HALF_EMPTY, **OPTIONS))["repacking"]
    assert "at most 730.00 a month (50%)" in notes_if_large(HALF_EMPTY)["repacking"]


def test_a_fleet_that_cannot_be_repacked_has_no_note():
    most = {"requests": {"cpu": 2.5}}
    fleet = fleet_of(dict.fromkeys("abc", SIZE), {name: most | {"running": name} for name in "abc"})
    assert plan(fleet, **OPTIONS).notes == ()


def test_the_goals_that_a_risk_note_names_make_its_saving():
    spread = {"replicas": 2, "running": "ab", "max_per_machine": "any"}
    fleet = fleet_of({"a": SIZE | {"zone": "x"}, "b": SIZE | {"zone": "y"}}, {"w": spread})
    held = plan(fleet, goals=["cost"], **OPTIONS)
    assert (held.goals["cost"], held.risks) == (2, ())
    assert "saving of 730.00 a month (50%)" in notes(held)["risk"]
    assert "--goals cost,risk." in notes(held)["risk"]
    taken = plan(fleet, goals=["cost", "risk"], **OPTIONS)
    assert (taken.goals["cost"], [risk.workload for risk in taken.risks]) == (1, ["w", "w"])
    assert "risk" not in notes(taken)


def test_an_architecture_that_holds_back_a_saving_is_named():
    assert "saving of 292.00 a month (40%). Set multi_arch" in notes(plan(ON_X86, goals=["cost"], **OPTIONS))["arch"]
    assert "up to 292.00 a month (40%)" in notes_if_large(ON_X86, "cost")["arch"]
    dearer = ON_X86.replace(instance_types=[ARM | {"price": 2}])
    assert plan(dearer, goals=["cost"], **OPTIONS).notes == ()


def test_an_idle_voter_is_named():
    fleet = fleet_of({"a": SIZE, "b": SIZE | {"sovereign_group": "prod"}}, {"w": {"running": "a", "movable": False}})
    for found in (notes(plan(fleet, **OPTIONS)), notes_if_large(fleet)):
        assert "voter (b) holds back a saving of" in found["voters"]
        assert "730.00 a month (50%)" in found["voters"]


def test_fewer_machines_that_leave_no_room_are_noted():
    for found in (notes(plan(HALF_EMPTY, goals=["cost"], **OPTIONS)), notes_if_large(HALF_EMPTY, "cost")):
        assert "no room for a surge of v, w" in found["surge"]
        assert "v, w would not survive the loss of a machine" in found["machine_loss"]
    assert notes(drain(HALF_EMPTY, "a", **OPTIONS)).keys() == {"surge", "machine_loss"}


@pytest.mark.parametrize("cpu", [1, 4], ids=["room before and after", "no room before"])
def test_room_that_was_not_given_up_is_not_noted(cpu):
    machines = dict.fromkeys("ab", SIZE) | {"c": {"price": 1, "allocatable": {"cpu": 1}}}
    workloads = {name: {"requests": {"cpu": cpu}, "running": name} for name in "ab"}
    found = drain(fleet_of(machines, workloads), "c", **OPTIONS)
    assert (found.release, found.notes) == (("c",), ())
