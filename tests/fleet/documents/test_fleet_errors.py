"""Every mistake in a fleet file is reported once, in plain words, and causes no other."""

import json

import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan_models import errors as error_module


def test_schema_and_reference_errors_come_together(mistakes):
    found = mistakes("""
        polcy = {}
        machines = [{ name = "alpha", market = "spott", taints = ["no-sever"], allocatable = { memory = 5 } }]
        [[workloads]]
        name = "web"
        required = { regons = ["eu"], nodes = ["alpah"] }
        requests = { memory = 512, licences = 1 }
        running = ["ghost", 7]
        constraints = "mem=1G"
        provider_constraints = "zone=a"
        separate_from = ["wbe", { workload = "web", allow = -1 }]
    """)
    assert found == {
        "polcy": "unknown key; did you mean 'policy'?",
        "machines.alpha.market": "should be 'on-demand' or 'spot', not the text 'spott'; did you mean 'spot'?",
        "machines.alpha.allocatable.memory": '5 needs a unit of size, as in "512Mi" or "8G"',
        "machines.alpha.taints": "the taint 'no-sever' would have no effect until `taints` classes it as "
        '"repels" or "attracts"; did you mean \'no-server\'?',
        "workloads.web.required.regons": "unknown key; did you mean 'regions'?",
        "workloads.web.required.nodes": "no machine is named 'alpah'; did you mean 'alpha'?",
        "workloads.web.requests.memory": '512 needs a unit of size, as in "512Mi" or "8G"',
        "workloads.web.requests.licences": "no machine or instance type has the resource 'licences' in its allocatable",
        "workloads.web.running[1]": "should be text, not 7; put it in quotes",
        "workloads.web.running": "no machine is named 'ghost'",
        "workloads.web.provider_constraints": "both constraints and provider_constraints are given; "
        "a layer speaks one language",
        "workloads.web.separate_from": "no workload is named 'wbe'; did you mean 'web'?",
        "workloads.web.separate_from[1].allow": "cannot be negative",
    }


@pytest.mark.parametrize(
    ("entry", "field", "words"),
    [
        ('replicas = "evry"', "replicas", "did you mean 'every'"),
        ("replicas = 2.5", "replicas", "should be a whole number, not 2.5"),
        ("replicas = true", "replicas", "should be a whole number, not true"),
        ("replicas = { min = 1, mx = 2 }", "replicas.mx", "did you mean 'max'"),
        ("replicas = { min = 3, max = 2 }", "replicas", "min 3 is above max 2"),
        ("replicas = 99999999999", "replicas", "at most 2,000,000"),
        ('archetype = "Server"', "archetype", "did you mean 'server'"),
        ('movable = "no"', "movable", "should be true or false"),
        ('running = "a"', "running", "put it in square brackets"),
        ("requests = { cpu = -1 }", "requests.cpu", "cannot be negative"),
        ("requests = { cpu = nan }", "requests.cpu", "finite"),
        ("requests = { gpu = 1.5 }", "requests.gpu", "whole number of devices"),
        ('requests = { memory = "1G", memory_mb = 1 }', "requests.memory_mb", "same thing"),
        ("value = inf", "value", "finite"),
        ("spot = 2", "spot", "at most 1"),
        ("spread = [{ max_skew = 1 }]", "spread[0].over", "is missing"),
        ('spread = [{ over = "zone", max_skw = 1 }]', "spread[0].max_skw", "did you mean 'max_skew'"),
        ('separate_from = [{ worklod = "w" }]', "separate_from[0].worklod", "did you mean 'workload'"),
        ('host_ports = ["443"]', "host_ports[0]", "tcp/443"),
        ('host_ports = ["tcp/host:1"]', "host_ports[0]", "not an IP address"),
        ('constraints = "mem=8X"', "constraints", "mem: '8X' needs a unit"),
        ('constraints = "cpu=2,mem=8G"', "constraints", "separate them with spaces"),
        ('constraints = "zone=a"', "constraints", "belongs in provider_constraints"),
        ('labels = { "" = "x" }', "labels.", "cannot be empty"),
        ("rollout = { zzz = 1 }", "rollout.zzz", "the keys here are max_surge, max_unavailable"),
    ],
)
def test_one_mistake_gives_one_error(mistakes, entry, field, words):
    found = mistakes(f'[[workloads]]\nname = "w"\n{entry}')
    assert list(found) == [f"workloads.w.{field}"]
    assert words in found[f"workloads.w.{field}"]


