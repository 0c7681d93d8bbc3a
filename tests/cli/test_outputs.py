"""No command writes over what it reads, or over a state."""

from pathlib import Path

import pytest

from fleetplan_models.goals import parse_ranks

FLEET = 'catalogs = ["prices.csv"]\nworkloads = [{ name = "web", requests = { cpu = 1 } }]'
FILES = {
    "f.toml": FLEET,
    "prices.csv": "type,vcpu,memory_gib,price\nsmall,2,4,0.1",
    "p.json": '{"placement": {}, "waves": []}',
    "f.state.json": '{"serial": 1, "workloads": {}}',
    "study.toml": 'fleet = "f.toml"\n[[scenarios]]\nname = "same"',
    "machines.json": '{"kind": "Node", "apiVersion": "v1", "metadata": {"name": "n"}}',
    "site/a.toml": 'machines = [{ name = "m" }]',
}


@pytest.mark.parametrize(
    "command",
    [
        "plan f.toml --out f.toml",
        "plan f.toml --out link.json",
        "plan f.toml --out prices.csv",
        "plan f.toml --out f.state.json --no-state",
        "plan f.toml --out other.state.json",
        "plan f.toml --out twice --runbook twice",
        "plan site --out site/plan.json",
        "frontier site --out site",
        "runbook f.toml p.json --out p.json",
        "report f.toml p.json --out link.html",
        "whatif study.toml --out study.toml",
        "whatif study.toml --out prices.csv",
        "import kubernetes machines.json --out machines.json",
    ],
)
def test_an_output_that_is_an_input_is_refused(run, command):
    Path("site").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    for link in ("link.json", "link.html"):
        Path(link).symlink_to("f.toml")
    result = run(*command.split())
    assert result.exit_code == 2 and "cannot be written" in result.stderr
    assert {name: Path(name).read_text() for name in FILES} == FILES


def test_ranks_on_the_command_line(run):
    assert parse_ranks("730*Cost + moves*5, preferences") == ({"cost": 730, "moves": 5}, "preferences")
    result = run("plan", {}, "--goals", "2*cots,0*moves,cost+cost")
    assert result.exit_code == 2
    assert all(text in result.stderr for text in ("did you mean 'cost'", "above 0", "twice"))
