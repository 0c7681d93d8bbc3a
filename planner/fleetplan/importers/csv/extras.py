"""Columns that both kinds of inventory have: labels, and resources of the user's own."""

import re
from collections.abc import Mapping

from fleetplan.fleet.formats.record import Record
from fleetplan.fleet.formats.sheet import Sheet

_PREFIXED = re.compile(r"(?P<prefix>label|resource)s?\s*[:.]\s*(?P<key>\S+)", re.IGNORECASE)


def prefixed_columns(sheet: Sheet, prefix: str) -> dict[str, int]:
    """Return the positions of the columns headed `PREFIX: KEY`, by key."""
    positions = {}
    for position, title in enumerate(sheet.table.header):
        match = _PREFIXED.fullmatch(title)
        if match and match["prefix"].lower() == prefix:
            positions[match["key"]] = position
    return positions


def labels(record: Record, columns: Mapping[str, int]) -> dict[str, str]:
    """Return a row's labels, from columns of their own and from the `labels` cell.

    Args:
        record: The row.
        columns: The position of each `label: KEY` column, by key.
    """
    found = {key: value for key, position in columns.items() if (value := record.text(position))}
    for pair in record.words("labels") or ():
        key, equals, value = pair.partition("=")
        if not key or not equals:
            record.refuse(
                record.sheet.columns["labels"][0], f"{pair!r} should be key=value, with no space around the sign"
            )
        elif found.setdefault(key, value) != value:
            record.refuse(record.sheet.columns["labels"][0], f"gives the label {key!r} a second value")
    return found


def resources(record: Record, columns: Mapping[str, int]) -> dict[str, int | float]:
    """Return a row's amounts of the user's own resources.

    Args:
        record: The row.
        columns: The position of each `resource: KEY` column, by key.
    """
    amounts = {key: record.number(position, whole=True) for key, position in columns.items()}
    return {key: amount for key, amount in amounts.items() if amount is not None}


def keyword(record: Record, column: str) -> str | None:
    """Return a cell that holds one of a few fixed words, spelt as fleet files spell them."""
    text = record.text(column)
    return text and re.sub(r"[\s_]+", "-", text.lower())
