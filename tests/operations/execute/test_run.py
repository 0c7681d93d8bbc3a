"""`execute --run`, with real processes."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fleetplan
from fleetplan.operations.apply.journal import open_journal

FOLDERS = Path(__file__).parents[3] / "scenarios" / "drivers" / "folders.py"
FLEET = {
    "machines": [{"name": "old", "price": 3, "allocatable": {"cpu": 8}}],
    "instance_types": [{"name": "small", "zone": "a", "price": 1, "allocatable": {"cpu": 2}}],
    "workloads": [{"name": name, "requests": {"cpu": 1}, "running": ["old"]} for name in ("web; touch oops", "../db")],
}
NAMES = [workload["name"] for workload in FLEET["workloads"]]
PLAN = {
    "placement": {name: ["new"] for name in NAMES},
    "buy": [{"name": "new", "instance_type": "small", "zone": "a"}],
    "release": ["old"],
    "waves": [
        [{"action": "buy", "machine": "new"}],
        [{"action": "start", "workload": name, "machine": "new"} for name in NAMES],
        [{"action": "stop", "workload": name, "machine": "old"} for name in NAMES],
        [{"action": "release", "machine": "old"}],
    ],
}
# Each start ends only once the other has begun.
MEET = """
open(task["id"] + ".here", "w")
while task["wave"] == 2 and len([name for name in os.listdir() if ".here" in name]) < 3:
    time.sleep(0.01)
"""
HANG = """
if task["wave"] == 2:
    open("pid.new", "w").write(str(os.getpid()))
    os.rename("pid.new", "pid")
    time.sleep(60)
"""
EXECUTE = ("execute", "fleet.json", "plan.json")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fleet.json").write_text(json.dumps(FLEET))
    Path("plan.json").write_text(json.dumps(PLAN))


def driver(code=""):
    """A command that runs `code` with the action in `task`, and then logs it."""
    lines = ["import json, os, sys, time", "task = json.load(sys.stdin)", code]
    script = "\n".join([*lines, "print(json.dumps(task), file=open('log', 'a'))"])
    return shlex.join([sys.executable, "-S", "-c", script])


def logged():
    return [json.loads(line) for line in Path("log").read_text().splitlines()] if Path("log").exists() else []


def execute(code="", **options):
    return fleetplan.execute("fleet.json", "plan.json", **{"run": driver(code), "yes": True} | options)


def test_the_worked_driver_carries_a_plan_out_under_real_names(run):
    result = run(*EXECUTE, "--run", shlex.join([sys.executable, str(FOLDERS), "cloud"]), "--yes", "--json")
    assert (result.exit_code, result.answer["status"], result.answer["left"]) == (0, "done", 0)
    (machine,) = Path("cloud").iterdir()
    workloads = fleetplan.load("fleet.json").workloads
    assert [each.running for each in workloads] == [(machine.name,)] * 2 and "[6/6]" in result.stderr
    assert {name for each in workloads for name in each.replica_names} == {path.name for path in machine.iterdir()}
    assert not Path("oops").exists() and run(*EXECUTE, "--run", driver()).exit_code == 0 and not logged()


def test_nothing_happens_unasked(run):
    shown = run(*EXECUTE, "--run", driver(), "--dry-run")
    assert shown.exit_code == 0 and "web; touch oops on new" in shown.stdout and "Wave 4" in shown.stdout
    assert run(*EXECUTE, "--run", driver()).exit_code == 2
    with pytest.raises(fleetplan.InputError, match="yes=True"):
        execute(yes=False)
    assert execute(yes=False, confirm=lambda preview: len(preview.tasks) != 6).status == "declined"
    assert not logged() and not Path("fleet.state.json").exists()


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 1)])
def test_a_terminal_is_asked(typed, status, monkeypatch):
    from fleetplan.cli.app import app

    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    with os.fdopen(keyboard), os.fdopen(terminal) as stdin, pytest.raises(SystemExit) as end:
        monkeypatch.setattr(sys, "stdin", stdin)
        app([*EXECUTE, "--run", driver(), "--through-wave", "1"])
    assert end.value.code == status and len(logged()) == 1 - status


def test_a_failure_names_its_cause_and_only_what_is_left_is_repeated():
    outcome = execute("if task.get('workload') == '../db': sys.exit('no route to host')", parallel=1)
    assert outcome.status == "failed" and outcome.reason.endswith("exited with status 1: no route to host")
    assert [report.status for report in outcome.tasks] == ["done", "done", "failed", *["planned"] * 3]
    assert execute().status == "done"
    assert [(task["action"], task["retry"]) for task in logged()] == [
        *[("buy", False), ("start", False), ("start", True)],
        *[("stop", False), ("stop", False), ("release", False)],
    ]
    assert (
        logged()[2]["id"] == outcome.tasks[2].task.id
        and logged()[0].items() >= {"instance_type": "small", "zone": "a"}.items()
    )


def test_a_waves_actions_run_at_once_up_to_the_limit():
    execute(MEET, through_wave=1)
    assert "did not end within 0.3 s" in execute(MEET, parallel=1, timeout=0.3).reason
    assert execute(MEET, parallel=2, through_wave=2).status == "paused"


@pytest.mark.parametrize(("name", "cause"), [("old", "old"), (7, "should be text")])
def test_a_real_name_that_cannot_be_is_a_failure(name, cause):
    outcome = execute(f"print(json.dumps({{'name': {name!r}}}, indent=1))")
    assert outcome.status == "failed" and cause in outcome.reason and outcome.left == 6


def test_a_stale_plan_a_broken_one_and_a_second_executor_are_refused():
    plan = fleetplan.load_plan("plan.json")
    with open_journal("fleet.json", plan):
        assert "is at work on" in execute().reason
    assert "plan again" in fleetplan.execute("fleet.json", plan.replace(basis="x"), run=driver(), yes=True).reason
    assert fleetplan.execute("fleet.json", plan.replace(waves=plan.waves[::-1]), run=driver(), yes=True).violations
    assert not logged()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "say where to act"),
        (["--run", ""], "is empty"),
        (["--run", "./absent"], "is not found"),
        (["--run", "fleet.json"], "write ./fleet.json"),
        (["--run", "TOKEN=secret driver"], "no shell"),
        (["--run", "driver 'secret"], "cannot be split"),
        (["--run", sys.executable, "--abort"], "needs --context"),
        (["--run", sys.executable, "--through-wave", "5"], "waves 1 to 4"),
        (["--run", sys.executable, "--timeout", "nan"], "above 0"),
    ],
)
def test_bad_usage_names_its_cause(run, flags, cause):
    result = run(*EXECUTE, "--yes", *flags)
    assert result.exit_code == 2 and cause in result.stderr and "secret" not in result.output


def test_the_commands_arguments_are_never_shown_or_stored(run):
    result = run(*EXECUTE, "--yes", "-vv", "--run", driver("if task['wave'] == 2: sys.exit(3)") + " --token secret")
    assert result.exit_code == 1 and "secret" not in result.output + Path("fleet.state.json").read_text()


def test_ctrl_c_ends_the_command_and_keeps_what_was_done():
    words = [sys.executable, "-m", "fleetplan", *EXECUTE, "--yes", "--parallel", "1", "--run", driver(HANG)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        while not Path("pid").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert "same command carries on" in process.communicate(timeout=30)[1] and process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)
    assert execute().done_before == 1 and len(logged()) == 6
