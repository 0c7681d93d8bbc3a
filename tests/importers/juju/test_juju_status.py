import json

import pytest

from fleetplan.importers.juju import import_juju
from fleetplan.operations.plan.plan import plan
from fleetplan_models.errors import InputError


def machine(memory, **fields):
    return {"hardware": f"arch=amd64 cores=2 cpu-power=700 mem={memory}M availability-zone=a"} | fields


MACHINES = {
    "0": machine(4096, constraints="instance-type=medium", containers={"0/lxd/0": {}}),
    "1": machine(4096),
    "2": machine(4096),
    "3": machine(16384),
}
APPLICATIONS = {
    "db": {"units": {"db/0": {"machine": "0"}, "db/3": {"machine": "1", "workload-status": {"current": "error"}}}},
    "proxy": {"units": {"proxy/0": {"machine": "0/lxd/0", "subordinates": {"ntp/0": {}}}}},
    "ntp": {"subordinate-to": ["proxy"]},
}


@pytest.fixture
def status(tmp_path):
    def write(machines=MACHINES, applications=APPLICATIONS, kind="iaas"):
        path = tmp_path / "status.json"
        path.write_text(json.dumps({"model": {"type": kind}, "machines": machines, "applications": applications}))
        return path

    return write


def test_a_status_gives_the_machines_and_the_units_that_run(status):
    fleet = import_juju([status()]).strict()
    assert (fleet.machines[3].name, fleet.machines[3].allocatable) == ("machine-3", {"cpu": 2, "memory": "16G"})
    assert [(w.name, w.replicas, w.running, w.unready) for w in fleet.workloads] == [
        ("db", 2, ("machine-0", "machine-1"), ("machine-1",)),
        ("proxy", 1, ("machine-0",), ()),
        ("ntp", 0, (), ()),
    ]
    assert fleet.workloads[0].replica_names == ("db/0", "db/3")


def test_no_unit_moves_to_save_money(status, catalog):
    result = plan(import_juju([status()], catalog=catalog).fleet, workers=1)
    assert (result.status, result.waves, result.goals["cost"]) == ("optimal", (), 3)


def test_a_unit_with_no_machine_yet_takes_an_empty_one(status):
    result = plan(import_juju([status(applications=APPLICATIONS | {"web": {"units": {"web/0": {}}}})]).fleet, workers=1)
    assert result.placement["web"] in (("machine-2",), ("machine-3",))


def test_a_bundle_adds_what_is_missing_on_a_compatible_machine_or_a_new_one(status, bundle, catalog):
    wanted = bundle({"db": {"charm": "x", "num_units": 4, "constraints": "mem=8G"}, "proxy": {"charm": "x"}})
    result = plan(import_juju([status(), wanted], catalog=catalog).fleet, workers=1)
    [purchase] = result.buy
    assert (purchase.instance_type, set(result.placement["db/new"])) == ("large", {"machine-3", purchase.name})
    assert result.placement["db"] == ("machine-0", "machine-1")


def test_a_machine_whose_agent_is_down_is_down(status):
    machines = MACHINES | {"2": machine(4096, **{"juju-status": {"current": "down"}})}
    assert [each.down for each in import_juju([status(machines)]).fleet.machines] == [False, False, True, False]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"kind": "caas"}, "import kubernetes"),
        ({"machines": {"0": machine(4096)}}, "db/3 is on machine 1, which is not listed"),
        ({"machines": MACHINES | {"2": machine("many")}}, "machines.2"),
    ],
)
def test_a_status_that_cannot_be_read_says_why(status, changes, said):
    with pytest.raises(InputError, match=said):
        import_juju([status(**changes)])


def test_machines_are_in_order_of_number_however_the_status_lists_them(status):
    fleet = import_juju([status({number: machine(4096) for number in ("10", "2", "0")}, {})]).fleet
    assert [each.name for each in fleet.machines] == ["machine-0", "machine-2", "machine-10"]
