"""Whatever a parser is given, it returns a result or says what is wrong."""

import copy
import json
import math
import random
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from fleetplan.fleet.documents.plans import read_plan
from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.formats.read import read_yaml_documents
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.validate import find_warnings
from fleetplan.importers.csv import import_csv
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.quantities import amounts
from fleetplan_models.workload import Workload

FLEET = (Path(__file__).parents[1] / "everything.toml").read_text()
PLAN = {
    "format": 1,
    "placement": {"web": ["a", "b"]},
    "gpu_devices": {"web": [[0], [1]]},
    "buy": [{"name": "b", "instance_type": "big"}],
    "goals": {"cost": 0.5},
    "waves": [[{"action": "start", "workload": "web", "machine": "b", "devices": [1]}]],
}
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    1e308,
    10**40,
    "",
    " ",
    "web",
    "web#2",
    "every",
    "1G",
    "\0",
    [],
    {},
    [[]],
    [None],
]
ODD_VALUES += [{"name": "web"}, [{"name": "web"}], {"": ""}, {"min": 1}, ["a", "a"], [{"path": "\0"}], "x" * 2000]
PIECES = [
    *"0019.,-+e=/:;[]{}\"'%$&*!|<>?# \t\n\0é٣",
    "Gi",
    "m",
    "tcp/",
    "cpu=",
    "mem=",
    "::",
    "nan",
    "1e99",
    "9" * 40,
    "!!",
]


def places(value):
    for step in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, step
        if isinstance(value[step], dict | list):
            yield from places(value[step])


def mutated(document, rng):
    document = copy.deepcopy(document)
    for _ in range(rng.choice([1, 1, 2, 6])):
        holder, step = rng.choice(list(places(document)))
        how = rng.randrange(4)
        if how == 0:
            del holder[step]
        elif how == 1 and isinstance(holder, dict):
            holder[rng.choice([step[1:], step.upper(), step[::-1], "name", "count", "[key]", ""])] = holder.pop(step)
        elif how == 1:
            holder.append(copy.deepcopy(holder[step]))
        else:
            holder[step] = copy.deepcopy(rng.choice(ODD_VALUES))
    return document


def garbled(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.randint(0, 2) :]
    return text


def assert_results_and_refusals(read, inputs):
    outcomes = Counter()
    for value in inputs:
        try:
            read(value)
            outcomes["result"] += 1
        except InputError as error:
            assert error.errors
            assert all(diagnostic.file and diagnostic.message for diagnostic in error.errors)
            outcomes["refusal"] += 1
    assert len(outcomes) == 2


def use(fleet):
    """A fleet that was accepted resolves, so any exception here is a failure."""
    try:
        find_warnings(resolve_fleet(fleet).spec)
    except InputError as error:
        pytest.fail(str(error))


@pytest.mark.parametrize(
    ("sample", "fields"),
    [
        ("1.5Gi", lambda text: {"requests": {"memory": text}}),
        ("500m", lambda text: {"requests": {"cpu": text}}),
        ("2", lambda text: {"requests": {"gpu": text, "seats": text}}),
        ("udp/[::1]:53", lambda text: {"host_ports": [text]}),
        ("cpu=2 mem=8G arch=amd64", lambda text: {"constraints": text}),
    ],
)
def test_quantities_ports_and_constraints(sample, fields):
    rng = random.Random(1)
    assert_results_and_refusals(
        lambda text: amounts(validate(Workload, {"name": "w", **fields(text)}, "f").requests),
        (garbled(sample, rng) for _ in range(500)),
    )


@pytest.mark.parametrize(
    ("text", "demand", "capacity"),
    [("8G", 8192, 8192), ("8 gib", 8192, 8192), ("1.7G", 1741, 1741), ("1.7Gi", 1741, 1740), ("1500KB", 2, 1)],
)
def test_sizes_round_safely(text, demand, capacity):
    assert (amounts({"memory": text})["memory"], amounts({"memory": text}, math.floor)["memory"]) == (demand, capacity)


def test_mutated_fleets(write):
    rng, document = random.Random(2), tomllib.loads(FLEET) | {"catalogs": [{"path": "p.csv", "zones": ["a"]}]}
    write("p.csv", "type,vcpu,memory_gb,price\nsmall,2,4,0.1")
    assert_results_and_refusals(
        lambda data: use(read_fleet(write("f.json", json.dumps(data)))), (mutated(document, rng) for _ in range(400))
    )


def test_mutated_plans(write):
    rng = random.Random(3)
    assert_results_and_refusals(
        lambda data: read_plan(write("p.json", json.dumps(data))).to_json(), (mutated(PLAN, rng) for _ in range(300))
    )


@pytest.mark.parametrize(
    ("name", "sample", "read"),
    [
        ("f.toml", FLEET, lambda path: use(read_fleet(path))),
        ("f.yaml", "a: &x {b: [1, 2.5, 'c']}\nd:\n  <<: *x\n  e: |\n    text\n---\n- !!str 1\n", read_yaml_documents),
        (
            "prices.csv",
            'type,vcpu,memory,nvme_gb,gpus,price,spot\na,2,4 GiB,50,1,$0.10,"1,5"\nb,4,8G,,,70/month,\n',
            lambda path: use(expand_catalogs(Fleet(catalogs=[str(path)]))),
        ),
        (
            "m.csv",
            "host;cpu;ram_mb;count;labels;price\na;1,5;1.024;2;k=v;9\n",
            lambda path: use(import_csv(path).fleet),
        ),
        ("w.csv", "app,replicas,cpu,spot,priority,host ports\na,1-2,5m,5%,-1,tcp/1\n", import_csv),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_garbled_files(write, name, sample, read):
    rng = random.Random(4)
    assert_results_and_refusals(lambda text: read(write(name, text)), (garbled(sample, rng) for _ in range(200)))
