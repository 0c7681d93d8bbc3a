import json
import signal

import pytest
from typer.testing import CliRunner

from fleetplan.cli.app import app
from fleetplan.fleet.documents.write import write_fleet
from fleetplan_models.fleet import Fleet


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_interrupts():
    """A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would then wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder. With --json, the result has the parsed `answer`.

    A `Fleet` stands for fleet.toml with that content, a dict for fleet.json, and a second dict for plan.json.
    """
    monkeypatch.chdir(tmp_path)

    def word_for(argument, json_names):
        if isinstance(argument, Fleet):
            write_fleet(argument, "fleet.toml")
            return "fleet.toml"
        if isinstance(argument, dict):
            name = next(json_names)
            (tmp_path / name).write_text(json.dumps(argument))
            return name
        return str(argument)

    def invoke(*arguments):
        json_names = iter(["fleet.json", "plan.json"])
        words = [word_for(argument, json_names) for argument in arguments]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        result.answer = json.loads(result.stdout) if "--json" in words and result.stdout else None
        return result

    return invoke
