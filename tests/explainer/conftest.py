import json

import pytest
from typer.testing import CliRunner

from fleetplan.cli.app import app
from fleetplan.fleet.documents.write import write_fleet


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command on a fleet, in an empty folder. With --json, the result has an `answer`."""
    monkeypatch.chdir(tmp_path)

    def invoke(command, fleet, *args):
        write_fleet(fleet, "fleet.toml")
        result = CliRunner().invoke(app, [command, "fleet.toml", *args], catch_exceptions=False)
        result.answer = json.loads(result.stdout) if "--json" in args else None
        return result

    return invoke
