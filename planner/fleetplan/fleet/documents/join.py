"""The files of a fleet joined into one document, with where each part was written."""

import os
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fleetplan.fleet.formats.outputs import refuse_outputs_in
from fleetplan.fleet.formats.read import FilePath, file_error, files_in, read_json, read_text, read_toml
from fleetplan.fleet.validate.survey import Gaps, entry_keys
from fleetplan_models.errors import Diagnostic, InputError, Speller, did_you_mean
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.forecast_file import FORECAST_KEYS
from fleetplan_models.limits import FORMAT, MAX_EDITS, MAX_FLOWS, MAX_MACHINES, MAX_NAME_LENGTH, MAX_POOLS
from fleetplan_models.policy import Policy
from fleetplan_models.words import listed

NAMED_LISTS = ("machines", "instance_types", "workloads")
LISTS = (*NAMED_LISTS, "catalogs", "commitments", "disruption_budgets", "pools", "sets", "traffic", "edits", "imports")
TABLES = ("defaults", "services", "taints", "policy")
_MOST_ENTRIES = {"machines": MAX_MACHINES, "pools": MAX_POOLS, "traffic": MAX_FLOWS, "edits": MAX_EDITS}
_READERS = {".toml": read_toml, ".json": read_json}
# Nobody takes these for part of a fleet.
_PROSE = (".md", ".html", ".png", ".svg")
_SKIPPED_NAMED = 20
_OTHER_KINDS: dict[str, Set[str]] = {
    "a saved forecast": {"first_shortfall"},
    "a plan": {"placement", "waves", "status"},
    "a forecast file (see `fleetplan forecast`)": FORECAST_KEYS,
    "a scenario file": {"scenario", "scenarios", "fleet", "matrix", "base"},
    "a Kubernetes file (see `fleetplan import kubernetes`)": {"apiVersion"},
}


@dataclass
class Joined:
    """The document that a fleet's files make together, and the mistakes found so far."""

    document: dict[str, Any] = field(default_factory=dict)
    origins: dict[tuple[str, str], Origin] = field(default_factory=dict)
    # For each list: its entries' keys in `origins`.
    keys: dict[str, list[str]] = field(default_factory=dict)
    errors: list[Diagnostic] = field(default_factory=list)
    gaps: Gaps = field(default_factory=Gaps)
    notices: list[Diagnostic] = field(default_factory=list)


def fleet_files(path: Path) -> list[Path]:
    """Return the files that make up a fleet, in the order in which they are joined."""
    return [file for file in files_in(path, _READERS) if file == path or not file.name.endswith(".state.json")]


def _read(file: Path) -> dict[str, Any]:
    reader = _READERS.get(file.suffix.lower())
    if reader is None and not os.path.lexists(file):
        raise file_error(file, "cannot be read: No such file or directory")
    if reader is None:
        raise file_error(file, "is not a .toml or .json file, or a folder; for other formats see `fleetplan import`")
    if file.name.endswith(".state.json"):
        raise file_error(file, "is a state file, not a fleet; name the fleet that it lies beside")
    document = reader(file)
    if not isinstance(document, dict):
        raise file_error(file, "should be one object, with keys such as machines and workloads")
    # Editors use this key to find the JSON Schema.
    document.pop("$schema", None)
    return document


def _other_kind(document: dict[str, Any]) -> str | None:
    if document.keys() & set(NAMED_LISTS):
        return None
    return next((kind for kind, marks in _OTHER_KINDS.items() if marks & document.keys()), None)


def refuse_newer_format(document: dict[str, Any], file: FilePath) -> None:
    """Refuse a newer file whole: its other keys are not ours to judge."""
    number = document.get("format")
    if type(number) is int and FORMAT < number < 2**63:
        message = f"format {number} is newer than this fleetplan, which reads format {FORMAT}; upgrade it"
        raise file_error(file, message, "format")


def _add_table(joined: Joined, file: str, section: str, table: dict[str, Any]) -> None:
    merged = joined.document.setdefault(section, {})
    for key, value in table.items():
        if key in merged:
            message = f"is also given in {joined.origins[section, key].file}; keep one"
            joined.errors.append(Diagnostic(file=file, field=f"{section}.{key}", message=message))
        else:
            merged[key] = value
            joined.origins[section, key] = Origin(file, f"{section}.{key}")


def _add_currency(joined: Joined, file: str, currency: str) -> None:
    if (first := joined.document.setdefault("currency", currency)).upper() != currency.upper():
        message = f"is {currency}, but {joined.origins['currency', ''].file} has {first}; a fleet has one currency"
        joined.errors.append(Diagnostic(file=file, field="currency", message=message))


def _add_list(joined: Joined, file: str, section: str, entries: list[Any]) -> None:
    """Refuse a list past its limit here, since to check each of its entries first would take long."""
    merged = joined.document.setdefault(section, [])
    merged.extend(entries)
    if section in _MOST_ENTRIES and len(merged) > _MOST_ENTRIES[section]:
        raise file_error(file, f"is longer than the limit of {_MOST_ENTRIES[section]:,} entries", section)


