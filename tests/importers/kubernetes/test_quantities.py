import math
from fractions import Fraction
from random import Random

import pytest

from fleetplan.importers.kubernetes.quantities import thousandths
from support.kubernetes import container, controller, lost, node, pod, thing, workloads

SCALES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1, "k": 10**3, "M": 10**6}
SCALES |= {"G": 10**9, "T": 10**12, "P": 10**15, "E": 10**18, "e3": 1000, "E+2": 100, "e-2": Fraction(1, 100)}
SCALES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}


def test_every_suffix_scales_exactly_and_rounds_up():
    random = Random(1)
    for _ in range(500):
        whole, cents, suffix = random.randrange(5000), random.randrange(100), random.choice(list(SCALES))
        expected = math.ceil((whole + Fraction(cents, 100)) * SCALES[suffix] * 1000)
        assert thousandths(f"{whole}.{cents:02}{suffix}") == expected


@pytest.mark.parametrize(("value", "expected"), [("+1", 1000), (".5", 500), ("5.", 5000), (0.1, 100), (" 2 ", 2000)])
def test_number_forms(value, expected):
    assert thousandths(value) == expected


@pytest.mark.parametrize("value", ["1K", "1mi", "1 Gi", "1GB", "1e", "1e3Mi", "1_0", "", "-1", "1e999", True, math.inf])
def test_what_is_not_a_quantity(value):
    with pytest.raises(ValueError, match=r"quantity|negative"):
        thousandths(value)


def test_random_text_is_a_quantity_or_a_value_error():
    random, outcomes = Random(2), set()
    for _ in range(3000):
        text = "".join(random.choices("0123456789.+-eEiKMGkmn _\u0663", k=random.randint(0, 6)))
        try:
            outcomes.add(thousandths(text) >= 0)
        except ValueError as error:
            assert "quantity" in str(error) or "negative" in str(error)
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_capacity_rounds_down_and_demand_up(read):
    imported = read(
        node("a", allocatable={"memory": "1G"}), pod("p", containers=[container(memory="1G", cpu="0.0001")])
    )
    assert imported.fleet.machines[0].allocatable["memory"] == "953Mi"
    assert workloads(imported)["p"].requests == {"cpu": "1m", "memory": "954Mi", "pods": 1}


SIDECAR = container("side", cpu=1) | {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [container(cpu=1), container("b", cpu=2)]}, 3),
        ({"containers": [{"resources": {"limits": {"cpu": 2}}}]}, 2),
        ({"containers": [{"resources": {"limits": {"cpu": 2}, "requests": {"cpu": 0}}}]}, None),
        ({"initContainers": [SIDECAR, container("init", cpu=3)]}, 4),
        ({"initContainers": [container("init", cpu=3), SIDECAR]}, 3),
        ({"initContainers": [SIDECAR]}, 2),
        ({"overhead": {"cpu": "250m"}}, "1250m"),
        ({"resources": {"requests": {"cpu": 3}}, "overhead": {"cpu": 1}}, 4),
        ({"resources": {"limits": {"cpu": 3}}}, 1),
        ({"resources": {"limits": {"cpu": 3}}, "containers": [container()]}, 3),
    ],
)
def test_effective_request(read, spec, cpu):
    imported = read(pod("p", **{"containers": [container(cpu=1)], **spec}))
    assert workloads(imported)["p"].requests.get("cpu") == cpu


def test_a_pod_that_is_shrinking_still_holds_its_old_size(read):
    shrinking = pod("p", "a", containers=[container(cpu=1)])
    shrinking["status"]["containerStatuses"] = [container(cpu=2)]
    assert workloads(read(node("a"), shrinking))["p"].requests["cpu"] == 2


def test_gpus_huge_pages_disk_and_extended_resources(read):
    sizes = {"nvidia.com/gpu": "2", "hugepages-2Mi": "1Gi", "ephemeral-storage": "10Gi", "example.com/key": "3"}
    imported = read(node("a", {"nvidia.com/gpu.product": "T4"}, sizes), pod("p", containers=[container(**sizes)]))
    machine, common = imported.fleet.machines[0], {"hugepages-2Mi": 512, "disk": "10Gi", "example.com/key": 3}
    assert (machine.gpus.count, machine.gpus.model) == (2, "T4")
    assert machine.allocatable == {"cpu": 4, "memory": "8Gi", "pods": 110, **common}
    assert workloads(imported)["p"].requests == {"gpu": 2, "pods": 1, **common}


def test_time_sliced_gpus_past_the_device_limit_are_a_plain_count(read):
    imported = read(node("a", None, {"nvidia.com/gpu": 80}), pod("p", containers=[container(**{"nvidia.com/gpu": 1})]))
    assert imported.fleet.machines[0].allocatable["nvidia.com/gpu"] == 80
    assert workloads(imported)["p"].requests["nvidia.com/gpu"] == 1


def test_a_resource_that_no_node_has_is_kept_and_one_that_nothing_describes_is_listed(read):
    needy = pod("p", containers=[container(**{"example.com/fpga": 1})])
    assert read(node("a"), needy).fleet.machines[0].allocatable["example.com/fpga"] == 0
    assert lost(read(needy)) == ["Pod default/p: spec.containers"]


def test_templates_take_the_defaults_that_the_api_server_would_add(read):
    imported = read(
        node("a", {"kata": "yes"}),
        thing("LimitRange", "l", spec={"limits": [{"type": "Container", "default": {"cpu": 1, "memory": "1Gi"}}]}),
        thing("RuntimeClass", "kata", overhead={"podFixed": {"cpu": 1}}, scheduling={"nodeSelector": {"kata": "yes"}}),
        thing("PriorityClass", "high", value=50),
        controller(
            "Deployment",
            "web",
            {"containers": [container(memory="64Mi")], "runtimeClassName": "kata", "priorityClassName": "high"},
        ),
    )
    web = workloads(imported)["web"]
    assert web.requests == {"cpu": 2, "memory": "64Mi", "pods": 1}
    assert (web.priority, web.required.labels, lost(imported)) == (50, {"kata": "yes"}, [])


def test_host_ports(read):
    ports = [
        {"containerPort": 1},
        {"containerPort": 2, "hostPort": 53, "protocol": "UDP", "hostIP": "10.0.0.1"},
        {"containerPort": 3, "hostPort": 80, "hostIP": "fd00::1"},
    ]
    init = [{"ports": [{"containerPort": 7}]}, {"ports": [{"containerPort": 8}], "restartPolicy": "Always"}]
    found = workloads(
        read(pod("p", containers=[{"ports": ports}]), pod("q", hostNetwork=True, containers=[{}], initContainers=init))
    )
    assert found["p"].host_ports == ("udp/10.0.0.1:53", "tcp/[fd00::1]:80")
    assert found["q"].host_ports == ("tcp/8",)
