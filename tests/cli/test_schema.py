import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
import tomli
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from fleetplan.views.schema import json_schema
from fleetplan_models.fleet import Fleet

SCENARIOS = Path(__file__).parents[2] / "scenarios"
FLEETS = Draft202012Validator(json_schema(Fleet))


def workload(**fields):
    return {"workloads": [{"name": "w", **fields}]}


@pytest.mark.parametrize(
    "document",
    [
        {"catalogs": ["prices.csv", {"path": "more.csv", "discount": 0.1}]},
        workload(colocate_with=["a"], separate_from=["b", {"workload": "c", "allow": 1}]),
        workload(spot=True, revision=3, replicas="every", max_per_machine="any"),
        workload(spot=0.5, revision="v3", replicas={"min": 1, "max": 2}),
        workload(requests={"cpu": "500m", "gpu": 0.5, "licences": 2}, outdated=[{"machine": "a", "revision": 2}]),
        {"commitments": [{"instance_type": "t", "count": {"min": 0, "max": 2}, "price": 1}]},
        {"commitments": [{"provider": "p", "spend": 1, "discount": 0.3}]},
        tomli.loads((SCENARIOS / "shop.toml").read_text()),
        tomli.loads(files("fleetplan.cli").joinpath("starter.toml").read_text()),
    ],
)
def test_the_schema_accepts_what_the_models_accept(document):
    Fleet.model_validate(document)
    assert [error.message for error in FLEETS.iter_errors(document)] == []


@pytest.mark.parametrize(
    "document",
    [
        {"machine": []},
        workload(replica=2),
        workload(replicas="all"),
        workload(spot=2),
        workload(requests={"cpu": [1]}),
        workload(requests={"cpu": -1}),
        workload(separate_from=[{"workloads": "a"}]),
    ],
)
def test_the_schema_refuses_what_the_models_refuse(document):
    with pytest.raises(ValidationError):
        Fleet.model_validate(document)
    assert not FLEETS.is_valid(document)


@pytest.mark.parametrize("kind", ["fleet", "plan"])
def test_the_command_prints_or_saves_a_valid_schema(run, kind):
    schema = json.loads(run("schema", kind).stdout)
    Draft202012Validator.check_schema(schema)
    assert schema["title"].lower() == kind
    assert json.loads(run("schema", kind, "--out", "schema.json", "--json").stdout) == {"out": "schema.json"}
    assert json.loads(Path("schema.json").read_text()) == schema


def test_the_format_page_names_every_key(run):
    docs = Path(__file__).parents[2] / "docs"
    pages = "".join(
        (docs / name).read_text(encoding="utf-8")
        for name in ("fleet-format.md", "buying.md", "import-csv.md", "whatif.md")
    )
    words = {word for code in re.findall("`([^`\n]+)`", pages) for word in re.findall(r"\w+", code)}
    schema = json.loads(run("schema").stdout)
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table.get("properties", ())}
    assert keys - words == set()
