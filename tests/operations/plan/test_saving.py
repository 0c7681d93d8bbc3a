import json

import pytest

from fleetplan.operations.frontier import frontier
from fleetplan.operations.plan.plan import plan
from fleetplan_models.errors import InputError
from support.shorthand import fleet_of

OPTIONS = {"workers": 1, "time_limit": 60}
SIZE = {"price": 1, "allocatable": {"cpu": 8}}
# The machines hold 1, 2, 2 and 3 replicas.
LOOSE = fleet_of(dict.fromkeys("abcd", SIZE), {f"w{n}": {"running": on} for n, on in enumerate("abbccddd")})
TWO_ZONES = fleet_of(
    {"a": SIZE | {"zone": "x"}, "b": SIZE | {"zone": "y"}},
    {"w": {"replicas": 2, "running": "ab", "max_per_machine": "any"}},
)


@pytest.mark.parametrize(("share", "moves", "cost"), [(0.1, 1, 3), (0.25, 1, 3), (0.26, 3, 2), (0.75, 5, 1)])
def test_a_saving_takes_the_fewest_moves(share, moves, cost):
    found = plan(LOOSE, save=share, **OPTIONS)
    assert (found.status, found.goals["moves"], found.goals["cost"]) == ("optimal", moves, cost)


def test_a_saving_out_of_reach_is_refused_with_the_most_there_is():
    refused = plan(LOOSE, save=0.8, **OPTIONS)
    assert (refused.status, [cause.rule for cause in refused.conflict]) == ("infeasible", ["save"])
    assert [remedy.message for remedy in refused.remedies] == ["ask to save 75%"]


def test_no_saving_costs_resilience_unasked():
    assert "without more risk" in plan(TWO_ZONES, save=0.5, **OPTIONS).conflict[0].message
    assert [row.hourly for row in frontier(TWO_ZONES, **OPTIONS).rows] == [2]
    assert plan(TWO_ZONES, save=0.5, goals=["moves", "risk"], **OPTIONS).goals["risk"] == 2


def test_there_must_be_a_bill_to_save_on():
    with pytest.raises(InputError, match="no bill"):
        plan(fleet_of("a", {"w": {"running": "a"}}), save=0.5)


def test_the_flag_takes_a_percentage_or_a_share(run):
    fleet = json.loads(LOOSE.model_dump_json(exclude_unset=True))
    for text in ("25%", "0.25", "24,5 %"):
        assert json.loads(run("plan", fleet, "--save", text, "--json").stdout)["release"] == ["a"]
    for text in ("25", "100%", "0%", "much", ""):
        assert run("plan", fleet, "--save", text).exit_code == 2
