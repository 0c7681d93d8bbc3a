"""Searches on random fleets, held against the exhaustive optimum."""

from functools import cache

from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.verifier import measure_goals, verify
from support.brute_force import best_goals, rank_values
from support.random_fleets import random_fleet

KINDS = {
    "plain": {},
    "purchases": {"purchases": True},
    "survive": {"survive": True},
    "extensions": {"extensions": True},
}


@cache
def known_optimum(kind, seed):
    """Return a tiny fleet, and the ranked losses of its best end state or None."""
    fleet = random_fleet(seed, **KINDS[kind])
    goals = best_goals(fleet)
    return fleet, goals and rank_values(fleet, goals)


def assert_sound(fleet, incumbent):
    """The verifier accepts the search's layout, and measures the same goals."""
    plan = end_state(compile_fleet(fleet), incumbent.solution.layout)
    assert not verify(fleet, plan)
    measured = measure_goals(fleet, plan)
    assert dict(incumbent.solution.goals) == {goal: measured[goal] for goal in incumbent.solution.goals}


def assert_no_false_bound(incumbent, optimum):
    """Read the floors as they were proved: `Best.floor` would hide one that a layout in hand contradicts."""
    for rank, floors in enumerate(incumbent.proofs):
        for premise, floor in floors.items():
            if all(loss <= most for loss, most in zip(optimum, premise, strict=False)):
                assert floor <= optimum[rank], incumbent.problem.goals[rank]
