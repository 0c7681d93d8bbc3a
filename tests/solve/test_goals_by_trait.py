"""A new goal needs no change to an engine, because no engine knows a goal by name."""

import ast
from pathlib import Path

import pytest

import fleetplan.solve
from fleetplan.problem.goals.registry import GOALS

SOLVE = Path(fleetplan.solve.__file__).parent
GOAL_MODULES = {type(goal).__module__ for goal in GOALS.values()} | {"fleetplan.problem.goals.registry"}
# `replicas` is a rule too, and these take a rule's name.
TAKE_A_RULE = {"Source.of", "Source", "Reason"}


def goals_named(source):
    nodes = list(ast.walk(ast.parse(source)))
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.args]
    rules = {call.args[0] for call in calls if ast.unparse(call.func) in TAKE_A_RULE}
    rules |= {node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "rule"}
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in rules]
    imports = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return [text for text in texts if text in GOALS] + [module for module in imports if module in GOAL_MODULES]


def test_no_engine_names_or_imports_a_goal():
    named = {str(path.relative_to(SOLVE)): goals_named(path.read_text()) for path in SOLVE.rglob("*.py")}
    assert "cpsat/model.py" in named
    assert {path: names for path, names in named.items() if names} == {}


@pytest.mark.parametrize("source", ['if goal == "cost": pass', "from fleetplan.problem.goals.moves import Moves"])
def test_a_named_goal_would_be_found(source):
    assert goals_named(source)
