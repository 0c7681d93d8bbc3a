"""A file's text, and the values in it: JSON values one after another, or YAML documents."""

import json
import re
from pathlib import Path
from typing import Any

from fleetplan.fleet.formats.read import file_error, parse_json, read_bytes
from fleetplan_models.errors import InputError

# `kubectl cluster-info dump` puts each container's log among its lists. A log's last line need not end.
_LOG_START = "==== START logs for "
_LOGS = re.compile(rf"^{_LOG_START}([^\n]*?) ====\r?$.*?(?:==== END logs for \1 ====|\Z)", re.MULTILINE | re.DOTALL)
_LAST_WORDS = re.compile(r"^Cluster info dumped to .*", re.MULTILINE)
_NOT_SPACE = re.compile(r"\S")
_ARCHIVES = (".gz", ".tgz", ".tar", ".zip")


class _Stream(json.JSONDecoder):
    """Decodes a text into the list of the values in it."""

    def decode(self, s: str, _w: Any = None) -> list[Any]:
        values, end = [], 0
        while start := _NOT_SPACE.search(s, end):
            value, end = self.raw_decode(s, start.start())
            values.append(value)
        return values


def read_dump(path: Path) -> str:
    """Return a file's text, in whichever encoding of Unicode a shell saved it."""
    if path.suffix.lower() in _ARCHIVES:
        raise file_error(path, "is an archive; unpack it, and import the folder")
    data = read_bytes(path)
    # Logs and annotations hold any bytes. All that is read here is ASCII.
    return data.decode(json.detect_encoding(data), errors="replace")


def has_logs(text: str) -> bool:
    """Whether a text is the output of `kubectl cluster-info dump`."""
    return f"\n{_LOG_START}" in text


def parse_values(text: str, path: Path) -> list[Any]:
    """Return the values in a text, or raise InputError.

    Args:
        text: What a file holds.
        path: The file. Unless it is named `.json`, what is not JSON is read as YAML.
    """
    if has_logs(text):
        # Their lines are kept, so that a mistake is told on the right line.
        text = _LOGS.sub(lambda log: "\n" * log[0].count("\n"), text)
    text = _LAST_WORDS.sub("", text)
    first = _NOT_SPACE.search(text)
    if first is None:
        return []
    named_json = path.suffix.lower() == ".json"
    if named_json or first[0] in "{[":
        try:
            values: list[Any] = parse_json(text, path, _Stream)
            return values
        except InputError:
            if named_json:
                raise
    # Imported late: the library is slow to load.
    from fleetplan.importers.kubernetes.reading.go_yaml import parse_go_yaml

    return parse_go_yaml(text, str(path))
