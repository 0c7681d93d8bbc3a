"""Run a `console` block of the docs, and hold each command to the status and the output that the block shows.

A command that exits with anything but 0 says so in its comment: `# exits 1`. The lines under a command are what it
prints, on either stream, with a line of `...` for any that are left out. With none, its output is not checked.
"""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

from fleetplan.cli.app import app

ELISION = "..."


class Example(NamedTuple):
    command: str
    status: int
    shown: list[str]


def examples(block):
    before, *found = re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)
    assert not before, f"output with no command: {before}"
    for text in found:
        command, *shown = text.rstrip().splitlines()
        stated = re.search(r"\s#.*\bexits (\d+)", command)
        yield Example(command, int(stated[1]) if stated else 0, shown)


def matches(shown, printed):
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == ELISION else re.escape(line) + r"\n" for line in shown)
    return re.fullmatch(pattern, printed) is not None


def fault_of(example):
    """Run one example, and return how it differs from the docs, or None."""
    program, *words = shlex.split(example.command, comments=True)
    assert program == "fleetplan" and "|" not in words, f"cannot be run, so put it in an `sh` block: {example.command}"
    saved_as = None
    if words[-2:-1] == [">"]:
        *words, _, saved_as = words
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    if saved_as:
        Path(saved_as).write_text(result.stdout, encoding="utf-8")
    if result.exit_code != example.status:
        return f"$ {example.command}\nexits {result.exit_code}, not {example.status}:\n{result.output}"
    printed = result.stderr if saved_as else result.output
    if example.shown and not matches(example.shown, printed):
        return f"$ {example.command}\nprints something else:\n{printed}"
    return None


def faults_of(block):
    return [fault for example in examples(block) if (fault := fault_of(example))]
