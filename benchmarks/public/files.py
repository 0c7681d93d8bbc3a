"""The public files, found by name anywhere under one folder."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from fleetplan_models.errors import InputError


class MissingFile(InputError):
    """A data set has not been fetched."""


class Downloads:
    """A folder of files or of whole clones, so that no layout is prescribed."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        self._folder = folder
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(folder.rglob("*.*")):
            self._by_name[path.name].append(path)

    def with_suffix(self, suffix: str) -> list[Path]:
        """Return every file whose name ends so."""
        return [path for name, paths in self._by_name.items() if name.endswith(suffix) for path in paths]

    def text(self, name: str) -> str:
        """Return a file's text. Several files may have the name only if they are equal."""
        paths = self._by_name.get(name)
        if not paths:
            raise MissingFile(f"{self._folder} has no {name}; docs/benchmarks.md says where to fetch it")
        texts = {path.read_text(encoding="utf-8") for path in paths}
        if len(texts) > 1:
            raise InputError(f"files named {name} differ, so keep only one: {', '.join(map(str, paths))}")
        return texts.pop()

    def json(self, name: str) -> Any:
        """Return a JSON file's value."""
        return json.loads(self.text(name))

    def table(self, name: str, separator: str = ",") -> list[dict[str, str]]:
        """Return the rows of a table with a header."""
        return list(csv.DictReader(self.text(name).splitlines(), delimiter=separator))
