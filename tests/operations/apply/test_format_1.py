"""Files that version 1 of each format wrote. They are never regenerated: every later version must open them."""

import json
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"


@pytest.fixture(autouse=True)
def copied(tmp_path):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)


def test_the_fleet_and_its_plan_open_and_only_the_release_of_a_voter_is_at_fault(run):
    found = run("verify", "fleet.toml", "plan.json", "--no-state", "--json").answer["violations"]
    assert found == [{"rule": "release", "message": "oslo-1 cannot be released: it is a voter of prod"}]


def test_the_state_opens_halfway_through_the_plan(run):
    found = json.loads(run("plan", "fleet.toml", "--time-limit", 120, "--json").stdout)
    assert (found["buy"], found["gpu_devices"], found["goals"]["cost"]) == ([], {"train": [[1]]}, 1.06)
    assert [[action["action"] for action in wave] for wave in found["waves"]] == [["stop"], ["release"]]


def test_the_half_applied_plan_is_shown_and_goes_on(run):
    assert "Under way" in run("show", "fleet.toml", "plan.json").stdout
    assert run("apply", "fleet.toml", "plan.json").exit_code == 0
    assert json.loads(Path("fleet.state.json").read_text())["released"] == ["oslo-1"]


def test_the_scenario_file_opens(run):
    result = run("whatif", "scenario.toml", "--workers", 1)
    assert result.exit_code == 0
    assert all(name in result.stdout for name in ("web x1", "web x5", "search"))
