"""Run the cases in tests/cases through the command line, in process.

A case is a fleet file with two comments. `# run:` gives the command and its arguments, less the fleet. `# expect:`
gives JSON that the answer must contain, where these keys are special:

    exit            the exit status, 0 if absent
    says            words that the output must have
    KEY=            the whole of KEY, not a part
    conflict_rules  rules that the conflict must name
    conflict_omits  workloads that it must not name
    verdicts        by machine, exactly the rules that `explain` gives, each with its `retry`
    has_waves       whether the plan has any wave
"""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fleetplan.cli.app import app
from fleetplan.operations.load import load
from fleetplan.verifier import verify
from fleetplan_models.plan import Plan

CASES = sorted((Path(__file__).parent.parent / "cases").glob("*.toml"))


def _comment(path, label):
    lines = path.read_text(encoding="utf-8").splitlines()
    (text,) = (line.removeprefix(f"# {label}:") for line in lines if line.startswith(f"# {label}:"))
    return text


def _trimmed(answer, shape):
    """Cut an answer down to the keys that an expectation has, and let its numbers compare loosely."""
    if isinstance(answer, dict) and isinstance(shape, dict):
        return {key: _trimmed(answer[key], shape[key]) for key in shape if key in answer}
    return pytest.approx(answer, abs=1e-6) if isinstance(answer, float) else answer


def _observed(answer, key, wanted):
    causes = answer.get("conflict") or []
    match key:
        case "conflict_rules":
            return [rule for rule in wanted if any(cause["rule"] == rule for cause in causes)]
        case "conflict_omits":
            return [name for name in wanted if all(cause.get("workload") != name for cause in causes)]
        case "verdicts":
            return {name: {one["rule"]: one["retry"] for one in found} for name, found in answer["machines"].items()}
        case "has_waves":
            return bool(answer.get("waves"))
    return answer.get(key[:-1]) if key.endswith("=") else _trimmed(answer.get(key), wanted)


def shortfalls(path):
    """Return each way in which the answer to a case is not the expected one."""
    command, *arguments = shlex.split(_comment(path, "run"))
    expected = json.loads(_comment(path, "expect"))
    result = CliRunner().invoke(app, [command, str(path), *arguments, "--json"], catch_exceptions=False)
    said = result.stdout + result.stderr
    if result.exit_code != expected.pop("exit", 0):
        return [f"exit status {result.exit_code}: {said}"]
    found = [f"{word!r} is not in {said}" for word in expected.pop("says", []) if word not in said]
    answer = json.loads(result.stdout)
    for key, wanted in expected.items():
        if (observed := _observed(answer, key, wanted)) != wanted:
            found.append(f"{key} is {observed}, not {wanted}")
    if command == "plan" and result.exit_code == 0:
        found += [f"{one.rule}: {one.message}" for one in verify(load(path), Plan.model_validate(answer))]
    return found
