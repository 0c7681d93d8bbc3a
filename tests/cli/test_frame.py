"""What every command shares: JSON for every ending, exit statuses, and faults without a traceback."""

import errno
import json
import os
import pkgutil
import subprocess
import sys
from importlib.metadata import version

import pytest
import typer

from fleetplan.cli import commands
from fleetplan.cli.app import app
from fleetplan_models.extras import MissingExtraError, require_extra

FLEET = {"machines": [{"name": "a", "allocatable": {"cpu": 2}}], "workloads": [{"name": "web"}]}
COMMANDS = typer.main.get_command(app).list_commands(None)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_answers_misuse_with_one_json_value(run, name):
    result = run(name, "--no-such-flag", "--json")
    assert result.exit_code == 2
    assert "--no-such-flag" in json.loads(result.stdout)["errors"][0]["message"]
    assert "--json" in run(name, "--help").stdout


def test_no_arguments_show_the_commands(run):
    result = run()
    assert result.exit_code == 0
    assert all(f"  {name} " in result.stdout for name in COMMANDS)


def test_a_mistyped_command_names_the_nearest(run):
    result = run("valdate")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "'validate'" in result.stderr


def test_version(run):
    assert run("--version").stdout == f"fleetplan {version('fleetplan')}\n"


def test_bad_input_lists_every_error_with_file_and_field(run):
    result = run("resolve", {"machines": [{"name": "a", "zon": "x", "price": -1}]}, "web", "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["warnings"]) == (2, [])
    assert [error["file"] for error in answer["errors"]] == ["fleet.json"] * 2
    assert {error["field"].rpartition(".")[2] for error in answer["errors"]} == {"zon", "price"}


def test_warnings_stay_off_standard_output_and_are_cut_short(run):
    machines = [{"name": f"m{n}"} for n in range(9)]
    result = run(
        "resolve", {"machines": machines, "workloads": [{"name": "web", "requests": {"cpu": 1}}]}, "web", "--json"
    )
    assert len(json.loads(result.stdout)["machines"]) == 9
    assert 1 <= result.stderr.count("warning: ") <= 5


@pytest.mark.parametrize(
    ("flag", "value", "says"),
    [
        ("--time-limit", "0", "above 0"),
        ("--time-limit", "nan", "above 0"),
        ("--time-limit", "inf", "above 0"),
        ("--max-moves", "-1", "--max-moves"),
        ("--workers", "0", "--workers"),
        ("--goals", "cost,mvoes", "did you mean 'moves'"),
        ("--out", "absent/plan.json", "folder does not exist"),
        ("--out", ".", "is a folder"),
        ("--runbook", "absent/runbook.md", "folder does not exist"),
    ],
)
def test_a_bad_flag_is_refused_before_the_fleet_is_read(run, flag, value, says):
    result = run("plan", "absent.toml", flag, value)
    assert result.exit_code == 2
    assert says in result.stderr


@pytest.mark.parametrize(
    ("fault", "status", "says"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (OSError(errno.ENOSPC, "No space left on device"), 2, "No space left"),
        (MissingExtraError("install the extra"), 2, "install the extra"),
    ],
)
def test_a_fault_ends_with_a_message_and_a_status(run, monkeypatch, fault, status, says):
    def fail(*args, **options):
        raise fault

    monkeypatch.setattr("fleetplan.operations.load.read_fleet", fail)
    result = run("validate", FLEET, "--json")
    assert result.exit_code == status
    assert says in json.loads(result.stdout)["errors"][0]["message"]


def test_a_missing_extra_names_its_install_command():
    assert require_extra("json", "notebook") is json
    with pytest.raises(MissingExtraError, match=r"needs absent_package.*pip install '\.\[notebook\]'"):
        require_extra("absent_package.part", "notebook")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([sys.executable, "-m", "fleetplan", "schema"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


def test_help_and_admit_load_no_solver_and_no_extra(tmp_path):
    (tmp_path / "fleet.json").write_text(json.dumps(FLEET))
    script = """
import sys
from fleetplan.cli.app import app
for args in (["--help"], ["admit", "fleet.json", "web"]):
    assert app(args, standalone_mode=False) == 0
sys.exit(" ".join({"ortools", "pandas", "matplotlib"} & sys.modules.keys()) or 0)
"""
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "Admitted" in ended.stdout


def test_the_shell_completes_commands_and_flags(run, monkeypatch):
    monkeypatch.setenv("_FLEETPLAN_COMPLETE", "complete_bash")
    for words, completed in (("fleetplan vali", "validate"), ("fleetplan plan --time", "--time-limit")):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert run().stdout.split() == [completed]


def test_help_lists_every_command_under_a_job(run):
    lines = run("--help").stdout.partition("Describe a fleet:")[2].splitlines()
    listed = [line.split()[0] for line in lines if line.startswith("  ") and not line.startswith("   ")]
    assert sorted(listed) == sorted(module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__))
