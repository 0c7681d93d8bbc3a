"""Faults that only a real process meets."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

FLEET = {"machines": [{"name": "a", "allocatable": {"cpu": 2}}], "workloads": [{"name": "web"}]}


@pytest.fixture
def launch(tmp_path):
    """Run `main` in a new process, after some lines that set the scene."""
    (tmp_path / "fleet.json").write_text(json.dumps(FLEET))

    def launch(scene, *args, stdout=subprocess.PIPE):
        script = f"{scene}\nfrom fleetplan.cli import main\nmain()"
        command = [sys.executable, "-c", script, *args]
        return subprocess.run(command, cwd=tmp_path, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=300)

    return launch


def test_a_bug_does_not_exit_as_a_no(launch):
    ended = launch("import fleetplan.operations.load as m; m.read_fleet = lambda *_: 1 / 0", "validate", "fleet.json")
    assert ended.returncode == 70
    assert "ZeroDivisionError" in ended.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_is_an_error(launch):
    with Path("/dev/full").open("w") as full:
        ended = launch("", "validate", "fleet.json", "--json", stdout=full)
    assert (ended.returncode, ended.stderr) == (2, "error: No space left on device\n")


def test_closed_streams_leave_the_status(launch):
    assert launch("import sys; sys.stdout = sys.stderr = None", "admit", "fleet.json", "web").returncode == 0


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_solver_that_never_returns_still_leaves_a_saved_plan(launch, tmp_path, interrupted):
    scene = f"""
import os, signal, sys, threading
from fleetplan.solve.portfolio.strategy import Strategy
from fleetplan.solve.portfolio import supervisor
supervisor._HUNG_SECONDS = 0.3
signal.signal(signal.SIGINT, signal.default_int_handler)
def stuck(*args, run=Strategy.run):
    run(*args)
    print("stuck", file=sys.stderr)
    if {interrupted}:
        os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()
Strategy.run = stuck
"""
    ended = launch(scene, "plan", "fleet.json", "--time-limit", "200", "--out", "plan.json")
    assert (ended.returncode, ended.stderr.split("\n")[0]) == (0, "stuck")
    assert "going on without it" in ended.stderr
    assert json.loads((tmp_path / "plan.json").read_text())["placement"] == {"web": ["a"]}