@pytest.mark.parametrize(
    ("broken", "user", "field"),
    [
        ('machines = [{ name = "a", count = "2" }]', 'running = ["a-2"]', "machines.a.count"),
        ('machines = [{ name = "a", cuont = 2 }]', 'running = ["a-2"]', "machines.a.cuont"),
        ('machines = [{ nmae = "a" }]', 'running = ["a"]', "machines.a.nmae"),
        ("machines = [{ name = 1 }]", 'running = ["1"]', "machines.1.name"),
        ('machines = [{ zone = "z" }]', 'running = ["a"]', "machines[0].name"),
        ('machines = ["a"]', 'running = ["a"]', "machines[0]"),
        ('machine = [{ name = "a" }]', 'running = ["a"]', "machine"),
        ('machines = { name = "a" }', 'running = ["a"]', "machines"),
        ('machines = [{ name = "a", allocatable = { x = -1 } }]', "requests.x = 1", "machines.a.allocatable.x"),
        ('machines = [{ name = "a", alocatable = { x = 1 } }]', "requests.x = 1", "machines.a.alocatable"),
        ("services = { s = 1 }", 'service = "s"', "services.s"),
        ('taints.t = "repel"\nmachines = [{ name = "a", taints = ["t"] }]', "", "taints.t"),
        ('policy.survive = "zone"\nmachines = [{ name = "a", zone = 1 }]', "", "machines.a.zone"),
        ('policy.survive = "r"\nmachines = [{ name = "a", labels.r = 1 }]', "", "machines.a.labels.r"),
        ("disruption_budgets = [{ workloads = [1], max_unavailable = 1 }]", "", "disruption_budgets[0].workloads[0]"),
        ('catalogs = [{ path = "none.csv", zones = "a" }]', "requests.pods = 1", "catalogs[0].zones"),
        (
            'machines = [{ name = "a", gpus = { cont = 1 } }]',
            'requests.gpu = 1\nrunning = ["a"]\nrunning_devices = [[0]]',
            "machines.a.gpus.cont",
        ),
    ],
)
def test_a_mistake_has_no_knock_on_errors(mistakes, broken, user, field):
    assert list(mistakes(f'{broken}\n[[workloads]]\nname = "w"\n{user}')) == [field]


@pytest.mark.parametrize(
    "machine",
    ['nmae = "a"', 'name = "a", count = -1', 'name = "a", price = 1, price_per_month = 1', 'name = "a", nam = 1'],
)
def test_a_broken_machine_hides_no_unrelated_reference(mistakes, machine):
    found = mistakes(f'machines = [{{ {machine} }}]\nworkloads = [{{ name = "w", running = ["ghost"] }}]')
    assert len(found) == 2
    assert "ghost" in found["workloads.w.running"]


def test_entries_keep_their_positions_after_a_broken_one(mistakes):
    found = mistakes('commitments = [{ price = 1, count = 1 }, { instance_type = "x", count = 1, price = 1 }]')
    assert list(found) == ["commitments[0].instance_type", "commitments[1].instance_type"]


def test_a_newer_format_is_refused_by_name_and_alone(mistakes):
    assert mistakes("format = 2\nsatellites = []") == {
        "format": "format 2 is newer than this fleetplan, which reads format 1; upgrade it"
    }


def test_a_policy_key_at_the_top_is_sent_to_its_table(mistakes):
    assert "`policy`" in mistakes('goals = ["cost"]')["goals"]


def test_thousands_of_wrong_names_take_few_look_ups(write, refusal, monkeypatch):
    look_ups = []
    monkeypatch.setattr(error_module, "get_close_matches", lambda word, *_, n: look_ups.append(word) or [])
    fleet = {
        "machines": [{"name": "machine", "count": 5000}],
        "workloads": [{"name": "w", "running": [f"missing-{n}" for n in range(5000)] + ["MACHINE-7"]}],
    }
    errors = refusal(read_fleet, write("fleet.json", json.dumps(fleet)))
    assert len(errors) == 5001
    assert 0 < len(look_ups) < 100
    assert "did you mean 'machine-7'" in errors[-1].message
