"""YAML as kubectl reads and prints it, which is neither version 1.1 nor 1.2."""

import json
import math
import re
from typing import Any

from ruamel.yaml.constructor import ConstructorError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from fleetplan.fleet.formats.yaml_documents import PlainConstructor, parse_documents, safe_yaml

_UNQUOTED = "!unquoted"
_MEANINGS = {True: ("y", "yes", "true", "on"), False: ("n", "no", "false", "off"), None: ("null", "~", "")}
_WORDS = {
    spelling: meaning
    for meaning, words in _MEANINGS.items()
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_PAST_INDENTATION = re.compile(r"\S.*|^[ \t]++\r?$", re.MULTILINE)
_OCTAL = re.compile(r"[-+]?0[0-7]{1,21}")
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,18}|0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,21}|0[bB][01]{1,64})")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def _unquoted(text: str) -> bool | int | float | str | None:
    if text in _WORDS:
        return _WORDS[text]
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _WHOLE.fullmatch(digits):
        return int(digits, 0)
    # A number that overflows is text, so kubectl prints a commit id such as 42e7310 with no quotes.
    if _DECIMAL.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


class _Resolver(VersionedResolver):
    """Leaves every unquoted value to `_unquoted`."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and implicit[0] and value != "<<":
            return Tag(suffix=_UNQUOTED)
        return super().resolve(kind, value, implicit)


class _Constructor(PlainConstructor):
    """Every key is text, and of two equal keys, as Helm charts often have, the later stands."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        self.flatten_mapping(node)
        return {self._key(key): self.construct_object(value, deep=deep) for key, value in node.value}

    def _key(self, node: Any) -> str:
        if not isinstance(node, ScalarNode):
            raise ConstructorError(problem="a key should be text; is this a template?", problem_mark=node.start_mark)
        key = self.construct_object(node)
        return key if isinstance(key, str) else json.dumps(key)


_Constructor.add_constructor(_UNQUOTED, lambda _, node: _unquoted(node.value))
_Constructor.add_constructor("tag:yaml.org,2002:merge", PlainConstructor.construct_yaml_str)


def parse_go_yaml(text: str, file: str) -> list[Any]:
    """Return the documents that are not empty, or raise InputError.

    Args:
        text: The YAML.
        file: Where it is from, for messages.
    """
    yaml = safe_yaml()
    yaml.Resolver, yaml.Constructor = _Resolver, _Constructor
    # kubectl takes a tab for a space anywhere but in the indentation, and the library does not.
    spaced = _PAST_INDENTATION.sub(lambda rest: rest[0].replace("\t", " "), text)
    return parse_documents(spaced, file, yaml)
