"""YAML in safe mode, measured before it is built so that aliases cannot blow it up."""

import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from fleetplan.fleet.formats.habits import yaml_habit
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.limits import MAX_ALIASED_VALUES, MAX_NESTING


class PlainConstructor(SafeConstructor):
    """Leaves dates, and a bare `=`, as the text that was typed."""


for _tag in ("timestamp", "value"):
    PlainConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def _measure(node: Node, seen: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Return a node's number of values and its depth, with aliases written out. A cycle ends in RecursionError."""
    if id(node) not in seen:
        if isinstance(node, ScalarNode):
            seen[id(node)] = (1, 0)
        else:
            children = [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
            sizes = [_measure(child, seen) for child in children]
            depth = 1 + max((depth for _, depth in sizes), default=0)
            if depth > MAX_NESTING:
                raise RecursionError
            seen[id(node)] = (1 + sum(values for values, _ in sizes), depth)
    return seen[id(node)]


def safe_yaml() -> YAML:
    """Return a loader of plain data."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = PlainConstructor
    return yaml


def _documents(text: str, yaml: YAML) -> list[Any]:
    documents, aliased = [], 0
    for node in yaml.compose_all(text):
        seen: dict[int, tuple[int, int]] = {}
        aliased += _measure(node, seen)[0] - len(seen)
        if aliased > MAX_ALIASED_VALUES:
            raise InputError(f"its aliases expand past the limit of {MAX_ALIASED_VALUES:,} values")
        documents.append(yaml.constructor.construct_document(node))
    return [document for document in documents if document is not None]


def parse_documents(text: str, file: str, yaml: YAML | None = None) -> list[Any]:
    """Return the documents that are not empty. `yaml` is a loader of another dialect."""
    field = None
    try:
        with warnings.catch_warnings(action="ignore"):
            return _documents(text, yaml or safe_yaml())
    except RecursionError:
        message = f"is nested past the limit of {MAX_NESTING} levels"
    except InputError as error:
        message = str(error)
    except MarkedYAMLError as error:
        message = f"is not valid YAML: {str(error.problem or error.context)[:200]}"
        if mark := error.problem_mark or error.context_mark:
            field = f"line {mark.line + 1}, column {mark.column + 1}"
            message += yaml_habit(text, mark.index)
    # The library lets built-in errors through for tagged values such as `!!int x`, and for unknown versions.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, OverflowError) as error:
        message = "is not valid YAML: " + str(error).partition("\n")[0]
    raise InputError(Diagnostic(file=file, field=field, message=message))
