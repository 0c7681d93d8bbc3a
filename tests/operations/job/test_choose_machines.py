import json

import pytest

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.job.machines import choose_machines
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet

FLEET = {
    "pools": [{"name": "general"}, {"name": "batch"}],
    "machines": [
        {"name": "a", "pool": "general", "zone": "east", "labels": {"kernel": "5"}},
        {"name": "b", "pool": "general", "zone": "west", "labels": {"kernel": "6"}},
        {"name": "c", "pool": "batch", "zone": "east", "labels": {"kernel": "5"}},
    ],
    "workloads": [{"name": "web", "running": ["a"]}],
}


def chosen(*names, **tests):
    return "".join(choose_machines(resolve_fleet(Fleet.model_validate(FLEET)), names, **tests))


def test_tests_narrow_each_other_and_names_add():
    assert chosen(pools="general") == "ab"
    assert chosen(zones=["west", "east"]) == "abc"
    assert chosen(pools="general", labels={"kernel": "5"}) == "a"
    assert chosen("c", "c", zones="west") == "bc"
    assert chosen() == ""


@pytest.mark.parametrize(
    ("tests", "says"),
    [
        ({"pools": "generl"}, "did you mean 'general'"),
        ({"zones": "up"}, "the machines have east, west"),
        ({"labels": {"kernal": "5"}}, "did you mean 'kernel'"),
        ({"labels": {"kernel": "7"}}, "label kernel = '7'"),
        ({"pools": "batch", "zones": "west"}, "together"),
    ],
)
def test_a_choice_of_nothing_is_bad_input(tests, says):
    with pytest.raises(InputError, match=says):
        chosen(**tests)


def test_drain_chooses_by_flags(run):
    for flags in (["--zone", "east"], ["--label", "kernel=5"], ["a", "--pool", "batch"]):
        assert json.loads(run("drain", FLEET, *flags, "--json").stdout)["placement"] == {"web": ["b"]}


@pytest.mark.parametrize("flags", [[], ["--label", "kernel"], ["--pool", "general", "--zone", ""]])
def test_drain_refuses_an_empty_or_malformed_choice(run, flags):
    assert run("drain", FLEET, *flags).exit_code == 2
