"""Run the examples of the README and of every page under docs/, and follow their links.

A page's blocks run in order, in a scratch folder that holds a copy of scenarios/. A `python` block runs as it is. A
`console` block must exit and print as it shows (support/console.py). A block that starts `# NAME.toml` is saved there.
"""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from support.console import faults_of, matches

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "scenarios", tmp_path / "scenarios")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "__main__"}
    faults = []
    for _, language, indented in BLOCK.findall(page.read_text(encoding="utf-8")):
        block = textwrap.dedent(indented)
        if named := re.match(r"# ([\w./-]+\.(?:toml|py|yaml|csv))\n", block):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(block, encoding="utf-8")
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "console":
            faults += faults_of(block)
    assert not faults, "\n".join(faults)


VALID = "Valid: 1 machine, 1 workload, 0 replicas running."


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        (f"$ fleetplan validate fleet.json\n{VALID}\n", None),
        ("$ fleetplan validate fleet.json\nValid: 2 machines.\n", "prints something else"),
        ("$ fleetplan validate fleet.json  # exits 1\n", "exits 0, not 1"),
        ("$ fleetplan admit fleet.json web\n", "exits 1, not 0"),
        ("$ fleetplan admit fleet.json web  # too large, so it exits 1\n", None),
    ],
)
def test_an_example_that_has_drifted_is_caught(run, block, fault):
    machine, workload = {"name": "a", "allocatable": {"cpu": 1}}, {"name": "web", "requests": {"cpu": 2}}
    run("validate", {"machines": [machine], "workloads": [workload]})
    faults = faults_of(block)
    assert [fault in each for each in faults] == ([True] if fault else [])


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("a b c", True),
        ("a ...", True),
        ("... c", True),
        ("a ... c", True),
        ("a b", False),
        ("... b", False),
        ("c ... a", False),
    ],
)
def test_only_an_elision_stands_for_lines(shown, expected):
    assert matches(shown.split(), "a\nb\nc\n") is expected


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
