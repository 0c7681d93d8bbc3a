"""The commands that need no solver."""

import json
from pathlib import Path

import pytest

from fleetplan.operations.load import load, validate
from fleetplan_models.fleet import Fleet

SIZE = {"cpu": 4, "memory": "16Gi"}
LAYERED = {
    "defaults": {"constraints": "arch=amd64 mem=8G"},
    "services": {"shop": {"constraints": "cpu=2 mem="}},
    "machines": [
        {"name": "small", "arch": "amd64", "allocatable": {"cpu": 2}, "zone": "a"},
        {"name": "large", "arch": "amd64", "allocatable": {"cpu": 8}, "zone": "b", "sovereign_group": "prod"},
    ],
    "workloads": [{"name": "web", "service": "shop"}],
}
UNSIZED = {"machines": [{"name": "a"}], "workloads": [{"name": "web", "requests": {"cpu": 1}}]}


def test_validate_counts_what_it_read(run):
    assert run("validate", LAYERED).stdout.endswith("2 machines, 1 workload, 0 replicas running.\n")
    assert json.loads(run("validate", LAYERED, "--json").stdout)["errors"] == []


def test_warnings_fail_only_a_strict_validate(run):
    result = run("validate", UNSIZED, "--json")
    assert result.exit_code == 0
    assert "allocatable" in str(json.loads(result.stdout)["warnings"])
    assert run("validate", UNSIZED, "--strict").exit_code == 2


def test_validate_in_python_returns_errors_instead_of_raising(tmp_path):
    assert not validate(tmp_path / "absent.toml").valid
    assert validate(Fleet.model_validate(UNSIZED)).warnings
    assert "nowhere" in str(
        validate(Fleet.model_validate({"workloads": [{"name": "w", "running": ["nowhere"]}]})).errors
    )


def test_env_is_refused_for_a_fleet_that_has_none(run):
    result = run("validate", LAYERED, "--env", "prod")
    assert result.exit_code == 2
    assert "not a yah workspace" in result.stderr


def test_resolve_names_the_layer_that_set_or_dropped_each_key(run):
    rows = {
        " ".join(row.split()) for row in run("resolve", LAYERED, "web", "--constraints", "cpu=4").stdout.splitlines()
    }
    assert {
        "arch=amd64 set by defaults",
        "cpu=4 set by command line",
        "mem=8G set by defaults, cleared by services.shop",
        "cpu=2 set by services.shop, overridden by command line",
        "large",
    } <= rows


