"""Whatever a name holds, it stays text in all that `execute`, `cost`, `forecast` and `runbook` write."""

import csv
import io
import json
import shlex
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from fleetplan.views.tables.catalog import TABLES
from fleetplan_models.forecast import Forecast
from support.pages import Page

NAME = '=1+1 <script>x</script> $(touch ran); `touch ran` a|b "q" [bold]\x1b[2J\x9b2J\r\n# y\u202e'
ACTING = set("\x1b\x9b\r\u202e")
RECORD = "import sys; open('actions.jsonl', 'ab').write(sys.stdin.buffer.read())"
OLD = f"{NAME} old"
FLEET = {
    "instance_types": [{"name": NAME, "provider": NAME, "zones": [NAME], "price": 1, "allocatable": {"cpu": 2}}],
    "pools": [{"name": NAME, "autoscaler": NAME}],
    "commitments": [{"instance_type": NAME, "count": {"min": 0, "max": 1}, "price": 0.5}],
    "machines": [{"name": OLD, "pool": NAME, "zone": NAME, "price": 3, "allocatable": {"cpu": 2}}],
    "services": {NAME: {}},
    "workloads": [
        {
            "name": NAME,
            "kind": NAME,
            "service": NAME,
            "labels": {"team": NAME},
            "requests": {"cpu": 1},
            "running": [OLD],
            "replica_names": [NAME],
        }
    ],
    "policy": {"goals": ["cost"]},
}
FORECAST = {
    "fleet": "fleet.json",
    "title": NAME,
    "months": 1,
    "profiles": [{"name": NAME, "hours": 24}],
    "futures": [{"name": NAME}, {"name": "other"}],
}
markdown = MarkdownIt("commonmark").enable("table").render
SEARCH = ("--time-limit", 120, "--workers", 1)


@pytest.fixture(autouse=True)
def _planned(run):
    assert run("plan", FLEET, *SEARCH, "--out", "plan.json").exit_code == 0


def assert_inert(result):
    # The runner turns the line ends of its text into plain ones, so the bytes are read.
    written = (result.stdout_bytes + result.stderr_bytes).decode().replace("\r\n", "\n")
    assert result.exit_code == 0 and not ACTING & set(written) and "\n# y" not in written


def cells(text):
    rows = list(csv.reader(io.StringIO(text)))
    assert len({len(row) for row in rows}) == 1
    return [cell for row in rows for cell in row]


def test_in_execute_and_for_its_command(run):
    execute = ("execute", "fleet.json", "plan.json", "--run", shlex.join([sys.executable, "-c", RECORD]))
    for flags in (["--dry-run"], ["--dry-run", "--json"], ["--yes"]):
        result = run(*execute, *flags)
        assert_inert(result)
        assert "<script>" in result.output
    actions = [json.loads(line) for line in Path("actions.jsonl").read_bytes().splitlines()]
    assert [action["action"] for action in actions] == ["buy", "start", "stop", "release"]
    assert (actions[0]["pool"], actions[1]["workload"], actions[3]["machine"]) == (NAME, NAME, OLD)
    assert not Path("ran").exists()


def test_in_cost(run):
    for key in ("service", "workload", "zone", "pool", "label:team"):
        shown, table, answer = (run("cost", "fleet.json", "--by", key, *form) for form in ([], ["--csv"], ["--json"]))
        for result in (shown, table, answer):
            assert_inert(result)
        assert any(cell.startswith("'=1+1") for cell in cells(table.stdout))
        assert NAME in [row["name"] for row in answer.answer["rows"]]


def test_in_a_forecast_and_its_report(run):
    Path("year.json").write_text(json.dumps(FORECAST))
    shown = run("forecast", "year.json", *SEARCH, "--processes", 1, "--out", "answer.json")
    assert_inert(shown)
    assert "<script>" in shown.stdout
    assert json.loads(Path("answer.json").read_bytes())["futures"][0]["name"] == NAME
    for file, to_html in (("page.html", str), ("page.md", markdown)):
        assert_inert(run("report", "answer.json", "--out", file))
        written = Path(file).read_bytes().decode()
        page = Page(to_html(written))
        assert "<script>" in page.text and "script" not in dict(page.elements) and not ACTING & set(written)
    saved = Forecast.model_validate_json(Path("answer.json").read_bytes())
    every_cell = [cell for name in TABLES[Forecast] for cell in cells(saved.table(name).to_csv())]
    assert {cell[:2] for cell in every_cell if "1+1" in cell[:5]} == {"'="}


def test_in_a_runbook(run):
    result = run("runbook", "fleet.json", "plan.json")
    assert_inert(result)
    page = Page(markdown(result.stdout))
    tags = [tag for tag, _ in page.elements]
    assert "<script>" in page.text and "script" not in tags and tags.count("h1") == 1
