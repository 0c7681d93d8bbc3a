"""numpy's numbers and pandas' frames, as the plain values that models take. Neither library is imported."""

import math
from collections.abc import Mapping
from typing import Any

_LIBRARIES = ("numpy", "pandas")


def is_frame(value: object) -> bool:
    """Whether a value is a pandas DataFrame."""
    return type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "columns")


def _entry(row: Mapping[Any, Any]) -> dict[str, Any]:
    """Return a row as a table. A heading such as `requests.cpu` is a key inside another, and a gap is no key."""
    entry: dict[str, Any] = {}
    for heading, cell in row.items():
        value = native(cell)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            continue
        # One gap turns a column of whole numbers into floats.
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        outer, dot, inner = str(heading).partition(".")
        if dot:
            entry.setdefault(outer, {})[inner] = value
        else:
            entry[outer] = value
    return entry


def native(value: Any) -> Any:
    """Return a value with every array, frame and numpy number in it made plain."""
    if isinstance(value, dict):
        return {native(key): native(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [native(item) for item in value]
    if type(value).__module__.partition(".")[0] not in _LIBRARIES:
        return value
    if is_frame(value):
        frame = value.reset_index(drop=value.index.name is None)
        # An array keeps the type of each cell, where a frame's own rows would widen a float32 and add digits to it.
        columns = {heading: column.array for heading, column in frame.items()}
        return [_entry(dict(zip(columns, cells, strict=True))) for cells in zip(*columns.values(), strict=True)]
    if getattr(value, "shape", None) == () and value.dtype.kind == "f":
        # A float32 of 0.1 is meant as one tenth.
        return float(str(value))
    return native(value.tolist()) if hasattr(value, "tolist") else None


def has_foreign(value: Any) -> bool:
    """Whether `native` would change a value."""
    if isinstance(value, dict):
        return any(map(has_foreign, value.values()))
    if isinstance(value, list | tuple):
        return any(map(has_foreign, value))
    return type(value).__module__.partition(".")[0] in _LIBRARIES
