"""Errors and warnings of fleets that are built in code."""

import tomllib
from pathlib import Path

import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.validate import find_errors, find_warnings, provider_key_faults
from fleetplan_models.fleet import Fleet

MACHINES = 'machines = [{ name = "m", count = 2, zone = "a", gpus.count = 2, allocatable.cpu = 4 }]'


def fleet_of(text):
    return Fleet.model_validate(tomllib.loads(text))


def with_workload(fields):
    return fleet_of(f'{MACHINES}\nworkloads = [{{ name = "w", {fields} }}]')


def only(diagnostics, field, words):
    assert [diagnostic.field for diagnostic in diagnostics] == [field]
    assert words in diagnostics[0].message


def test_a_sound_fleet_has_no_errors_or_warnings():
    assert find_warnings(read_fleet(Path(__file__).parents[1] / "everything.toml")) == []


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ('running = ["m"]', "running", "'m-1' to 'm-2'"),
        ('required.nodes = ["m-3"]', "required.nodes", "no machine is named 'm-3'"),
        ('prefer = [{}, { nodes = ["x"] }]', "prefer[1].nodes", "no machine"),
        ('service = "s"', "service", "no service is named 's'"),
        ('colocate_with = ["x"]', "colocate_with", "no workload"),
        ('separate_from = ["W"]', "separate_from", "did you mean 'w'"),
        ("requests = { memroy = 1 }", "requests.memroy", "did you mean 'memory'"),
        ("replicas = 1, required.replicas = 1", "required.replicas", "same thing"),
        ('requests.memory = "1G", required.memory_mb = 1', "required.memory_mb", "requests.memory"),
        ("requests.cpu_millis = 1, required.cpu_millis = 1", "required.cpu_millis", "requests.cpu_millis"),
        ('provider_constraints = "mem=1G"', "provider_constraints", "belongs in constraints"),
        ('provider_constraints = "instance_type=x"', "provider_constraints", "did you mean 'instance-type'"),
        ('archetype = "appliance", replicas = { min = 0, max = 2 }', "replicas", "at most one"),
        ('archetype = "appliance", required.replicas = "every"', "required.replicas", "at most one"),
        ('archetype = "appliance", rollout.max_surge = 1', "rollout.max_surge", "never live twice"),
        ('archetype = "appliance", running = ["m-1", "m-2"]', "running", "never live twice"),
        ('replicas = "every", running = ["m-1"]', "running", "daemon"),
        ('replicas = "every", category = "c"', "category", "daemon"),
        ('replicas = "every", spread = [{ over = "zone", max_skew = 1 }]', "spread", "daemon"),
        ('replicas = "every", prefer = [{}]', "prefer", "daemon"),
        ('replicas = "every", colocate_with = ["w"]', "colocate_with", "daemon"),
        ('replicas = "every", separate_from = ["w"]', "separate_from", "daemon"),
        ('host_ports = ["tcp/80", "TCP/0.0.0.0:80"]', "host_ports", "clashes"),
        ('host_ports = ["tcp/10.0.0.1:80", "tcp/80"]', "host_ports", "clashes"),
        ('host_ports = ["tcp/80", "tcp/10.0.0.1:80"]', "host_ports", "clashes"),
        ('running = ["m-1"], outdated = [{ machine = "m-1" }, { machine = "m-1" }]', "outdated", "`running` has 1"),
        ('requests.gpu = 1, running = ["m-1"], running_devices = []', "running_devices", "has 0 entries"),
        ('requests.gpu = 2, running = ["m-1"], running_devices = [[0]]', "running_devices[0]", "takes 2"),
        ('requests.gpu = 2, running = ["m-1"], running_devices = [[0, 0]]', "running_devices[0]", "twice"),
        ('requests.gpu = 0.5, running = ["m-1"], running_devices = [[2]]', "running_devices[0]", "no device 2"),
        ('running = ["m-1"], running_devices = [[0]]', "running_devices[0]", "takes 0"),
    ],
)
def test_workload_errors(fields, field, words):
    only(find_errors(with_workload(fields)), f"workloads.w.{field}", words)


@pytest.mark.parametrize(
    "fields",
    [
        'colocate_with = ["w"], separate_from = ["w"]',
        'provider_constraints = "instance-type=undeclared zone=a arch="',
        'host_ports = ["tcp/10.0.0.1:80", "tcp/10.0.0.2:80", "udp/80"]',
        'required.tolerates = ["unused"]',
        "requests.cores = 1, required.cpu_millis = 500",
        'archetype = "appliance", replicas = { min = 0, max = 1 }, rollout.max_surge = 0',
        'requests.gpu = 1, running = ["m-1"], running_devices = [[0, 1]], '
        'outdated = [{ machine = "m-1", requests.gpu = 2 }]',
    ],
)
def test_workloads_that_are_right(fields):
    assert find_errors(with_workload(fields)) == []


