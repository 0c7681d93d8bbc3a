import pytest

from fleetplan.solve.admission.admit import admit
from fleetplan.solve.admission.batch import admit_batch
from fleetplan_models.errors import InputError
from support.shorthand import fleet_of
from support.sized import asks, cpus

TYPES = [{"name": name, "price": price, **cpus(cpu)} for name, price, cpu in (("l", 4, 8), ("m", 2, 4), ("s", 1, 2))]


def test_missing_replicas_go_to_the_first_machines_that_pass():
    fleet = fleet_of({"a": cpus(2), "b": cpus(2), "c": cpus(9)}, {"w": asks(1, 5, running="a")})
    assert admit(fleet, "w").machines == ("a", "b", "b", "c")


def test_a_spread_stays_attainable():
    machines = {"a": cpus(9, zone="x"), "b": cpus(9, zone="y")}
    fleet = fleet_of(machines, {"w": asks(1, 4, spread=[{"over": "zone", "max_skew": 0}])})
    assert admit(fleet, "w").machines == ("a", "a", "b", "b")


def test_a_refusal_takes_nothing_and_names_the_cause():
    fleet = fleet_of({"a": cpus(2)}, {"w": asks(1, 3), "small": asks(2)})
    refused = admit(fleet, "w")
    assert (refused.status, refused.machines, refused.summary) == ("refused", (), "1 CPU")
    assert "has room for 2" in refused.reason and refused.candidates["a"][0].rule == "capacity"
    assert admit(fleet, "small").admitted


def test_partners_come_along():
    fleet = fleet_of({"a": cpus(1), "b": cpus(2)}, {"w": asks(1, colocate_with=["cache"]), "cache": asks(1)})
    found = admit(fleet, "w")
    assert (found.machines, found.companions) == (("b",), {"cache": ("b",)})


def test_a_group_narrows_the_candidates():
    fleet = fleet_of({"a": {"sovereign_group": "dev"}, "b": {"sovereign_group": "prod"}}, "w")
    assert admit(fleet, "w", group="prod").machines == ("b",)
    with pytest.raises(InputError, match="declared groups: dev, prod"):
        admit(fleet, "w", group="test")


def test_an_existing_machine_is_preferred_and_then_the_cheapest_offer():
    fleet = fleet_of({"a": cpus(3, price=9)}, {"w": asks(3, 2)}, instance_types=TYPES)
    assert not admit(fleet, "w").admitted
    found = admit(fleet, "w", buy=True)
    assert found.machines == ("a", "m-1") and [each.instance_type for each in found.buy] == ["m"]


@pytest.mark.parametrize(
    ("rest", "layer", "bought"),
    [
        ({}, {"constraints": "cpu=5"}, "l"),
        ({}, {"provider_constraints": "instance-type=m"}, "m"),
        ({"commitments": [{"instance_type": "l", "count": 1, "price": 3}]}, {}, "l"),
    ],
)
def test_constraints_and_commitments_choose_the_offer(rest, layer, bought):
    found = admit(fleet_of({}, {"w": asks(1)}, instance_types=TYPES, **rest), "w", buy=True, **layer)
    assert [each.instance_type for each in found.buy] == [bought]


def test_a_purchase_leaves_room_for_daemons_and_keeps_to_the_budget():
    workloads = {"w": asks(2), "agent": {"replicas": "every", "requests": {"cpu": 1}}}
    fleet = fleet_of({}, workloads, instance_types=TYPES)
    assert admit(fleet, "w", buy=True).machines == ("m-1",)
    assert admit(fleet.with_policy(budget=1), "w", buy=True).candidates["new m"][0].rule == "budget"


@pytest.mark.parametrize(("order", "admitted"), [("given", "low"), ("priority", "high")])
def test_a_batch_goes_in_the_stated_order(order, admitted):
    fleet = fleet_of({"a": cpus(2)}, {"low": asks(2), "high": asks(2, priority=1)})
    answers = admit_batch(fleet, ["low", "high"], order=order)
    assert [name for name, each in answers.items() if each.admitted] == [admitted]


@pytest.mark.parametrize(("names", "says"), [(["w", "w"], "twice"), ("w", "list of names"), (["agent"], "daemon")])
def test_a_wrong_batch_is_bad_input(names, says):
    with pytest.raises(InputError, match=says):
        admit_batch(fleet_of("a", {"w": {}, "agent": {"replicas": "every"}}), names)
