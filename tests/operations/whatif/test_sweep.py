import csv
import json
import shutil
import signal
import threading
from pathlib import Path

import pytest

from fleetplan.cli.sweeps import sweep_status
from fleetplan.fleet.state.basis import basis_of
from fleetplan.operations.whatif import job
from fleetplan.operations.whatif.lanes import share_cores
from fleetplan.operations.whatif.sweep import compare, sweep
from fleetplan_models.comparison import Comparison
from fleetplan_models.custom import custom_filter
from fleetplan_models.errors import InputError
from fleetplan_models.plan import Plan

SCENARIOS = Path(__file__).parents[3] / "scenarios"
GROWN = {"name": "grown", "edits": [{"scale_replicas": {"name": "api", "by": 2}}]}
HOPELESS = {"name": "hopeless", "edits": [{"add_workload": {"name": "huge", "requests": {"cpu": 64}}}]}
PRICES = {"name": "x${by}", "matrix": {"by": [2, 3, 4]}, "edits": [{"reprice": {"by": "${by}"}}]}
quick = pytest.mark.usefixtures("in_process")


@quick
@pytest.mark.parametrize("name", sorted(path.name for path in (SCENARIOS / "studies").glob("*.toml")))
def test_each_study_meets_its_expectations(name, tmp_path, run):
    result = run("whatif", shutil.copytree(SCENARIOS, tmp_path / "copy") / "studies" / name)
    assert (result.exit_code, "Expectations are met" in result.stdout) == (0, True), result.output


@quick
def test_rows_stand_against_the_base(study):
    comparison = sweep(study(GROWN, HOPELESS))
    grown, hopeless = comparison.scenarios
    assert (comparison.base.cost, comparison.base.machines, comparison.base.moves) == (0.75, 5, 0)
    assert (grown.status, grown.cost, grown.cost_change, grown.machines_change, grown.gap) == (
        "optimal",
        0.9,
        0.15,
        1,
        0,
    )
    assert len(grown.plan.placement["api"]) == 6
    assert (hopeless.status, hopeless.cost) == ("infeasible", None) and "huge" in hopeless.cause
    assert sweep_status(comparison) == 0


@quick
@pytest.mark.parametrize(
    ("scenario", "expect", "unmet"),
    [
        (GROWN, {"feasible": True, "max_cost": 0.9, "max_moves": 0, "max_machines": 6}, None),
        (GROWN, {"max_cost": 0.89}, "expected cost of at most 0.89, not 0.9"),
        (GROWN, {"max_machines": 5}, "expected machines of at most 5, not 6"),
        ({"name": "d", "edits": [{"drain": {"name": "a-2"}}]}, {"max_moves": 2}, "expected moves of at most 2, not 3"),
        (GROWN, {"feasible": False}, "expected no plan, but it is optimal"),
        (HOPELESS, {"max_cost": 99}, "expected a plan, but it is infeasible"),
        (HOPELESS, {"feasible": False}, None),
        ({"name": "f", "failures": [{"lose": {"zone": "eu-a"}}]}, {"survives": True}, "expected it to survive"),
    ],
)
def test_a_broken_expectation_exits_1(study, run, scenario, expect, unmet):
    result = run("whatif", study({**scenario, "expect": expect}))
    assert result.exit_code == (1 if unmet else 0)
    assert (unmet or "Expectations are met") in result.stdout


@quick
def test_no_answer_meets_no_expectation(study, run, monkeypatch):
    monkeypatch.setattr(job, "plan_problem", lambda *_, **__: Plan(status="unknown"))
    result = run("whatif", study({**HOPELESS, "expect": {"feasible": False}}), "--json")
    assert (result.exit_code, json.loads(result.stdout)["scenarios"][0]["met"]) == (3, False)


@quick
def test_json_and_csv_hold_the_table(study, run, tmp_path):
    path = study({**GROWN, "name": "=1+1 [red]"})
    printed = run("whatif", path, "--json", "--out", tmp_path / "t.csv").stdout
    assert Comparison.model_validate_json(printed)["=1+1 [red]"].cost == 0.9
    rows = list(csv.DictReader(run("whatif", path, "--csv").stdout.splitlines()))
    assert [(row["scenario"], row["cost"]) for row in rows] == [("base", "0.75"), ("'=1+1 [red]", "0.9")]
    assert (tmp_path / "t.csv").read_text().startswith("scenario,status,cost")
    assert "=1+1 [red]" in run("whatif", path).stdout


@pytest.mark.parametrize("flags", [["--csv", "--json"], ["--time-limit", "nan"], ["--only", "x"], ["--scheduler", ""]])
def test_misuse_exits_2(study, run, flags):
    assert run("whatif", study(GROWN), *flags).exit_code == 2


@pytest.mark.parametrize(
    ("jobs", "processes", "workers", "shared"),
    [(20, None, None, (8, 1)), (2, None, None, (2, 4)), (20, 99, None, (8, 1)), (20, 4, 3, (2, 3)), (9, 2, 99, (1, 8))],
)
def test_processes_times_threads_stay_within_the_cores(jobs, processes, workers, shared):
    assert share_cores(jobs, processes, workers, cores=8) == shared


class Fatal:
    """Kills the process that unpickles it."""

    def __reduce__(self):
        return signal.raise_signal, (signal.SIGKILL,)


def test_a_killed_process_loses_only_its_own_scenario(saas):
    variants = {"killed": saas.reprice(by=3).with_rules(store=Fatal()), "dearer": saas.reprice(by=2)}
    comparison = compare(saas, variants, processes=1)
    assert [(row.status, row.cost) for row in comparison.rows] == [("optimal", 0.75), ("error", None), ("optimal", 1.5)]
    assert "signal 9" in comparison["killed"].cause
    assert sweep_status(comparison) == 70


