import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fleetplan.cli.app import app
from fleetplan.operations.load import load
from fleetplan.operations.whatif import lanes
from fleetplan.operations.whatif.lanes import LocalLane

SCENARIOS = Path(__file__).parents[3] / "scenarios"


@pytest.fixture(scope="session")
def saas():
    return load(SCENARIOS / "saas.toml")


@pytest.fixture
def in_process(monkeypatch):
    """Spare a test the start of child processes."""
    monkeypatch.setattr(lanes, "child_lanes", lambda _: [LocalLane()])


@pytest.fixture
def study(tmp_path):
    """Write a scenario file on a copy of saas.toml."""
    shutil.copy(SCENARIOS / "saas.toml", tmp_path)

    def write(*scenarios, **rest):
        path = tmp_path / "study.json"
        path.write_text(json.dumps({"fleet": "saas.toml", "scenarios": scenarios, **rest}))
        return path

    return write


@pytest.fixture
def run():
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
