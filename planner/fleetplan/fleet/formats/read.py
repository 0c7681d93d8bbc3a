"""Files as plain data, within the stated limits. Whatever is wrong with one is an InputError."""

import io
import json
import re
from collections import Counter
from collections.abc import Collection
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import tomli

from fleetplan.fleet.formats.habits import json_habit, pasted
from fleetplan.fleet.formats.outputs import refuse_if_output
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.limits import MAX_FILE_BYTES, MAX_NESTING

FilePath = str | PathLike[str]
_TOO_DEEP = f"is nested past the limit of {MAX_NESTING} levels"
_TEXT_OR_CONSTANT = re.compile(r'"(?:[^"\\]++|\\.)*+"|(NaN|Infinity)')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def file_error(path: FilePath, message: str, field: str | None = None) -> InputError:
    return InputError(Diagnostic(file=str(path), field=field, message=message))


def read_bytes(path: FilePath) -> bytes:
    refuse_if_output(path)
    try:
        with Path(path).open("rb") as stream:
            # A pipe has no size, so the read is bounded too.
            data = stream.read(MAX_FILE_BYTES + 1) if Path(path).stat().st_size <= MAX_FILE_BYTES else None
    except (OSError, ValueError) as error:
        raise file_error(path, f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if data is None or len(data) > MAX_FILE_BYTES:
        raise file_error(path, f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return data


def read_text(path: FilePath) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise file_error(path, "is not UTF-8 text; save it with the encoding UTF-8") from None


def files_in(path: Path, suffixes: Collection[str]) -> list[Path]:
    """Return a folder's visible files of some kinds, in order of name. Any other path stands for itself."""
    try:
        if not path.is_dir():
            return [path]
        files = [entry for entry in path.iterdir() if entry.suffix.lower() in suffixes and not entry.is_dir()]
    except OSError as error:
        raise file_error(path, f"cannot be read: {error.strerror}") from None
    if files := [file for file in files if not file.name.startswith(".")]:
        return sorted(files, key=lambda file: file.name)
    raise file_error(path, f"is a folder with no {' or '.join(suffixes)} file in it")


def _shallow(data: Any, path: FilePath) -> Any:
    level = [[data]]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) in (dict, list)
        ]
    if level:
        raise file_error(path, _TOO_DEEP)
    return data


def read_toml(path: FilePath) -> dict[str, Any]:
    text = read_text(path)
    try:
        document: dict[str, Any] = _shallow(tomli.loads(text), path)
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1].strip()
        message = f"is not valid TOML: {error.msg}" + (f", in {line[:80]!r}" if line else "") + pasted(text, error.pos)
        raise file_error(path, message, f"line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise file_error(path, _TOO_DEEP) from None
    except InputError:
        raise
    except ValueError:
        raise file_error(path, "holds a number with too many digits") from None
    return document


def _number(text: str) -> int | float:
    """JSON has one kind of number, and some programs write 3 as 3.0."""
    return int(text[:-2]) if text.endswith(".0") else float(text)


def _unique_keys(path: FilePath, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = f"the object named {table['name']!r}" if isinstance(table.get("name"), str) else "one object"
        raise file_error(path, f"the key {key!r} is given twice in {owner}")
    return table


def _refuse_constant(path: FilePath, text: str, constant: str) -> NoReturn:
    position = next(match.start() for match in _TEXT_OR_CONSTANT.finditer(text) if match[1])
    line = text.count("\n", 0, position) + 1
    raise file_error(path, f"{constant} is not a finite number", f"line {line}")


def read_json(path: FilePath) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: FilePath, decoder: type[json.JSONDecoder] = json.JSONDecoder) -> Any:
    if not text.strip():
        raise file_error(path, "is empty")
    unique, refuse = partial(_unique_keys, path), partial(_refuse_constant, path, text)
    try:
        document = json.loads(text, cls=decoder, object_pairs_hook=unique, parse_float=_number, parse_constant=refuse)
        _shallow(document, path)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        message = f"is not valid JSON: {error.msg}{json_habit(text, error.pos)}"
        raise file_error(path, message, f"line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise file_error(path, _TOO_DEEP) from None
    except UnicodeEncodeError:
        raise file_error(path, "holds a \\u escape that is half of a character") from None
    except InputError:
        raise
    except ValueError:
        raise file_error(path, "holds a number with too many digits") from None
    return document


def read_yaml_documents(path: FilePath) -> list[Any]:
    """Return the documents of a YAML file that are not empty. Dates stay text."""
    # Imported late: most commands read no YAML, and the library is slow to load.
    from fleetplan.fleet.formats.yaml_documents import parse_documents

    return parse_documents(read_text(path), str(path))