def _add_section(joined: Joined, places: dict[str, list[Origin]], file: str, section: str, value: Any) -> None:
    if section in LISTS and isinstance(value, list):
        _add_list(joined, file, section, value)
        places.setdefault(section, []).extend(Origin(file, f"{section}[{n}]") for n in range(len(value)))
    elif section in TABLES and isinstance(value, dict):
        _add_table(joined, file, section, value)
    elif section == "currency" and isinstance(value, str):
        _add_currency(joined, file, value)
    elif section != "format" or type(value) is not int or value != FORMAT:
        joined.errors.append(Diagnostic(file=file, field=section, message=_misfit(section)))
        if meant := Speller(Fleet.model_fields).nearest(section):
            joined.gaps.add(meant)
    joined.origins.setdefault((section, ""), Origin(file, section))


def _misfit(section: str) -> str:
    if section == "format":
        return f"should be the whole number {FORMAT}"
    if section == "currency":
        return 'should be text, as in currency = "USD"'
    if section == "catalogs":
        return 'should be a list, as in catalogs = ["prices.csv"]'
    if section in LISTS:
        return f"should be a list of tables; in TOML each starts with [[{section}]], in double brackets"
    if section in TABLES:
        return f"should be a table; in TOML it starts with [{section}], in single brackets"
    if section in Policy.model_fields:
        return "unknown key here; it belongs in the table `policy`"
    hint = did_you_mean(section, Fleet.model_fields)
    return f"unknown key{hint or '; the keys here are ' + ', '.join(Fleet.model_fields)}"


def entry_name(entry: Any) -> str:
    """Return the name that an entry was meant to have, or nothing if that is not plain."""
    if not isinstance(entry, dict):
        return ""
    name = entry.get("name")
    if name is None:
        name = next((value for key, value in entry.items() if sorted(key.lower()) == sorted("name")), None)
    if type(name) is int and name.bit_length() < 64:
        return str(name)
    return name if isinstance(name, str) and len(name) <= MAX_NAME_LENGTH else ""


def _locate_entries(joined: Joined, section: str, places: list[Origin]) -> None:
    """Key each entry by its name, or by its position where it has none."""
    if section in NAMED_LISTS:
        names = [entry_name(entry) for entry in joined.document[section]]
        keys = list(entry_keys(name or f"{section}[{n}]" for n, name in enumerate(names)))
        places = [
            Origin(place.file, f"{section}.{name}") if key == name else place
            for key, name, place in zip(keys, names, places, strict=True)
        ]
    else:
        keys = [str(position) for position in range(len(places))]
    joined.keys[section] = keys
    joined.origins.update(((section, key), place) for key, place in zip(keys, places, strict=True))


def _skipped(folder: Path, catalogs: Sequence[Any]) -> list[Diagnostic]:
    """Name what a fleet's folder holds that is no part of it: a workload left out in silence would be stopped."""
    if not folder.is_dir():
        return []
    paths = [entry.get("path") if isinstance(entry, dict) else entry for entry in catalogs]
    price_lists = {part for path in paths if isinstance(path, str) for part in Path(path).parts}
    names = [
        entry.name + ("/" if entry.is_dir() else "")
        for entry in sorted(folder.iterdir())
        if not entry.name.startswith(".") and entry.name not in price_lists and _is_skipped(entry)
    ]
    if not names:
        return []
    message = f"skips {listed(names, _SKIPPED_NAMED)}: only the .toml and .json files directly in it are read"
    return [Diagnostic(file=str(folder), message=message)]


def _is_skipped(entry: Path) -> bool:
    return entry.is_dir() or entry.suffix.lower() not in (*_READERS, *_PROSE)


def join_files(path: Path) -> Joined:
    joined = Joined(origins={("", ""): Origin(str(path), "")})
    places: dict[str, list[Origin]] = {}
    refuse_outputs_in(path, tuple(_READERS))
    for file in fleet_files(path):
        try:
            document = _read(file)
            refuse_newer_format(document, file)
            # A failed export leaves one, and a fleet that has silently lost its workloads would release their machines.
            if not document and not read_text(file).strip():
                raise file_error(file, "is empty; if that is meant, put a comment in it")
        except InputError as error:
            joined.errors += error.errors
            joined.gaps.add()
            continue
        if kind := _other_kind(document):
            advice = "" if file == path else "; move it out of this folder, where every file is part of the fleet"
            joined.errors.append(Diagnostic(file=str(file), message=f"is {kind}, not a fleet{advice}"))
            continue
        for section, value in document.items():
            _add_section(joined, places, str(file), section, value)
    for section, found in places.items():
        _locate_entries(joined, section, found)
    joined.notices += _skipped(path, joined.document.get("catalogs", ()))
    return joined
