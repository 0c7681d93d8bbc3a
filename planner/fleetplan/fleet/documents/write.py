"""Write a fleet as a file that people can read and that reads back the same."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleetplan.fleet.formats.read import FilePath, file_error
from fleetplan.fleet.formats.write import write_atomically
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import FORMAT

_WIDTH = 120
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
# Written as plain keys, which TOML wants before any table.
_HEAD = ("format", "currency", "catalogs")
# What identifies an entry comes first.
_LEADING = ("name", "count", "instance_type", "service", "replicas", "requests")


def _key(text: str) -> str:
    return text if _BARE_KEY.fullmatch(text) else _inline(text)


def _inline(value: Any) -> str:
    # tomli-w lays nested tables out as sections of their own, which triples the length of a fleet.
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {_inline(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    # A JSON scalar is a TOML scalar, once DEL is escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _wrapped(items: list[Any]) -> Iterator[str]:
    line = " "
    for text in map(_inline, items):
        if line.strip() and len(line) + len(text) + 2 > _WIDTH:
            yield line
            line = " "
        line += f" {text},"
    yield line


def _lines(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        name = prefix + _key(key)
        line = f"{name} = {_inline(value)}"
        if len(line) <= _WIDTH or not value or not isinstance(value, dict | list):
            yield line
        elif isinstance(value, dict):
            yield from _lines(value, f"{name}.")
        else:
            yield from (f"{name} = [", *_wrapped(value), "]")


def _toml(document: dict[str, Any]) -> str:
    blocks = [list(_lines({key: value for key, value in document.items() if key in _HEAD}))]
    for section, value in document.items():
        if section == "services":
            blocks += [[f"[services.{_key(name)}]", *_lines(service)] for name, service in value.items()]
        elif isinstance(value, dict):
            blocks.append([f"[{section}]", *_lines(value)])
        elif section not in _HEAD:
            blocks += [[f"[[{section}]]", *_lines(entry)] for entry in value]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _document(fleet: Fleet) -> dict[str, Any]:
    if fleet.rules:
        raise InputError("a fleet with rules written in Python cannot be saved: the file would leave them out")
    dumped = fleet.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    document: dict[str, Any] = {"format": FORMAT} | {section: value for section, value in dumped.items() if value}
    for section in ("machines", "instance_types", "workloads"):
        if section in document:
            document[section] = [{key: e[key] for key in _LEADING if key in e} | e for e in document[section]]
    if "catalogs" in document:
        document["catalogs"] = [entry if len(entry) > 1 else entry["path"] for entry in document["catalogs"]]
    return document


def fleet_text(fleet: Fleet, suffix: str = ".toml") -> str:
    """Return what was set in a fleet, as TOML or, for the suffix `.json`, as JSON."""
    document = _document(fleet)
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n" if suffix.lower() == ".json" else _toml(document)


def write_fleet(fleet: Fleet, path: FilePath) -> None:
    """Write a fleet file, with the paths of its catalogs made relative to that file."""
    target = Path(path)
    if target.suffix.lower() not in (".toml", ".json"):
        raise file_error(path, "a fleet file's name ends in .toml or .json")
    folder = os.path.realpath(target.parent)
    catalogs = [
        entry.replace(path=Path(os.path.relpath(os.path.realpath(entry.path), folder)).as_posix())
        for entry in fleet.catalogs
    ]
    write_atomically(target, fleet_text(fleet.replace(catalogs=catalogs) if catalogs else fleet, target.suffix))
