"""The base of yah's file models, and the reading of folders of them."""

import os
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, Field, PrivateAttr, StrictInt

from fleetplan.fleet.formats.read import read_toml
from fleetplan.fleet.formats.validation import validate
from fleetplan.importers.findings import Findings, inside
from fleetplan_models.base import Model
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Origin

Unsigned = Annotated[StrictInt, Field(ge=0, lt=2**32)]


class Table(Model):
    """A table in a yah file. Keys that placement does not read are kept unchecked, as attributes."""

    model_config = ConfigDict(extra="allow")

    def misspelt_keys(self) -> Iterator[tuple[str, str]]:
        """Yield each unread key that is nearly one that is read, with that one."""
        unset = type(self).model_fields.keys() - self.model_fields_set
        for key in self.model_extra or ():
            for meant in get_close_matches(key.lower(), unset, n=1, cutoff=0.82):
                yield key, meant


class Document(Table):
    """A table that remembers where it was written."""

    _origin: Origin = PrivateAttr(default=Origin(None, ""))

    def at(self, field: str = "") -> Origin:
        return inside(self._origin, field) if field else self._origin

    def report_misspelt_keys(self, findings: Findings) -> None:
        for key, meant in self.misspelt_keys():
            findings.lose(self.at(key), f"is not a key that yah reads; did you mean {meant!r}?")


D = TypeVar("D", bound=Document)


def parse(kind: type[D], data: Any, origin: Origin) -> D:
    document = validate(kind, data, origin.file, origin.field)
    document._origin = origin
    return document


def read_document(kind: type[D], path: Path) -> D:
    return parse(kind, read_toml(path), Origin(str(path), ""))


def entries(folder: Path) -> list[Path]:
    """List a folder in yah's order, bytewise by name. A missing folder is empty."""
    try:
        return sorted(folder.iterdir(), key=lambda path: os.fsencode(path.name))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError) as error:
        raise InputError(Diagnostic(file=str(folder), message=f"cannot be listed: {error}")) from error


def toml_files(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.suffix == ".toml" and not path.is_dir()]


def read_documents(kind: type[D], paths: Iterable[Path], findings: Findings) -> list[D]:
    documents = []
    for path in paths:
        with findings.collecting():
            documents.append(read_document(kind, path))
    return documents


def read_folders(kind: type[D], folders: Iterable[Path], key: str, findings: Findings) -> dict[str, D]:
    """Read folders in turn, by the field `key`. The first holder of a name wins."""
    found: dict[str, D] = {}
    for folder in folders:
        earlier = set(found)
        for document in read_documents(kind, toml_files(folder), findings):
            name = getattr(document, key)
            first = found.setdefault(name, document)
            if first is not document:
                report = findings.note if name in earlier else findings.lose
                report(document.at(key), f"{name!r} is already declared in {first.at().file}, so this file is left out")
    return found
