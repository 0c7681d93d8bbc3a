"""A fleet, a half-applied plan with its state, a scenario file and a sweep, as 0.1 stored them, mean the same."""

import json
import shutil
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import fleetplan
from fleetplan.fleet.formats.read import read_json, read_toml

FILES = {"fleet": "fleet.toml", "plan": "plan.json", "state": "fleet.state.json", "scenario": "scenarios.toml"}


@pytest.fixture(autouse=True)
def _files(run, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1", tmp_path, dirs_exist_ok=True)


def test_the_plan_holds_for_the_fleet():
    plan = fleetplan.load_plan("plan.json")
    assert fleetplan.verify(fleetplan.load("fleet.toml", state=False), plan) == []
    assert (plan.goals["cost"], plan.release, len(plan.waves)) == (0.6, ("old",), 4)


def test_the_half_applied_plan_is_shown_checked_and_ticked(run):
    assert "Under way: 2 of 4 waves" in run("show", "fleet.toml", "plan.json").stdout
    assert run("verify", "fleet.toml", "plan.json", "--json").answer["violations"] == []
    runbook = run("runbook", "fleet.toml", "plan.json").stdout
    assert "- [x] Start `web` on `std-1`" in runbook and "- [ ] Stop `web` on `old`" in runbook


def test_a_new_plan_starts_from_the_state_and_its_commitment(run):
    found = run("plan", "fleet.toml", "--time-limit", 120, "--workers", 1, "--json").answer
    assert (found["buy"], found["gpu_devices"], found["goals"]["cost"]) == ([], {"train": [[1]]}, 0.6)
    assert [[action["action"] for action in wave] for wave in found["waves"]] == [["stop"], ["release"]]


def test_the_sweep_is_reported(run):
    assert run("report", "sweep.json", "--out", "sweep.md").exit_code == 0
    report = Path("sweep.md").read_text(encoding="utf-8")
    assert "| dearer (factor=2) | optimal | 438.00 |" in report and "| no GPU | infeasible |" in report


def test_the_state_carries_on_from_its_last_wave():
    assert sorted(fleetplan.load("fleet.toml").workloads[0].running) == ["gpu", "old", "std-1"]
    done = fleetplan.apply("fleet.toml", "plan.json")
    assert (done.status, done.done_before, done.done) == ("applied", 2, 4)
    assert [machine.name for machine in fleetplan.load("fleet.toml").machines] == ["gpu", "std-1"]


def test_the_scenarios_meet_their_expectations(run):
    result = run("whatif", "scenarios.toml", "--processes", 1, "--seconds-each", 300, "--json")
    assert [(each["status"], each["met"]) for each in json.loads(result.stdout)["scenarios"]] == [
        ("optimal", True),
        ("infeasible", True),
    ]


@pytest.mark.parametrize("kind", FILES)
def test_each_file_fits_its_schema(run, kind):
    document = (read_toml if FILES[kind].endswith(".toml") else read_json)(FILES[kind])
    validator = Draft202012Validator(json.loads(run("schema", kind).stdout))
    assert [error.message for error in validator.iter_errors(document)] == []
    assert not validator.is_valid(document | {"no_such_key": 1})
