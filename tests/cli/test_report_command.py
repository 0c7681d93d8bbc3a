import json
from pathlib import Path

import pytest

import fleetplan as fp
from support.pages import CHEAPER, TOO_DEAR, Page, consolidation, shortage, sweep_of


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleet, plan = consolidation()
    fp.save(fleet, "fleet.toml")
    fp.save_plan(plan, "plan.json")
    Path("sweep.json").write_text(sweep_of(CHEAPER).to_json())


def page(name="report.html"):
    return Page(Path(name).read_text(encoding="utf-8")).text


def test_a_saved_plan(run):
    result = run("report", "fleet.toml", "plan.json", "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"report": "report.html", "status": "optimal"})
    assert "Plan for fleet.toml Optimal 1 to move, 1 to release." in page()


def test_a_fleet_is_planned_under_the_flags(run):
    assert run("report", "fleet.toml", "--max-moves", "0", "--title", "Stay", "--out", "stay.md").exit_code == 0
    assert Path("stay.md").read_text().startswith("## Stay\n\n**Optimal.** No changes.")


def test_no_plan_still_gives_a_page_and_exits_1(run):
    fp.save(shortage().fleet, "short.toml")
    result = run("report", "short.toml")
    assert result.exit_code == 1 and "Infeasible" in result.stderr and "max_per_machine" in page()


def test_a_saved_partial_plan_gives_a_page_and_exits_1(run):
    plan = shortage(partial=True)
    fp.save(plan.fleet, "fleet.toml")
    fp.save_plan(plan, "plan.json")
    assert run("report", "fleet.toml", "plan.json").exit_code == 1 and "Partial The fleet is not fully placed" in page()


def test_a_plan_that_no_longer_holds_gives_no_page(run):
    fp.save(consolidation()[0].scale_requests(name="large", by=1.9), "fleet.toml")
    result = run("report", "fleet.toml", "plan.json")
    assert result.exit_code == 1 and "capacity" in result.stdout and not Path("report.html").exists()


def test_a_saved_sweep_exits_as_it_did(run):
    assert run("report", "sweep.json").exit_code == 0 and "Passed" in page()
    Path("sweep.json").write_text(sweep_of(TOO_DEAR).to_json())
    assert run("report", "sweep.json").exit_code == 1 and "it costs over 3" in page()


def test_a_scenario_file_is_run(run):
    grown = {"name": "grown", "edits": [{"scale_replicas": {"name": "large", "to": 9}}], "expect": {"feasible": True}}
    Path("study.json").write_text(json.dumps({"title": "Growth", "fleet": "fleet.toml", "scenarios": [grown]}))
    result = run("report", "study.json", "--time-limit", "300", "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (1, "failed")
    assert "Growth Failed" in page() and "grown infeasible" in page()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["plan.json"], "plan.json: is a plan; give its fleet first"),
        (["fleet.toml", "sweep.json"], "sweep.json: is a sweep, which needs no fleet"),
        (["missing.toml"], "missing.toml: cannot be read"),
        (["sweep.json", "plan.json"], "PLAN: goes with a fleet"),
        (["sweep.json", "--time-limit", "5"], "--time-limit: has no effect on a saved sweep"),
        (["fleet.toml", "plan.json", "--goals", "cost"], "--goals: has no effect on a saved plan"),
        (["fleet.toml", "plan.json", "--out", "plan.json"], "plan.json: a report is HTML or Markdown"),
        (["fleet.toml", "--out", "no/page.html"], "its folder does not exist"),
    ],
)
def test_bad_input_names_its_cause_and_changes_no_file(run, words, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run("report", *words)
    assert result.exit_code == 2 and message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("change", "message"), [({"format": 2}, "format 2 is newer"), ({"base": {}}, "base.name")])
def test_a_damaged_sweep(run, change, message):
    Path("sweep.json").write_text(json.dumps(json.loads(Path("sweep.json").read_text()) | change))
    result = run("report", "sweep.json")
    assert result.exit_code == 2 and message in result.stderr


def test_a_plan_that_is_under_way_shows_what_is_left(run):
    machines = [{"name": "old", "price": 3}, {"name": "new", "price": 1}]
    fleet = {"machines": machines, "workloads": [{"name": "web", "running": ["old"]}]}
    assert run("drain", fleet, "old", "--out", "plan.json").exit_code == 0
    assert run("apply", "fleet.json", "plan.json", "--through-wave", "1").exit_code == 0
    assert run("report", "fleet.json", "plan.json").exit_code == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "This plan is under way" in page
    assert "1 to stop, 1 to release" in page