def test_rules_of_ones_own_hold_in_every_scenario(saas):
    bound = saas.with_rules(custom_filter("not-c")(lambda workload, machine, _: workload.name != "db"))
    assert [row.status for row in compare(saas, {"bound": bound}).rows] == ["optimal", "infeasible"]
    with pytest.raises(InputError, match="cannot be sent to a cluster"):
        compare(bound, {}, scheduler="tcp://127.0.0.1:0")


@pytest.mark.parametrize("own_rules", [False, True])
def test_no_thread_outlives_a_sweep_whose_callback_raises(saas, own_rules):
    base = saas.with_rules(custom_filter("any")(lambda *_: True)) if own_rules else saas
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        compare(base, {f"x{by}": base.reprice(by=by) for by in (2, 3)}, processes=1, on_result=lambda _: 1 / 0)
    assert set(threading.enumerate()) <= before


def interrupted(path, after):
    seen = []

    def note(row):
        seen.append(row)
        if len(seen) == after:
            raise KeyboardInterrupt

    return sweep(path, on_result=note)


@quick
def test_an_interrupted_sweep_resumes(study, tmp_path):
    path = study(PRICES)
    first = interrupted(path, after=2)
    assert [row.status for row in first.rows] == ["optimal", "optimal", "pending", "pending"]
    assert (first.passed, sweep_status(first)) == (False, 130)
    second = sweep(path)
    assert [(row.cost, row.resumed) for row in second.rows] == [(0.75, True), (1.5, True), (2.25, False), (3, False)]
    assert second["x2"].plan.placement == first["x2"].plan.placement
    assert sorted(file.name for file in tmp_path.iterdir()) == ["saas.toml", "study.json"]


@quick
def test_no_answer_outlives_a_change_or_damage(study, tmp_path, run):
    path, fleet = study(PRICES), tmp_path / "saas.toml"
    interrupted(path, after=2)
    fleet.write_text(fleet.read_text().replace("price = 0.15", "price = 0.2"))
    assert [(row.cost, row.resumed) for row in interrupted(path, after=2).rows[:2]] == [(1, False), (2, False)]
    for file in tmp_path.glob(".*.resume/*"):
        file.write_text("{")
    assert not any(row.resumed for row in interrupted(path, after=2).rows)
    result = run("whatif", path, "--fresh")
    assert "Resumed" not in result.stdout and not list(tmp_path.glob(".*"))


@quick
def test_a_finished_sweep_leaves_no_stale_answers(study, tmp_path):
    interrupted(study(PRICES), after=3)
    assert sweep(study(GROWN)).passed
    assert not list(tmp_path.glob(".*"))


@quick
def test_a_sweep_goes_on_where_it_cannot_keep_answers(study, tmp_path, run):
    (tmp_path / ".study.json.resume").touch()
    result = run("whatif", study(GROWN))
    assert (result.exit_code, result.stderr.count("cannot resume")) == (0, 1)


def test_a_time_limit_that_leaves_no_time_is_no_success(study, run):
    result = run("whatif", study(GROWN), "--time-limit", "0.001")
    assert (result.exit_code, "No answer for 2 of 2 rows" in result.stdout) == (3, True)


@quick
def test_equal_fleets_are_solved_once_however_they_are_spelt_and_whatever_then_fails(study):
    same = [{"reprice": {"by": 1}}, {"scale_replicas": {"by": 1}}, {"scale_requests": {"by": 1}}]
    comparison = sweep(
        study(
            {"name": "same", "edits": [*same, {"change_machines": {"first": 1, "set": {"down": False}}}]},
            {"name": "crash", "failures": [{"crash": {"name": "api"}}]},
            {"name": "loss", "failures": [{"lose": {"zone": "eu-a"}}]},
            {"name": "dearer", "edits": [{"reprice": {"by": 2}}]},
        )
    )
    assert [row.same_as for row in comparison.rows] == [None, "base", "base", "base", None]
    assert [row.timeline and row.timeline.events[0].action for row in comparison.scenarios[:3]] == [
        None,
        "crash",
        "lose",
    ]
    assert comparison["same"].plan.basis == basis_of(comparison["same"].plan.fleet)


@quick
def test_goals_and_todays_bill_are_shown(tmp_path, run):
    machines = [{"name": "m", "count": 3, "price": 1, "allocatable": {"cpu": 2}}]
    workloads = [{"name": name, "requests": {"cpu": 1}, "running": [f"m-{at}"]} for at, name in enumerate("uv", 1)]
    (tmp_path / "f.json").write_text(json.dumps({"currency": "EUR", "machines": machines, "workloads": workloads}))
    calm = {"name": "calm", "edits": [{"set_policy": {"goals": ["moves"]}}]}
    (path := tmp_path / "s.json").write_text(json.dumps({"fleet": "f.json", "scenarios": [calm]}))
    comparison = sweep(path, goals=["cost"])
    assert (comparison.cost_today, comparison.base.cost, comparison["calm"].cost) == (3, 1, 2)
    assert (comparison.goals[:2], comparison["calm"].goals[:2]) == (("risk", "cost"), ("risk", "moves"))
    assert "could save at most 730.00 EUR a month" in comparison["calm"].notes[0].message
    said = run("whatif", path, "--goals", "730*cost+moves").output
    assert "in EUR" in said and "Today's bill is 3.0000 EUR an hour" in said and "risk, 730*cost+moves, " in said
    assert run("whatif", path, "--goals", "cots").exit_code == 2
