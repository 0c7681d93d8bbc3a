from collections import defaultdict

import pytest

from fleetplan.importers.juju import import_juju
from fleetplan.operations.plan.plan import plan


def app(units=1, **fields):
    return {"charm": "ch:x", "num_units": units} | fields


def planned(path, **options):
    result = plan(import_juju([path], **options).fleet, time_limit=120, workers=1)
    assert result.status == "optimal"
    return result


def neighbours(result):
    """Return the applications on each machine in use."""
    held = defaultdict(list)
    for name, machines in result.placement.items():
        for machine in machines if not name.startswith("machine-") else ():
            held[machine].append(name.partition("/")[0])
    return sorted(" ".join(sorted(names)) for names in held.values())


def bought(result):
    return sorted(purchase.instance_type for purchase in result.buy)


FREE = {"db": app(2, constraints="cores=2 mem=4G root-disk=16G arch=amd64"), "web": app(2), "ntp": app(0)}


def test_each_unit_has_a_machine_of_its_own(bundle, catalog):
    assert neighbours(planned(bundle(FREE))) == ["db", "db", "web", "web"]
    assert bought(planned(bundle(FREE), catalog=catalog)) == ["medium", "medium", "small", "small"]


def test_packed_units_share_machines_but_not_with_their_own_kind(bundle, catalog):
    path = bundle({name: app(2, constraints="cores=2 mem=4G") for name in "abcd"})
    result = planned(path, catalog=catalog, pack=True)
    assert (neighbours(result), bought(result)) == (["a b c d"] * 2, ["large"] * 2)


def test_a_unit_of_a_named_type_keeps_its_machine_even_when_packed(bundle, catalog):
    path = bundle({"big": app(constraints="instance-type=large zones=z"), "web": app()})
    assert bought(planned(path, catalog=catalog, pack=True)) == ["large", "small"]


@pytest.mark.parametrize("buying", [False, True])
def test_placed_units_share_exactly_the_machines_that_the_bundle_says(bundle, catalog, buying):
    applications = {"osd": app(2, to=["0", "1"]), "mon": app(3, to=["lxd:0", "lxd:1"]), "gw": app(to=["mon/0"])}
    path = bundle(applications | {"web": app()}, machines={"0": {"constraints": "cores=4"}, "1": None})
    result = planned(path, catalog=catalog if buying else None)
    assert neighbours(result) == ["gw mon osd", "mon", "mon osd", "web"]
    assert bought(result) == (["large", "small", "small", "small"] if buying else [])


def test_units_are_spread_over_the_zones_and_bought_as_amd64(bundle, catalog):
    result = planned(bundle({"db": app(4, constraints="cores=2")}), catalog=catalog.replace(zones=("a", "b", "c")))
    assert bought(result) == ["medium"] * 4
    assert {purchase.zone for purchase in result.buy} == {"a", "b", "c"}


def test_each_application_takes_its_own_turns_at_the_zones(bundle):
    path = bundle({name: app(constraints="zones=a,b") for name in ("x", "y")} | {"z": app(2, constraints="zones=a,b")})
    assert [machine.zone for machine in import_juju([path]).fleet.machines] == ["a", "a", "a", "b"]


def test_a_pod_requests_its_cpu_power_in_millicores_and_ignores_cores(bundle, catalog):
    path = bundle({"enc": app(3, constraints="cpu-power=2500 cores=64 mem=256M")}, bundle="kubernetes")
    assert bought(planned(path, catalog=catalog)) == ["large"]


def test_a_pods_tags_are_affinities(bundle, catalog):
    apart = "tags=anti-pod.app.kubernetes.io/name=web,anti-pod.topology-key=kubernetes.io/hostname"
    path = bundle({"web": app(2, constraints=apart), "db": app(2)}, bundle="kubernetes")
    assert bought(planned(path, catalog=catalog)) == ["nano", "nano"]
    path = bundle({"db": app(constraints="tags=node.disk=ssd|nvme,^rack=a")}, bundle="kubernetes")
    [workload] = import_juju([path]).strict().workloads
    assert list(map(str, workload.required.match)) == ["disk In [ssd,nvme]", "rack NotIn [a]"]
    assert neighbours(planned(path)) == ["db"]
