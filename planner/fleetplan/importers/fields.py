"""Keep an imported fleet short: it states only what differs from a field's default."""

from typing import Any


def non_empty(**fields: Any) -> dict[str, Any]:
    """Return the fields that are not empty, zero or false."""
    return {name: value for name, value in fields.items() if value}
