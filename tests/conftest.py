import json

import pytest
from typer.testing import CliRunner

from fleetplan.cli.app import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder. A dict stands for a file with that content."""
    monkeypatch.chdir(tmp_path)

    def invoke(*args):
        words, names = [], iter(["fleet.json", "plan.json"])
        for arg in args:
            words.append(next(names) if isinstance(arg, dict) else str(arg))
            if isinstance(arg, dict):
                (tmp_path / words[-1]).write_text(json.dumps(arg))
        return CliRunner().invoke(app, words, catch_exceptions=False)

    return invoke
