"""Columns that both kinds of inventory have: labels, and resources of the user's own."""

import re
from collections.abc import Mapping

from fleetplan.fleet.formats.record import Record
from fleetplan.fleet.formats.sheet import Sheet

_PREFIXED = re.compile(r"(label|resource)s?\s*[:.]\s*(\S+)", re.IGNORECASE)


def prefixed_columns(sheet: Sheet, prefix: str) -> dict[str, int]:
    """Return the positions of the columns headed `PREFIX: KEY`, by key."""
    matches = ((_PREFIXED.fullmatch(title), position) for position, title in enumerate(sheet.table.header))
    return {match[2]: position for match, position in matches if match and match[1].lower() == prefix}


def labels(record: Record, columns: Mapping[str, int]) -> dict[str, str]:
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
    amounts = {key: record.number(position, whole=True) for key, position in columns.items()}
    return {key: amount for key, amount in amounts.items() if amount is not None}


def keyword(record: Record, column: str) -> str | None:
    """Return a cell that holds one of a few fixed words, spelt as fleet files spell them."""
    text = record.text(column)
    return text and re.sub(r"[\s_]+", "-", text.lower())