@pytest.mark.parametrize(
    ("text", "field", "words"),
    [
        ('machines = [{ name = "a", count = 2 }, { name = "a-2" }]', "machines.a-2.name", "declared by machines.a"),
        ('machines = [{ name = "a", count = 9 }, { name = "a", count = 9 }]', "machines.a#2.name", "'a-1'"),
        ('workloads = [{ name = "w" }, { name = "w" }]', "workloads.w#2.name", "duplicate"),
        ('instance_types = [{ name = "t" }, { name = "t" }]', "instance_types.t#2.name", "duplicate"),
        ('instance_types = [{ name = "t", taints = ["x"] }]', "instance_types.t.taints", "no effect"),
        ('taints.public-ip = "repels"', "taints.public-ip", "always attracts"),
        ('machines = [{ name = "a", committed.seats = 1 }]', "machines.a.committed.seats", "no machine"),
        ('machines = [{ name = "a", committed.gpu = 2, gpus.count = 1 }]', "machines.a.committed.gpu", "is 1"),
        ("policy.headroom.seats = 0.1", "policy.headroom.seats", "no machine"),
        ("policy.headroom.gpu = 0.1", "policy.headroom.gpu", "no headroom"),
        ("policy.headroom = { memory = 0.1, memory_mb = 0.1 }", "policy.headroom.memory_mb", "same thing"),
        ('policy.goals = ["cost", "cost"]', "policy.goals", "twice"),
        ('defaults.provider_constraints = "cores=2"', "defaults.provider_constraints", "portable"),
        ('services.s.provider_constraints = "x=1"', "services.s.provider_constraints", "provider_spec"),
        ('commitments = [{ instance_type = "t", count = 1, price = 1 }]', "commitments.0.instance_type", "'t'"),
        ('disruption_budgets = [{ workloads = ["x"], max_unavailable = 1 }]', "disruption_budgets.0.workloads", "'x'"),
        (f'{MACHINES}\npolicy.survive = "zoen"', "policy.survive", "did you mean 'zone'"),
        (
            f'{MACHINES}\npolicy.survive = "zone"\n'
            'instance_types = [{ name = "t", spot_price = 1 }, { name = "u" }]',
            "instance_types.t.zone",
            "is missing",
        ),
        ('machines = [{ name = "a", count = 150000 }, { name = "b", count = 150000 }]', "machines", "300,000"),
        ('workloads = [{ name = "a", replicas = 2000000 }, { name = "b" }]', "workloads", "2,000,001"),
    ],
)
def test_fleet_errors(text, field, words):
    only(find_errors(fleet_of(text)), field, words)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'taints.no-job = "repels"',
        'machines = [{ name = "a" }, { name = "a", count = 1 }]',
        'machines = [{ name = "a", instance_type = "t" }]\n'
        'commitments = [{ instance_type = "t", count = 1, price = 1 }]',
        'policy.survive = "zone"\nmachines = [{ name = "a", instance_type = "t", committed.gpu = 1 }]\n'
        'instance_types = [{ name = "t", zone = "z", gpus.count = 1 }]',
    ],
)
def test_fleets_that_are_right(text):
    assert find_errors(fleet_of(text)) == []


def test_too_many_offers():
    zones = [f"z{n}" for n in range(1000)]
    types = [{"name": f"t{n}", "zones": zones, "price": 1, "spot_price": 1} for n in range(51)]
    only(find_errors(Fleet(instance_types=types)), "instance_types", "102,000 offers")


def test_faults_of_a_command_line_layer():
    fleet = fleet_of('machines = [{ name = "a", provider_spec = { tier = 1 } }]')
    assert provider_key_faults(fleet, "tier=2 zone=a") == []
    assert "did you mean 'tier'" in provider_key_faults(fleet, "teir=2")[0]
    assert "key=value" in provider_key_faults(fleet, "tier")[0]


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ('required.zones = ["a", "A"]', "required.zones", "did you mean 'a'"),
        ('prefer = [{ labels = { rack = "1" } }]', "prefer[0].labels", "'rack=1'"),
        ('required.requires_taint = "x"', "required.requires_taint", "taint or tag"),
        ('requests.disk = "1G"', "requests", "any disk"),
        ('spread = [{ over = "zones", max_skew = 1 }]', "spread[0].over", "did you mean 'zone'"),
        ('separate_from = [{ selector.labels.app = "x" }]', "separate_from[0].selector", "matches no workload"),
        (
            'labels.app = "x", colocate_with = [{ selector.match = [{ key = "app", values = ["y"] }] }]',
            "colocate_with[0].selector",
            "matches no workload",
        ),
    ],
)
def test_workload_warnings(fields, field, words):
    only(find_warnings(with_workload(fields)), f"workloads.w.{field}", words)


@pytest.mark.parametrize(
    ("text", "field", "words"),
    [
        ("", "machines", "no machines"),
        ('machines = [{ name = "a" }]', "machines.a", "no allocatable"),
        ('machines = [{ name = "a", allocatable.cpus = 2 }]', "machines.a.allocatable.cpus", "did you mean 'cpu'"),
        ('machines = [{ name = "a", allocatable.cpu = 1, committed.cpu = 2 }]', "machines.a.committed", "2 CPU"),
        (f'{MACHINES}\ninstance_types = [{{ name = "t", allocatable.cpu = 1 }}]', "instance_types.t", "not on offer"),
        (f'{MACHINES}\npolicy.caps = [{{ category = "c", max = 1 }}]', "policy.caps", "category 'c'"),
        (f'{MACHINES}\ncommitments = [{{ provider = "p", spend = 1, discount = 0 }}]', "commitments.0.provider", "'p'"),
        (
            'instance_types = [{ name = "t", allocatable.cpu = 1, price = 1, zones = ["a"] }]\n'
            'commitments = [{ instance_type = "t", count = 1, price = 1, zone = "b" }]',
            "commitments.0.zone",
            "covers nothing",
        ),
    ],
)
def test_fleet_warnings(text, field, words):
    only(find_warnings(fleet_of(f'workloads = [{{ name = "w" }}]\n{text}')), field, words)