def test_resolve_only_reports(run):
    result = run("resolve", LAYERED, "web", "--provider-constraints", "zone=nowhere", "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["kind"], answer["machines"]) == (0, "provider", [])


@pytest.mark.parametrize(
    ("flags", "machine"),
    [
        ((), "small"),
        (("--group", "prod"), "large"),
        (("--constraints", "cpu=8"), "large"),
        (("--provider-constraints", "zone=b"), "large"),
    ],
)
def test_admit_passes_its_flags_on(run, flags, machine):
    assert json.loads(run("admit", LAYERED, "web", "--json", *flags).stdout)["machines"] == [machine]
    assert f"web  on {machine}" in run("admit", LAYERED, "web", *flags).stdout


def test_admit_buys_only_when_asked(run):
    fleet = {"instance_types": [{"name": "t", "price": 1, "allocatable": SIZE}], "workloads": [{"name": "web"}]}
    assert run("admit", fleet, "web").exit_code == 1
    bought = run("admit", fleet, "web", "--buy")
    assert bought.exit_code == 0
    assert "+ buy    t-1" in bought.stdout


def test_a_refusal_groups_machines_and_puts_the_nearest_miss_first(run):
    fleet = {
        "machines": [
            {"name": "far", "count": 300, "allocatable": SIZE},
            {"name": "near", "zone": "a", "allocatable": SIZE},
        ],
        "workloads": [
            {"name": "hog", "requests": {"cpu": 4}, "running": ["near"]},
            {"name": "web", "requests": {"cpu": 1}, "required": {"zones": ["a"]}},
        ],
    }
    result = run("admit", fleet, "web")
    assert result.exit_code == 1
    assert len(result.stdout.splitlines()) < 12
    assert result.stdout.index("web asks: ") < result.stdout.index("held by hog") < result.stdout.index("300 machines")


def test_a_refusal_stays_short_when_every_machine_differs(run):
    machines = [{"name": f"m{n}", "allocatable": {"cpu_millis": 100 + n}} for n in range(200)]
    result = run("admit", {"machines": machines, "workloads": [{"name": "web", "requests": {"cpu": 1}}]}, "web")
    assert "200 machines: m199, m198, m197, m196 and 196 more; on the nearest, m199" in result.stdout


def test_verify_says_whether_an_edited_plan_holds(run):
    good = run("verify", LAYERED, {"placement": {"web": ["small"]}})
    assert good.exit_code == 0
    assert "no rollout was checked" in good.stdout
    bad = run("verify", LAYERED, {"placement": {"web": []}}, "--json")
    assert bad.exit_code == 1
    assert [found["rule"] for found in json.loads(bad.stdout)["violations"]] == ["replicas"]


def test_show_refuses_a_plan_that_no_longer_holds(run):
    assert "+ start  web  on small" in run("show", LAYERED, {"placement": {"web": ["small"]}}).stdout
    stale = run("show", LAYERED, {"placement": {"web": ["gone"]}, "release": ["also-gone"]})
    assert stale.exit_code == 1
    assert "The plan is broken" in stale.stdout


@pytest.mark.parametrize(
    ("args", "path"), [((), "fleet.toml"), (("a/b.toml",), "a/b.toml"), (("new",), "new/fleet.toml")]
)
def test_init_writes_a_valid_fleet_and_never_overwrites(run, args, path):
    assert json.loads(run("init", *args, "--json").stdout) == {"out": path}
    assert run("validate", path, "--strict").exit_code == 0
    Path(path).write_text("mine")
    assert run("init", *args).exit_code == 2
    assert Path(path).read_text() == "mine"


def test_import_writes_or_prints_the_same_fleet(run):
    Path("machines.csv").write_text("name,cpu,memory\na,4,16Gi\nb,8,32Gi\n")
    answer = json.loads(run("import", "csv", "machines.csv", "--out", "fleet.toml", "--json").stdout)
    assert (answer["machines"], answer["not_carried"]) == (2, [])
    assert [machine.name for machine in load("fleet.toml").machines] == ["a", "b"]
    assert run("import", "csv", "machines.csv").stdout == Path("fleet.toml").read_text()
    assert len(json.loads(run("import", "csv", "machines.csv", "--json").stdout)["fleet"]["machines"]) == 2


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (("csv", "in.json", "--pack"), "applies to juju"),
        (("csv", "in.json", "--zones", "a"), "need --catalog"),
        (("yah", "a", "b"), "one workspace"),
        (("kubernetes", "in.json", "--out", "./in.json"), "one of the command's inputs"),
        (("nomad", "in.json"), "kubernetes"),
    ],
)
def test_import_refuses_what_it_would_ignore_or_destroy(run, args, says):
    Path("in.json").write_text("{}")
    result = run("import", *args)
    assert result.exit_code == 2
    assert says in result.stderr
    assert Path("in.json").read_text() == "{}"


@pytest.mark.parametrize(("order", "winner", "loser"), [("given", "low", "high"), ("priority", "high", "low")])
def test_a_batch_is_admitted_in_order_and_fails_if_any_is_refused(run, order, winner, loser):
    fleet = {
        "machines": [{"name": "a", "allocatable": {"cpu": 1}}],
        "workloads": [{"name": "low", "requests": {"cpu": 1}}, {"name": "high", "requests": {"cpu": 1}, "priority": 1}],
    }
    result = run("admit", fleet, "low", "high", "--order", order, "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["status"]) == (1, "refused")
    assert {name: each["machines"] for name, each in answer["admissions"].items()} == {winner: ["a"], loser: []}
    assert run("admit", fleet, "low", "high", "--order", order).stdout.endswith(f"1 of 2 workloads: {loser}.\n")
    assert run("admit", fleet, "low", "high", "--solve").exit_code == 2
