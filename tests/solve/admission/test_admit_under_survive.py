from fleetplan.explainer.explain import explain
from fleetplan.solve.admission.admit import admit
from fleetplan.solve.admission.batch import admit_batch
from support.shorthand import fleet_of
from support.sized import asks, cpus

MACHINE = {"policy": {"survive": "machine"}}


def test_a_replica_that_would_take_the_spare_is_refused():
    fleet = fleet_of({"a": cpus(4), "b": cpus(4)}, {"db": asks(3, running="a"), "new": asks(3)}, **MACHINE)
    refused = admit(fleet, "new")
    assert (refused.status, [verdict.rule for verdict in refused.candidates["b"]]) == ("refused", ["survive"])
    assert explain(fleet, "new").machines["b"] == refused.candidates["b"]
    assert admit(fleet.add_instance_type(name="t", price=1, **cpus(4)), "new", buy=True).machines == ("t-1",)


def test_it_takes_the_first_machine_that_leaves_every_loss_a_fallback():
    machines = {"spare": cpus(4), "a": cpus(4), "small": cpus(2)}
    fleet = fleet_of(machines, {"db": asks(4, running="a"), "new": asks(2)}, **MACHINE)
    assert admit(fleet, "new").machines == ("small",)


def test_a_batch_sees_the_room_that_earlier_admissions_need():
    fleet = fleet_of({"a": cpus(2), "b": cpus(2)}, {"u": asks(2), "v": asks(1)}, **MACHINE)
    assert [each.status for each in admit_batch(fleet, ["u", "v"]).values()] == ["admitted", "refused"]


def test_a_loss_that_is_fatal_already_refuses_nothing():
    fleet = fleet_of(
        {"a": cpus(8), "b": cpus(1), "c": cpus(1)}, {"db": asks(8, running="a"), "new": asks(1)}, **MACHINE
    )
    assert admit(fleet, "new").machines == ("b",)


def test_a_new_quorum_is_spread():
    machines = {name: {"zone": zone} for name, zone in zip("abcdef", "xxyyzz", strict=True)}
    fleet = fleet_of(machines, {"db": {"replicas": 3, "quorum": True}}, policy={"survive": "zone"})
    assert admit(fleet, "db").machines == ("a", "c", "e")
