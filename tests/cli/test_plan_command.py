import errno
import json
import os
import re
from pathlib import Path

import pytest

from fleetplan.fleet.documents.plans import read_plan
from fleetplan.operations.load import load
from fleetplan.operations.plan.plan import plan
from fleetplan_models.plan import Plan

SCENARIOS = Path(__file__).parents[2] / "scenarios"
LIMIT = ("--time-limit", 300)
SETTLED = {
    "machines": [{"name": "m", "count": 2, "price": 1, "allocatable": {"cpu": 2}}],
    "workloads": [{"name": f"w{n}", "requests": {"cpu": 1}, "running": [f"m-{n}"]} for n in (1, 2)],
}


def test_the_plan_that_is_printed_is_the_one_that_is_saved(run):
    result = run("plan", SETTLED, *LIMIT, "--goals", "Cost, moves", "--out", "out.json", "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout) == json.loads(Path("out.json").read_text())
    assert json.loads(result.stdout)["goals"]["cost"] == 1


@pytest.mark.parametrize(
    ("flags", "status"),
    [(("--goals", "cost"), 0), (("--detailed-exitcode",), 0), (("--detailed-exitcode", "--goals", "cost"), 4)],
)
def test_changes_have_a_status_of_their_own_only_on_request(run, flags, status):
    assert run("plan", SETTLED, *LIMIT, *flags).exit_code == status


@pytest.mark.parametrize(("status", "code"), [("infeasible", 1), ("blocked", 1), ("partial", 1), ("unknown", 3)])
def test_no_plan_never_exits_as_success(run, monkeypatch, status, code):
    monkeypatch.setattr("fleetplan.operations.plan.plan.plan", lambda *args, **options: Plan(status=status))
    result = run("plan", SETTLED, "--detailed-exitcode")
    assert result.exit_code == code
    assert status in result.stdout.splitlines()[-1].lower()


@pytest.mark.parametrize("failures", [1, 2])
def test_a_full_disk_loses_neither_the_plan_nor_the_old_file(run, monkeypatch, tmp_path, failures):
    faults = [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))] * failures

    def sync(descriptor):
        if faults:
            raise faults.pop()

    Path("out.json").write_text("old")
    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = run("plan", SETTLED, *LIMIT, "--out", "out.json")
    assert (result.exit_code, Path("out.json").read_text()) == (2, "old")
    assert "No space left" in result.stderr
    assert "Plan: no changes." in result.stdout
    if failures == 1:
        assert read_plan(re.search("saved in (.*) instead", result.stderr)[1]).succeeded
    else:
        assert Plan.model_validate_json(result.stderr.partition("here it is: ")[2]).succeeded


def test_the_starter_fleet_plans(run):
    run("init")
    assert "Optimal" in run("plan", "fleet.toml", *LIMIT).stdout


def test_the_shop_does_what_its_comments_say():
    found = plan(load(SCENARIOS / "shop.toml"), time_limit=300)
    assert found.status == "optimal"
    assert "web-c-1" in found.release
    assert [bought.zone for bought in found.buy] == ["eu-c"]
    assert len(found.placement["search"]) == 2
    assert found.cost.monthly.after < found.cost.monthly.before


def test_the_greenfield_scenario_buys_everything(run):
    answer = json.loads(run("plan", SCENARIOS / "greenfield.toml", *LIMIT, "--json").stdout)
    assert (answer["status"], answer["commit"], answer["cost"]["hourly"]["before"]) == ("optimal", [2], "0")
    assert {machine for placed in answer["placement"].values() for machine in placed} == {
        bought["name"] for bought in answer["buy"]
    }


def test_a_plan_that_was_applied_says_why_it_no_longer_holds(run):
    run("plan", SETTLED, *LIMIT, "--goals", "cost", "--out", "out.json")
    assert run("apply", "fleet.json", "out.json").exit_code == 0
    result = run("show", "fleet.json", "out.json")
    assert (result.exit_code, "has changed since this plan was made" in result.stdout) == (1, True)


def test_a_saved_partial_plan_is_shown_as_partial(run):
    crowded = SETTLED | {"workloads": [{"name": "w", "replicas": 3}]}
    run("plan", crowded, *LIMIT, "--partial", "--out", "out.json")
    result = run("show", "fleet.json", "out.json")
    assert result.exit_code == 1
    assert result.stdout.splitlines()[-1].startswith("PARTIAL: it leaves out 1 replica")


def test_an_entry_with_a_count_is_not_a_machine(run):
    assert "its machines are 'm-1' to 'm-2'" in run("drain", SETTLED, "m").stderr
